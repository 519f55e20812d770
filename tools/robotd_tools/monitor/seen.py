"""What the monitor has seen of a daemon, live or in a log."""

import itertools
import math
from collections import deque
from typing import NamedTuple

from robotd.body.description import WHEELS
from robotd.client import Event, Gap, Map, Message, Status, Tick

RECENT_TICKS = 1200
_RECENT_EVENTS = 50
# The totals are sampled every so many ticks, and half as often whenever there are too many samples.
_FIRST_STRIDE, _MAX_SAMPLES = 8, 2000


class Totals(NamedTuple):
    """Sums since the monitor began, and the verified error of the moment."""

    ticks: int = 0
    reward: float = 0.0
    bumps: int = 0
    metres: float = 0.0
    error: float = math.nan


class Press(NamedTuple):
    value: float
    credited_s: tuple[float, float]
    tick: int  # as counted by Totals.ticks


class Seen:
    def __init__(self) -> None:
        self.ticks: deque[Tick] = deque(maxlen=RECENT_TICKS)
        self.events: deque[Event] = deque(maxlen=_RECENT_EVENTS)
        self.presses: deque[Press] = deque(maxlen=_RECENT_EVENTS)
        self.status: Map = {}
        self.totals = Totals()
        self.history = [self.totals]
        self.last_episode = ""  # kept out of `events`, where episodes would crowd out warnings
        self.missed = 0
        self.ended = False
        self._stride = _FIRST_STRIDE
        self._touching = False

    @property
    def tick_s(self) -> float:
        return float(self.status.get("tick_s", 0.1))

    @property
    def verified(self) -> dict[str, Map]:
        return {name: of for name, of in self.status.get("verified", {}).items() if of["count"]}

    @property
    def task(self) -> Map:
        return self.status.get("task") or {}

    @property
    def only_wheels(self) -> bool:
        """Whether the robot has no other outputs."""
        return tuple(self.status.get("outputs", WHEELS)) == WHEELS

    @property
    def frozen(self) -> bool:
        return bool(self.status.get("frozen"))

    @property
    def driven(self) -> bool:
        return bool(self.ticks and self.ticks[-1].driven and self.status.get("state") == "running")

    @property
    def takeovers(self) -> int:
        """How often a person began to drive, in `ticks`."""
        pairs = itertools.pairwise(self.ticks)
        return sum(bool(tick.driven and not before.driven) for before, tick in pairs)

    @property
    def script(self) -> str:
        """What a task's script is doing with the wheels, if one has them."""
        if not self.task or self.status.get("state") != "running" or self.driven:
            return ""
        if self.ticks[-1].resetting if self.ticks else self.task["resetting"]:
            return "resetting"
        if self.status.get("phase") not in ("explore", "probe"):
            return ""
        explores = not self.frozen or self.status.get("behaviour") == "explore"
        return "exploring" if explores else "turning"

    def take(self, message: Message) -> None:
        match message:
            case Tick():
                self._tick(message)
            case Status():
                self.status = message.fields
                errors = [score["rmse"] for score in self.verified.values()][:3]
                error = sum(errors) / len(errors) if errors else math.nan
                self.totals = self.totals._replace(error=error)
            case Event(kind="press", fields=fields):
                self.presses.append(Press(fields["value"], fields["credited_s"], self.totals.ticks))
            case Event(kind="episode"):
                self.last_episode = message.text
            case Event():
                self.events.append(message)
                if message.kind in ("freeze", "thaw"):
                    self._freeze(message.kind == "freeze")
                elif message.kind in ("start", "load", "forget"):
                    self.last_episode = ""
                self.ended = message.kind == "exit" or (self.ended and message.kind != "start")
            case Gap(missed=None):
                self.ended = False
            case Gap(topic="tick", missed=int(missed)):
                self.missed += missed

    def stretches(self, count: int, at_least_s: float = 30) -> list[tuple[Totals, Totals]]:
        """The ends of up to `count` stretches, overlapping if need be, that cover all seen."""
        history = [*self.history, self.totals]
        last = len(history) - 1
        back = max(last // count, round(at_least_s / self.tick_s / self._stride), 1)
        count = min(count, last, self.totals.ticks)
        ends = (last * (index + 1) // count for index in range(count))
        return [(history[max(0, end - back)], history[end]) for end in ends]

    def _freeze(self, frozen: bool) -> None:
        """Amend the status now, since a log's next one may be 50 ticks away."""
        if self.status:
            self.status["frozen"] = frozen
        if frozen and self.task:
            self.task["test"] = dict.fromkeys(self.task["test"], 0.0)

    def _tick(self, tick: Tick) -> None:
        sensors, before = tick.sensors, self.totals
        touching = bool(sensors.get("bump_left") or sensors.get("bump_right"))
        self.totals = Totals(
            before.ticks + 1,
            before.reward + tick.reward,
            before.bumps + (touching and not self._touching),
            before.metres + max(sensors.get("forward_mm", 0), 0) / 1000,
            before.error,
        )
        self._touching = touching
        self.ticks.append(tick)
        if self.totals.ticks % self._stride == 0:
            self.history.append(self.totals)
        if len(self.history) > _MAX_SAMPLES:
            self.history, self._stride = self.history[::2], 2 * self._stride
