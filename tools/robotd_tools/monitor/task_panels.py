"""The panels for a robot with a task."""

import math
import textwrap

from robotd.client import Map
from robotd.errors import printable
from robotd_tools import progress
from robotd_tools.monitor import panels
from robotd_tools.monitor.draw import Line, area, balance, bar, fit
from robotd_tools.monitor.seen import Seen
from robotd_tools.progress import Curve, spell

_GUTTER = 24
_ONE_LINE_COLUMNS = 100  # that a frozen test's score may take
_COLOURS = ("green", "cyan", "magenta")
_TREND_STYLES = {
    progress.RISING: "bold green",
    progress.FALLING: "bold red",
    progress.LEVEL: "bold",
}


def life(seen: Seen, width: int, height: int) -> list[Line]:
    """The task, its curves over the whole life, and the frozen test or else the last episode."""
    if not (task := seen.task):
        return []
    curves, foot_rows = _curves(task), 2 if width < _ONE_LINE_COLUMNS else 1
    spare = height - foot_rows - 2 * len(curves)
    head = _wrapped(progress.describe(task), width, min(max(spare, 1), 3), "bold")
    style = "bold cyan" if seen.frozen else ""
    foot = _wrapped(test(seen) or seen.last_episode, width, foot_rows, style)
    room = height - len(head) - foot_rows
    charts: list[Line] = []
    gap = int(room >= 4 * len(curves))
    rows = max(1, room // len(curves) - gap)
    for curve, colour in zip(curves, _COLOURS, strict=False):
        charts += [*[[]] * gap, *_chart(curve, _trend(seen, curve), width, rows, colour)]
    return [*head, *charts, *[[]] * (room - len(charts)), *foot]


def wheels(seen: Seen, width: int, height: int) -> list[Line]:
    if not seen.ticks:
        return []
    tick, lines = seen.ticks[-1], []
    for name, value in (tick.outputs or {}).items():
        low, high = seen.status.get("outputs", {}).get(name, (-1, 1))
        if low == -high:
            drawn = balance(value / high, width - 11, "blue")
        else:
            drawn = bar((value - low) / (high - low), width - 11, "blue")
        text = f"{value:5.2f}" if high - low < 10 else f"{value:5.0f}"
        lines.append([(fit(name, 6), ""), *drawn, (text, "")])
    figures = {"reward": "–" if tick.resetting else panels.figure(tick.reward)}
    if seen.task.get("episodic"):
        figures["episodes"] = str(seen.task["episodes"])
    if bumps := panels.learning_curves(seen, 30).get("bumps per metre"):
        figures["bumps per metre"] = panels.figure(bumps[-1])
    lines += [[(fit(f"driver: {_driver(seen)}", width), "bold")], []]
    return lines + [[(fit(k, width - 7), "dim"), (f"{v:>7}", "")] for k, v in figures.items()]


def trends(seen: Seen) -> list[str]:
    return [f"{c.name} {spell(c.name, c.lately())} ({_trend(seen, c)})" for c in _curves(seen.task)]


def test(seen: Seen) -> str:
    task = seen.task
    if not (seen.frozen or task["test"]["seconds"]):
        return ""
    score = progress.score(task["test"], task["episodic"], task["has_success"])
    return f"{'Frozen test so far' if seen.frozen else 'Last frozen test'}: {score}"


def _curves(task: Map) -> list[Curve]:
    return progress.curves(task["life"], task["episodic"], task["has_success"])


def _trend(seen: Seen, curve: Curve) -> str:
    """A frozen robot stops exploring, which can lift its curves with no learning at all."""
    return "frozen" if seen.frozen else progress.trend(curve)


def _driver(seen: Seen) -> str:
    if seen.status["state"] != "running":
        return "none"
    behaviour = seen.status.get("behaviour")
    if seen.driven:
        return "you"
    if seen.script:
        return {"resetting": "reset", "turning": "rut"}.get(seen.script, seen.script) + " script"
    if behaviour in ("manual", "teach", "pavlov"):
        return {"manual": "you", "teach": "taught lesson", "pavlov": "pavlov script"}[behaviour]
    return "frozen policy" if seen.frozen else "learner"


def _chart(curve: Curve, trend: str, width: int, rows: int, colour: str) -> list[Line]:
    columns, count = max(width - _GUTTER, 1), len(curve.sums)
    starts = [column * count // columns for column in range(columns + 1)]
    values = [curve.mean(starts[c], max(starts[c + 1], starts[c] + 1)) for c in range(columns)]
    reach = [*filter(math.isfinite, values), 0, int(curve.name == progress.SUCCESS)]
    low, high = min(reach), max(reach)
    lately = spell(curve.name, curve.lately())
    labels = [
        (f"{fit(curve.name, _GUTTER - 2 - len(lately))} {lately}", f"bold {colour}"),
        (f"  {trend}", _TREND_STYLES.get(trend, "")),
        (f"  scale {spell(curve.name, low)} to {spell(curve.name, high)}", "dim"),
        *[("", "")] * rows,
    ]
    chart = area([(value - low) / (high - low or 1) for value in values], rows, colour)
    return [
        [(fit(text, _GUTTER - 1) + " ", style), *line]
        for (text, style), line in zip(labels, chart, strict=False)
    ]


def _wrapped(text: str, width: int, most: int, style: str) -> list[Line]:
    lines = textwrap.wrap(printable(text), width)
    if len(lines) > most:
        lines[most - 1 :] = [fit(" ".join(lines[most - 1 :]), width)]
    return [[(line, style)] for line in lines]
