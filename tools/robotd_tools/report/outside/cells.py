"""Cells as numbers, with no guess at what a comma means."""

import re
from typing import Any

import numpy as np
import pandas as pd

from robotd.errors import UserError
from robotd.learn.arrays import Floats
from robotd_sim.tables import numbers

BLANK = ("", "na", "n/a", "#n/a", "null", "none", "-", "–", "—")
FAILED = ("nan", "inf", "infinity")
_SIGN = "[-+−]?"
_NUMBER = _SIGN + r"[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?%?"
_SPACED = _SIGN + r"\d{1,3}(?:['\u2019\s]\d{3})+(?:[.,]\d+)?"
# 1,503 and 1.503 are each one and a half in some countries, and fifteen hundred in others.
_EITHER_WAY = _SIGN + r"[1-9]\d{0,2}[.,]\d{3}"


def is_numeric(column: Any) -> bool:
    """Whether most of its first filled cells are numbers."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    filled = column[column != ""].head(200)
    filled = filled[~filled.str.lower().isin(BLANK + FAILED)]
    return bool(2 * filled.str.fullmatch(_NUMBER).sum() >= len(filled))


def read_numbers(frame: Any, names: list[str], decimal: str | None) -> list[Floats]:
    """The named columns, with NaN for a blank and infinity for a failure.

    `decimal` is "point", "comma", or None to have the cells show which.
    """
    texts = {name: frame[name] for name in names if not pd.api.types.is_numeric_dtype(frame[name])}
    distinct = {name: pd.factorize(column) for name, column in texts.items()}
    cells = {name: pd.Series(each, dtype=str) for name, (_, each) in distinct.items()}
    mark = {"point": ".", "comma": ","}.get(decimal or "") or _decimal_mark(cells)
    return [
        _parse(name, cells[name], mark)[distinct[name][0]]
        if name in texts
        else np.array(frame[name], float)
        for name in names
    ]


def _grouped(mark: str) -> str:
    """The pattern of a number with marks between its thousands, given its decimal `mark`."""
    other = re.escape("," if mark == "." else ".")
    return rf"{_SIGN}[1-9]\d{{0,2}}(?:{other}\d{{3}})+(?:{re.escape(mark)}\d+)?"


def _decimal_mark(columns: dict[str, Any]) -> str:
    if not any(cells.str.contains(",", regex=False).any() for cells in columns.values()):
        for name, cells in columns.items():
            dotted = cells.str.contains(".", regex=False)
            if cells[dotted].str.fullmatch(_EITHER_WAY).all() and dotted.any():
                whole = cells[~dotted]
                if whole.str.fullmatch(_SIGN + r"\d{3}").any():  # 1.503 beside 801
                    raise _ambiguous(name, cells[dotted].iloc[0])
        every = (cells[cells.str.count(r"\.") > 1] for cells in columns.values())
        return "," if any(cells.str.fullmatch(_grouped(",")).any() for cells in every) else "."
    shown: dict[str, str] = {}
    for cells in columns.values():
        telling = cells[cells.str.fullmatch(_NUMBER) & ~cells.str.fullmatch(_EITHER_WAY)]
        for mark, other in (".,", ",."):
            alone = telling.str.contains(mark, regex=False) & ~telling.str.fullmatch(
                _grouped(other)
            )
            grouped = telling.str.fullmatch(_grouped(mark))
            if (alone | grouped).any():
                shown.setdefault(mark, telling[alone | grouped].iloc[0])
    if len(shown) == 2:
        raise UserError(
            f"{shown['.']!r} has a decimal point, but {shown[',']!r} has a decimal comma. "
            "Write all the numbers one way."
        )
    if not shown:
        for name, cells in columns.items():
            if len(doubtful := cells[cells.str.fullmatch(_EITHER_WAY.replace("[.,]", ","))]):
                raise _ambiguous(name, doubtful.iloc[0])
    return next(iter(shown), ".")


def _ambiguous(name: str, cell: str) -> UserError:
    mark, other = ("comma", "point") if "," in cell else ("point", "comma")
    return UserError(
        f"the {mark} in {cell!r}, in column {name}, may mark thousands or decimals.\n"
        f"If that is {re.sub('[.,]', '', cell)}, add --decimal {other}. If not, --decimal {mark}."
    )


def _parse(name: str, cells: Any, mark: str) -> Floats:
    other = "," if mark == "." else "."
    values = numbers(cells) if mark == "." else np.full(len(cells), np.nan)
    rest = cells[np.isnan(values)]
    words = rest.str.lower()
    blank, failed = words.isin(BLANK), words.str.lstrip("+-−").isin(FAILED)
    if rest.str.endswith("%").sum() == len(cells) - (blank | failed).sum():
        rest = rest.str.rstrip("% ")
    rest = rest.mask(rest.str.fullmatch(_SPACED), rest.str.replace(r"['\u2019\s]", "", regex=True))
    rest = rest.mask(rest.str.fullmatch(_grouped(mark)), rest.str.replace(other, ""))
    parsed = numbers(rest.str.replace(other, "?").str.replace(mark, "."))
    if (garbled := np.isnan(parsed) & ~blank & ~failed).any():
        cell = cells[rest.index[garbled][0]]
        example = "-1234.5".replace(".", mark)
        raise UserError(f"{cell!r:.60}, in column {name}, is not a plain number such as {example}.")
    values[rest.index] = np.where(failed, np.inf, parsed)
    return values
