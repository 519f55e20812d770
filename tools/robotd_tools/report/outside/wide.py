"""Wide tables, with a column of scores for each agent, run or world, made long."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from robotd.errors import UserError, listed
from robotd_sim.cells import is_summary
from robotd_tools.report.outside.cells import BLANK, is_numeric
from robotd_tools.report.outside.columns import (
    SAMPLED,
    Choices,
    Roles,
    RunName,
    find,
    no_score,
    numbers_are_runs,
    run_columns,
    words,
)

# Weights & Biases heads a chart's columns "RUN - METRIC", and adds a band and a step to each.
_CHART = re.compile(r"(?:\w+: )?(.+) - (.+)")
_NOT_SCORES = re.compile(r".*(__MIN|__MAX| - _step)|wall.?time|time.?stamp", re.IGNORECASE)
# Words in the names of columns that each hold a measure, and not an agent's scores.
_MEASURES = {
    *("success", "successes", "solved", "failed", "diverged", "state", "status"),
    *("done", "terminated", "truncated", "time"),
    *("score", "scores", "reward", "rewards", "return", "returns", "auc", "accuracy"),
    *("loss", "error", "cost", "regret", "mse", "rmse", "mae", "std", "var", "min", "max"),
    *("cutoffs", "length", "len", "episodes", "runtime", "duration", "seconds", "fps"),
}
# A column that says where a run took place, if it holds whole numbers.
_MACHINE = re.compile(r"(gpu|cuda|cpu|device|host|node|worker|job|pid)([_ ]?id)?", re.IGNORECASE)
# A column with no name is named for its place.
_INDEX = re.compile(r"\d+|index|id|unnamed: 0", re.IGNORECASE)


def lengthen(frame: Any, roles: Roles, choices: Choices) -> tuple[Any, Choices, str]:
    """The table with a row for each score, the choices that now apply, and what was done."""
    roles = replace(roles, score=[]) if choices.wide else roles
    frame = frame.drop(columns=[name for name in frame if _NOT_SCORES.fullmatch(name)])
    unused = roles.unused(frame)
    index = next((name for name in unused if _INDEX.fullmatch(name)), frame.columns[0])
    if index in unused and not (roles.run or roles.step) and _is_index(frame[index], roles):
        frame = frame.drop(columns=index)
        unused.remove(index)
    elif index in unused and _INDEX.fullmatch(index):
        unused.remove(index)
        if not (roles.run or roles.step or roles.agent or choices.wide):
            raise UserError(
                f"column {index} ({listed(frame[index], 3)}) may hold runs, steps, worlds or "
                f"agents. Say which, as in --run {index!r}."
            )
    series = [n for n in unused if is_numeric(frame[n]) and not is_summary(n)]
    machines = [n for n in series if _MACHINE.fullmatch(n) and frame[n].str.isdecimal().all()]
    if len(series) - len(machines) > 1:  # otherwise they may be what is compared, as in cpu,gpu
        series = [name for name in series if name not in machines]
    if len(numbered := run_columns(series)) > len(series) / 2 or (numbered and roles.score):
        frame = frame.drop(columns=[*{*series, *roles.score} - {*numbered}])  # means and spreads
        series = numbered
    charts = [_CHART.fullmatch(name) for name in series]
    heads = pd.DataFrame({"name": series, "metric": "score"})
    if series and all(charts) and roles.step:
        heads = pd.DataFrame([chart.groups() for chart in charts if chart], columns=heads.columns)
    elif choices.measure and not choices.wide:
        find(choices.measure, list(frame))
    else:
        measures = [{*words(name)} & _MEASURES for name in series]
        shared = sorted(set.intersection(*measures)) if series else []
        if len(series) < 2 or (any(each - {*shared} for each in measures) and not choices.wide):
            raise no_score(list(frame), [])
        heads["metric"] = choices.measure or " ".join(roles.score[:1] or shared) or "score"

    role = choices.wide or ("run" if _are_runs(heads["name"], roles) else "agent")
    if getattr(roles, role):
        raise no_score(list(frame), [])
    heads = heads.rename(columns={"name": role})
    kept = frame.drop(columns=series).reset_index(drop=True)
    rows, columns = np.meshgrid(np.arange(len(frame)), np.arange(len(series)))
    values = pd.concat([frame[name] for name in series], ignore_index=True)
    long = kept.take(rows.ravel()).reset_index(drop=True).assign(value=values)
    for name in heads:
        long[name] = heads[name].take(columns.ravel()).to_numpy()
    # A column that ends early had fewer runs. A blank above its end is a failed run.
    filled = ~values.str.lower().isin(BLANK)
    if role == "agent" and not roles.step:
        places = [columns.ravel()[::-1], *(long[name][::-1] for name in roles.world)]
        filled = filled[::-1].groupby(places).cummax()[::-1]
    said = f"Each of the columns {listed(series, 6)} holds the scores of one {role}."
    return long[filled], replace(choices, wide=None), said


def _is_index(column: Any, roles: Roles) -> bool:
    """Whether it is an index: 0, 1, 2, ..., or run 1, run 2, ..., perhaps afresh in each world."""
    names = [RunName.of(re.sub("[.,]0+$", "", cell)) for cell in column.head(SAMPLED)]
    if len({name.stem for name in names}) > 1 or not all(name.number.isdigit() for name in names):
        return False
    counts = np.array([float(name.number) for name in names])
    in_order = (np.diff(counts) == 1) | ((counts[1:] == counts[0]) & bool(roles.world))
    return bool(names[0].word or (counts[0] <= 1 and in_order.all()))


def _are_runs(heads: Any, roles: Roles) -> bool:
    """Whether the columns are named as runs are: seed_1, or in a table of steps, ppo_1."""
    names = [RunName.of(head) for head in heads.unique()]
    if roles.run or not all(name.number for name in names):
        return False
    stems = {name.stem for name in names}
    of_several = bool(roles.step) and 1 < len(stems) <= len(names) / 2 and numbers_are_runs(names)
    return all(name.word for name in names) or of_several
