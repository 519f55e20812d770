"""Cells as numbers, with no guess at what a comma means."""

import re
from typing import Any

import numpy as np
import pandas as pd

from robotd.errors import UserError
from robotd.learn.arrays import Floats
from robotd_sim.cells import (
    EITHER_WAY,
    MARKS,
    NUMBER,
    SIGN,
    decimal_marks,
    doubtful_thousands,
    in_thousands,
    other_mark,
)
from robotd_sim.tables import numbers

BLANK = ("", "na", "n/a", "#n/a", "null", "none", "-", "–", "—")
FAILED = ("nan", "inf", "infinity")
_SAMPLED = 200  # filled cells
_SPACED = SIGN + r"\d{1,3}(?:['\u2019\s]\d{3})+(?:[.,]\d+)?"
_ORNAMENT = re.compile(r"['\u2019\s](?=\d{3})|\s?%$")  # of 1 503 and 85%


def is_numeric(column: Any) -> bool:
    """Whether most of its first filled cells are numbers."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    filled = column[column != ""].head(_SAMPLED)
    filled = filled[~filled.str.lower().isin(BLANK + FAILED)]
    return 2 * sum(bool(re.fullmatch(NUMBER, cell)) for cell in _bare(filled)) >= len(filled)


def read_numbers(frame: Any, names: list[str], decimal: str | None, separator: str) -> list[Floats]:
    """The named columns, with NaN for a blank and infinity for a failure.

    `decimal` is "point", "comma", or None to have the cells and their `separator` show which.
    """
    texts = {name: frame[name] for name in names if not pd.api.types.is_numeric_dtype(frame[name])}
    distinct = {name: pd.factorize(column) for name, column in texts.items()}
    cells = {name: pd.Series(each, dtype=str) for name, (_, each) in distinct.items()}
    mark = {"point": ".", "comma": ","}.get(decimal or "") or _decimal_mark(cells, separator)
    return [
        _parse(name, cells[name], mark)[distinct[name][0]]
        if name in texts
        else np.array(frame[name], float)
        for name in names
    ]


def _bare(cells: Any) -> list[str]:
    return [_ORNAMENT.sub("", cell) for cell in cells.tolist()]


def _decimal_mark(columns: dict[str, Any], separator: str) -> str:
    bare = [_bare(cells) for cells in columns.values()]
    shown = decimal_marks(bare)
    if len(shown) == 2:
        raise UserError(
            f"{shown['.']!r} has a decimal point, but {shown[',']!r} has a decimal comma. "
            "Write all the numbers one way."
        )
    if not shown:
        if doubt := doubtful_thousands(bare, separator):
            raise _ambiguous([*columns][doubt.column], doubt.marked)
        for name, cells in zip(columns, bare, strict=True):
            for cell in cells:
                if "," in cell and re.fullmatch(EITHER_WAY, cell):
                    raise _ambiguous(name, cell)
    return next(iter(shown), ".")


def _ambiguous(name: str, cell: str) -> UserError:
    used = "," if "," in cell else "."
    mark, other = MARKS[used], MARKS[other_mark(used)]
    return UserError(
        f"the {mark} in {cell!r}, in column {name}, may mark thousands or decimals.\n"
        f"If that is {re.sub('[.,]', '', cell)}, add --decimal {other}. If not, --decimal {mark}."
    )


def _parse(name: str, cells: Any, mark: str) -> Floats:
    other = other_mark(mark)
    values = numbers(cells) if mark == "." else np.full(len(cells), np.nan)
    rest = cells[np.isnan(values)]
    words = rest.str.lower()
    blank, failed = words.isin(BLANK), words.str.lstrip("+-−").isin(FAILED)
    if rest.str.endswith("%").sum() == len(cells) - (blank | failed).sum():
        rest = rest.str.rstrip("% ")
    rest = rest.mask(rest.str.fullmatch(_SPACED), rest.str.replace(r"['\u2019\s]", "", regex=True))
    rest = rest.mask(rest.str.fullmatch(in_thousands(mark)), rest.str.replace(other, ""))
    parsed = numbers(rest.str.replace(other, "?").str.replace(mark, "."))
    if (garbled := np.isnan(parsed) & ~blank & ~failed).any():
        cell = cells[rest.index[garbled][0]]
        example = "-1234.5".replace(".", mark)
        raise UserError(f"{cell!r:.60}, in column {name}, is not a plain number such as {example}.")
    values[rest.index] = np.where(failed, np.inf, parsed)
    return values
