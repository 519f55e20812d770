"""What a night's report takes from a daemon's log."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np

from robotd.client import Map
from robotd.daemon.log.clock import LONGEST_SILENCE_S
from robotd.daemon.log.records import Part, Tick
from robotd.learn.spec import CUT
from robotd_tools.report.plotting import COLOURS

QUESTIONS = ("bump_left", "bump_right", "bump_both")
BATTERY = "battery (%)"
_TICK = np.dtype(
    [(name, float) for name in ("time", "cut", "reward", "forward_mm")]
    + [("bumped", float, 3), ("predicted", float, 3)]
)


@dataclass
class Night:
    ticks: Any = None  # of _TICK, with NaN for what this world lacks
    tick_s: float = math.nan
    # From statuses: a panel's label, then a line's name, then (time, value) pairs.
    gauges: dict[str, dict[str, list[tuple[float, float]]]] = field(default_factory=dict)
    presses: list[tuple[float, float]] = field(default_factory=list)
    stops: list[Map] = field(default_factory=list)
    events: list[Map] = field(default_factory=list)
    silences: list[tuple[float, float]] = field(default_factory=list)  # in which nothing was logged

    def stop(self, now: float, state: str, reason: str) -> None:
        self.end_stop(now)
        self.stops.append({"time": now, "state": state, "reason": reason, "seconds": None})

    def end_stop(self, now: float) -> None:
        if self.stops and self.stops[-1]["seconds"] is None:
            self.stops[-1]["seconds"] = now - self.stops[-1]["time"]

    def bumps(self) -> Any:
        """1 at each tick that begins a touch."""
        return np.diff(self.ticks["bumped"].max(1), prepend=0).clip(0)


def read_night(log: Iterable[Part]) -> Night:
    night, numbers = Night(), array("d")
    alive, seen = False, math.nan
    for topic, fields in (entry for part in log for entry in _entries(part)):
        now = fields["time"]
        if now - seen > LONGEST_SILENCE_S:
            night.silences.append((seen, now))
        if topic == "tick":
            numbers.extend(fields["numbers"])
            night.end_stop(now)
        elif topic == "status":
            night.tick_s = fields["tick_s"]
            read = {(label, name): value for label, name, value in _gauges(fields)}
            # A line breaks where its gauge is not read, as an unplugged robot's battery is not.
            for label, lines in night.gauges.items():
                for name, line in lines.items():
                    if not math.isnan(line[-1][1]):
                        read.setdefault((label, name), math.nan)
            for (label, name), value in read.items():
                night.gauges.setdefault(label, {}).setdefault(name, []).append((now, value))
        elif (kind := fields["kind"]) == "press":
            night.presses.append((now, fields["value"]))
        elif kind == "start":
            if alive:
                night.stop(seen, "daemon gone", "it ended without a word: a kill or a power cut")
            if now - seen <= LONGEST_SILENCE_S:
                night.silences.append((seen, now))
            alive = True
        elif kind == "exit":
            night.stop(now, "daemon stopped", fields["text"])
            alive = False
        elif kind == "episode":
            pass  # there are thousands, and each task's figure has them
        elif kind != "state":
            night.events.append(fields)
        elif fields["state"] != "running" and (numbers or fields["state"] != "connecting"):
            night.stop(now, fields["state"], fields["reason"])
        seen = now
    night.ticks = np.frombuffer(numbers, _TICK)
    return night


def _entries(part: Part) -> Iterator[tuple[str, Map]]:
    """Statuses and events as they were published, and of each tick only the `numbers` of _TICK."""
    sensed = _picker(part.header.signal_names, ("forward_mm", *QUESTIONS))
    predicted = _picker(part.header.prediction_names, QUESTIONS)
    for record in part.records:
        if isinstance(record, Tick):
            first = record.time, record.flow == CUT, record.earned
            numbers = *first, *sensed(record.signals), *predicted(record.predictions)
            yield "tick", {"time": record.time, "numbers": numbers}
        elif record.topic != "request":
            yield record


def _picker(names: Sequence[str], wanted: Sequence[str]) -> Callable[[list[float]], Any]:
    """Takes the `wanted` from values in the order of `names`, with NaN for any that is absent."""
    places = [names.index(name) if name in names else len(names) for name in wanted]
    pick, absent = itemgetter(*places), [math.nan] * (len(names) + 1)
    return lambda values: pick(values[: len(names)] + absent)


def per_metre(bumps: Any, forward_mm: Any) -> Any:
    return bumps * 1000 / np.where(forward_mm > 0, forward_mm, np.nan)


def _gauges(status: Map) -> Iterator[tuple[str, str, float]]:
    for question, score in list(status.get("verified", {}).items())[: len(COLOURS)]:
        if score["count"]:
            yield "verified error (RMS)", question, score["rmse"]
    charge = (status.get("battery") or {}).get("charge")
    if charge is not None and status["state"] != "connecting":  # when it is the last one heard
        yield BATTERY, "", 100 * charge
    for name in ("p50", "p99", "max"):
        if value := status["timing"].get(f"{name}_ms"):
            yield "time per tick (ms)", name, value
