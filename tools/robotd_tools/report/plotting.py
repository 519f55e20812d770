"""The look that all figures share."""

import math
import textwrap
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from robotd.errors import printable

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
WIDTH_IN = 9.0

STYLE: Any = {
    "text.parse_math": False,  # a name such as $x_1$ is text
    "svg.fonttype": "none",
    "svg.hashsalt": "robotd",
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "font.size": 9,
    "axes.titlesize": 9.5,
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


def panels(
    titles: Sequence[str],
    key: dict[str, dict[str, Any]] | None = None,
    *,
    columns: int = 0,
    height_in: float = 0,
    left_in: float = 0.85,
) -> tuple[Figure, list[Axes]]:
    """A grid of axes under a key of pens. Margins are fixed, as fitting them draws it all twice."""
    columns = columns or {1: 1, 2: 2, 4: 2}.get(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    height_in = height_in or (3.0 if len(titles) == 1 else 1.9)
    names = [short(name, 50) for name in key or {}]
    across = max(1, min(len(names), 115 // (max(map(len, names), default=0) + 7)))
    above_in = 0.42 if any(titles) else 0.12
    cell_in = height_in + above_in + 0.48
    total_in = rows * cell_in + 0.2 * math.ceil(len(names) / across) + 0.1
    figure = Figure((WIDTH_IN, total_in))
    axes = []
    for index, title in enumerate(titles):
        row, column = divmod(index, columns)
        left, bottom = column / columns + left_in / WIDTH_IN, (rows - 1 - row) * cell_in + 0.5
        width = 1 / columns - (left_in + 0.2) / WIDTH_IN
        ax = figure.add_axes((left, bottom / total_in, width, height_in / total_in))
        ax.set_title("\n".join(textwrap.wrap(short(title, 200 // columns), 100 // columns)))
        for axis, most in ((ax.xaxis, 4 if columns > 2 else 6), (ax.yaxis, 6)):
            axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(partial(_tick, axis)))
        ax.xaxis.set_label_coords(0.5, -0.28 / height_in)
        ax.yaxis.set_label_coords(-0.6 / (width * WIDTH_IN), 0.5)
        axes.append(ax)
    if key:
        handles = [Line2D([], [], **style) for style in key.values()]
        figure.legend(handles, names, loc="upper center", ncols=across, borderaxespad=0.2)
    return figure, axes


def is_wide(values: Any, ratio: float = 300) -> bool:
    """Whether `values` need a logarithmic axis."""
    return bool(0 < ratio * np.nanmin(values) < np.nanmax(values))


def make_logarithmic(axis: Axis, base: float = 10) -> None:
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    # Labels side by side need more room than labels one above another.
    room = 13 * axis.axes.get_position().width if axis is axis.axes.xaxis else 7
    axis.set_major_locator(LogLocator(base, numticks=round(room)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))
    axis.set_minor_locator(NullLocator())


def _tick(axis: Axis, value: float, _: object) -> str:
    reach = np.ptp(axis.get_view_interval())
    unit, suffix = (
        (1e6, "M") if 2e6 <= reach < 1e10 else (1e3, "k") if 1e4 <= reach < 2e6 else (1, "")
    )
    return f"{value / unit:.7g}{suffix * bool(value)}".replace("-", "−")
