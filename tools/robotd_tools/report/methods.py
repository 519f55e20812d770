"""The methods section: what a reader needs to repeat a study."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy

from robotd import __version__
from robotd.errors import listed
from robotd_sim.runner.results import Results
from robotd_tools.report.compare import MIN_RUNS
from robotd_tools.report.curves import MEAN_BAND, name_of
from robotd_tools.report.page import Block, Heading, Table
from robotd_tools.report.resample import RESAMPLES
from robotd_tools.report.study import Study, grouped

_LISTED_SEEDS = 5
_SHARED = {
    "both": "the world's seed and the agent's",
    "world": "the world's seed",
    "agent": "the agent's seed",
    "none": "no seed",
}


def facts(study: Study, command: str) -> dict[str, Any]:
    """`methods` in summary.json."""
    versions = {"robotd": __version__, "numpy": np.__version__, "scipy": scipy.__version__}
    seeds: dict[bytes, dict[str, Any]] = {}  # agents with the same seeds have one entry
    for group in study.groups:
        own = {"runs": group.runs}
        if group.table is not None:
            own |= {f"{key}s": group.table[key] for key in ("world_seed", "agent_seed")}
        entry = seeds.setdefault(b"".join(x.tobytes() for x in own.values()), {"agents": [], **own})
        entry["agents"].append(name_of(group))
    about = _experiment(study.results) if study.results else study.source
    return {"command": command, "analysed_with": versions, **about, "seeds": [*seeds.values()]}


def _experiment(results: Results) -> dict[str, Any]:
    agents = grouped(results.conditions, lambda c: c.agent)
    worlds = grouped(results.conditions, lambda c: c.world)
    return {
        "version": results.version,
        "sources": results.sources,
        "seed": results.seed,
        "runs": results.runs,
        results.unit: results.edges[-1],
        "points": len(results.edges) - 1,
        "agents": {
            name: _values(c.agent_settings | {"seeds": c.seeds} for c in conditions)
            for name, conditions in agents.items()
        },
        "worlds": {
            name: _values(c.world_settings for c in conditions)
            for name, conditions in worlds.items()
        },
    }


def _values(tables: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Every value that each setting takes, by its dotted name."""
    values: dict[str, dict[str, Any]] = {}
    for table in tables:
        for key, value in _dotted(table):
            values.setdefault(key, {})[repr(value)] = value
    return {key: list(taken.values()) for key, taken in values.items()}


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def section(study: Study, facts: dict[str, Any], score: str) -> Iterator[Block]:
    yield Heading("Methods")
    yield _how_run(study.results) if study.results else _how_read(study, facts)
    method = (
        f"Each run counts by its {score}. The run is the unit of analysis, and no run is "
        f"discarded: one that diverged counts at the worst score in its world. A mean has the "
        f"{MEAN_BAND}, from {RESAMPLES:,} seeded resamples. Two agents are compared by a "
        "two-sided t-test, paired where their runs shared a seed and otherwise Welch's. A verdict "
        f"takes {MIN_RUNS} runs of each, p below 0.05 after Holm's correction over all pairs, and "
        "p below 0.05 in a permutation test."
    )
    if any(group.setting for group in study.groups):
        method += " An agent's best setting is chosen on every third run, and scored on the others."
    yield method
    versions = listed(" ".join(each) for each in facts["analysed_with"].items())
    yield f"Analysed with {versions}" + (f": {facts['command']}" if facts["command"] else ".")
    yield Table(
        [
            {key.replace("_", " "): listed(values, _LISTED_SEEDS) for key, values in each.items()}
            for each in facts["seeds"]
        ]
    )
    if not study.results:
        return
    yield "Every setting, defaults included. Where there are several values, each was run."
    for kind in ("world", "agent"):
        for name, settings in facts[f"{kind}s"].items():
            yield Table(
                [
                    {f"{kind} {name}": key, "value": ", ".join(map(json.dumps, values))}
                    for key, values in settings.items()
                ]
            )


def _how_run(results: Results) -> str:
    where = "on one robot" if results.on_robot else "in simulation"
    shared = {condition.seeds for condition in results.conditions}
    sharing = _SHARED[shared.pop()] if len(shared) == 1 else "the seeds that `seeds` names below"
    return (
        f"The experiment was run with robotd version {results.version}, "
        f"{where}: {results.runs:,} runs of each "
        f"setting, of {results.edges[-1]:,} {results.unit} each, with curves recorded at "
        f"{len(results.edges) - 1:,} points. Each run's seeds derive from seed {results.seed} and "
        f"the run's number, and in a given run the agents share {sharing}. "
        "runs.csv and summary.json list the seeds of every run."
    )


def _how_read(study: Study, facts: dict[str, Any]) -> str:
    same = listed((f"{name} = {value}" for name, value in facts["constant"].items()), 200)
    return (
        f"The results come from another tool, in {listed(facts['files'], 5)} (SHA-256 "
        f"{facts['sha256']}). {study.description} "
        + (f"Every row has {same}. " if same else "")
        + "The files say no more of that tool's version, seeds and settings."
    )
