"""What a night's report says of each task: its curves, their trends, and its frozen tests."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from robotd.agent.task.settings import COLUMNS, FIRST_STRETCH_TICKS, STRETCHES
from robotd.client import Map
from robotd.learn.arrays import Floats
from robotd_tools import progress
from robotd_tools.progress import Curve
from robotd_tools.report.page import Block, Heading, Plot, Table
from robotd_tools.report.plotting import COLOURS, panels, pen
from robotd_tools.report.stints import Stint
from robotd_tools.report.words import clock

MAX_STINTS, MAX_TESTS = 8, 20
_FROZEN: Any = {"color": COLOURS[5], "alpha": 0.3}


def report_tasks(stints: list[Stint]) -> tuple[list[str | Table], list[Block], list[Map]]:
    """Blocks for the brief and for the details, and each stint's summary."""
    summaries = [*map(_summary, stints)]
    brief: list[str | Table] = []
    details: list[Block] = []
    if len(stints) > MAX_STINTS:
        brief.append(f"These are the last {MAX_STINTS} of {len(stints)} tasks in summary.json.")
    for index in range(len(stints))[-MAX_STINTS:]:
        stint = stints[index]
        title = f"Task {index + 1} of {len(stints)}" if stints[1:] else "Task"
        if name := stint.task.get("name"):
            title += f" ({name})"
        brief += _brief(title, stint, summaries[index])
        details += [Heading(f"{title}: is it learning?"), _figure(f"task-{index + 1}", stint)]
    return brief, details, summaries


def _starts(ticks: Floats) -> Any:
    """The first tick of each stretch."""
    count = min(math.ceil(len(ticks) / FIRST_STRETCH_TICKS), STRETCHES)
    return np.linspace(0, len(ticks), count, endpoint=False).astype(int)


def _curves(stint: Stint, ticks: Floats) -> list[Curve]:
    sums = np.add.reduceat(ticks, _starts(ticks)).T.tolist()
    return progress.curves(dict(zip(COLUMNS, sums, strict=True)), stint.episodic, stint.has_success)


def _learning_curves(stint: Stint) -> list[Curve]:
    """Without the frozen tests, in which a robot does better only because it does not explore."""
    learning = np.ones(len(stint.ticks), bool)
    for test in stint.tests.values():
        learning[test.start : test.stop] = False
    return _curves(stint, stint.ticks[learning]) if learning.any() else []


def _summary(stint: Stint) -> Map:
    ticks = stint.ticks
    return {
        "task": stint.task,
        "start": stint.start,
        "robot_s": ticks[:, 0].sum(),
        "episodes": int(ticks[:, COLUMNS.index("episodes")].sum()),
        "curves": {
            curve.name: {"lately": curve.lately(), "trend": progress.trend(curve)}
            for curve in _learning_curves(stint)
        },
        "tests": [
            {"from_s": test.start * ticks[0, 0]}
            | dict(zip(COLUMNS, ticks[test.start : test.stop].sum(0).tolist(), strict=True))
            for test in stint.tests.values()
        ],
    }


def _brief(title: str, stint: Stint, facts: Map) -> Iterator[str | Table]:
    yield progress.describe(stint.task | {"name": title})
    after = f", {stint.after}," if stint.after else ""
    episodes = f", and finished {facts['episodes']:,} episodes" if stint.episodic else ""
    frozen = "" if facts["curves"] else ", frozen throughout"
    yield (
        f"From {clock(stint.start)}{after} it had {facts['robot_s'] / 60:,.1f} robot minutes at "
        f"this task{episodes}{frozen}."
    )
    yield Table(
        [
            {
                "while learning": name,
                "in the last fifth": progress.spell(name, found["lately"]),
                "over the later half": found["trend"],
            }
            for name, found in facts["curves"].items()
        ]
    )
    if len(facts["tests"]) > MAX_TESTS:
        yield f"These are the last {MAX_TESTS} of {len(facts['tests']):,} frozen tests."
    for test in facts["tests"][-MAX_TESTS:]:
        score = progress.score(test, stint.episodic, stint.has_success)
        yield f"Frozen test at minute {test['from_s'] / 60:,.1f}: {score}."


def _figure(name: str, stint: Stint) -> Plot:
    ticks = stint.ticks
    curves, tick_min = _curves(stint, ticks), ticks[0, 0] / 60
    edges = np.append(_starts(ticks), len(ticks)) * tick_min
    middles = (edges[:-1] + edges[1:]) / 2
    key = {"frozen": _FROZEN | {"linewidth": 8}} if stint.tests else None
    figure, axes = panels([""] * len(curves), key, columns=1, height_in=1.3)
    spans = [(test.start * tick_min, len(test) * tick_min) for test in stint.tests.values()]
    data = []
    for ax, curve in zip(axes, curves, strict=True):
        filled = np.flatnonzero(curve.weights).tolist()
        values = np.array([curve.mean(at, at + 1) for at in filled])
        label = curve.name
        if label == progress.SUCCESS:
            label, values = "success (%)", 100 * values
            ax.set_ylim(-5, 105)
        ax.plot(middles[filled], values, marker="o", markersize=3, **pen(0))
        data.append({"curve": label, "robot_minutes": middles[filled], "value": values})
        ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), **_FROZEN)
        ax.set(ylabel=label, xlim=(0, edges[-1]))
    axes[-1].set_xlabel("robot minutes at this task")
    caption = f"One life, so there are no bands. A point is a mean over {60 * edges[1]:,.0f} s"
    if stint.episodic:
        caption += ", or over the episodes that finished in it. Resets take time and earn nothing"
    return Plot(name, figure, f"{caption}.", data)
