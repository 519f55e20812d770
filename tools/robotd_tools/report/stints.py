"""The tasks in a daemon's log, each with its own record of reward, episodes and frozen tests."""

from array import array
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from robotd.agent.task.settings import COLUMNS, scoring
from robotd.client import Map
from robotd.daemon.log.clock import Clock
from robotd.daemon.log.records import Header, Tick, parts
from robotd.learn.arrays import Floats
from robotd.learn.spec import CUT

# After these events, the agent is not the one that earned the reward before them.
_NEW_AGENT = {"forget": "after forgetting", "load": "after loading a saved state"}


@dataclass
class Stint:
    """One agent's unbroken time at one task."""

    task: Map
    after: str = ""  # what began it, unless that was a change of task
    start: float = 0.0  # the clock at its first tick
    # COLUMNS, for each tick.
    numbers: array[float] = field(default_factory=lambda: array("d"))
    tests: dict[int, range] = field(default_factory=dict)  # the ticks of each frozen test

    @property
    def episodic(self) -> bool:
        return bool(self.task.get("ends") or self.task.get("cutoff_s"))

    @property
    def has_success(self) -> bool:
        return bool(self.task.get("success"))

    @property
    def ticks(self) -> Floats:
        """[tick, column]"""
        return np.frombuffer(self.numbers).reshape(-1, len(COLUMNS))

    def add_tick(self, tick: Tick, tick_s: float, test: int) -> None:
        """`test` is 0 unless the robot is frozen, and otherwise differs for each test."""
        count = len(self.numbers) // len(COLUMNS)
        self.start = self.start or tick.time
        self.numbers.extend((tick_s, 0 if tick.resetting else tick.earned, 0, 0, 0))
        if test:
            first = self.tests[test].start if test in self.tests else count
            self.tests[test] = range(first, count + 1)

    def add_episode(self, event: Map) -> None:
        """The event follows the tick on which the episode finished."""
        if self.numbers:
            self.numbers[-3:] = array("d", (1, event["return"], bool(event["success"])))


def read_stints(path: Path, clock: Clock) -> list[Stint]:
    if not any(part.header.agent.get("task") for _, part in parts(path, limit=0)):
        return []
    stints, freezes, built_from = [Stint({})], 1, None
    for part in clock.parts(path):
        header = part.header
        frozen, behaviour = header.frozen, header.behaviour
        # Other settings may mean a retrained controller, whose test is not the last one's.
        freezes += (header.agent, header.spec) != built_from
        built_from = header.agent, header.spec
        task = header.agent.get("task") or {}
        if scoring(task) != scoring(stints[-1].task):
            stints.append(Stint(task))
        for record in part.records:
            stint = stints[-1]
            if isinstance(record, Tick):
                if stint.task and _counts(record, header, behaviour):
                    stint.add_tick(record, header.spec.tick_s, freezes if frozen else 0)
            elif (kind := record.event_kind) == "episode":
                stint.add_episode(record.fields)
            elif kind in ("freeze", "thaw"):
                frozen, freezes = kind == "freeze", freezes + 1
            elif kind == "behaviour":
                behaviour = record.fields["name"]
            elif kind in _NEW_AGENT:
                stints.append(Stint(stint.task, _NEW_AGENT[kind]))
    return [stint for stint in stints if stint.numbers]


def _counts(tick: Tick, header: Header, behaviour: str | None) -> bool:
    """As in the daemon's own sums, a robot that waits in `manual` is not at its task."""
    parked = behaviour == "manual" and tick.asked == header.spec.stop
    return tick.flow != CUT and not parked
