"""From a table's rows to a study's runs."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robotd.errors import UserError, listed
from robotd.settings import suggest
from robotd_sim.cells import in_thousands, is_summary
from robotd_sim.tables import matching
from robotd_tools.report.outside import pooling
from robotd_tools.report.outside.cells import read_numbers
from robotd_tools.report.outside.columns import (
    ROW,
    Choices,
    Roles,
    RunName,
    find,
    find_roles,
    known_as,
    likely_scores,
    no_score,
    run_columns,
)
from robotd_tools.report.outside.files import FILE, Source, read_source
from robotd_tools.report.outside.steps import curves_of
from robotd_tools.report.outside.wide import lengthen
from robotd_tools.report.study import Group, Score, Study

MAX_GROUPS = 1000
_CELL = ["world", "agent", "setting"]


def from_tables(path: Path, choices: Choices, score: str = "auc") -> Study:
    """`path` is a table, or a folder of them."""
    scoring = Score.parse(score)
    try:
        title = path.resolve().name if path.is_dir() else path.stem
        return _study(title, read_source(path, choices), choices, scoring)
    except UserError as error:
        raise UserError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _study(title: str, source: Source, choices: Choices, score: Score) -> Study:
    frame, said = _only(source.frame, choices), [*source.said]
    if source.monitors:
        choices = replace(
            choices, step=choices.step or "steps", measure=choices.measure or "return"
        )
    roles = find_roles(frame, choices)
    empty = [n for n, cells in source.frame.items() if not n.isdigit() and (cells == "").all()]
    if not roles.score and (lost := matching(choices.measure or "", empty) or likely_scores(empty)):
        raise UserError(f"the column {lost[0]} is empty. Name another with --measure.")
    by_run = run_columns(roles.unused(frame)) and not (roles.run or choices.measure)
    if choices.wide or by_run or not roles.score:
        frame, choices, how = lengthen(frame, roles, choices)
        roles = find_roles(frame, choices)
        said.append(how)
    if roles.score[1:]:
        raise no_score(list(frame), roles.score)
    frame, measure = _one_metric(frame, roles, choices)
    rows = _rows(frame, roles, choices, title, source.separator)
    extras = frame.loc[rows.index, roles.unused(frame)]
    constant = {name: str(cells.iloc[0]) for name, cells in extras.items() if cells.nunique() == 1}
    extras = extras.drop(columns=[*constant])
    rows = _one_row_each(rows, extras, frame, roles)

    study = Study(title, "{}", [], unit=roles.step[0] if roles.step else ROW)
    study.labels = {"return": "return of the step's episode"} if source.monitors else {}
    scores = _add_groups(study, rows, frame, roles, choices, measure, score, source.monitors)
    firsts = rows.drop_duplicates("id").sort_values("id")
    scores = pd.Series(scores, firsts.index)
    named = bool(roles.run or choices.run or "step" in rows)
    if "step" in rows:
        pooling.refuse_phases(extras.loc[rows.index], rows["id"])
    steady = [name for name, cells in extras.items() if _is_steady(cells, rows)]
    pooled = pooling.pooled_columns(
        extras.loc[firsts.index, steady], firsts.assign(score=scores), named
    )
    if not named:
        pooling.refuse_trend(firsts["group"], scores)
    if pooled := [*roles.pool, *pooled]:
        study.notes.append(f"Runs are pooled over {listed(pooled)}.")

    read = {role: names for role, names in vars(roles).items() if names and role != "pool"}
    unused = [name for name in extras if name not in (*pooled, FILE)]
    if source.monitors:
        said.insert(0, "Read as Stable-Baselines3 monitors, with a row for each episode.")
    elif renamed := [f"{' and '.join(n)} as the {r}" for r, n in read.items() if _is_news(r, n)]:
        said.append(f"Read {listed(renamed)}.")
    if unused and not source.monitors:
        said.append(f"Not used: {listed(unused, 8)}.")
    if empty:
        said.append(f"Empty: {listed(empty, 8)}.")
    study.description = " ".join(said)
    study.source = {"files": source.files, "sha256": source.sha256, "columns": read}
    study.source |= {"constant": constant, "unused": unused}
    return study


def _is_news(role: str, names: list[str]) -> bool:
    """Whether the report should say which columns have this role, as their names do not."""
    return role != "seed" and [name.casefold() for name in names] not in ([role], ["value"])


def _is_steady(cells: Any, rows: Any) -> bool:
    """Whether a column says something of whole runs, and not of their steps."""
    return "step" not in rows or cells[rows.index].groupby(rows["id"]).nunique().max() == 1


def _only(frame: Any, choices: Choices) -> Any:
    """The rows that --only keeps, and the columns that have anything in them."""
    wanted: dict[str, list[str]] = {}
    for choice in choices.only:
        name, equals, value = choice.partition("=")
        if not equals:
            raise UserError(f"--only takes COLUMN=VALUE, not {choice}.")
        known = [*frame[name := find(name, list(frame))].astype(str).unique()]
        if not (found := matching(value, known)):
            raise UserError(f"no row has {choice}. {suggest(value, known, 20)}")
        wanted.setdefault(name, []).extend(found)
    for name, values in wanted.items():
        frame = frame[frame[name].astype(str).isin(values)]
    if frame.empty:
        raise UserError("no row has all that --only asks for.")
    return frame.loc[:, (frame != "").any()].reset_index(drop=True)


def _one_metric(frame: Any, roles: Roles, choices: Choices) -> tuple[Any, str]:
    """In a table with a row for each metric, the rows of the score's. And the score's name."""
    (column,), named = roles.score, known_as("metric", roles.unused(frame))[:1]
    if not named or column.casefold() not in ("value", "score"):
        return frame, find(choices.measure or column, list(frame)).casefold()
    metrics = [*frame[named[0]].unique()]
    if choices.measure and not matching(choices.measure, [column]):
        if not (found := matching(choices.measure, metrics)):
            hint = suggest(choices.measure, metrics, 20)
            raise UserError(f"there is no column or {named[0]} {choices.measure!r}. {hint}")
    elif len(found := likely_scores(metrics, bool(roles.step)) or metrics) > 1:
        raise no_score([], found)
    return frame[frame[named[0]] == found[0]].drop(columns=named), found[0].casefold()


def _rows(frame: Any, roles: Roles, choices: Choices, title: str, separator: str) -> Any:
    """The `world`, `agent`, `setting`, `run`, `value` and perhaps `step` of each row."""
    rows = pd.DataFrame({role: _names(frame, getattr(roles, role)) for role in (*_CELL, "run")})
    numbers = read_numbers(frame, roles.score + roles.step, choices.decimal, separator)
    rows = rows.assign(**dict(zip(("value", "step"), numbers, strict=False)))
    if not roles.agent:
        rows["agent"] = _agents_in(rows["run"], roles, title)
    places = rows.groupby([*_CELL, "run"] if roles.run else _CELL, sort=False).cumcount() + 1
    if choices.step and not roles.step:
        rows["step"] = places.astype(float)
    if not roles.run:
        rows["run"] = "1" if "step" in rows else places.astype(str)
    problems = [((rows["agent"] == "") | (rows["run"] == ""), "lacks its agent or its run")]
    if roles.world:
        lacks = (rows["world"] == "") & (rows["world"] != "").any()
        problems.append((lacks, "lacks its world"))
    if "step" in rows:
        problems.append((~np.isfinite(rows["step"]) & rows["value"].notna(), "lacks its step"))
    for role in ("agent", "world", "run"):
        codes, names = pd.factorize(rows[role])
        plain = pd.Series(names).str.normalize("NFKC").str.casefold().str.rstrip(".:")
        summary = plain.map(is_summary).to_numpy(bool)[codes]
        if role != "run":
            again = f"spells its {role} almost as an earlier row does. Spell them alike or apart"
            problems.append((plain.duplicated().to_numpy()[codes], again))
        if role == "agent":  # an agent may be called "average", but then it has several runs
            summary = summary & ~rows.duplicated(["world", role], keep=False)
        problems.insert(0, (summary, "looks like a summary. Delete it"))
    for wrong, problem in problems:
        if wrong.any():
            cells = frame[wrong].iloc[0].drop(roles.unused(frame))
            raise UserError(f"the row with {listed(map(repr, cells))} {problem}.")
    return rows[np.isfinite(rows["step"])] if "step" in rows else rows


def _names(frame: Any, columns: list[str]) -> Any:
    """Each row's cells in those columns, as one name."""
    names = pd.Series("", frame.index, dtype=str)
    for column in columns:
        names = names + " " + frame[column].astype(str)
    return names.str.strip() if columns else names


def _agents_in(runs: Any, roles: Roles, title: str) -> Any:
    """With no column of agents, runs named ppo_1, ppo_2 and dqn_1 still name theirs."""
    stems = {run: RunName.of(run).stem for run in runs.unique()}
    distinct = {*stems.values()}
    if len(distinct) == 1 or {*roles.run} & {*roles.pool}:
        return (distinct.pop() if len(distinct) == 1 else "") or title
    if len(distinct) > len(stems) / 2:
        raise UserError(
            f"there is no column agent, and the runs' names ({listed(stems, 3)}) show none.\n"
            f"Name it with --agent. If all are one agent's, add --run {roles.run[0]!r} --pool "
            f"{roles.run[0]!r}."
        )
    return runs.map(stems)


def _one_row_each(rows: Any, extras: Any, frame: Any, roles: Roles) -> Any:
    """A row for each run, or for each of its steps, with a number for its `group` and its `id`."""
    step = ["step"] if "step" in rows else []
    key = [*_CELL, "run", *step]
    if "step" in rows:  # a logger may give each of a step's metrics a row, with the others blank
        rows = rows[rows["value"].notna() | ~rows.duplicated([*_CELL, "run"])]
        rows = rows[rows["value"].notna() | ~rows.duplicated(key, keep=False)]
    pooled = rows.assign(pool=_names(frame, roles.pool))
    pooling.refuse_repeats(pooled, extras.loc[rows.index], [*key, "pool"])
    if roles.pool:
        means = rows.groupby(key, sort=False)["value"].transform("mean")
        rows = rows.assign(value=means).drop_duplicates(key)
    groups = rows.groupby(_CELL, sort=False)
    if groups.ngroups > MAX_GROUPS:
        raise UserError(f"it is over the limit of {MAX_GROUPS:,} agents times worlds.")
    ids = rows.groupby([*_CELL, "run"], sort=False).ngroup()
    return rows.assign(group=groups.ngroup(), id=ids).sort_values(["id", *step])


def _add_groups(
    study: Study,
    rows: Any,
    frame: Any,
    roles: Roles,
    choices: Choices,
    measure: str,
    score: Score,
    episodes: bool,
) -> Any:
    """Returns the score of each run, by its `id`."""
    every = np.empty(rows["id"].max() + 1)
    for world, of_world in rows.groupby("world", sort=False):
        runs = of_world.drop_duplicates("id")
        scores, found = runs["value"].to_numpy(), None
        if "step" in rows:
            found = curves_of(of_world, score, episodes)
            by_length = episodes and score.share and not score.middle
            scores = found.scores
            study.score = score.words + ", with episodes weighted by their steps" * bool(by_length)
            study.notes += [f"[{world}] {note}" if world else note for note in found.notes]
        every[runs["id"]] = scores
        for places in runs.groupby("group", sort=False).indices.values():
            own = runs.iloc[places]
            cells = frame.loc[own.index, roles.setting + roles.seed]
            ids = np.array(own["run"], str)
            seeds = [np.array(cells[name], str) for name in roles.seed if (cells[name] != "").all()]
            group = Group(own["agent"].iloc[0], measure, ids, scores[places], world)
            group.setting = {
                n: _setting(cells[n].iloc[0]) for n in roles.setting if cells[n].iloc[0]
            }
            group.shared = (ids,) if choices.paired else tuple(seeds)
            if found:
                group.curves, group.points = {measure: found.values[places]}, found.points
            study.groups.append(group)
    return every


def _setting(cell: str) -> Any:
    number = cell if re.fullmatch(in_thousands("."), cell) else cell.replace(",", ".")
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(number)
    return cell
