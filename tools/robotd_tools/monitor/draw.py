"""Charts made of characters. Each reads without colour too."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter

from robotd.errors import printable

# A line is pieces of text, each with a Rich style. Colours are the terminal's own.
Line = list[tuple[str, str]]

_BLOCKS = " ▁▂▃▄▅▆▇█"
_BRAILLE = ((1, 8), (2, 16), (4, 32), (64, 128))  # [row, column]: each dot's bit
_BLANK_BRAILLE = 0x2800


def fit(text: object, width: int) -> str:
    shown = printable(str(text))
    return shown.ljust(width) if len(shown) <= width else shown[: width - 1] + "…"


def merged(cells: Iterable[tuple[str, str]]) -> Line:
    """Drawing costs by the piece, so neighbours of one style become one."""
    runs = groupby(cells, itemgetter(1))
    return [("".join(map(itemgetter(0), run)), style) for style, run in runs]


def area(shares: Sequence[float], rows: int, style: str, marks: Sequence[int] = ()) -> list[Line]:
    """A column for each share of the full height, red and with a mast at each of `marks`."""
    stacks = [_stack(round(_clip(share) * (8 * rows - 1)) + 1, rows) for share in shares]
    for column, share in enumerate(shares):
        if math.isnan(share):
            stacks[column] = " " * rows
    lines = []
    for row, text in enumerate(map("".join, zip(*stacks, strict=True))):
        line, done = [], 0
        for mark in marks:
            glyph = text[mark].replace(" ", "┃") if row else "╻"
            line += [(text[done:mark], style), (glyph, "bright_red")]
            done = mark + 1
        lines.append([*line, (text[done:], style)])
    return lines or [[] for _ in range(rows)]


def bar(share: float, width: int, style: str) -> Line:
    full, half = divmod(round(_clip(share) * width * 2), 2)
    return [("━" * full + "╸" * half, style), ("·" * (width - full - half), "bright_black")]


def balance(share: float, width: int, style: str) -> Line:
    """A bar from the middle, for a share between -1 and 1."""
    side = (width - 1) // 2
    back, ahead = (round(_clip(part) * side) for part in (-share, share))
    return [
        ("·" * (side - back), "bright_black"),
        ("━" * back + "│" + "━" * ahead, style),
        ("·" * (width - 1 - side - ahead), "bright_black"),
    ]


class Dots:
    """A picture in Braille: 2 by 4 dots to a cell, which makes the dots about square."""

    def __init__(self, cells: dict[tuple[int, int], tuple[int, str]] | None = None) -> None:
        self.cells = dict(cells or {})

    def line(self, start: complex, end: complex, style: str) -> None:
        """A cell has one style, so this replaces any dots of another."""
        steps = max(1, math.ceil(abs(end - start) * 1.2))
        for step in range(steps + 1):
            at = start + (end - start) * step / steps
            x, y = round(at.real), round(at.imag)
            dots, was = self.cells.get((x // 2, y // 4), (0, style))
            self.cells[x // 2, y // 4] = dots * (was == style) | _BRAILLE[y % 4][x % 2], style

    def lines(self, width: int, height: int) -> list[Line]:
        grid = [[(" ", "")] * width for _ in range(height)]
        for (x, y), (dots, style) in self.cells.items():
            if 0 <= x < width and 0 <= y < height:
                grid[y][x] = chr(_BLANK_BRAILLE + dots), style
        return [*map(merged, grid)]


@cache
def _stack(eighths: int, rows: int) -> str:
    return "".join(_BLOCKS[min(max(eighths - 8 * row, 0), 8)] for row in reversed(range(rows)))


def _clip(share: float) -> float:
    return min(share, 1) if share > 0 else 0
