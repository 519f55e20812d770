"""Tables of text, as people and loggers save them.

Cells are separated by tabs, semicolons, commas, bars or spaces. Titles, comments, empty rows and
repeats of the header are skipped.
"""

import contextlib
import csv
import io
import itertools
import re
import statistics
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robotd.errors import UserError
from robotd.learn.arrays import Floats
from robotd.settings import suggest
from robotd_sim.cells import NUMBER

MAX_COLUMNS = 2_000
MAX_LINE = 1 << 20
_HEAD_LINES = 60
_LISTED_CHARACTERS = 400
CHUNK_CELLS = 1 << 19
_LINES_PER_READ = 256
SEPARATORS = "\t;,| "
FILLER = ' \t\n,;|"'
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")


class TextTable:
    """A file with `names` for its columns, which are 1, 2, 3, ... if it has no header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        head: dict[int, str] = {}
        comment = ""
        for number, line in read_lines(self.path):
            if is_comment(line):
                comment = comment if head else line[1:]
            elif line.strip(FILLER):
                head[number] = line
            if len(head) == _HEAD_LINES:
                break
        if not head:
            raise UserError(f"{path} is empty.")
        if any("\0" in line for line in head.values()):
            raise UserError(f"{path} is not UTF-8 text. Save it as CSV, in UTF-8.")
        self.separator = _separator(head.values())
        self._start, cells = _first_row(head, self.separator)
        self._header = head[self._start].strip()
        if 2 * _count_numbers(cells) > len(cells):
            # NumPy writes a header as a comment.
            self._header, commented = "", split_cells(comment, self.separator)
            cells = commented if len(commented) == len(cells) else [""] * len(cells)
        self.names = [cell or str(place) for place, cell in enumerate(cells, 1)]
        if len(cells) > MAX_COLUMNS:
            raise UserError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")

    def text(self) -> Any:
        """The whole table as a DataFrame of strings, where a blank cell is empty."""
        lines, width = self._data_lines(), len(self.names)
        chunks = read_chunks(
            self.path, lines, self.separator, width, None, dtype=str, keep_default_na=False
        )
        frame = pd.concat(chunks, ignore_index=True)
        return frame.apply(lambda column: column.str.strip()).set_axis(self.names, axis=1)

    def _data_lines(self) -> Iterator[str]:
        """Every line, with those that hold no data emptied so that line numbers stay true."""
        for number, line in read_lines(self.path):
            skip = number < self._start or is_comment(line) or not line.strip(FILLER)
            if line.count(self.separator) == len(self.names):  # one more than the header has
                line = line.rstrip("\n").removesuffix(self.separator) + "\n"
            yield "\n" if skip or line.strip() == self._header else line


def is_comment(line: str) -> bool:
    return line[0] == "#" and not line.startswith(_SPREADSHEET_ERRORS)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line, with its number."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a plain file. Save the table as one.")
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise UserError(f"line {number} of {path} is over the limit of 1 MiB.")
                yield number, line
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None


def read_chunks(
    path: Path,
    lines: Iterator[str],
    separator: str,
    width: int,
    decimal_commas: re.Pattern[str] | None,
    **options: Any,
) -> Iterator[Any]:
    """`lines` as DataFrames of a few thousand rows, whose columns are labelled by place."""
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            yield from pd.read_csv(
                _Text(lines, decimal_commas),
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                index_col=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=CHUNK_CELLS // width,
                **options,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = str(error).rpartition("C error: ")[2].strip().rstrip(".")
        raise UserError(
            f"{path}: {cause}.\nGive each row the header's {width} cells, "
            "with quotes around any that holds the separator."
        ) from None


def matching(name: str, names: Sequence[str]) -> list[str]:
    """Those of `names` that are `name`, or failing that, that are so in another letter case."""
    wanted = name.strip()
    exact = [known for known in names if known == wanted]
    return exact or [known for known in names if known.casefold() == wanted.casefold()]


def find_column(path: Path, names: list[str], name: str) -> int:
    """The place of the column `name`, in any letter case."""
    if not (found := matching(name, names)):
        # ROS tools write `range` as `field.range` or `/sonar/range`.
        offered = [known for known in names if name.strip().casefold() in known.casefold()] or names
        ends = itertools.accumulate(len(known) + 2 for known in offered)
        advice = suggest(name, offered, most=max(sum(end < _LISTED_CHARACTERS for end in ends), 1))
        raise UserError(f"{path} has no column {name!r}. {advice[: 2 * _LISTED_CHARACTERS]}")
    if len(found) > 1:
        raise UserError(f"{path} has {len(found)} columns named {name!r}. Rename one.")
    return names.index(found[0])


def numbers(column: Any) -> Floats:
    """A column's cells as numbers. True is 1, false is 0, and what is not finite is NaN."""
    if not pd.api.types.is_numeric_dtype(column):
        codes, cells = pd.factorize(column.astype(str), use_na_sentinel=False)
        cells = pd.Series(cells).str.strip().str.lower().str.replace("−", "-")
        column = pd.to_numeric(cells.replace({"true": "1", "false": "0"}), errors="coerce")[codes]
    values = np.array(column, np.float64)
    return np.where(np.isfinite(values), values, np.nan)


class _Text(io.TextIOBase):
    """Lines as a file for pandas."""

    def __init__(self, lines: Iterator[str], decimal_commas: re.Pattern[str] | None) -> None:
        self._lines, self._commas = lines, decimal_commas

    def read(self, size: int | None = -1, /) -> str:
        text = "".join(itertools.islice(self._lines, _LINES_PER_READ))
        return self._commas.sub(".", text) if self._commas else text


def split_cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    with contextlib.suppress(csv.Error):  # a cell too long to be a name or a number
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return [cell.strip() for cell in cells]
    return []


def _separator(lines: Iterable[str]) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreeing(separator: str) -> int:
        widths = [len(split_cells(line, separator)) for line in lines]
        usual = statistics.mode(reversed(widths))
        return widths.count(usual) if usual > 1 else 0

    return max(SEPARATORS, key=agreeing)


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(re.fullmatch(NUMBER, cell)) for cell in cells)


def _first_row(head: dict[int, str], separator: str) -> tuple[int, list[str]]:
    """The number and cells of the first line that is as wide and as full as the rows below it."""
    rows = {number: split_cells(line, separator) for number, line in head.items()}
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items()}
    usual = statistics.mode(reversed(filled.values()))
    for (number, cells), below in zip(rows.items(), [*rows.values(), []][1:], strict=True):
        # A header may leave an index column unnamed, and a title may have any number of words.
        unnamed = len(cells) > 2 and "" in cells and (not cells[0] or _count_numbers(below) > 0)
        if filled[number] + unnamed >= usual and (separator != " " or len(cells) == usual):
            return number, cells
    raise AssertionError("some line has the usual width")
