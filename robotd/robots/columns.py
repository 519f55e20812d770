"""From the bytes that a text board sends to rows of named numbers."""

import functools
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

from robotd.robots.text_line import MAX_LINE_CHARACTERS, read_line, signal_name

Row = dict[str, float]
_QUOTED = 80  # characters of a line, in a message
_TEXT_SHARE = 0.8  # of the bytes. At a wrong baud, under half are printable.

# `Echoes` and then `Columns` ask about each line, which is parsed only once.
reading_of = functools.lru_cache(maxsize=1)(read_line)


def is_text(data: bytes) -> bool:
    return len(re.findall(rb"[ -~\t\r\n]", data)) > _TEXT_SHARE * len(data)


def keeps_to_numbers(lines: Sequence[str]) -> bool:
    """Whether these are a text board's. A Create's banner has numbers too, but no form twice."""
    forms = Counter((len(r.values), r.labels) for line in lines if (r := read_line(line)))
    return 2 * sum(count for count in forms.values() if count > 1) > len(lines)


def prints_numbers(data: bytes) -> bool:
    return is_text(data) and keeps_to_numbers(TextLines(at_line_start=True).read(data))


def quote(line: str) -> str:
    return repr(line[:_QUOTED]) + "..." * (len(line) > _QUOTED)


class TextLines:
    """Finds whole lines. It drops the first, since `2.5,80` may be the end of `12.5,80`."""

    def __init__(self, at_line_start: bool = False) -> None:
        self._tail, self._whole = b"", at_line_start

    def read(self, data: bytes) -> list[str]:
        *lines, self._tail = re.split(rb"[\r\n]", self._tail + data)
        if lines and not self._whole:
            lines[0], self._whole = b"", True
        if len(self._tail) > MAX_LINE_CHARACTERS:
            self._tail, self._whole = b"", False
        return [line.decode(errors="replace") for line in lines if line.strip()]


class Columns:
    """Plain numbers go by their places. Labelled ones go by name, and may span several lines."""

    def __init__(self, names: Sequence[str], ignored: Collection[str] = ()) -> None:
        self._names = names
        self._wanted = dict.fromkeys(name for name in names if name not in ignored)
        self._pending: Row = {}
        self._lacking = ""
        self.fault = ""  # what was wrong with the last bad line
        self.bad_lines = 0
        self.messages = 0  # the bad lines that are only words

    @property
    def problem(self) -> str:
        """Why there has been no row lately."""
        return self._lacking or self.fault

    def restart(self) -> None:
        self._pending = {}

    def row(self, line: str) -> Row | None:
        """The row that `line` completes. If that holds a NaN, the line counts as bad too."""
        if not (reading := reading_of(line)):
            if re.search(r"\w", line.replace("_", "")):  # a rule between frames is no fault
                self._blame(line, "is neither a list of numbers nor of name:value")
                self.messages += not re.search(r"\d", line)
            return None
        if not reading.labels and len(reading.values) != len(self._names):
            counts = f"{len(reading.values)} numbers, and there are {len(self._names)} columns"
            self._blame(line, f"has {counts}")
            return None
        names = [*map(signal_name, reading.labels)] or self._names
        news = {n: v for n, v in zip(names, reading.values, strict=True) if n in self._wanted}
        if unread := [name for name, value in news.items() if math.isnan(value)]:
            self._blame(line, f"has no number for {unread[0]}. Mend that sensor or its wires")
        self._pending |= news
        if len(self._pending) == len(self._wanted):
            row, self._pending, self._lacking = self._pending, {}, ""
            return {name: row[name] for name in self._wanted}
        if not unread:
            lacking = next(name for name in self._wanted if name not in self._pending)
            self._lacking = (
                f"No line has the label {lacking}. One is {quote(line)}: name each of "
                "robot.columns as its label, in lower case."
            )
        return None

    def _blame(self, line: str, fault: str) -> None:
        self.fault, self._lacking = f"Its line {quote(line)} {fault}.", ""
        self.bad_lines += 1


def is_sound(row: Row) -> bool:
    return not any(map(math.isnan, row.values()))
