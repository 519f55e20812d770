"""An experiment's folder, as read. Importing this loads no numba."""

import csv
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.errors import UserError

FORMAT = 1
MANIFEST = "experiment.json"
ROBOT = "robot"  # the kind of world in a trial
TEST = "test"  # the folder, within a trial's, that has its frozen tests

RUN = np.dtype(
    [
        ("run", "i4"),
        ("world_seed", "u4"),
        ("agent_seed", "u4"),
        ("auc", "f8"),
        ("auc_final", "f8"),
        ("episodes", "i8"),
        ("cutoffs", "i8"),
        ("diverged", "i1"),
        ("steps", "i8"),
    ]
)
SEED_COLUMNS = ("run", "world_seed", "agent_seed")  # of RUN: they say which run it is
EPISODE = np.dtype([("run", "i4"), ("cutoff", "?"), ("length", "i8"), ("return", "f8")])


class Condition(NamedTuple):
    """One agent in one world, with one value of each swept setting."""

    agent: str
    world: str
    swept: dict[str, Any]  # the world's keys start with "world."
    agent_settings: dict[str, Any]
    world_settings: dict[str, Any]
    seeds: str  # those that it shares with other conditions: "both", "world", "agent" or "none"
    measures: list[str]
    measure: str  # the one that `auc` is the mean of

    @property
    def label(self) -> str:
        return " ".join([self.agent, *(f"{key}={value}" for key, value in self.swept.items())])


class Runs(NamedTuple):
    """Runs of one condition. In a measure, NaN means that no step was scored."""

    table: NDArray[np.void]  # of RUN
    means: NDArray[np.float64]  # [run, measure, (all steps, last 10%)]
    curves: NDArray[np.float32]  # [run, measure, point]
    episodes: NDArray[np.void]  # of EPISODE, in order; a run's unfinished last one is left out


class Results(NamedTuple):
    folder: Path
    name: str
    description: str
    version: str
    seed: int
    runs: int  # asked for, of each condition
    unit: str  # of the budget: "steps" or "episodes"
    edges: list[int]  # point i of a curve is the mean from edges[i] up to edges[i + 1]
    conditions: list[Condition]
    sources: str = ""  # a digest of the code and files behind the runs

    @property
    def on_robot(self) -> bool:
        """Whether these are a trial's."""
        return bool(self.conditions[0].world_settings["kind"] == ROBOT)

    def read(self, condition: int) -> Runs:
        """The finished runs of `conditions[condition]`, by run number. There may be none."""
        return join([Runs(*arrays) for arrays in self._parts(condition, Runs._fields)])

    def scores(self, condition: int) -> tuple[NDArray[np.void], NDArray[np.float64]]:
        """Just the `table` and the `means` of `read`."""
        parts = self._parts(condition, ["table", "means"])
        table, means = map(np.concatenate, zip(*parts, strict=True))
        _, rows = np.unique(table["run"], return_index=True)
        return table[rows], means[rows]

    def _files(self, condition: int) -> list[Path]:
        data = self.folder / "data"
        return [*data.glob(f"{condition}.npz"), *sorted(data.glob(f"{condition}.parts/*.npz"))]

    def _parts(self, condition: int, names: Sequence[str]) -> list[list[NDArray[Any]]]:
        none = blank_runs(0, len(self.conditions[condition].measures), len(self.edges) - 1)
        while True:
            files = self._files(condition)
            try:
                return [_read_arrays(path, names) for path in files] or [[*none[: len(names)]]]
            except FileNotFoundError:
                # A running experiment may have just joined these parts into one file.
                if self._files(condition) == files:
                    raise


def blank_runs(runs: int, measures: int, points: int) -> Runs:
    means, curves = np.zeros((runs, measures, 2)), np.zeros((runs, measures, points), np.float32)
    return Runs(np.zeros(runs, RUN), means, curves, np.zeros(0, EPISODE))


def load(folder: str | Path) -> Results:
    path = Path(folder) / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest.pop("format") > FORMAT:
            raise UserError(f"{folder} was written by a newer robotd. Upgrade to read it.")
        manifest["conditions"] = [Condition(**fields) for fields in manifest["conditions"]]
        return Results(Path(folder), **manifest)
    except FileNotFoundError, NotADirectoryError:
        raise UserError(f"{folder} holds no experiment. `robotd sim` makes one.") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged ({error}). Run the experiment afresh.") from None


def row_settings(folder: str | Path, row: int) -> dict[str, Any]:
    """The daemon's settings that live the run in `row` of runs.csv again."""
    results, fields = load(folder), read_row(folder, row)
    condition = results.conditions[int(fields["condition"])]
    numbers = {key: int(fields[key]) for key in ("world_seed", "agent_seed", "steps")}
    return {"world": condition.world_settings, "agent": condition.agent_settings} | numbers


def read_row(folder: str | Path, row: int) -> dict[str, str]:
    """That row of runs.csv, for a run that is to be repeated."""
    if load(folder).on_robot:
        raise UserError(
            f"{folder} holds a trial, and a robot's life cannot be repeated. "
            f"`robotd replay` takes each folder in {Path(folder, 'lives')}."
        )
    path = Path(folder) / "runs.csv"
    with path.open(encoding="utf-8-sig", newline="") as file:
        for fields in csv.DictReader(file):
            if fields.get("row") == str(row):
                return fields
    raise UserError(f"{path} has no {row} in its `row` column.")


def _read_arrays(path: Path, names: Sequence[str]) -> list[NDArray[Any]]:
    try:
        with np.load(path) as arrays:
            return [arrays[name] for name in names]
    except ValueError, KeyError, EOFError, zipfile.BadZipFile:
        raise UserError(f"{path} is damaged. Delete it, and `robotd sim` redoes it.") from None


def join(parts: Sequence[Runs]) -> Runs:
    """`parts` as one, in order. A run that two commands each did counts once."""
    if len(parts) == 1:
        return parts[0]
    numbers = np.unique(np.concatenate([part.table["run"] for part in parts]))
    whole = blank_runs(len(numbers), *parts[0].curves.shape[1:])
    fresh, episodes = np.ones(len(numbers), bool), []
    for part in parts:
        rows = numbers.searchsorted(part.table["run"])
        whole.table[rows], whole.means[rows], whole.curves[rows] = part[:3]
        episodes.append(part.episodes.compress(fresh[rows].repeat(part.table["episodes"])))
        fresh[rows] = False
    mixed = np.concatenate(episodes)
    return whole._replace(episodes=mixed.take(mixed["run"].argsort(kind="stable")))
