"""The monitor's panels: each turns what has been seen into lines of a given size."""

import itertools
import math
import time
from collections.abc import Sequence
from datetime import timedelta

from robotd.body.description import DOCK_NAMES, MAX_LIGHT
from robotd.client import Tick
from robotd_tools.monitor.draw import Line, area, bar, fit, merged
from robotd_tools.monitor.seen import Seen, Totals

TICKS_PER_COLUMN = 2
_GUTTER = 12
_LIGHT_NOISE = 8
_LEAST_METRES = 0.5  # over which to count bumps per metre
_LOW_CHARGE = 0.2
_COLOURS = ("cyan", "yellow", "magenta")
_ARROWS = {"forward": "↑", "left": "←", "right": "→", "back": "↓", "stop": "·"}
_SHOWN_ELSEWHERE = (
    *("bump", "bump_left", "bump_right", "bump_both", "human_reward", "human_age_s"),
    *("forward_mm", "turn_deg", "left_mm_s", "right_mm_s"),
)


def traces(seen: Seen, width: int, height: int, page: int = 0) -> list[Line]:
    """Three predictions over their bumps, and below them the actions and what was credited.

    An agent that predicts nothing gets its reward and signals drawn.
    """
    if not seen.ticks:
        return []
    last, columns = seen.ticks[-1], _columns(seen, width - _GUTTER)
    names = list(_traced(last))
    pages = list(itertools.batched(names, len(_COLOURS), strict=False))
    names = list(pages[page % len(pages)])
    # With room to spare, a blank row parts one chart from the next.
    gap = int(height > 4 * len(names))
    rows = max(1, (height - 1 + gap) // len(names) - gap)
    lines: list[Line] = []
    for name, colour in zip(names, _COLOURS, strict=False):
        values = [
            _traced(ticks[-1]).get(name, math.nan) if ticks else math.nan for ticks in columns
        ]
        is_bump = name.startswith("bump_") and name in last.sensors
        marks = [
            column
            for column, ticks in enumerate(columns)
            if is_bump and ticks and (ticks[0].sensors.get(name) or ticks[-1].sensors.get(name))
        ]
        labels = [(name, f"bold {colour}"), (figure(_traced(last)[name]), "bold")]
        if score := seen.verified.get(name):
            labels.append((f"error {score['rmse']:.2f}", "dim"))
        chart = area(values if is_bump else _scaled(values), rows, colour, marks)
        labels += [("", "")] * rows
        lines += [[]] * (gap if lines else 0)
        for (text, style), line in zip(labels, chart, strict=False):
            lines.append([(fit(text, _GUTTER - 1) + " ", style), *line])
    return [*[[]] * (height - 1 - len(lines)), *lines, _actions_taken(seen, columns)]


def traced_seconds(seen: Seen, width: int) -> float:
    return (width - _GUTTER) * TICKS_PER_COLUMN * seen.tick_s


def actions(seen: Seen, width: int, height: int) -> list[Line]:
    if not seen.ticks:
        return []
    tick, names = seen.ticks[-1], seen.status.get("actions", [])
    values = [tick.values.get(name, math.nan) for name in names]
    shares, marked = _scaled(values), tick.action
    if tick.outputs and tick.continuous:
        names, values, marked = [*tick.outputs], [*tick.outputs.values()], -1
        ranges = [seen.status.get("outputs", {}).get(name, (-1, 1)) for name in names]
        shares = [(v - low) / (high - low) for v, (low, high) in zip(values, ranges, strict=True)]
    lines = []
    for index, (name, value, share) in enumerate(zip(names, values, shares, strict=True)):
        mark, style = ("▶ ", "bold green") if index == marked else ("  ", "")
        lines.append([(mark + fit(name, 8), style), *bar(share, width - 17, style or "blue")])
        lines[-1].append((f"{figure(value):>7}", style))
    first = max(0, marked + 2 - height)
    reward = [(fit("  reward", width - 7), "dim"), (f"{figure(tick.reward):>7}", "bold")]
    return [*lines[first : first + height - 1], reward]


def sensors(seen: Seen, width: int, height: int) -> list[Line]:
    if not seen.ticks:
        return []
    readings = seen.ticks[-1].sensors
    names = [name for name in readings if name not in _SHOWN_ELSEWHERE + DOCK_NAMES]
    names += [name for name in ("forward_mm", "turn_deg", "docked") if name in readings]
    labels = [name.removeprefix("light_") for name in names[:height]]
    room = min(max(map(len, labels), default=0) + 1, width // 2 + 1)
    lines = []
    for name, label in zip(names, labels, strict=False):
        value = readings[name]
        if name.startswith(("light_", "wall_")):
            # Reflected light falls with the square of the distance.
            share = math.log(max(value / _LIGHT_NOISE, 1), MAX_LIGHT / _LIGHT_NOISE)
        else:
            share = _scaled([tick.sensors.get(name, 0) for tick in seen.ticks])[-1]
        text = f"{value:6.0f}" if abs(value) >= 10 or value % 1 == 0 else f"{value:6.2f}"
        lines.append([(fit(label, room), ""), *bar(share, width - room - 6, "yellow"), (text, "")])
    return lines


def learning(seen: Seen, width: int, height: int) -> list[Line]:
    """Curves over all that has been seen, each point over the half minute before it or more."""
    curves = learning_curves(seen, width)
    rows, lines = max(2, height // max(len(curves), 1)), []
    for name, values in curves.items():
        colour = {"bumps per metre": "red", "verified error": "cyan"}.get(name, "green")
        lines.append([(fit(name, width - 7), ""), (f"{figure(values[-1]):>7}", f"bold {colour}")])
        lines += area(_scaled([*values, 0])[:-1], rows - 1, colour)
    return lines


def learning_curves(seen: Seen, points: int) -> dict[str, list[float]]:
    spans = seen.stretches(points)
    curves = {
        "bumps per metre": [_bumps_per_metre(a, b) for a, b in spans],
        "verified error": [b.error for _, b in spans],
        "reward per tick": [(b.reward - a.reward) / max(b.ticks - a.ticks, 1) for a, b in spans],
    }
    if seen.task:  # whose reward is drawn over the whole life
        del curves["reward per tick"]
    return {name: values for name, values in curves.items() if any(map(math.isfinite, values))}


def _bumps_per_metre(start: Totals, end: Totals) -> float:
    metres = end.metres - start.metres
    return (end.bumps - start.bumps) / metres if metres > _LEAST_METRES else math.nan


def events(seen: Seen, width: int, height: int) -> list[Line]:
    return [
        [
            (time.strftime(" %H:%M:%S ", time.localtime(event.time)), "dim"),
            (fit(event.text, width - 10), "yellow" * (event.kind in ("warning", "rollback"))),
        ]
        for event in list(seen.events)[-height:]
    ]


def vitals(seen: Seen) -> Line:
    """The daemon in a line, most important first, since a narrow terminal cuts off its end."""
    status = seen.status
    state, behaviour, phase = status["state"], status.get("behaviour"), status.get("phase")
    line = [(f" {state.upper()} ", f"bold reverse {'green' if state == 'running' else 'yellow'}")]
    line += badges(seen)
    if state != "running" and status.get("reason"):
        line.append((status["reason"], "yellow"))
    elif behaviour:
        differs = phase not in (None, "", behaviour) and not seen.task
        line.append((f"{behaviour}: {phase}" if differs else behaviour, "bold"))
    if (steps_in := seen.takeovers) and behaviour != "manual":
        line.append((f"stepped in {steps_in}× in {len(seen.ticks) * seen.tick_s:.0f} s", "green"))
    line.append((f"age {timedelta(seconds=round(status['ticks'] * seen.tick_s))}", ""))
    if (charge := (battery := status.get("battery") or {}).get("charge")) is not None:
        charging = " charging" if battery.get("charging") else ""
        line.append((f"battery {charge:.0%}{charging}", "bold red" if charge < _LOW_CHARGE else ""))
    if link := status.get("link"):
        faults = f"{link['bad_frames']} bad, {link['reconnects']} lost"
        sound = state != "connecting" and not (link["bad_frames"] or link["reconnects"])
        line.append(("link ok", "") if sound else (f"link: {faults}", "yellow"))
    if status.get("disk_error"):
        line.insert(1, (f"disk: {status['disk_error']}", "bold red"))
    if p99_ms := status.get("timing", {}).get("p99_ms"):
        line.append((f"tick {p99_ms:.2f} ms", "dim"))
    if seen.missed:
        line.append((f"{seen.missed} ticks not seen", "dim"))
    return line


def essential_vitals(seen: Seen) -> int:
    """How many of the vitals are never cut: the state, any badges, and the behaviour or reason."""
    return 2 + len(badges(seen))


def badges(seen: Seen) -> Line:
    """What keeps the robot from acting as a learner would."""
    line = [(" FROZEN ", "bold reverse cyan")] if seen.frozen else []
    if seen.driven:
        keeps, shown_s = seen.status.get("keeps_driving"), seen.status.get("shown_s")
        kept = f"{shown_s:.0f} s kept" if keeps else "not kept"
        line.append((f" YOU DRIVE: {kept} ", "bold reverse green"))
    elif seen.script:
        line.append((f" {seen.script.upper()} ", "bold reverse magenta"))
    return line


def _traced(tick: Tick) -> dict[str, float]:
    if tick.predictions:
        return tick.predictions
    signals = {name: v for name, v in tick.sensors.items() if not name.startswith("human_")}
    return {"reward": tick.reward, **signals}


def _columns(seen: Seen, count: int) -> list[list[Tick]]:
    """The ticks in each column. A tick keeps its neighbours as it scrolls, so nothing flickers."""
    ticks = list(seen.ticks)
    end = len(ticks) + -seen.totals.ticks % TICKS_PER_COLUMN
    starts = range(end - count * TICKS_PER_COLUMN, end, TICKS_PER_COLUMN)
    return [ticks[max(start, 0) : max(start + TICKS_PER_COLUMN, 0)] for start in starts]


def _actions_taken(seen: Seen, columns: list[list[Tick]]) -> Line:
    names = seen.status.get("actions", [])
    marks = {index: _ARROWS.get(name, fit(name[:1], 1)) for index, name in enumerate(names)}
    cells = [(marks.get(ticks[-1].action, " ") if ticks else " ", "dim") for ticks in columns]
    newest = (seen.totals.ticks - 1) // TICKS_PER_COLUMN
    for value, credited_s, tick in seen.presses:
        at, end, start = (
            len(cells) - 1 - newest + (tick - 1 - round(ago_s / seen.tick_s)) // TICKS_PER_COLUMN
            for ago_s in (0, *credited_s)
        )
        sign, colour = ("+", "green") if value > 0 else ("−", "red")
        for column in range(max(start, 0), end + 1):
            cells[column] = cells[column][0], f"bold reverse {colour}"
        if at >= 0:
            cells[at] = sign, f"bold {colour}"
    return [(fit("action", _GUTTER), "dim"), *merged(cells)]


def _scaled(values: Sequence[float]) -> list[float]:
    finite = [*filter(math.isfinite, values)] or [0]
    low, high = min(finite), max(finite)
    return [(value - low) / (high - low or 1) for value in values]


def figure(value: float) -> str:
    if math.isnan(value):
        return "–"
    if abs(value) < 100:
        return f"{value:.2f}"
    return f"{value:.0f}" if abs(value) < 1e6 else f"{value:.0e}"
