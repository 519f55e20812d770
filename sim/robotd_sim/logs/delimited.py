"""Logs whose cells are separated, with or without a header, and with other lines among the rows."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from robotd.errors import UserError
from robotd.robots.text_line import read_line
from robotd_sim.cells import is_summary
from robotd_sim.logs.layout import (
    best_split,
    column_names,
    decimal_commas,
    find_header,
    is_number,
    is_word,
    least_width,
)
from robotd_sim.logs.lines import BROKEN, MESSAGE, Skipped, printed_lines
from robotd_sim.tables import is_comment, read_chunks, split_cells

_MAX_CELL_LINES = 20
_MAX_TITLE_ROWS = 3
_LEAST_SAMPLE_ROWS = 10
_DECORATED = re.compile(r"^\s*[(\[{<]|\d ?[^\W\deE]|[%°]")  # with brackets or units


class Delimited:
    """`head` has the first lines, in which `stamp` has taken the place of any time stamp."""

    def __init__(
        self, path: Path, head: dict[int, str], stamp: str, wanted: set[str], skipped: Skipped
    ) -> None:
        self._path, self._stamp, self._skipped = path, stamp, skipped
        split, self._decorated = best_split(head, wanted), False
        bare = {number: _undecorated(line) for number, line in head.items()}
        changed = sum(bare[number] != line for number, line in head.items())
        if 2 * changed > len(split.rows()):
            other = best_split(bare, wanted)
            if other.numbers >= split.numbers:
                head, split, self._decorated = bare, other, True
        if not split.numbers:
            last = head[max(head)].strip()
            raise UserError(f"{path} has no rows of numbers, only lines such as {last[:80]!r}.")
        number, cells = find_header(path, head, split, wanted)
        self.has_header, self._header = bool(number), head.get(number, "").strip()
        cells += [""] * (split.width - len(cells))
        self.sample = split.rows()
        self.names = column_names(cells, self.sample)
        # Many rows above the header are a capture that began before the board was reset.
        above = sum(
            n < number and any(map(is_number, row))
            for n, row in split.lines.items()
            if len(row) == split.width
        )
        self._start = number if above <= _MAX_TITLE_ROWS else 0
        self._separator, self._usual = split.separator, split.width
        self._least = least_width(split, self.has_header)
        self._commas = decimal_commas(path, split)
        self._numeric = [
            place
            for place, column in enumerate(zip(*self.sample, strict=True))
            if sum(map(is_number, column)) > sum(map(is_word, column))
        ] or [next(place for place, cell in enumerate(self.sample[0]) if is_number(cell))]

    def frames(self) -> Iterator[Any]:
        width = len(self.names)
        return read_chunks(self._path, self._rows(), self._separator, width, self._commas)

    def _rows(self) -> Iterator[str]:
        separator, gaps, rows = self._separator, self._usual - 1, 0
        cell = rf"[^{separator}]*[{separator}]"
        # Nearly every line passes this quick test: a number where the first one should be.
        comma = "," * (separator != ",")
        first = rf' *"?[-+.]?\d[-+\d.eE{comma}]*"? *[{separator}\n]'
        starts_well = re.compile(rf"(?!#)(?:{cell}){{{self._numeric[0]}}}{first}").match
        if len(self.names) > self._usual:
            gaps = len(self.names) - 1
        for (number, line), (following, _) in pairwise(chain(self._records(), [(0, "")])):
            if self._decorated:
                line = _undecorated(line)
            if separator == " ":
                line = " ".join(line.split()) + _line_end(line)
            quick = line.count(separator) == gaps and following and number > self._start
            if quick and starts_well(line) and not ('"' in line and line.count('"') % 2):
                rows += 1
                yield line
            elif row := self._examine(number, line, is_first=not rows, is_last=not following):
                rows += 1
                yield row
        if self._skipped.counts[BROKEN] > rows:
            raise UserError(
                f"most lines of {self._path} do not have the {self._usual} cells of its first "
                f"rows, from {self._skipped.first(BROKEN)}.\nSave each kind of row in its own file."
            )

    def _examine(self, number: int, line: str, is_first: bool, is_last: bool) -> str:
        """The line as a row of the full width, or "" if it is none."""
        if is_comment(line) or line.split() == self._header.split() or number == self._start:
            return ""
        cells, width = split_cells(line, self._separator), len(self.names)
        while len(cells) > width and not cells[-1]:
            cells.pop()
        values = [cells[place] for place in self._numeric if place < len(cells) and cells[place]]
        fits = self._least <= len(cells) <= width
        if self.has_header and cells != self.names and sorted(cells) == sorted(self.names):
            raise UserError(
                f"line {number:,} of {self._path} names the columns in another order.\n"
                "Save the rows from there on in their own file."
            )
        # Above the first row, words are more likely a banner or units.
        may_be_row = fits and (not is_first or (self.has_header and any(map(is_number, values))))
        wordy = _is_message(values, may_be_row) if values else not fits
        if wordy or number < self._start or (not fits and not any(map(is_number, cells))):
            self._skipped.add(MESSAGE, number, line)
        elif not fits or (is_last and self._ends_early(cells, line[-1] == "\n")):
            self._skipped.add(BROKEN, number, line)
        elif self._numeric[0] == 0 and is_summary(cells[0]):
            self._skipped.add(MESSAGE, number, line)
        else:
            quoted = ['"' + cell.replace('"', "") + '"' for cell in cells]
            return self._separator.join(quoted + ['""'] * (width - len(cells))) + "\n"
        return ""

    def _ends_early(self, cells: list[str], has_newline: bool) -> bool:
        """Whether the file's last line was cut, going by what the first rows all have."""
        if len(self.sample) <= _LEAST_SAMPLE_ROWS:
            return False
        shortest = [min(map(len, column)) for column in zip(*self.sample[:-1], strict=True)]
        lengths = [*map(len, cells), *[0] * self._usual]
        # A spreadsheet fills a cut line out with blanks.
        blanks = sum(lengths[place] == 0 < shortest[place] for place in self._numeric)
        last = self._numeric[-1]
        return blanks > 1 or (not has_newline and lengths[last] < shortest[last])

    def _records(self) -> Iterator[tuple[int, str]]:
        """The lines, with those joined that a quoted cell runs across."""
        separator = self._separator
        opens = re.compile(rf'(?:^|[{separator}]) *"[^"]*(?:""[^"]*)*$').search
        closes = re.compile(rf'[^"]*(?:""[^"]*)*"(?:[{separator}]|$)').match
        waiting: deque[tuple[int, str]] = deque()
        for number, line in printed_lines(self._path, self._stamp):
            if not waiting and '"' not in line:
                yield number, line
                continue
            odd = line.count('"') % 2
            if waiting and odd and closes(line):
                yield waiting[0][0], "".join(part for _, part in waiting).replace("\n", " ") + line
                waiting.clear()
                continue
            if waiting and (odd or len(waiting) == _MAX_CELL_LINES):  # it was a stray quote
                yield from waiting
                waiting.clear()
            if waiting or (odd and opens(line)):
                waiting.append((number, line))
            else:
                yield number, line
        yield from waiting


def _is_message(values: list[str], may_be_row: bool) -> bool:
    """Whether the cells in a line's columns of numbers are text, and no row with failed reads.

    A board prints one word for a failed read, as in `ERR,1` or `ERR,ERR`.
    """
    words = [*filter(is_word, values)]
    if not is_word(values[0]) or 2 * len(words) < len(values):
        return False
    one_word = len({*words}) == 1 and words[0][-1] not in ":="
    return not (may_be_row and one_word and len(values) > 1)


def _undecorated(line: str) -> str:
    """`(305mm, 7.9V)` as `305.0,7.9`. Any other kind of line stays as it is."""
    reading = read_line(line) if _DECORATED.search(line) else None
    if not reading or ":" in line or "=" in line:
        return line
    return ",".join(map(str, reading.values)) + _line_end(line)


def _line_end(line: str) -> str:
    """A file's last line may have none, which is a sign that it was cut."""
    return "\n" if line[-1] == "\n" else ""
