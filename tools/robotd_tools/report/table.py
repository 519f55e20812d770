"""Another tool's scores: a table of agent, run and score, and perhaps world."""

from pathlib import Path

import numpy as np

from robotd.errors import UserError
from robotd_sim.tables import Table, numbers
from robotd_tools.report.study import Group, Study

MAX_BYTES = 64 << 20
MAX_GROUPS = 1000
_COLUMNS = {
    "agent": ("agent", "algorithm", "method"),
    "run": ("run", "seed"),
    "score": ("score", "auc", "return", "reward"),
    "world": ("world", "task", "env", "environment"),
    "seed": ("seed", "world_seed"),
}
_SUMS = ("total", "sum", "mean", "average")
_NO_SCORE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "infinity")


def from_table(path: Path, measure: str | None, paired: bool) -> Study:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a table of scores.")
    table = Table(path)
    known = [name.casefold() for name in table.names]
    places = {
        role: table.find(name)
        for role, names in _COLUMNS.items()
        for name in [name for name in names if name in known][:1]
    } | ({"score": table.find(measure)} if measure else {})
    if missing := [role for role in ("agent", "run", "score") if role not in places]:
        raise UserError(
            f"{path} has no column {' or '.join(missing)}, only {', '.join(table.names[:12])}.\n"
            "Name the columns agent, run and score. --measure picks another for the score."
        )
    rows = table.text().iloc[:, list(places.values())].set_axis(list(places), axis=1)
    rows = rows.assign(value=numbers(rows["score"]), world=rows.get("world", ""))
    if rows.empty:
        raise UserError(f"{path} has a header but no runs.")
    garbled = rows["value"].isna() & ~rows["score"].str.lower().str.lstrip("+-").isin(_NO_SCORE)
    plain = rows["agent"].str.normalize("NFKC").str.casefold().str.rstrip(".")
    respelled = rows["agent"] != rows["agent"].groupby(plain).transform("first")
    for wrong, problem in (
        (respelled, "spells its agent almost as an earlier row does. Spell them alike or apart"),
        (plain.isin(_SUMS) & ~plain.duplicated(keep=False), "looks like a summary. Delete it"),
        (garbled, "has a score that is not a plain number, such as -1234.5"),
        ((rows["agent"] == "") | (rows["run"] == ""), "lacks its agent or its run"),
        (rows.duplicated(["world", "agent", "run"]), "repeats a run. Give each run one row"),
    ):
        if wrong.any():
            agent, run, score = rows[wrong].iloc[0][["agent", "run", "score"]]
            raise UserError(f"in {path}, the row with {agent!r}, {run!r} and {score!r} {problem}.")
    groups = rows.groupby(["world", "agent"], sort=False)
    if len(groups) > MAX_GROUPS:
        raise UserError(f"{path} is over the limit of {MAX_GROUPS:,} agents times worlds.")
    study = Study(path.stem, "{}", [])
    name = known[places["score"]]
    for (world, agent), runs in groups:
        ids, seeds = (np.array(runs.get(role, []), str) for role in ("run", "seed"))
        shared = (ids,) if paired else (seeds,) * ("seed" in places)
        study.groups.append(Group(agent, name, ids, np.array(runs["value"]), world, shared=shared))
    return study
