"""Checks before a run. Only the wiring test, which asks first, moves the robot."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from robotd.errors import UserError
from robotd.learn.jit import cache_root
from robotd.robots import stop_marks
from robotd.robots.commander import Commander, Mode
from robotd.robots.driver import STILL, Frame, Wheels
from robotd.robots.health import NOT_CHARGING, RATE_TOLERANCE, should_be_charging
from robotd.robots.kinds import new_driver
from robotd.robots.link import Link

_LISTEN_S = 2.0
_PRESS_S = 20.0
_LEAST_FREE_MB = 200

Finding = tuple[bool, str, str]  # whether all is well, the topic, and what was found or the fix
Ask = Callable[[str], bool]


def examine(
    port: str | None,
    kind: str,
    baud: int | None,
    state: Path,
    ask: Ask | None,
    frame_hz: float | None = None,
) -> Iterator[Finding]:
    """With `ask`, which puts a question to the user, the wiring is tested too."""
    yield _folder("cache", cache_root(), "set ROBOTD_CACHE_DIR")
    yield _folder("disk", state, "give --state-dir")
    if not port:
        yield False, "port", "none was given. Give one, such as --port /dev/ttyUSB0."
        return
    with closing(Link(new_driver(kind), port, baud)) as link:
        try:
            link.open()
            link.driver.frame_hz = frame_hz or link.driver.frame_hz
            yield True, "port", f"{port} opens, and no other program has locked it"
            if link.mark != stop_marks.UNMARKED or stop_marks.notes_for(port):
                link.set_mark(stop_marks.TAKEN)
                yield True, "hold", "it was stopped, so a daemon will wait for `robotd ctl resume`"
            names = ", ".join(["two bump switches", *(s.name for s in link.driver.sensors)])
            yield True, "model", f"answers as {kind} at {link.baud} baud, with {names}"
            yield from _stream(link)
            if ask:
                yield from _wiring(link, ask)
        except UserError as error:
            yield False, "robot" if link.port else "port", str(error)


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
    frames = list(_frames(link, _LISTEN_S))
    if not frames or link.reconnects:
        raise UserError("the robot's frames stopped. Check its cable and its power.")
    rate, bad = len(frames) / _LISTEN_S, driver.bad_frames - bad_before
    yield _finding(
        "frame rate",
        f"{rate:.0f} a second",
        abs(rate / driver.frame_hz - 1) < RATE_TOLERANCE,
        f"Time is counted in frames, and {driver.frame_hz:g} are expected. Mend the robot, or set "
        "robot.frame_hz.",
    )
    yield _finding("line", f"{bad} bad frames", bad <= 1, "Check the cable and its ground.")
    yield _finding(
        "signals",
        f"{len(driver.sensors)} besides the switches",
        all(len(frame.sensors) == len(driver.sensors) for frame in frames),
        "Each frame must hold one value for each of the driver's `sensors`.",
    )
    last = frames[-1]
    if last.battery:
        charge, volts, charging = last.battery
        found = f"{charge:.0%}, {volts:.1f} V" + ", charging" * charging
        yield _finding("battery", found, charge >= 0.2, "Charge it first.")
    if should_be_charging(last):
        yield False, "dock", f"the robot is on it, but is not charging. {NOT_CHARGING}"
    elif last.docked:
        yield True, "dock", "the robot is on it, and will stay until `robotd ctl resume`"
    elif last.lifted or last.cliff:
        yield False, "floor", "a wheel has dropped, or a cliff is seen. Set it on a pale floor."
    else:
        found = "obeyed" if last.in_control else "ignored"
        yield _finding("commands", found, last.in_control, "Switch the robot off and on.")


def _wiring(link: Link, ask_user: Ask) -> Iterator[Finding]:
    def ask(question: str) -> bool:
        link.rest()
        return ask_user(question)

    if not ask("Is the robot on open floor, with nothing touching its bumper?"):
        return
    closed = [_closed(frame) for frame in _frames(link, 1.0)][-1:]
    if closed != [set()]:
        yield False, "switches", "one reads 1 untouched: it is inverted, or its wire is loose."
        return
    for side in ("left", "right"):
        print(f"Press the bumper on the robot's own {side}, and let go.", flush=True)
        pressed: set[str] = set()
        for frame in _frames(link, _PRESS_S):
            pressed |= _closed(frame)
            if pressed and not _closed(frame):
                break
        fix = "Swap the two switches." if len(pressed) == 1 else "Check its wires, and try again."
        found = f"the {side} closed {' and '.join(sorted(pressed)) or 'nothing'}"
        yield _finding("switches", found, pressed == {side}, fix)
    for side, wheels in (("left", (100, 0)), ("right", (0, 100))):
        if not ask(f"Turn the {side} wheel forward for a second?"):
            return
        list(_frames(link, 1.0, wheels))
        if not ask(f"Was it the {side} wheel that turned?"):
            yield False, "wheels", "they are swapped, or have no power. Swap the two motors."
        else:
            yield _finding("wheels", side, ask("Did it turn forward?"), "Swap that motor's wires.")


def _frames(link: Link, duration_s: float, wheels: Wheels = STILL) -> Iterator[Frame]:
    commander, end = Commander(link), time.monotonic() + duration_s
    link.on_loss = lambda reason: commander.reset()
    while time.monotonic() < end:
        link.wait()
        for frame in link.read():
            if link.mark == stop_marks.ASKED:
                raise UserError("`robotd stop` was run on this port.")
            commander.observe(frame)
            resting = frame.docked or frame.lifted or frame.cliff
            commander.order(
                Mode.RELEASED if resting else Mode.HELD, STILL if _closed(frame) else wheels
            )
            yield frame


def _closed(frame: Frame) -> set[str]:
    return {side for side, on in (("left", frame.bump_left), ("right", frame.bump_right)) if on}


def _finding(topic: str, found: str, ok: bool, fix: str) -> Finding:
    return ok, topic, found if ok else f"{found}. {fix}"
