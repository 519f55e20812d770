"""Checks that the rows which are taken as runs of one agent are just that."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from robotd.errors import UserError, listed
from robotd_sim.tables import numbers
from robotd_tools.report.outside.cells import is_numeric
from robotd_tools.report.outside.columns import ROW, words
from robotd_tools.report.outside.design import is_outcome

# The p-values under which a table is refused:
_GROUPS_P = 0.01  # a column bears on the scores
_REVERSAL_P = 0.05  # another agent leads within a column's levels
_PLAN_P = 0.001  # a column's order over the runs was planned
_TREND_P = 1e-5  # the scores drift from row to row
_GROUP_RUNS = 3  # a number that most runs share with this many is a level, and no measurement
_COMPARED_LEVELS = 100


def refuse_repeats(rows: Any, extras: Any, key: list[str]) -> None:
    """Rows with the same `key` differ in something, which is most likely another column."""
    if not (repeats := rows.duplicated(key)).any():
        return
    codes = rows.groupby(key, sort=False).ngroup().to_numpy()
    left = {
        name: (pd.MultiIndex.from_arrays([codes, column]).duplicated().sum(), levels)
        for name, column in extras.items()
        if 1 < (levels := column.nunique()) <= len(rows) / 2
    }
    if left and left[best := min(left, key=left.__getitem__)][0] <= repeats.sum() / 2:
        raise _would_mislead(best, extras[best])
    row = rows[repeats].iloc[0]
    what = f"step {row['step']:.12g} of a run" if "step" in key else "a run"
    raise UserError(
        f"the row with {row['agent']!r}, {row['run']!r} and {row['value']:g} repeats {what}.\n"
        "Give each one row, or name the column that tells them apart with --run or --step."
    )


def refuse_phases(extras: Any, runs: Any) -> None:
    """Text that changes within a run, such as train and eval, marks two curves.

    So does a flag that is set at regular rows. Any other flag tells how a step or an episode went.
    """
    for name, column in extras.items():
        is_flag = column.nunique() == 2 and np.isfinite(numbers(column.drop_duplicates())).all()
        if is_flag:
            places = runs.groupby(runs).cumcount()[column == column.value_counts().idxmin()]
            gaps = places.groupby(runs).diff().dropna()
            if len(gaps) >= _GROUP_RUNS and gaps.min() == gaps.max() > 1:
                raise _would_mislead(name, column)
        elif not is_numeric(column):
            levels = column[column != ""].groupby(runs).nunique().max()
            if 1 < levels <= len(runs) / (2 * runs.nunique()):
                raise _would_mislead(name, column)


def pooled_columns(extras: Any, runs: Any, named_runs: bool) -> list[str]:
    """The columns that sort an agent's runs into groups, and over which it is safe to pool.

    `runs` has the `world`, `group`, `run` and `score` of each row of `extras`. A column is refused
    if another agent wins within its levels, or if it bears on the scores and may have been planned.
    """
    cells, pooled = runs["group"], []
    residuals = _residuals(runs["score"], cells)
    for name, column in extras.items():
        counts, within = column.value_counts(), column.groupby(cells).nunique()
        if within.max() < 2 or len(counts) > len(column) / 2 or "seed" in words(name):
            continue
        if _reverses(column, runs):
            raise _would_mislead(name, column)
        # Without names for the runs, levels that each agent has alike may be what names them.
        alike = column.groupby(cells).value_counts().groupby(level=1).agg(["nunique", "size"])
        if not named_runs and (alike == [1, len(within)]).all(axis=None):
            raise _would_mislead(name, column)
        if is_numeric(column) and 2 * counts[counts >= _GROUP_RUNS].sum() <= len(column):
            continue
        outcome = named_runs and is_outcome(column, cells, runs["run"], _PLAN_P)
        if not outcome and _matters(column, cells, residuals):
            raise _would_mislead(name, column)
        if within.sum() < len(column):
            pooled.append(name)
    return pooled


def _reverses(column: Any, runs: Any) -> bool:
    """Whether one agent clearly leads within the column's levels, and trails when they are pooled.

    This is Simpson's paradox. The lead is that of a two-way analysis of variance of the pair.
    """
    common = column.isin(column.value_counts().index[:_COMPARED_LEVELS])
    known = runs.assign(level=column)[np.isfinite(runs["score"])]
    for _, world in known.groupby("world"):
        cells = world[common[world.index]].groupby(["group", "level"])["score"]
        n, means, variances = (
            cells.agg(how).unstack().fillna(0) for how in ("size", "mean", "var")
        )
        pooled = world.groupby("group")["score"].mean()[n.index].to_numpy()
        n, means = n.to_numpy(), means.to_numpy()
        freedom = (n - 1).clip(0)
        squares, freedom = (variances.to_numpy() * freedom).sum(1), freedom.sum(1)
        for a in range(1, len(n)):
            with np.errstate(all="ignore"):
                weights = np.nan_to_num(n[a] * n[:a] / (n[a] + n[:a]))
                lead = (weights * (means[a] - means[:a])).sum(1) / weights.sum(1)
                df = freedom[a] + freedom[:a]
                error = np.sqrt((squares[a] + squares[:a]) / df / weights.sum(1))
                p = 2 * stats.t.sf(np.abs(lead) / (error + 1e-9 * np.abs(means).max()), df)
            pairs = len(n) * (len(n) - 1) / 2
            if ((lead * (pooled[a] - pooled[:a]) < 0) & (p < _REVERSAL_P / pairs)).any():
                return True
    return False


def refuse_trend(cells: Any, scores: Any) -> None:
    """Rows that nothing names as runs may be the points of one run's curve."""
    residuals = _residuals(scores, cells).dropna()
    places = _residuals(cells.groupby(cells).cumcount().astype(float), cells)[residuals.index]
    if residuals.nunique() > 2 and stats.pearsonr(places, residuals).pvalue < _TREND_P:
        raise UserError(
            "the scores drift from row to row, as in a learning curve, and no column says what a "
            f"row is.\nAdd --step {ROW} if the rows are steps, or --run {ROW} if they are runs."
        )


def _residuals(scores: Any, cells: Any) -> Any:
    groups = (scores := scores.where(np.isfinite(scores))).groupby(cells)
    return (scores - groups.transform("mean")) / groups.transform("std").replace(0, np.nan)


def _matters(column: Any, cells: Any, residuals: Any) -> bool:
    """By an F test of its effect on the scores: for all agents alike, or for each its own."""
    known = residuals.notna()
    column, cells, residuals = column[known], cells[known], residuals[known]
    for by, fitted in (([column], 1), ([cells, column], cells.nunique())):
        groups = residuals.groupby(by)
        gained = groups.ngroups - fitted
        freedom = len(residuals) - cells.nunique() - gained
        if gained > 0 and freedom > 0:
            between = (groups.transform("mean") ** 2).sum()
            rest = max((residuals**2).sum() - between, 1e-12)
            if stats.f.sf(between / gained / (rest / freedom), gained, freedom) < _GROUPS_P:
                return True
    return False


def _would_mislead(name: str, column: Any) -> UserError:
    return UserError(
        f"the column {name} sorts the rows into groups ({listed(column.unique(), 4):.200}), and "
        f"pooling them could name the wrong winner.\nSay what it is, as in --world {name!r}. "
        "The others are --agent, --setting, --run, --step and --only. If it only tells how a run "
        f"went, add --pool {name!r}."
    )
