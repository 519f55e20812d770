"""A log's lines as the board printed them, without what terminals and loggers add."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

from robotd.errors import UserError
from robotd_sim.tables import FILLER, read_lines

MESSAGE, BROKEN = "with other text", "cut or joined"

_BATCH_LINES = 64
_YAML_SHARE = 0.8  # of the lines
_HEAD_LINES = 400  # enough to get past a board's start-up messages
_HEAD_CHARACTERS, _LEAST_HEAD_LINES = 100_000, 30  # for wide tables
# Colour codes, control characters, and the noise that a reset puts at the start of a line.
_NOISE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|^[\0\ufffd\ufeff⸮]+|[\0-\x08\x0b-\x1f\x7f]")
# No-break spaces, typographic minus signs and full-width digits.
_TO_ASCII = {0xA0: " ", 0x2212: "-"} | {0xFEE0 + ord(mark): mark for mark in "+-.0123456789"}
_CLOCK = r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T])?\d\d?:\d\d:\d\d(?:[.:]\d+)?"
_STAMP = re.compile(
    rf"{_CLOCK}(?: ?-?> ?"  # the Arduino IDE and PlatformIO
    # A bare time is a table's own cell, unless the rest of the line is separated in another way.
    r"|:? +(?:- )?(?=.*[,;:=|])|\t(?=[^\t]*[,:=][^\t]*$))"
    r"|(?:\[[^\],]*\]:? *)+(?=[^\s,;|\[])"  # Tera Term, minicom, and a ROS node's logger
    r"|[EWIDV] \(\d+\) "  # ESP-IDF's logger
)
_BYTES = re.compile(r"^b'|(?:\\r)?(?:\\n)?'$")
_YAML = re.compile(r"\s*(?:-(?: |--$)|\w+:(?: |$))")


class Skipped:
    """A count of the lines that gave no row, and the first of each kind."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, number: int, line: str) -> None:
        self.counts[kind] += 1
        if kind not in self._first:
            self._first[kind] = f"line {number:,}: {line.strip()[:40]!r}"

    def first(self, kind: str) -> str:
        return self._first[kind]

    def notes(self, rows: int) -> list[str]:
        kinds = [
            f"{count:,} lines {kind} (from {self.first(kind)})"
            if count > 1
            else f"1 line {kind} ({self.first(kind)})"
            for kind, count in self.counts.items()
        ]
        return [f"read {rows:,} rows, and skipped {' and '.join(kinds)}."] if kinds else []


def printed_lines(path: Path, stamp: str | None = "") -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number. The last may lack its newline.

    `stamp` takes the place of a time stamp at the start of a line. With None, that stays.
    """
    lines = read_lines(path)
    while batch := list(islice(lines, _BATCH_LINES)):
        # Most files need no cleaning, which is quicker to see in many lines at once.
        text = "".join([line for _, line in batch])
        if not text.isascii() or any(mark in text for mark in "\0\x1b:['"):
            batch = [(number, _cleaned(line, stamp)) for number, line in batch]
        yield from [pair for pair in batch if pair[1].strip(FILLER)]


def read_head(path: Path, stamp: str = "") -> dict[int, str]:
    """The first lines by number, from which the layout is judged."""
    _require_text(path)
    head: dict[int, str] = {}
    size = 0
    for number, line in printed_lines(path, stamp):
        head[number], size = line, size + len(line)
        if len(head) >= (_HEAD_LINES if size < _HEAD_CHARACTERS else _LEAST_HEAD_LINES):
            break
    if not head:
        raise UserError(f"{path} is empty.")
    return head


def as_written(path: Path, head: dict[int, str]) -> dict[int, str]:
    """The lines of `head`, with their time stamps."""
    last = max(head)
    return dict(takewhile(lambda pair: pair[0] <= last, printed_lines(path, None)))


def is_yaml(head: dict[int, str]) -> bool:
    lines = [line.rstrip() for line in head.values()]
    marked = "---" in lines or "header:" in lines
    return marked and sum(bool(_YAML.match(line)) for line in lines) > _YAML_SHARE * len(lines)


def _cleaned(line: str, stamp: str | None) -> str:
    if not line.isascii() or "\0" in line or "\x1b" in line:
        line = _NOISE.sub("", line).translate(_TO_ASCII)
    if stamp is not None and (found := _STAMP.match(line)):
        line = line[found.end() :]
        line = stamp + line if line.strip() else line
    # Python prints what pyserial read as b'305,0\r\n'.
    return _BYTES.sub("", line) if line.startswith("b'") else line


def _require_text(path: Path) -> None:
    if path.suffix.lower() in (".bag", ".db3", ".mcap"):
        raise UserError(f"{path} is a recording, not a table. Export its topics as CSV.")
    lines = [line for _, line in islice(read_lines(path), _BATCH_LINES)]
    # A reset leaves NULs in a few lines. UTF-16 and binary files have them throughout.
    if 2 * sum("\0" in line.strip("\0\n") for line in lines) >= max(len(lines), 1):
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV, in UTF-8.")
