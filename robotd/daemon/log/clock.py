"""A log's times, with the steps of the system clock taken out.

A Raspberry Pi before the 5 has no clock of its own. It boots at the last time that it saved, and
steps to the true time once it finds a network.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from robotd.daemon.log.records import Note, Part, Tick, parts
from robotd.learn.spec import CUT

# A daemon logs a status each minute, even while the robot stands still.
LONGEST_SILENCE_S = 90.0
_SMALLEST_STEP_S = 0.5

Place = tuple[int, int]  # the number of a part, and of a record in it


class ClockStep(NamedTuple):
    seconds: float  # negative, if the clock went back
    place: Place  # of the first record after it


@dataclass
class _Session:
    """The records of one daemon, from its start to its exit."""

    place: Place
    first: float
    last: float
    steps: list[ClockStep] = field(default_factory=list)


class Clock:
    """Learns from one pass over a log where its clock stepped, and corrects later passes."""

    def __init__(self, log: Iterable[Part]) -> None:
        self.steps: list[ClockStep] = []
        self._shifts_s: dict[Place, float] = {}  # to add to each time, from that record on
        end, shift_s = -math.inf, -math.inf
        for _, of_one in itertools.groupby(log, lambda part: part.header.started):
            if not (session := _survey(of_one)):
                continue
            # The clock's last setting is believed, unless that would shorten the time since
            # the daemon before.
            shift_s = max(shift_s, sum(step.seconds for step in session.steps))
            if (overlap_s := end - session.first - shift_s) > 0:
                self.steps.append(ClockStep(-overlap_s, session.place))
                shift_s += overlap_s
            self._shifts_s[session.place] = shift_s
            for step in session.steps:
                self._shifts_s[step.place] = shift_s = shift_s - step.seconds
            self.steps += session.steps
            end = session.last + shift_s

    @classmethod
    def of(cls, path: Path) -> Clock:
        return cls(part for _, part in parts(path))

    def parts(self, path: Path) -> Iterator[Part]:
        """The log, with times that never go back, and that differ by the time that passed."""
        shifts, last, shift_s = sorted(self._shifts_s.items(), reverse=True), -math.inf, 0.0
        for _, part in parts(path):
            for index, record in enumerate(part.records):
                while shifts and shifts[-1][0] <= (part.number, index):
                    shift_s = shifts.pop()[1]
                last = max(last, (logged := _time(record)) + shift_s)
                if isinstance(record, Note):
                    record.fields["time"] = last
                elif last != logged:
                    part.records[index] = record._replace(time=last)
            yield part


def _time(record: Tick | Note) -> float:
    return record.time if isinstance(record, Tick) else float(record.fields["time"])


def _survey(log: Iterable[Part]) -> _Session | None:
    """Statuses and events have a steady `uptime_s`, which shows by how much the clock stepped.

    The step is put at the largest jump between the records in that stretch. Where no `uptime_s`
    follows, as before a kill or in a log of 0.1, a jump is a step if it goes back, or if it is
    a long silence in the midst of driving.
    """
    session, booted, driving = None, math.nan, False
    jumps: list[ClockStep] = []
    guesses: list[ClockStep] = []
    for part in log:
        for index, record in enumerate(part.records):
            now, place = _time(record), (part.number, index)
            session = session or _Session(place, now, now)
            jump_s, session.last = now - session.last, now
            jumps.append(ClockStep(jump_s, place))
            if isinstance(record, Tick):
                driving, expected_s = driving and record.flow != CUT, part.header.spec.tick_s
            else:
                driving, expected_s = driving and record.fields.get("kind") != "state", 0.0
            if jump_s < -_SMALLEST_STEP_S or (jump_s > LONGEST_SILENCE_S and driving and index):
                guesses.append(ClockStep(jump_s - expected_s, place))
            if isinstance(record, Tick):
                driving = True
            elif "uptime_s" in record.fields:
                before, booted = booted, now - record.fields["uptime_s"]
                if math.isnan(before):
                    session.steps += guesses
                elif abs(step_s := booted - before) > _SMALLEST_STEP_S:
                    largest = max(jumps) if step_s > 0 else min(jumps)
                    session.steps.append(ClockStep(step_s, largest.place))
                jumps, guesses = [], []
        jumps = [min(jumps), max(jumps)] if jumps else []
    if session:
        session.steps += guesses
    return session
