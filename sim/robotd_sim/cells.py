"""What the text of a table's cell is: a number, with which decimal mark, or a summary's label."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

SIGN = "[-+−]?"
NUMBER = SIGN + r"(?:\d[\d.,]*\d|\d\.?|[.,]\d+)(?:[eE][-+]?\d+)?"
# 1,503 and 1.503 are each one and a half in some countries, and fifteen hundred in others.
EITHER_WAY = SIGN + r"[1-9]\d{0,2}[.,]\d{3}"
MARKS = {".": "point", ",": "comma"}
_SUMMARIES = ("total", "sum", "mean", "average", "avg", "median", "std", "sd", "stdev")
_OUT_OF_SCALE = 10  # times the size of the numbers with a point, if that is a decimal mark


class Doubt(NamedTuple):
    column: int
    marked: str  # a cell whose mark may separate thousands
    plain: str  # a whole number in the same column

    @property
    def mark(self) -> str:
        return "," if "," in self.marked else "."


def is_summary(label: str) -> bool:
    return label.casefold().rstrip(".:").removesuffix("s") in _SUMMARIES


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def in_thousands(decimal_mark: str) -> str:
    """The pattern of a number with the other mark between its thousands."""
    return rf"{SIGN}[1-9]\d{{0,2}}(?:[{other_mark(decimal_mark)}]\d{{3}})+(?:[{decimal_mark}]\d+)?"


def decimal_marks(columns: Sequence[Sequence[str]]) -> dict[str, str]:
    """Each mark that some cell shows to be the decimal mark, with the first such cell."""
    text, shown = "\n".join(map("\n".join, columns)), {}
    for mark in MARKS:
        telling = (
            rf"^(?=.*[{mark}]|{in_thousands(mark)}$)"
            rf"(?!{EITHER_WAY}$|{in_thousands(other_mark(mark))}$){NUMBER}$"
        )
        if found := re.search(telling, text, re.MULTILINE):
            shown[mark] = found[0]
    return shown


def doubtful_thousands(columns: Sequence[Sequence[str]], separator: str) -> Doubt | None:
    """A number such as 1,503 beside 801, unless another cell shows that its mark is decimal."""
    shown = decimal_marks(columns)
    for mark in MARKS:
        if [*shown] == [mark]:
            continue
        grouped = re.compile(in_thousands(other_mark(mark))).fullmatch
        for place, cells in enumerate(columns):
            marked = [cell for cell in cells if mark in cell]
            if not marked or not all(map(grouped, marked)):
                continue
            plain = [*filter(re.compile(SIGN + r"\d+").fullmatch, cells)]
            # Semicolons come with decimal commas, and so with points between thousands.
            usual = mark == "," or separator == ";" or "," in shown
            if plain and (usual or _out_of_scale(plain, marked)):
                return Doubt(place, marked[0], plain[0])
    return None


def _out_of_scale(plain: list[str], pointed: list[str]) -> bool:
    """Whether the whole numbers fit better below 1.503 thousand than beside 1.503."""
    wholes, units = (
        [float(cell.lstrip("+-−").partition(".")[0]) for cell in cells]
        for cells in (plain, pointed)
    )
    whole, unit = statistics.median(wholes), statistics.median(units)
    return max(wholes) < 1000 and whole > _OUT_OF_SCALE * unit
