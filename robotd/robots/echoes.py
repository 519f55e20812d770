"""Telling a text board's answers to commands, such as `Got: 200 200`, from its sensor lines.

A line's form is its labels, heading and punctuation. Sensor lines show theirs before the first
command goes out, so an answer in another form is known at once. One in the same form is harder:
switches may truly read `0 0`, and a servo may truly report the angle that it was just sent.
"""

import re
import time
from collections import deque
from dataclasses import dataclass

from robotd.robots.columns import reading_of
from robotd.robots.health import RATE_TOLERANCE
from robotd.robots.text_line import read_line

Numbers = tuple[float, ...]

_ECHO_S = 0.5  # the longest that a command takes to come back
_QUIET_S = 0.2  # after a command. A line that comes later was not asked for.
_BUNCH_S = 0.15  # of lines that may arrive together
_TIMES_TO_BE_SURE = 3
_MOST_FORMS = 2000  # noise makes new ones


@dataclass
class _Form:
    numbers: Numbers  # of the last line that was believed
    busy_until: float = 0.0  # the time that those lines account for, at the board's rate
    doubted: Numbers | None = None  # a line skipped since then
    disproved: int = 0  # doubted lines in a row that proved false, with no command unanswered

    @property
    def echoes(self) -> bool:
        return self.disproved >= _TIMES_TO_BE_SURE


class Echoes:
    def __init__(self, frame_hz: float, has_wheels: bool) -> None:
        self._line_s, self._has_wheels = 1 / (frame_hz * (1 + RATE_TOLERANCE)), has_wheels
        self._forms: dict[object, _Form] = {}
        self._expected: dict[Numbers, deque[float]] = {}  # the time by which each echo is due
        self._quiet_at = 0.0
        self._answers = self._lookalikes = 0
        self.commands = 0
        self.example = ""  # of an answer, once it is sure that the board gives them

    @property
    def look_like_sensors(self) -> bool:
        return self._lookalikes >= _TIMES_TO_BE_SURE

    def expect(self, command: bytes) -> None:
        self._expire(now := time.monotonic())
        self.commands, self._quiet_at = self.commands + 1, now + _QUIET_S
        for line in command.decode().splitlines():
            reading = read_line(line)
            numbers = (
                reading.values if reading else (*map(float, re.findall(r"-?\d+\.?\d*", line)),)
            )
            self._expected.setdefault(numbers, deque()).append(now + _ECHO_S)

    def is_answer(self, line: str) -> bool:
        if not (reading := reading_of(line)):
            return False
        now, numbers = time.monotonic(), reading.values
        was_sent = self._take_expected(numbers, now)
        heading = re.match(r"[^:=]*[:=]", line)
        key = reading.labels, heading and heading[0], frozenset(re.findall(r"[,;|(\[{<]", line))
        if not (form := self._forms.get(key)):
            if was_sent or (now < self._quiet_at and not reading.labels):
                self._count_answer(line)
                return True
            form = _Form(numbers)
            if len(self._forms) < _MOST_FORMS:
                self._forms[key] = form
        if was_sent and not self._believes(form, numbers, now):
            form.doubted = numbers if numbers != form.numbers else form.doubted
            return True
        if form.doubted and not was_sent:
            form.disproved = (form.disproved + 1) * (form.doubted != numbers)
            if form.disproved:
                self._lookalikes += 1
                self._count_answer(" ".join(f"{number:g}" for number in form.doubted))
        if not was_sent or numbers == form.doubted:
            form.doubted = None
        form.numbers = numbers
        form.busy_until = min(max(form.busy_until, now), now + 2 * _BUNCH_S) + self._line_s
        return False

    def _believes(self, form: _Form, numbers: Numbers, now: float) -> bool:
        """Whether a line that repeats a command is a reading. If not, the next line will tell."""
        if form.busy_until > now + _BUNCH_S:  # there are more lines than frames
            return False
        if numbers == form.numbers:
            return True
        return not form.echoes and (numbers == form.doubted or not self._has_wheels)

    def _take_expected(self, numbers: Numbers, now: float) -> bool:
        self._expire(now)
        if not (dues := self._expected.get(numbers)):
            return False
        dues.popleft()
        if not any(form.echoes for form in self._forms.values()):
            dues.clear()  # so that a repeated command costs a board one true line at most
        return True

    def _expire(self, now: float) -> None:
        """A board that echoes answers every command, so an unanswered one clears it."""
        for dues in self._expected.values():
            while dues and dues[0] <= now:
                dues.popleft()
                for form in self._forms.values():
                    form.disproved = 0
        self._expected = {numbers: dues for numbers, dues in self._expected.items() if dues}

    def _count_answer(self, line: str) -> None:
        self._answers += 1
        if self._answers >= _TIMES_TO_BE_SURE:
            self.example = self.example or line
