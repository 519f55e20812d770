"""Figures of scores: their distributions, and estimates with intervals."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from robotd.learn.arrays import Floats
from robotd_tools.report import intervals
from robotd_tools.report.compare import FEW_RUNS
from robotd_tools.report.curves import MEAN_BAND, facets, identity, name_of, pens, run_counts
from robotd_tools.report.page import Plot
from robotd_tools.report.plotting import (
    COLOURS,
    is_wide,
    letters,
    make_logarithmic,
    panels,
    short,
    width_in,
)
from robotd_tools.report.study import Group, Study

MAX_ESTIMATES = 40
_MOST_GROWING = 6  # panels of growing samples


def distributions(study: Study, groups: list[Group]) -> Plot:
    shown, styles = facets(groups, apart=True), pens(study)
    rows = max(map(len, shown.values()))
    if rows == 1:
        figure, axes = panels(list(shown))
    else:
        columns = min(len(shown), 2)
        names, left_in = _margin([group.agent for group in groups], 20)
        figure, axes = panels(list(shown), columns=columns, height_in=0.45 * rows, left_in=left_in)
    for ax, members in zip(axes, shown.values(), strict=True):
        colours = [styles[group.agent]["color"] for group in members]
        if rows == 1:
            scores = members[0].scores
            counts, edges = np.histogram(scores, _bins(ax, scores))
            ax.stairs(counts, edges, fill=True, color=colours[0], alpha=0.55)
            _mark_mean(ax, scores, counts.max() * 1.08)
            ax.set_ylabel("runs")
            ax.locator_params("y", integer=True)
        else:
            _ridges(ax, [(names[group.agent], group.scores) for group in members], colours)
        ax.set_xlabel(study.label(members[0].measure))
    caption = f"Histograms of the runs' scores. The dot is the mean, and its bar the {MEAN_BAND}. "
    data = [identity(group) | {"run": group.runs, "score": group.scores} for group in groups]
    return Plot("distribution", figure, caption + run_counts(groups, shown), data)


def growing_samples(study: Study, groups: list[Group]) -> Plot:
    shown, styles = {name_of(group): [group] for group in groups[:_MOST_GROWING]}, pens(study)
    figure, axes = panels(list(shown))
    data = []
    for ax, (group,) in zip(axes, shown.values(), strict=True):
        sizes = [*(size for size in FEW_RUNS if size < len(group.runs)), len(group.runs)]
        rows = [(f"{size:,}", group.scores[:size]) for size in sizes]
        marks = _ridges(ax, rows, [styles[group.agent]["color"]] * len(rows))
        data += [identity(group) | {"runs": n} | mark for n, mark in zip(sizes, marks, strict=True)]
        ax.axvline(group.scores.mean(), color="0.5", linewidth=0.7, linestyle=":")
        ax.set(xlabel=study.label(group.measure), ylabel="runs")
    caption = (
        "The histogram and the estimate from the first few runs, and from all. The dot is the "
        f"mean, its bar the {MEAN_BAND}, and the dotted line the mean of all runs. "
    )
    return Plot("how-many-runs", figure, caption + run_counts(groups, shown), data)


def estimates(
    name: str, rows: Sequence[tuple[str, float, float, float]], label: str, caption: str
) -> Plot:
    """Named estimates, each with its interval."""
    names, values, lows, highs = zip(*rows[:MAX_ESTIMATES], strict=True)
    fitted, left_in = _margin(names, 60)
    row_in = 0.1 + 0.12 * max(len(text.splitlines()) for text in fitted.values())
    figure, (ax,) = panels([""], height_in=0.3 + row_in * len(names), left_in=left_in)
    ax.axvline(0, color="0.5", linewidth=0.7)
    ax.hlines(range(len(names)), lows, highs, color=COLOURS[0])
    ax.plot(values, range(len(names)), "o", color=COLOURS[0])
    if is_wide(sizes := [abs(value) for value in values if value] or [1], 1e5):
        formatter = ax.xaxis.get_major_formatter()
        ax.set_xscale(
            "symlog", linthresh=min(sizes), linscale=math.log10(max(sizes) / min(sizes)) / 5
        )
        ax.xaxis.set_major_formatter(formatter)
        ax.locator_params("x", numticks=7)
    ax.set_yticks(range(len(names)), [fitted[text] for text in names])
    ax.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    if hidden := len(rows) - len(names):
        caption += f" {hidden} more are in the table only."
    data = [dict(zip(("name", "value", "low", "high"), row, strict=True)) for row in rows]
    return Plot(name, figure, caption, data)


def _margin(names: Sequence[str], most: int) -> tuple[dict[str, str], float]:
    """Each name as it fits beside an axis, in two lines if need be, and the inches that takes."""
    room = min(most, letters(0.42 * width_in()))
    fitted = {name: textwrap.fill(short(name, 2 * room - 4), room) for name in names}
    longest = max(len(line) for text in fitted.values() for line in text.split("\n"))
    return fitted, max(0.85, 0.25 + 0.072 * longest)


def _bins(ax: Axes, scores: Floats) -> Floats:
    count = int(np.clip(2 * np.sqrt(len(scores)), 10, 50))
    if is_wide(scores):
        make_logarithmic(ax.xaxis)
        return np.geomspace(scores.min(), scores.max(), count + 1)
    margin = max(np.ptp(scores) * 1e-3, np.abs(scores).max() * 1e-9)
    if not np.ptp(scores):
        margin = abs(scores[0]) / 20 or 1
        count |= 1
    return np.linspace(scores.min() - margin, scores.max() + margin, count + 1)


def _ridges(ax: Axes, rows: list[tuple[str, Floats]], colours: list[str]) -> list[dict[str, Any]]:
    """Histograms one under another, on the same bins, each scaled to its own height."""
    edges = _bins(ax, np.concatenate([scores for _, scores in rows]))
    marks = []
    for row, ((_, scores), colour) in enumerate(zip(rows, colours, strict=True)):
        counts, _ = np.histogram(scores, edges)
        heights = 0.68 * counts / counts.max() - row
        ax.stairs(heights, edges, baseline=-row, fill=True, color=colour, alpha=0.55)
        marks.append(_mark_mean(ax, scores, -row - 0.1))
    ax.set_yticks(0.25 - np.arange(len(rows)), [name for name, _ in rows])
    ax.set_ylim(0.7 - len(rows), 0.8)
    return marks


def _mark_mean(ax: Axes, scores: Floats, y: float) -> dict[str, Any]:
    low, high = intervals.mean_interval(scores[:, None])[:, 0]
    ax.plot([low, scores.mean(), high], [y] * 3, "k-o", markevery=[1], markersize=3, linewidth=1)
    return {"mean": scores.mean(), "low": low, "high": high}
