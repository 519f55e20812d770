"""Settings to start from, guessed from the lines of a text board that stands still."""

import itertools
import json
import math
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from robotd.body.description import FASTEST_HZ, SLOWEST_HZ, WHEELS
from robotd.body.signals import DERIVED, LEADING, TRAILING
from robotd.robots.columns import Row
from robotd.robots.driver import Driver
from robotd.robots.listening import Heard
from robotd.robots.text import SWITCH_COLUMNS
from robotd.robots.text_line import read_header, read_line, signal_name
from robotd.robots.text_settings import IGNORE

_SWITCH = re.compile("bump|switch|whisker|touch|contact")
_RANGER = re.compile("dist|range|sonar|tof|ping|left|right|front|cent|(^|_)([mc]m|l|r|f)$")
_NO_RANGER = re.compile("speed|vel|enc|tick|count|pwm|motor|wheel|light|ldr|back|rear|angle|deg")
_SIDE = {"left": re.compile("left|(^|_)l($|_)"), "right": re.compile("(?<!b)right|(^|_)r($|_)")}
_TAKEN = {*(signal.name for signal in (*LEADING, *TRAILING)), *DERIVED} - {*SWITCH_COLUMNS}
_FANS = {1: ["front"], 2: ["left", "right"], 3: ["left", "front", "right"]}
_MM_PER = {"mm": 1, "cm": 10, "m": 1000, "in": 25.4, "inch": 25.4, "inches": 25.4}
_FAR_MM, _NEAR_MM = 2000, 80  # a ranger's range, and what counts as a bump
_MOST_M, _MOST_CM = 5, 450  # that small rangers read
_USUAL_TOPS = (1, 10, 100, 255, 1023, 4095, 65535)
_FEWEST_TIMES = 5  # values in a row that rise evenly, to be taken for a clock


class Layout(NamedTuple):
    names: list[str]
    named: bool  # by the board
    unit: str  # of length, if the board prints one


def find_layout(heard: Heard) -> Layout | None:
    """The columns that most of its lines have."""
    readings = [reading for _, line in heard.lines if (reading := read_line(line))]
    if not readings:
        return None
    unit = next((u.lower() for r in readings for u in r.units if u.lower() in _MM_PER), "")
    if 2 * sum(bool(reading.labels) for reading in readings) > len(readings):
        counts = Counter(signal_name(label) for reading in readings for label in reading.labels)
        return Layout([n for n in counts if 2 * counts[n] > max(counts.values())], True, unit)
    width = statistics.mode(len(reading.values) for reading in readings if not reading.labels)
    for line in reversed(heard.opening):
        names = [*map(signal_name, read_header(line))]
        if len({*names}) == len(names) == width:
            return Layout(names, True, unit)
    return Layout([f"column_{place + 1}" for place in range(width)], False, unit)


def first_settings(port: str, baud: int, rate_hz: float, layout: Layout, rows: list[Row]) -> str:
    """A settings file, with a comment on each guess."""
    seen = {n: [row[n] for row in rows if math.isfinite(row[n])] for n in layout.names}
    unused = {name for name, values in seen.items() if not values or _is_clock(values)}
    used = [name for name in seen if name not in unused | _TAKEN]
    switches = [n for n in used if {*seen[n]} <= {0, 1} and (_SWITCH.search(n) or not layout.named)]
    if not layout.named and _is_silent_sonar(switches, used, seen):
        switches = []
    rangers = [name for name in used if name not in switches and min(seen[name]) >= -1]
    if layout.named:
        rangers = [name for name in rangers if _RANGER.search(name) and not _NO_RANGER.search(name)]
    elif len(rangers) not in _FANS or len(switches) > len(WHEELS):
        rangers = []
    unit = _unit(rangers, seen, layout.unit)
    names = {name: name for name in seen}
    if not layout.named:
        names |= zip(rangers, (f"{way}_{unit}" for way in _FANS.get(len(rangers), ())), strict=True)
        if len(switches) <= len(WHEELS):
            *sides, both = SWITCH_COLUMNS
            names |= zip(switches, [both] if len(switches) == 1 else sides, strict=False)

    lines = [
        "[robot]",
        'kind = "text"',
        f"port = {json.dumps(port, ensure_ascii=False)}",
        *([] if baud == Driver.baud else [f"baud = {baud}"]),
        f"frame_hz = {min(max(round(rate_hz), SLOWEST_HZ), FASTEST_HZ)}",
        "# Guessed: each column's range" + ("." if layout.named else ", and what it is."),
    ]
    for name, values in seen.items():
        bounds = [0, round(_FAR_MM / _MM_PER[unit])] if name in rangers else _bounds(name, values)
        told = f"seen: {min(values):g} to {max(values):g}" if values else "it gave no number"
        if name in used:
            setting = f"{bounds}  # {told}"
        elif name in _TAKEN:
            setting = f'"{IGNORE}"  # robotd has that name'
        else:
            setting = f'"{IGNORE}"  # {"a clock" if values else told}'
        lines.append(f"columns.{names[name]} = {setting}")
    closed = [f"not {names[name]}" if min(seen[name]) else names[name] for name in switches]
    sonars = any(min(seen[name]) <= 0 for name in rangers)
    lines += _switch_lines(closed[: len(WHEELS)], [names[name] for name in rangers], unit, sonars)
    return "\n".join(lines + _command_lines(bool(switches or rangers))) + "\n"


def _is_clock(values: Sequence[float]) -> bool:
    steps = [later - value for value, later in itertools.pairwise(values)]
    return len(values) >= _FEWEST_TIMES and 0 < statistics.median(steps) < 2 * min(steps)


def _is_silent_sonar(
    switches: Sequence[str], used: Sequence[str], seen: dict[str, list[float]]
) -> bool:
    """Whether a lone column of zeros among distances is a sonar that hears no echo.

    If it is a switch after all, its 1 will read as a near distance, and so still as a bump.
    """
    if len(switches) != 1 or any(seen[switches[0]]) or not 1 < len(used) <= max(_FANS):
        return False
    return switches[0] in used[1:-1] or _unit(used, seen, "") != "m"


def _unit(rangers: Sequence[str], seen: dict[str, list[float]], printed: str) -> str:
    named = [unit for name in rangers if (unit := name.rpartition("_")[2]) in _MM_PER]
    farthest = max((statistics.median(seen[name]) for name in rangers), default=0)
    if printed or named:
        return printed or named[0]
    if 0 < farthest < _MOST_M:
        return "m"
    return "cm" if farthest < _MOST_CM else "mm"


def _bounds(name: str, values: Sequence[float]) -> list[int]:
    size = max(map(abs, values), default=0)
    tops = (180, 360) if re.search("angle|deg|servo|target", name) else _USUAL_TOPS
    top = next((top for top in tops if top >= size), math.ceil(size))
    return [-top if min(values, default=0) < 0 else 0, top]


def _switch_lines(
    closed: Sequence[str], rangers: Sequence[str], unit: str, sonars: bool
) -> list[str]:
    """`closed` has an expression for each real switch. `sonars` print 0 or -1 for no echo."""
    if closed:
        return [
            "# Guessed: these are the switches, and nothing is touching them.",
            *(f'bump_{side} = "{" or ".join(_on(side, closed))}"' for side in WHEELS),
        ]
    if not rangers:
        return []
    near = f"{_NEAR_MM / _MM_PER[unit]:.2g}"
    lines = [f"# Guessed: with no switches, a ranger that reads under {near} {unit} is a bump."]
    if sonars:
        lines.append("# Guessed: they are sonars, and 0 or less means no echo.")
    for side in WHEELS:
        own = _on(side, rangers)
        nearest = f"min({', '.join(own)})" if len(own) > 1 else own[0]
        heard = " or ".join(f"0 < {name} < {near}" for name in own)
        is_near = heard if sonars else f"{nearest} < {near}"
        lines.append(f'bump_{side} = "{is_near}"')
    return lines


def _on(side: str, names: Sequence[str]) -> Sequence[str]:
    """Those on one side or in the middle: by their names, or else from left to right."""
    other = _SIDE["right" if side == "left" else "left"]
    if any(way.search(name) for way in _SIDE.values() for name in names):
        return [name for name in names if not other.search(name)] or names
    half = (len(names) + 1) // 2
    return names[:half] if side == "left" else names[-half:]


def _command_lines(has_wheels: bool) -> list[str]:
    wheels = [
        'command = "{left} {right}\\n"  # each wheel\'s speed, in mm/s',
        "wheel_base_mm = 120  # measure yours",
    ]
    if has_wheels:
        return [
            "# Not known: the command that your sketch reads. This is only a common one.",
            *wheels,
        ]
    servo = [
        'command = "{servo}\\n"',
        "outputs.servo = { range = [0, 180], rate_per_s = 120, rest = 90 }",
    ]
    return [
        "# Not known: the command that your sketch reads. For two wheels, it may be:",
        *(f"# {line}" for line in wheels),
        "# Or for a servo:",
        *(f"# {line}" for line in servo),
    ]
