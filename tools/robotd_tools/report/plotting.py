"""The look that all figures share."""

import math
import re
import textwrap
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from robotd.errors import UserError, printable

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_SIZES = {"screen": "9", "page": "6.75", "column": "3.25"}  # widths, in inches
_WIDEST_PRINT_IN = 7  # a wider figure is for the screen
_FONT_PT, _PRINT_FONT_PT, _DPI, _PRINT_DPI = 9, 8, 150, 300
_PT_PER_IN, _LETTER_EMS = 72, 0.57  # the mean width of a letter, as a share of the font's size
_NARROWEST_IN, _LOWEST_IN = 1.4, 0.4  # of a panel

_STYLE: Any = {
    "text.parse_math": False,  # a name such as $x_1$ is text
    "svg.fonttype": "none",
    "svg.hashsalt": "robotd",
    "pdf.fonttype": 42,
    "axes.titley": 1.0,  # placing it by measurement takes a third of the drawing time
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
}


def pen(index: int) -> dict[str, Any]:
    turn, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)]}


def short(name: str, width: int = 34) -> str:
    name = printable(name)
    return name if len(name) <= width else f"{name[: width // 2]}…{name[1 - width // 2 :]}"


def style(size: str) -> Any:
    """Matplotlib's settings for figures of `size`. A height of 0 lets each take what it needs."""
    inches = re.fullmatch(r"(\d+\.?\d*)(?:x(\d+\.?\d*))?", _SIZES.get(size, size))
    width, height = (float(each or 0) for each in inches.groups()) if inches else (0, 0)
    if not (2 <= width <= 30 and (height == 0 or 1.2 <= height <= 30)):
        raise UserError(
            f"--size takes {', '.join(_SIZES)}, or inches such as 5.5 or 3.3x2.4, not {size}. "
            "The width may be from 2 to 30, and the height from 1.2 to 30."
        )
    points, dpi = (_FONT_PT, _DPI) if width > _WIDEST_PRINT_IN else (_PRINT_FONT_PT, _PRINT_DPI)
    return _STYLE | {
        "figure.figsize": (width, height),
        "font.size": points,
        "axes.titlesize": points + 0.5,
        "savefig.dpi": dpi,
    }


def width_in() -> float:
    return float(rcParams["figure.figsize"][0])


def letters(inches: float) -> int:
    """How many fit in a line of that length."""
    return max(4, int(inches * _PT_PER_IN / (_LETTER_EMS * rcParams["font.size"])))


def panels(
    titles: Sequence[str],
    key: dict[str, dict[str, Any]] | None = None,
    *,
    columns: int = 0,
    height_in: float = 0,
    left_in: float = 0.85,
) -> tuple[Figure, list[Axes]]:
    """A grid of axes under a key of pens. Margins are fixed, as fitting them draws it all twice."""
    wide_in, asked_in = rcParams["figure.figsize"]
    scale = rcParams["font.size"] / _FONT_PT
    left_in, below_in = left_in * scale, 0.48 * scale
    columns = columns or {1: 1, 2: 2, 4: 2}.get(len(titles), 3)
    columns = min(columns, max(1, int(wide_in // (left_in + _NARROWEST_IN))))
    rows, panel_in = math.ceil(len(titles) / columns), wide_in / columns - left_in - 0.2
    room = letters(panel_in + 0.3)
    titles = [textwrap.fill(short(title, 2 * room - 6), room) for title in titles]
    names = [short(name, min(50, letters(wide_in) - 8)) for name in key or {}]
    across = max(1, min(len(names), letters(wide_in) // (max(map(len, names), default=0) + 7)))
    above_in = 0.12 + 0.15 * max(len(title.splitlines()) for title in titles)
    key_in = 0.2 * scale * math.ceil(len(names) / across) + 0.05
    height_in = height_in or min(0.65 * panel_in, 3.0 if len(titles) == 1 else 1.9)
    if asked_in:
        height_in = max(_LOWEST_IN, (asked_in - key_in) / rows - above_in - below_in)
    cell_in = height_in + above_in + below_in
    total_in = rows * cell_in + key_in
    figure = Figure((wide_in, total_in))
    axes = []
    for index, title in enumerate(titles):
        row, column = divmod(index, columns)
        left, bottom = column / columns + left_in / wide_in, (rows - 1 - row) * cell_in + below_in
        ax = figure.add_axes((left, bottom / total_in, panel_in / wide_in, height_in / total_in))
        ax.set_title(title)
        up = min(6, round(height_in / 0.18))
        for axis, most in ((ax.xaxis, 4 if panel_in < 3 else 6), (ax.yaxis, up)):
            axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(partial(_tick, axis)))
        ax.xaxis.set_label_coords(0.5, -0.25 * scale / height_in)
        ax.yaxis.set_label_coords(-0.53 * scale / panel_in, 0.5)
        axes.append(ax)
    if key:
        handles = [Line2D([], [], **style) for style in key.values()]
        figure.legend(handles, names, loc="upper center", ncols=across, borderaxespad=0.2)
    return figure, axes


def fit_labels(figure: Figure) -> None:
    """Keep long labels of axes on the page: up the side in two lines, and below in small print."""
    for ax in figure.axes:
        wide_in, high_in = ax.get_position().size * figure.get_size_inches()
        below, beside = printable(ax.get_xlabel()), printable(ax.get_ylabel())
        room = letters(high_in + 0.35)
        ax.yaxis.label.set_text(textwrap.fill(beside, room, max_lines=2, placeholder="…"))
        room = letters(wide_in + 0.35)
        if len(below) > room:
            ax.xaxis.label.set(fontsize=0.8 * rcParams["font.size"], linespacing=0.9)
            below = textwrap.fill(below, int(room / 0.8), max_lines=2, placeholder="…")
        ax.xaxis.label.set_text(below)


def is_wide(values: Any, ratio: float = 300) -> bool:
    """Whether `values` need a logarithmic axis."""
    return bool(0 < ratio * np.nanmin(values) < np.nanmax(values))


def make_logarithmic(axis: Axis, base: float = 10) -> None:
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    # Labels side by side need more room than labels one above another.
    room = 1.45 * width_in() * axis.axes.get_position().width if axis is axis.axes.xaxis else 7
    axis.set_major_locator(LogLocator(base, numticks=max(2, round(room))))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))
    axis.set_minor_locator(NullLocator())


def _tick(axis: Axis, value: float, _: object) -> str:
    reach = np.ptp(axis.get_view_interval())
    if value and 2e6 <= reach < 1e10:
        text = f"{value / 1e6:.7g}M"
    elif value and 1e4 <= reach < 2e6:
        text = f"{value / 1e3:.7g}k"
    else:
        text = f"{value:.7g}"
    return text.replace("-", "−")
