"""Judging from a log's first lines how its rows are separated, and which line is the header."""

import re
import statistics
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from robotd.errors import UserError
from robotd_sim.cells import MARKS, NUMBER, decimal_marks, doubtful_thousands
from robotd_sim.tables import SEPARATORS, is_comment, split_cells

_REMEMBERED_CELLS = 1 << 15  # each of the first lines' cells is asked about several times
_COMMON = 0.25  # of the rows
_VALUE = re.compile(f"{NUMBER}|true|false", re.IGNORECASE)
_NO_VALUE = re.compile(r"|[-+]?(?:nan|inf|infinity)|n/?a|#n/a|null|none", re.IGNORECASE)
# A comma between digits; one that is also within quotes; and one that cannot separate thousands.
_DECIMAL_COMMA = re.compile(r",(?<=\d,)(?=\d)")
_QUOTED_COMMA = re.compile(r',(?<=\d,)(?=\d+(?:[eE][-+]?\d+)?")')
_CLEAR_DECIMAL_COMMA = re.compile(r",(?<=\d,)(?=\d)(?:(?!\d{3}\b)|(?<=\b0,))")


class Split(NamedTuple):
    """One way to split the lines."""

    separator: str
    lines: dict[int, list[str]]
    width: int  # of the lines that hold the most numbers
    numbers: int  # in those lines
    named: bool  # whether a line of that width has a name that the user asked for

    def rows(self) -> list[list[str]]:
        return [c for c in self.lines.values() if len(c) == self.width and any(map(is_number, c))]


@lru_cache(_REMEMBERED_CELLS)
def is_number(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


@lru_cache(_REMEMBERED_CELLS)
def is_word(cell: str) -> bool:
    return not is_number(cell) and not _NO_VALUE.fullmatch(cell)


def by_place(wanted: set[str]) -> bool:
    """Whether the user named every column by its number."""
    return all(name.isdecimal() for name in wanted)


def best_split(head: dict[int, str], wanted: set[str]) -> Split:
    """By the separator that reveals a `wanted` name, or else that gives the most numbers."""

    def split(separator: str) -> Split:
        lines = {
            n: split_cells(line, separator) for n, line in head.items() if not is_comment(line)
        }
        numbers: Counter[int] = Counter()
        for cells in lines.values():
            numbers[len(cells)] += sum(map(is_number, cells))
        width, most = max(reversed(numbers.items()), key=lambda pair: pair[1], default=(1, 0))
        unnamed = Split(separator, lines, width, most, False)
        rows = unnamed.rows()
        named = any(
            len(cells) == width and _count_wanted(cells, rows, wanted) for cells in lines.values()
        )
        return unnamed._replace(named=named and most > 0)

    text = "".join(head.values())
    # A tab is always tried, so that a single column has a split too.
    splits = [split(separator) for separator in SEPARATORS if separator in text + "\t"]
    return max(splits, key=lambda split: (split.named and split.width > 1, split.numbers))


def find_header(
    path: Path, head: dict[int, str], split: Split, wanted: set[str]
) -> tuple[int, list[str]]:
    """The header's line number and names, or 0 and none.

    A banner or a row of units can look like a header, so the names that the user gave decide.
    """
    rows = split.rows()
    # Each row may end with a separator that the header lacks.
    widths = {split.width, split.width - (not any(cells[-1] for cells in rows))}
    first_row = next((n for n, cells in split.lines.items() if cells is rows[0]), 0)
    fitting: list[tuple[int, list[str]]] = []
    misfits: list[tuple[int, list[str]]] = []
    for number, line in head.items():
        if number > first_row and not any(name in line.casefold() for name in wanted):
            continue
        for separator in dict.fromkeys(split.separator + SEPARATORS):
            cells = split_cells(line.removeprefix("#"), separator)
            while len(cells) > split.width and not cells[-1]:
                cells.pop()
            if 2 * sum(map(is_number, cells)) > len(cells) and not _count_wanted(
                cells, rows, wanted
            ):
                break
            if len(cells) in widths:
                fitting.append((number, cells))
                break
            if (
                separator == split.separator
                and len(cells) > 1
                and _count_wanted(cells, rows, wanted)
            ):
                misfits.append((number, cells))
    if named := [pair for pair in fitting if _count_wanted(pair[1], rows, wanted)]:
        named.sort(key=lambda pair: abs(first_row - pair[0]))  # the nearest wins a tie
        return max(named, key=lambda pair: _count_wanted(pair[1], rows, wanted))
    for number, cells in misfits:
        if len(cells) > split.width:
            return number, cells
        raise UserError(
            f"line {number} of {path} names {len(cells)} columns, but the rows have {split.width} "
            "cells.\nName every column, and put quotes around any cell that holds the separator."
        )
    above = [pair for pair in reversed(fitting) if pair[0] < first_row]
    if not above or by_place(wanted):
        return 0, []
    return max(above, key=lambda pair: len({*filter(is_word, pair[1])}))


def column_names(header: list[str], rows: list[list[str]]) -> list[str]:
    """Blanks are numbered. Repeats take the name of the empty column before them, as `linear.x`.

    That is how scripts that flatten a ROS message write its nested fields.
    """
    names, parent, uses = [], "", Counter(header)
    for place, cell in enumerate(header):
        if cell:
            names.append(parent + cell if uses[cell] > 1 else cell)
        else:
            names.append(str(place + 1))
        if cell and not any(any(row[place : place + 1]) for row in rows):
            parent = f"{cell}."
    return names


def decimal_commas(path: Path, split: Split) -> re.Pattern[str] | None:
    """The commas that are decimal marks. A mark that may as well group thousands is refused."""
    columns = [[*filter(is_number, column)] for column in zip(*split.rows(), strict=True)]
    doubt = doubtful_thousands(columns, split.separator)
    # A board that prints 7.912,255 has no thousands separators.
    if doubt and (split.separator != "," or doubt.mark == ","):
        raise UserError(
            f"{path} has {doubt.marked} beside {doubt.plain}, so its {MARKS[doubt.mark]} "
            "may be a decimal mark or separate thousands.\n"
            "Save it without thousands separators, and with commas between the cells."
        )
    if not any("," in cell for column in columns for cell in column):
        return None if split.separator == "," else _CLEAR_DECIMAL_COMMA
    if split.separator == ",":
        return _QUOTED_COMMA if "," in decimal_marks(columns) else None
    return _DECIMAL_COMMA


def stamp_cells(written: dict[int, str], head: dict[int, str], wanted: set[str]) -> str:
    """Cells to put in place of each row's time stamp, if the table counts it as a column.

    `written` has the lines of `head` with their stamps. A terminal stamps the header too, so a
    header with no stamp, and more names than the rows have cells, names the stamp.
    """
    stamped = [number for number in head if head[number] != written[number]]
    if 2 * len(stamped) < len(head):
        return ""

    def width(lines: dict[int, str], separator: str) -> int:
        return statistics.mode(len(split_cells(lines[n], separator)) for n in reversed(stamped))

    for line in (line.removeprefix("#") for n, line in head.items() if line == written[n]):
        separator = next((each for each in SEPARATORS if each in line.strip()), " ")
        names = [cell.casefold() for cell in split_cells(line, separator)]
        if wanted.intersection(filter(is_word, names)):
            extra = len(names) - (bare := width(head, separator))
            if extra in (1, width(written, separator) - bare):
                return f"stamp{separator}" * extra
    if by_place(wanted):  # columns are counted as the file shows them
        separator = best_split(head, wanted).separator
        if width(written, separator) - 1 == width(head, separator) > 1:
            return f"stamp{separator}"
    return ""


def least_width(split: Split, has_header: bool) -> int:
    """The fewest cells in a whole row, since some programs leave out blank cells at the end."""
    rows, least = split.rows(), split.width
    while least > 1 and not any(cells[least - 1] for cells in rows):
        least -= 1
    widths = Counter(len(cells) for cells in split.lines.values() if _is_numbers(cells))
    common = [width for width, count in widths.items() if count > 2 + _COMMON * widths.total()]
    return min([least, *common]) if has_header else least


def _is_numbers(cells: list[str]) -> bool:
    return 2 * sum(map(is_word, cells)) < len(cells)


def _count_wanted(cells: list[str], rows: list[list[str]], wanted: set[str]) -> int:
    """How many of the names that the user gave are in `cells`, if that line could be a header."""
    places = [i for i, cell in enumerate(cells) if cell.casefold() in wanted and is_word(cell)]
    if places and any(map(is_number, cells)):
        # It may be a row that holds the name as text, as a table of topics does.
        return sum(bool(rows) and any(map(is_number, rows[-1][i : i + 1])) for i in places)
    return len(places)
