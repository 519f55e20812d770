"""Checks that the rows which are taken as runs of one agent are just that."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from robotd.errors import UserError
from robotd_tools.report.outside.cells import is_numeric
from robotd_tools.report.outside.columns import ROW, words
from robotd_tools.report.words import listed

SUMMARIES = ("total", "sum", "mean", "average", "avg", "median", "std", "sd", "stdev")
# Words in the names of columns that tell how a run went, and not how it was set up.
_OUTCOMES = {
    *("success", "successes", "solved", "failed", "diverged", "state", "status"),
    *("done", "terminated", "truncated", "time"),
}
MEASURED = {
    *_OUTCOMES,
    *("score", "scores", "reward", "rewards", "return", "returns", "auc", "accuracy"),
    *("loss", "error", "cost", "regret", "mse", "rmse", "std", "var", "min", "max"),
    *("cutoffs", "length", "len", "episodes", "runtime", "duration", "seconds", "fps"),
}
_GROUPS_P, _TREND_P = 0.01, 1e-5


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
        raise _groups(best, extras[best])
    row = rows[repeats].iloc[0]
    what = f"step {row['step']:.12g} of a run" if "step" in key else "a run"
    raise UserError(
        f"the row with {row['agent']!r}, {row['run']!r} and {row['value']:g} repeats {what}.\n"
        "Give each one row, or name the column that tells them apart with --run or --step."
    )


def refuse_phases(extras: Any, runs: Any) -> None:
    """Text that takes turns within a run, such as train and eval, marks two curves."""
    for name, column in extras.items():
        if not (is_numeric(column) or _OUTCOMES & {*words(name)}):
            levels = column[column != ""].groupby(runs).nunique().max()
            if 1 < levels <= len(runs) / (2 * runs.nunique()):
                raise _groups(name, column)


def pooled_columns(extras: Any, cells: Any, scores: Any, named_runs: bool) -> list[str]:
    """The columns that sort an agent's runs into groups which make no difference.

    One that does make a difference is refused. So is any, unless the table names its runs.
    Each argument has a row for each run.
    """
    residuals, pooled = _residuals(scores, cells), []
    for name, column in extras.items():
        counts, within = column.value_counts(), column.groupby(cells).nunique()
        if within.max() < 2 or len(counts) > len(column) / 2 or "seed" in words(name):
            continue
        numeric, repeats = is_numeric(column), within.sum() < len(column)
        measured = repeats and {*words(name)} & (MEASURED if numeric else _OUTCOMES)
        by_design = not measured and (not numeric or counts.min() >= 2 + named_runs)
        if by_design and (not named_runs or _matters(column, cells, residuals)):
            raise _groups(name, column)
        if repeats and (by_design or not numeric):
            pooled.append(name)
    return pooled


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


def _groups(name: str, column: Any) -> UserError:
    return UserError(
        f"the column {name} sorts the rows into groups ({listed(column.unique(), 4):.200}), and "
        f"pooling them could name the wrong winner.\nSay what it is, as in --world {name!r}. "
        "The others are --agent, --setting, --run and --step, or else --only or --pool."
    )
