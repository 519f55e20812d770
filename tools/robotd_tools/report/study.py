"""Runs to report on, and how they are read from an experiment's folder."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.errors import UserError
from robotd.learn.arrays import Floats
from robotd.settings import suggest
from robotd_sim.runner import results
from robotd_sim.runner.results import Results
from robotd_tools import progress

# Larger scores are clipped, so that their squares and cubes stay finite.
HUGE = 1e30
# A slower robot counts as going this far each step, so that its bumps per metre stay finite.
_CRAWL_M = 0.001
_LOWER_IS_BETTER = re.compile(
    "error|bump|loss|cost|^steps$|regret|r?mse|^(?!.*(score|return|reward)).*norm($|_)"
    "|(mae|mape|msve|mspbe|nll)(?![a-z])|(?<![a-z])(err|rms)(?![a-z])"
    # The time to an aim, unlike `time_to_failure`.
    "|(steps|time|seconds|episodes)[_ -]?(to|until)[_ -]?(goal|target|solve|success|reach|finish)"
)
_LABELS = {
    "reward": "reward per step",
    "return": "return of the step's episode",
    "success": "success rate",
    "optimal": "optimal action (%)",
    "bumps": "bumps per step",
    "error": "squared error of predictions",
    "distance_m": "forward distance per step (m)",
}


class Points(NamedTuple):
    """Where the points of a learning curve lie."""

    at: Floats
    widths: Floats  # the stretch that each stands for, in steps or episodes
    end: float
    averaged: bool = True  # whether each is a mean over its stretch, or else a checkpoint

    @classmethod
    def between(cls, edges: Any) -> Points:
        return cls(np.convolve(edges, [0.5, 0.5], "valid") + 0.5, np.diff(edges), edges[-1])

    def mean(self, curves: Any, share: float) -> Floats:
        """Of each run's curve, over the last `share` of the run. With 0, its last point."""
        edges = np.append(0, self.widths.cumsum())
        weights = np.diff(np.maximum(edges, edges[-1] * (1 - max(share, 1e-12))))
        weights, curves = weights[weights > 0], curves[:, weights > 0]
        return np.asarray(np.nansum(curves * weights, axis=1) / (~np.isnan(curves) @ weights))


class Score(NamedTuple):
    """What a run counts by: its curve's mean over its last `share`, or its episodes' `middle`."""

    words: str  # with {} for the measure
    share: float = 1.0
    middle: Callable[[Any], Any] | None = None

    @classmethod
    def parse(cls, score: str) -> Score:
        if score == "auc":
            return cls("mean {} over the whole run")
        if score == "final":
            return cls("{} at the last point of its curve", 0.0)
        if score in ("episode-mean", "episode-median"):
            middle = np.mean if score == "episode-mean" else np.median
            return cls(f"{middle.__name__} return per finished episode", middle=middle)
        if (match := re.fullmatch(r"last-(\d+\.?\d*)%?", score)) and 0 < float(match[1]) <= 100:
            return cls(f"mean {{}} over the last {match[1]}%", float(match[1]) / 100)
        raise UserError(
            "--score takes auc, last-N% (say, last-20%), final, episode-mean or episode-median, "
            f"not {score}."
        )


@dataclass(eq=False)
class Group:
    """The runs of one agent, with one setting, under one condition."""

    agent: str
    measure: str
    runs: NDArray[Any]  # what each run is called; equal in two groups if it may be paired
    scores: Floats
    world: str = ""
    seeds: str = ""  # which are shared, if that is swept
    setting: dict[str, Any] = field(default_factory=dict)
    shared: tuple[NDArray[Any], ...] = ()  # each run's seeds
    table: NDArray[np.void] | None = None  # of results.RUN
    curves: dict[str, NDArray[Any]] = field(default_factory=dict)  # [run, point]
    successes: Floats | None = None  # the share of each run's finished episodes, if they can fail
    points: Points | None = None  # of the curves

    @property
    def condition(self) -> str:
        """Agents are compared under the same condition only."""
        return ", ".join(filter(None, [self.world, self.seeds]))


@dataclass
class Study:
    title: str
    score: str  # what a run's score is, with {} for the measure
    groups: list[Group]
    description: str = ""
    notes: list[str] = field(default_factory=list)
    unit: str = ""
    results: Results | None = None  # if robotd ran it
    source: dict[str, Any] = field(default_factory=dict)  # or else, how its files were read
    labels: dict[str, str] = field(default_factory=lambda: dict(_LABELS))  # of measures
    tasks: list[str] = field(default_factory=list)
    lower: bool | None = None  # overrides what the measure's name suggests
    test: Study | None = None  # of a trial: the frozen tests that its lives ended with

    def sign(self, measure: str) -> int:
        """1 if higher is better, and -1 if lower is."""
        lower = _LOWER_IS_BETTER.search(measure) if self.lower is None else self.lower
        return -1 if lower else 1

    def label(self, measure: str) -> str:
        return self.labels.get(measure, measure.replace("_", " "))

    def rename(self, changes: list[str]) -> None:
        """Give agents and worlds the names that a paper has for them. Each change is OLD=NEW."""
        known = [*dict.fromkeys(n for g in self.groups for n in (g.agent, g.world) if n)]
        names = {}
        for change in changes:  # either name may have an "=" of its own
            old = max(
                (name for name in known if change.startswith(f"{name}=")), key=len, default=""
            )
            if not old:
                hint = suggest(old := change.partition("=")[0], known)
                raise UserError(f"--rename: there is no agent or world {old}. {hint}")
            names[old] = change.removeprefix(f"{old}=")
        if len({names.get(name, name) for name in known}) < len(known):
            raise UserError("--rename would give two agents or worlds one name.")
        for group in [*self.groups, *(self.test.groups if self.test else [])]:
            group.agent, group.world = (names.get(n, n) for n in (group.agent, group.world))


def grouped[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def spell(setting: dict[str, Any]) -> str:
    return " ".join(f"{key.removeprefix('world.')}={value}" for key, value in setting.items())


def from_experiment(folder: Path, measure: str | None, score: str) -> Study:
    found = results.load(folder)
    scoring, points = Score.parse(score), Points.between(found.edges)
    study = Study(found.name, scoring.words, [], found.description, [], found.unit, found)
    if found.unit == "episodes":
        study.labels["return"] = "return per episode"
    several_worlds = len({condition.world for condition in found.conditions}) > 1
    for index, condition in enumerate(found.conditions):
        runs, measures = _as_shown(found.read(index), condition.measures)
        if (chosen := measure or condition.measure) not in measures:
            raise UserError(f"there is no measure {chosen}. {suggest(chosen, measures)}")
        if not len(runs.table):
            continue
        setting = dict(condition.swept)
        seeds = f"seeds shared: {setting.pop('seeds')}" if "seeds" in setting else ""
        of_world = {key: setting.pop(key) for key in list(setting) if key.startswith("world.")}
        group = Group(
            condition.agent,
            "return" if score.startswith("episode") else chosen,
            runs.table["run"],
            _scores(runs, measures.index(chosen), scoring, points, found.unit),
            f"{condition.world * several_worlds} {spell(of_world)}".strip(),
            seeds,
            setting,
            (runs.table["world_seed"], runs.table["agent_seed"]),
            runs.table,
            dict(zip(measures, runs.curves.swapaxes(0, 1), strict=True)),
            points=points,
        )
        if "success" in measures:
            group.successes = runs.means[:, measures.index("success"), 0]
        study.groups.append(group)
    tasks = filter(None, (condition.world_settings.get("task") for condition in found.conditions))
    study.tasks = list(dict.fromkeys(map(progress.describe, tasks)))
    done, planned = sum(len(g.runs) for g in study.groups), found.runs * len(found.conditions)
    if not done:
        command = "trial" if found.on_robot else "sim"
        raise UserError(f"{folder} has no finished run yet. `robotd {command}` resumes it.")
    if found.on_robot:
        study.notes.append(
            "Each run is a life on one robot, and the agents took turns. The intervals cover "
            "that robot in that place, and no other."
        )
    if (folder / results.TEST / results.MANIFEST).exists():
        study.test = from_experiment(folder / results.TEST, measure, "auc")
    if done < planned:
        absent = {c.agent for c in found.conditions} - {group.agent for group in study.groups}
        study.notes.append(
            f"The experiment is unfinished: {done:,} of {planned:,} runs"
            + (f", and none of {', '.join(sorted(absent))}" if absent else "")
            + ". Finish it before trusting a verdict: stopping at a good one makes it too likely."
        )
    return study


def _as_shown(runs: results.Runs, measures: list[str]) -> tuple[results.Runs, list[str]]:
    """With the share of optimal actions in percent, and a robot's bumps per metre added."""
    if "optimal" in measures:
        runs.means[:, measures.index("optimal")] *= 100
        runs.curves[:, measures.index("optimal")] *= 100
    if not {"bumps", "distance_m"} <= set(measures):
        return runs, measures

    def with_rate(values: Any) -> Any:
        metres = np.maximum(values[:, [measures.index("distance_m")]], _CRAWL_M)
        return np.hstack([values, values[:, [measures.index("bumps")]] / metres])

    rated = runs._replace(means=with_rate(runs.means), curves=with_rate(runs.curves))
    return rated, [*measures, "bumps_per_metre"]


def _scores(runs: results.Runs, measure: int, score: Score, points: Points, unit: str) -> Floats:
    if score.middle:
        returns = np.split(runs.episodes["return"], np.cumsum(runs.table["episodes"])[:-1])
        return np.array([score.middle(of_run) if len(of_run) else np.nan for of_run in returns])
    # The stored means are the more exact, but they weigh steps, as only a curve over steps does.
    if unit == "steps" and score.share in (1.0, 0.1):
        return runs.means[:, measure, int(score.share < 1)]
    return points.mean(runs.curves[:, measure], score.share)
