"""Checks before a run. Only the wiring test, which asks first, moves the robot."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from robotd.errors import UserError
from robotd.learn.jit import cache_root
from robotd.robots import listening, stop_marks, text_doctor
from robotd.robots.driver import Driver
from robotd.robots.findings import HELD, Finding, finding, frame_rate
from robotd.robots.health import NOT_CHARGING, should_be_charging
from robotd.robots.kinds import TEXT
from robotd.robots.link import TEXT_HANDSHAKE_S, Link
from robotd.robots.settings import SerialSettings
from robotd.robots.text import Text
from robotd.robots.wiring import Ask, check_wiring, frames
from robotd.settings import check

_LEAST_FREE_MB = 200


def examine(
    port: str | None,
    kind: str | None,
    baud: int | None,
    state: Path,
    ask: Ask | None,
    table: Mapping[str, Any] = {},
) -> Iterator[Finding]:
    """`table` has the robot's other settings. With no `kind`, it listens before it sends a byte.

    With `ask`, which puts a question to the user, the wiring is tested too.
    """
    yield _folder("cache", cache_root(), "set ROBOTD_CACHE_DIR")
    yield _folder("disk", state, "give --state-dir")
    if not port:
        yield False, "port", "none was given. Give one, such as --port /dev/ttyUSB0."
        return
    given = {"port": port, "kind": kind, "baud": baud}
    settings = check(SerialSettings, {**table, **{k: v for k, v in given.items() if v}}, "robot")
    driver = None if kind == TEXT and not settings.columns else settings.driver()
    opened = False
    try:
        for found in _examine_robot(port, settings, driver, kind is None, ask):
            opened = True
            yield found
    except UserError as error:
        yield False, "robot" if opened else "port", str(error)


def _examine_robot(
    port: str, settings: SerialSettings, driver: Driver | None, unknown: bool, ask: Ask | None
) -> Iterator[Finding]:
    """`driver` is None for a text board that has no settings yet."""
    baud, heard = settings.baud or Driver.baud, None
    if unknown or settings.kind == TEXT:
        heard = listening.listen(port, baud, listening.WAIT_S if unknown else TEXT_HANDSHAKE_S)
        if unknown and heard.is_line_protocol:
            settings = settings.model_copy(update={"kind": "line", "baud": heard.baud})
            driver = settings.driver()
        elif unknown and heard.is_text_board:
            driver = None
    if driver and not isinstance(driver, Text):
        yield from _examine_driver(
            port, settings, driver, ask, guessed=unknown and bool(driver.probe)
        )
        return
    assert heard
    yield _opens(port)
    if heard.marked or stop_marks.notes_for(port):
        yield HELD
    if not isinstance(driver, Text):
        yield from text_doctor.examine_unknown(port, heard)
        if ask:
            yield False, "wiring", "that test needs the board's settings. Give them with --config."
        return
    settings.spec(settings.amend(driver.description))  # refuses what the daemon would
    yield from text_doctor.examine_described(port, baud, driver, heard)
    if not ask:
        yield from text_doctor.NOT_CHECKED
    elif ask("From now on the board gets commands, first the one to rest. Go on?"):
        with closing(Link(driver, port, baud)) as link:
            link.open()
            _take_mark(link)
            yield from check_wiring(link, ask)
            yield text_doctor.echo(driver)


def _examine_driver(
    port: str, settings: SerialSettings, driver: Driver, ask: Ask | None, guessed: bool
) -> Iterator[Finding]:
    with closing(Link(driver, port, settings.baud)) as link:
        try:
            link.open(guessed)
        except UserError as error:
            yield False, "robot" if link.port else "port", str(error)
            return
        driver.frame_hz = settings.frame_hz or driver.frame_hz  # over what a board has stated
        yield _opens(port)
        if _take_mark(link):
            yield HELD
        names = ", ".join(sensor.name for sensor in driver.sensors) or "no sensors"
        yield True, "model", f"answers as {settings.kind} at {link.baud} baud, with {names}"
        yield from _stream(link)
        if ask:
            yield from check_wiring(link, ask)


def _opens(port: str) -> Finding:
    return True, "port", f"{port} opens, and no other program has locked it"


def _take_mark(link: Link) -> bool:
    """Whether the robot was stopped. If so, only a new stop will cut the doctor short."""
    if stopped := link.mark != stop_marks.UNMARKED or bool(stop_marks.notes_for(link.path)):
        link.set_mark(stop_marks.TAKEN)
    return stopped


def _folder(topic: str, folder: Path, fix: str) -> Finding:
    existing = next(path for path in (folder, *folder.absolute().parents) if os.access(path, 0))
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return False, topic, f"cannot write in {existing}. Fix its permissions, or {fix}."
    free_mb = shutil.disk_usage(existing).free // 10**6
    ok = free_mb >= _LEAST_FREE_MB
    return ok, topic, f"{folder} has {free_mb} MB free" + ("" if ok else f". Make room, or {fix}.")


def _stream(link: Link) -> Iterator[Finding]:
    """What the daemon needs of any driver, a user's own too, and of the robot's health."""
    driver, bad_before = link.driver, link.driver.bad_frames
    heard = list(frames(link, listening.LISTEN_S))
    if not heard or link.reconnects:
        raise UserError("the robot's frames stopped. Check its cable and its power.")
    bad = driver.bad_frames - bad_before
    yield frame_rate(len(heard) / listening.LISTEN_S, driver.frame_hz)
    yield finding("line", f"{bad} bad frames", bad <= 1, "Check the cable and its ground.")
    yield finding(
        "signals",
        f"{len(driver.sensors)} besides the switches",
        all(len(frame.sensors) == len(driver.sensors) for frame in heard),
        "Each frame must hold one value for each of the driver's `sensors`.",
    )
    last = heard[-1]
    if last.battery:
        charge, volts, charging = last.battery
        found = f"{charge:.0%}, {volts:.1f} V" + ", charging" * charging
        yield finding("battery", found, charge >= 0.2, "Charge it first.")
    if should_be_charging(last):
        yield False, "dock", f"the robot is on it, but is not charging. {NOT_CHARGING}"
    elif last.docked:
        yield True, "dock", "the robot is on it, and will stay until `robotd ctl resume`"
    elif last.lifted or last.cliff:
        yield False, "floor", "a wheel has dropped, or a cliff is seen. Set it on a pale floor."
    elif last.in_control and last.echo is None:
        yield None, "commands", "not checked, since it echoes none. `--wiring` tests them."
    else:
        found = "obeyed" if last.in_control else "ignored"
        yield finding("commands", found, last.in_control, "Switch the robot off and on.")
