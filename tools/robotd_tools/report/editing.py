"""A user's own labels and limits for a figure."""

import math
from typing import NamedTuple

from matplotlib.figure import Figure

from robotd.errors import UserError, printable
from robotd.settings import suggest
from robotd_tools.report.page import Plot, Report

_TITLE_IN = 0.2


class Edits(NamedTuple):
    """None leaves a thing as it is. Limits are LOW:HIGH, either of which may be left out."""

    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    xlim: str | None = None
    ylim: str | None = None


def edit(report: Report, name: str | None, edits: Edits) -> None:
    """Change each panel of the figure `name`, or else of the report's first figure."""
    plots = {block.name: block for block in report.details if isinstance(block, Plot)}
    if name and name not in plots:
        raise UserError(f"--edit: the report has no figure {name}. {suggest(name, plots)}")
    figure = plots[name or next(iter(plots))].figure
    if edits.title:
        _add_title(figure, printable(edits.title))
    for ax in figure.axes:
        for axis, label, option, limits in (
            (ax.xaxis, edits.xlabel, "xlim", edits.xlim),
            (ax.yaxis, edits.ylabel, "ylim", edits.ylim),
        ):
            if label is not None and (axis is ax.yaxis or ax.get_xlabel()):
                axis.set_label_text(label)
            if limits is not None:
                low, high = _limits(option, limits, *axis.get_view_interval())
                if axis.get_scale() == "log" and low <= 0:
                    raise UserError(f"--{option}: that axis is logarithmic, so start it above 0.")
                ax.set(**{option: (low, high)})


def _add_title(figure: Figure, title: str) -> None:
    """The figure keeps its size, and all else is squeezed below the title."""
    share = 1 - _TITLE_IN / figure.get_figheight()
    for ax in figure.axes:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom * share, width, height * share))
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, 0, 1, share))
    figure.suptitle(title, y=(1 + share) / 2, va="center")


def _limits(option: str, text: str, low: float, high: float) -> tuple[float, float]:
    try:
        first, second = text.replace("−", "-").split(":")
        limits = float(first or low), float(second or high)
    except ValueError:
        limits = math.nan, math.nan
    if not all(map(math.isfinite, limits)) or (first and second and limits[0] >= limits[1]):
        raise UserError(f"--{option} takes LOW:HIGH, such as -100:0 or 0:, with LOW below HIGH.")
    if limits[0] >= limits[1]:
        side = f"below {first}" if first else f"above {second}"
        raise UserError(
            f"--{option} {text} would leave a panel empty, since all its data lie {side}.\n"
            "Choose another limit, or give both."
        )
    return limits
