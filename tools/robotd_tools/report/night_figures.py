"""The figures of a robot's night."""

import itertools
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, MultipleLocator

from robotd.learn.arrays import Floats
from robotd_tools.report.night_log import BATTERY, QUESTIONS, Night, per_metre
from robotd_tools.report.page import Plot
from robotd_tools.report.plotting import COLOURS, letters, panels, pen, width_in
from robotd_tools.report.words import clock, lasting

EXCERPT_S = 12
MAX_STOPS = 300
_MAX_POINTS = 2000
_MAX_STRETCHES, _FEWEST_TICKS = 150, 640
_PRESSES = "presses so far"
_ABOVE: Any = {
    "loc": "lower right",
    "fontsize": "small",
    "handlelength": 1,
    "handletextpad": 0.4,
    "columnspacing": 0.8,
    "borderaxespad": 0,
}
_VISIBLE_SHARE = 1 / 500  # of the time axis: a shorter gap is too thin to see


def timeline(night: Night, with_reward: bool) -> Plot:
    times = night.ticks["time"]
    start, end = times[0], times[-1] + 1
    waits_s, visible_s = np.diff(times, prepend=start), _VISIBLE_SHARE * (end - start)
    resumed = np.flatnonzero(waits_s > max(visible_s, 1.0, 5 * np.median(waits_s)))
    gaps = np.c_[times[resumed - 1], times[resumed]]
    silences = np.reshape([s for s in night.silences if s[1] - s[0] > visible_s], (-1, 2))
    charts, stretch = _charts(night, resumed, with_reward)
    figure, axes = panels([""] * len(charts), columns=1, height_in=1.05)
    stops = [(stop["time"], stop["seconds"] or 0) for stop in night.stops[-MAX_STOPS:]]
    data = []
    for ax, (label, lines) in zip(axes, charts.items(), strict=True):
        for index, (name, line) in enumerate(lines.items()):
            # The battery is still read, and buttons still pressed, while the robot stands.
            x, y = _broken(np.array(line), silences if label in (BATTERY, _PRESSES) else gaps)
            known = np.pad(np.isfinite(y), 1)
            dots = known[1:-1] & (~(known[:-2] | known[2:]) | (len(x) < 20))
            ax.plot(x, y, marker="o", markevery=dots.tolist(), label=name, **pen(index))
            data.append({"panel": label, "line": name, "time": x, "value": y})
        ax.broken_barh(stops, (0, 1), transform=ax.get_xaxis_transform(), color="0.85")
        if any(lines):
            across = max(1, letters(width_in()) // (max(map(len, lines)) + 3))
            ax.legend(bbox_to_anchor=(1, 1), ncols=across, **_ABOVE)
        ax.set(ylabel=label, xlim=(start, end), ylim=(min(0, ax.dataLim.y0), None))
        _mark_hours(ax.xaxis, end - start)
    axes[-1].set_xlabel("local time")
    caption = (
        f"One life, so there are no bands. Rates are over stretches of up to {stretch:,} ticks. "
        "Verified error compares predictions with the returns that followed. Grey marks a stop, "
        "and lines break where nothing was measured."
    )
    return Plot("night", figure, caption, data)


def _charts(night: Night, resumed: Any, with_reward: bool) -> tuple[dict[str, dict[str, Any]], int]:
    """Each panel's lines, and the ticks in the longest stretch. No stretch spans a gap."""
    ticks, edges = night.ticks, [0, *resumed, len(night.ticks)]
    longest = max(_FEWEST_TICKS, len(ticks) // _MAX_STRETCHES)
    starts = np.concatenate(
        [
            np.linspace(first, last, max(1, (last - first) // longest), False).astype(int)
            for first, last in itertools.pairwise(edges)
        ]
    )
    sizes = np.diff(starts, append=len(ticks))
    times = ticks["time"][starts + sizes // 2]
    rewards, bumps, forward_mm = (
        np.add.reduceat(column, starts)
        for column in (ticks["reward"], night.bumps(), ticks["forward_mm"].clip(0))
    )
    charts: dict[str, dict[str, Any]] = {}
    if (forward_mm > 0).any():
        charts["bumps per metre"] = {"": np.c_[times, per_metre(bumps, forward_mm)]}
    if with_reward or not (charts or night.gauges):
        charts["reward per tick"] = {"": np.c_[times, rewards / sizes]}
    charts |= night.gauges
    if night.presses:
        when, value = np.transpose(night.presses)
        charts[_PRESSES] = {
            "praise": np.c_[when, np.cumsum(value > 0)],
            "blame": np.c_[when, np.cumsum(value < 0)],
        }
    return charts, int(sizes.max())


def _broken(line: Floats, gaps: Floats) -> Floats:
    """The times and values of `line`, thinned, with one NaN in place of its points in each gap."""
    outside = line[
        gaps[:, 0].searchsorted(line[:, 0]) == gaps[:, 1].searchsorted(line[:, 0], "right")
    ]
    breaks = np.c_[gaps.mean(1), np.full(len(gaps), np.nan)]
    kept = np.arange(len(outside)) % (len(outside) // _MAX_POINTS + 1) == 0
    points = np.vstack([outside[kept | np.isnan(outside[:, 1])], breaks])
    return points[points[:, 0].argsort(kind="stable")].T


def _mark_hours(axis: Any, span_s: float) -> None:
    most = max(3.0, width_in())
    steps_s = (5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
    days = span_s // (0.6 * most * 86400) + 1
    step_s = next((s for s in steps_s if span_s < most * s), 86400 * days)
    form = "%H:%M:%S" if step_s < 60 else "%H:%M" if step_s < 12 * 3600 else "%d %b %H:%M"
    axis.set_major_locator(MultipleLocator(step_s))
    axis.set_major_formatter(FuncFormatter(lambda at, _: clock(at, form)))


def excerpts(night: Night) -> Plot:
    bumps, tick_s = np.flatnonzero(night.bumps() > 0), night.tick_s
    chosen = np.unique(bumps[[min(2, len(bumps) - 1), len(bumps) // 2, -1]])
    chosen = chosen[-max(1, int(width_in() // 3)) :]
    titles = [f"{lasting(at * tick_s)} of robot time" for at in chosen]
    key: Any = {"prediction": pen(0), "real bump": {"color": COLOURS[4], "linewidth": 5}}
    figure, axes = panels(titles + [""] * 2 * len(chosen), key, columns=len(chosen), height_in=0.9)
    data = []
    for index, ax in enumerate(axes):
        question, at = index // len(chosen), chosen[index % len(chosen)]
        rows = np.arange(max(0, at - int(EXCERPT_S / tick_s)), min(at + 10, len(night.ticks)))
        x, ticks = (rows - at) * tick_s, night.ticks[rows]
        bumped, predicted = ticks["bumped"][:, question], ticks["predicted"][:, question]
        cuts = np.flatnonzero(ticks["cut"])
        ax.vlines(x[bumped > 0], 0, 1, color=COLOURS[4])
        ax.plot(np.insert(x, cuts, np.nan), np.insert(predicted, cuts, np.nan), **pen(0))
        ax.set(ylabel=QUESTIONS[question], xlabel="robot time (s)", ylim=(0, 1.05))
        names = {"question": QUESTIONS[question], "bump_at_s": at * tick_s}
        data.append(names | {"seconds": x, "prediction": predicted, "bumped": bumped})
    which = "an early, a middle and the last bump" if len(chosen) > 2 else "a bump"
    caption = (
        f"The seconds up to {which}. Each prediction is of rolling forward, so one that rises "
        "with no bump after it may mean that the robot turned away."
    )
    return Plot("predictions", figure, caption, data)
