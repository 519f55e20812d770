"""A life's scores, from its log, by the rules that `runner/play.py` has for a simulated run."""

import bisect
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robotd.daemon.log import records
from robotd.daemon.log.records import Header, Note, Tick
from robotd.learn.arrays import Floats
from robotd.learn.spec import CUT
from robotd_sim.runner.play import score_returns
from robotd_sim.runner.results import EPISODE, Condition, Runs, blank_runs


class _Step(NamedTuple):
    ticks: int  # the life's, after it
    reward: float
    bumps: float
    distance_m: float
    success: float = math.nan  # on an episode's last step
    ended: bool = False  # and not cut off


class Scores:
    """Its steps are those of learning, up to `budget`, and then those of the frozen `test`."""

    def __init__(self, unit: str, budget: int, test: int) -> None:
        self._by_episodes, self.budget, self.test = unit == "episodes", budget, test
        self._steps: list[_Step] = []
        self._ends: list[int] = []  # the steps so far, as each episode finished
        self.diverged = False

    @property
    def done(self) -> int:
        """Steps or episodes."""
        return len(self._ends if self._by_episodes else self._steps)

    @property
    def complete(self) -> bool:
        return self.diverged or self.done >= self.budget + self.test

    @property
    def steps(self) -> int:
        return len(self._steps)

    def read(self, folder: Path) -> None:
        """Start afresh from the log in a state folder, which may have none yet."""
        self._steps, self._ends = [], []
        for _, part in records.parts(folder) if records.is_log(folder) else ():
            for record in part.records:
                self.add(record, part.header)

    def add(self, record: Tick | Note, header: Header) -> None:
        steps, ends = self._steps, self._ends
        if isinstance(record, Note):
            self.diverged |= record.event_kind == "rollback" and not self.complete
            if record.event_kind == "episode" and steps:
                success, ended = float(bool(record.fields["success"])), record.fields["ended"]
                steps[-1] = steps[-1]._replace(success=success, ended=ended)
                ends.append(len(steps))
        elif record.flow != CUT and not self.diverged:
            # After a damaged log, the life goes on from an earlier tick.
            while steps and steps[-1].ticks >= record.ticks:
                steps.pop()
            del ends[bisect.bisect(ends, len(steps)) :]
            signals = dict(zip(header.signal_names, record.signals, strict=True))
            ordered_forward = sum(header.spec.vector(record.applied)) > 0
            distance_m = max(signals.get("forward_mm", 0.0), 0.0) / 1000 * ordered_forward
            reward = 0.0 if record.resetting else record.earned
            steps.append(_Step(record.ticks, reward, signals.get("bump", 0.0), distance_m))

    def run(self, condition: Condition, edges: list[int], of_test: bool = False) -> Runs:
        """The learning or the test as one run, without its number and seeds."""
        # Its points' edges and then the start of its last 10%, in the life's steps.
        marks = np.array([*edges, edges[-1] * 9 // 10]) + self.budget * of_test
        reached = [0, *self._ends, self.steps] if self._by_episodes else range(self.steps + 1)
        *bounds, final = np.take(reached, marks, mode="clip").tolist()
        first, last = bounds[0], bounds[-1]
        columns = np.array(self._steps, np.float64).reshape(-1, len(_Step._fields)).T
        values = dict(zip(_Step._fields, columns, strict=True))

        runs = blank_runs(1, len(condition.measures), len(edges) - 1)
        runs.means[:] = runs.curves[:] = math.nan
        for place, name in enumerate(condition.measures):
            if name in values:
                runs.curves[0, place] = _means(values[name], bounds[:-1], bounds[1:])
                runs.means[0, place] = _means(values[name], [first, final], [last, last])

        ends = np.array([first, *(end for end in self._ends if first < end <= last), last])
        episodes = np.zeros(len(ends) - 1, EPISODE)  # the last is unfinished, and may be empty
        episodes["length"] = np.diff(ends)
        episodes["return"] = np.diff(np.append(0, values["reward"].cumsum())[ends])
        episodes["cutoff"][:-1] = values["ended"][ends[1:-1] - 1] == 0
        table = runs.table
        table["steps"], table["diverged"] = last - first, self.diverged
        table["episodes"], table["cutoffs"] = len(episodes) - 1, episodes["cutoff"].sum()
        if "return" in condition.measures and last > first:
            score_returns(runs._replace(episodes=episodes), 0, np.array(edges), self._by_episodes)
        scored = condition.measures.index(condition.measure)
        table["auc"], table["auc_final"] = runs.means[0, scored]
        return runs._replace(episodes=episodes[:-1])


def _means(values: Floats, starts: list[int], ends: list[int]) -> Floats:
    """Over each stretch, of the values that are not NaN. NaN if it has none."""
    scored = ~np.isnan(values)
    sums, counts = (np.append(0, each.cumsum()) for each in (np.where(scored, values, 0), scored))
    with np.errstate(invalid="ignore"):
        return np.asarray((sums[ends] - sums[starts]) / (counts[ends] - counts[starts]))
