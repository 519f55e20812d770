"""The doctor's checks of a text board, all made on what it was heard to print."""

from collections.abc import Iterator
from typing import NamedTuple

from robotd.body.description import FASTEST_HZ, SLOWEST_HZ
from robotd.errors import UserError
from robotd.robots.columns import Columns, Row, is_sound, is_text, quote
from robotd.robots.findings import SETTINGS, Finding, finding, frame_rate
from robotd.robots.guessing import find_layout, first_settings
from robotd.robots.health import RATE_TOLERANCE
from robotd.robots.listening import Heard
from robotd.robots.text import ECHOES, NEEDS_TIME_OUT, NO_SWITCHES, Text
from robotd.robots.text_line import read_line

_MOST_SKIPPED = 0.1  # the share of lines that may hold numbers and yet be skipped

NOT_CHECKED: tuple[Finding, ...] = (
    (None, "commands", "not checked, since nothing was sent. `--wiring` tests them."),
    (None, "time-out", f"not checked. {NEEDS_TIME_OUT}"),
)


class _Rows(NamedTuple):
    rows: list[Row]  # NaNs and all
    rate_hz: float


def examine_unknown(port: str, heard: Heard) -> Iterator[Finding]:
    _require_lines(port, heard)
    if not (layout := find_layout(heard)):
        raise UserError(
            f"it prints lines such as {quote(heard.lines[-1][1])}, which robotd cannot read. Have "
            "it print numbers, as 12.5,80,33 or as left:12.5,front:80."
        )
    columns = Columns(layout.names)
    rows, rate_hz = _read(heard, columns)
    example = next(line for _, line in heard.lines if read_line(line))
    yield True, "model", f"a board that prints text at {heard.baud} baud, such as {quote(example)}"
    yield finding(
        "frame rate",
        f"{rate_hz:.0f} a second",
        SLOWEST_HZ * (1 - RATE_TOLERANCE) < rate_hz < FASTEST_HZ * (1 + RATE_TOLERANCE),
        f"Have it print from {SLOWEST_HZ} to {FASTEST_HZ} lines a second.",
    )
    yield _lines(heard, columns, rows)
    yield from NOT_CHECKED
    yield None, SETTINGS, first_settings(port, heard.baud, rate_hz, layout, rows)


def examine_described(port: str, baud: int, driver: Text, heard: Heard) -> Iterator[Finding]:
    _require_lines(port, heard)
    if heard.baud != baud:
        raise UserError(f"it talks at {heard.baud} baud, not {baud}. Set robot.baud.")
    rows, rate_hz = _read(heard, driver.columns)
    names = ", ".join(sensor.name for sensor in driver.sensors) or "only switches"
    yield True, "model", f"prints text at {baud} baud, with {names}"
    if rate_hz > driver.frame_hz * (1 + RATE_TOLERANCE) and heard.emulated:
        yield True, "frame rate", f"{rate_hz:.0f} a second, as from an emulator that runs fast"
    else:
        yield frame_rate(rate_hz, driver.frame_hz)
    yield _lines(heard, driver.columns, rows)
    if not (rows := [*filter(is_sound, rows)]):
        return
    for name, low, high, _ in driver.sensors:
        if not any(low <= row[name] <= high for row in rows):
            found = f"{name} reads {rows[-1][name]:g}, which is clipped to [{low:g}, {high:g}]"
            yield None, "ranges", found
    frame = driver.frame(rows[-1])
    if frame.bump_left or frame.bump_right:
        yield False, "switches", "one is closed. Clear the way, or mend bump_left and bump_right."
    elif driver.switches:
        yield True, "switches", "open"
    elif driver.has_wheels:
        yield None, "switches", NO_SWITCHES


def echo(driver: Text) -> Finding:
    """What came of the wiring test's commands."""
    echoes = driver.echoes
    if not echoes.example:
        return True, "echo", f"none was heard in {echoes.commands} commands"
    fix = "They look like its sensor lines, so one may pass for a reading. Take that print out."
    found = ECHOES.format(quote(echoes.example)).rstrip(".")
    return finding("echo", found, not echoes.look_like_sensors, fix)


def _require_lines(port: str, heard: Heard) -> None:
    if not heard.data:
        raise UserError(f"nothing comes from {port}. {Text.if_silent}")
    if not is_text(heard.data):
        raise UserError(
            f"{port} sends no text at {heard.baud} baud, or at any usual one. Its bytes begin "
            f"{heard.data[:16]!r}. Give the sketch's --baud."
        )
    if not heard.lines:
        said = quote(heard.data.decode(errors="replace"))
        raise UserError(f"it sent {said}, and no more lines. End each with \\n, and keep printing.")


def _read(heard: Heard, columns: Columns) -> _Rows:
    timed = [(at, row) for at, line in heard.lines if (row := columns.row(line))]
    if not timed:
        raise UserError(f"no line fits. {columns.problem}")
    # Lines that came in one read with the first were sent before its time.
    later, span_s = sum(at > timed[0][0] for at, _ in timed), timed[-1][0] - timed[0][0]
    return _Rows([row for _, row in timed], later / span_s if later else 0.0)


def _lines(heard: Heard, columns: Columns, rows: list[Row]) -> Finding:
    bad, count = columns.bad_lines, len(heard.lines)
    if not bad:
        return True, "lines", f"all {count} were read"
    ok = bad - columns.messages <= _MOST_SKIPPED * count and all(map(is_sound, rows))
    return ok, "lines", f"{bad} of {count} would be skipped. {columns.fault}"
