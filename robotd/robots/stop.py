"""`robotd stop`: halting the robot on a port, whether or not a daemon has that port open."""

import contextlib
import os
import select
import termios
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from robotd.errors import UserError
from robotd.robots import oi, stop_marks
from robotd.robots.columns import prints_numbers
from robotd.robots.driver import Driver, Frame
from robotd.robots.guard import MODE_CHANGE_S, halt
from robotd.robots.kinds import TEXT, new_driver
from robotd.robots.port import (
    BOOT_S,
    RESET_S,
    THREE_LINES_S,
    PortInUse,
    hears_text_board,
    open_port,
    overhear,
)
lazy from robotd.robots.text import command_of
lazy from robotd.robots.text_settings import CommandSettings
lazy from robotd.settings import check

_DAEMON_ANSWERS_S = 0.06  # a running daemon reads its port at least every 20 ms
_LISTEN_S = 0.1
_FRAMES_TO_SEE_MOTION = 2
_NEEDS_SETTINGS = "only its settings say how to stop a text board. Give them with --config."
_TEXT_BOARD = f"this board prints lines of numbers, and {_NEEDS_SETTINGS}"


class TextStop(Driver):
    """As much of a text board as a stop needs, so that a fault in its other settings is no bar."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self._table = {key: table[key] for key in ("command", "outputs") if key in table}

    def read(self, data: bytes) -> list[Frame]:
        return []

    def drive(self, left_mm_s: int, right_mm_s: int) -> bytes:
        if "command" not in self._table:
            raise UserError(_NEEDS_SETTINGS)
        if isinstance(outputs := self._table.get("outputs"), dict):
            self._table["outputs"] = {name: _for_rest(each) for name, each in outputs.items()}
        # Twice, since the first may only complete half of another.
        return 2 * command_of(check(CommandSettings, self._table, "robot")).rest


def _for_rest(output: Any) -> dict[str, Any]:
    """A stop goes to rest at once, so any rate will do."""
    given = output if isinstance(output, dict) else {}
    return {key: given[key] for key in ("range", "rest") if key in given} | {"rate_per_s": 1}


def driver_to_stop(kind: str | None, table: Mapping[str, Any]) -> Driver:
    """`table` has the robot's settings, unchecked."""
    kind = kind or (TEXT if {"command", "columns", "outputs"} & {*table} else "create2")
    return TextStop(table) if kind == TEXT else new_driver(kind)


def stop_and_hold(driver: Driver, path: str, baud: int, guessed: bool = False) -> bool:
    """A person's stop. The mark holds any daemon that has the port, or that opens it later.

    False if the robot was only `guessed` to be a Create, and nothing answered.
    """
    guessed &= bool(driver.probe)
    with _opened(path, baud) as (descriptor, shared):
        stop_marks.set_mark(descriptor, stop_marks.ASKED)
        deadline = time.monotonic() + _DAEMON_ANSWERS_S * shared
        while time.monotonic() < deadline:
            if stop_marks.read_mark(descriptor) == stop_marks.TAKEN:
                return True
            time.sleep(0.002)
        if shared:  # a daemon of 0.1 that is still running after an upgrade watches the width
            termios.tcsetwinsize(descriptor, (0, (termios.tcgetwinsize(descriptor)[1] + 1) % 65536))
        if guessed and hears_text_board(descriptor, 0):
            raise UserError(_TEXT_BOARD)
        if _halt(descriptor, driver, just_opened=not shared) or not guessed:
            return True
        if not shared and hears_text_board(descriptor, BOOT_S):
            raise UserError(_TEXT_BOARD)
        return False


def stop_after_exit(driver: Driver, path: str, baud: int, killed: bool) -> None:
    """The service's own stop, which holds nothing and leaves another daemon's robot alone.

    A start that failed may have had the wrong baud, at which any byte can arrive as "clean". So
    unless the daemon was killed, nothing is sent without first hearing a valid frame.
    """
    with _opened(path, baud) as (descriptor, shared):
        if not shared and (killed or _listen(descriptor, driver)):
            _halt(descriptor, driver, just_opened=True)


def _halt(descriptor: int, driver: Driver, just_opened: bool) -> bool:
    """False if the driver's probe got no answer."""
    if just_opened and driver.boots_on_open:
        time.sleep(RESET_S)
        termios.tcflush(descriptor, termios.TCIFLUSH)
        select.select([descriptor], [], [], BOOT_S)
    halt(descriptor, b"", driver.release())
    if driver.brake() == driver.release():
        return True
    answered, frames = True, []
    if driver.probe:
        _greet(descriptor, driver.probe[1:])  # `release` has done the first part
        if prints_numbers(heard := overhear(descriptor, THREE_LINES_S)):
            raise UserError(_TEXT_BOARD)
        answered = oi.holds_frames(heard)
    if answered:
        _greet(descriptor, [part for part in driver.greeting if part not in driver.probe])
        frames = _listen(descriptor, driver)
    # Only `brake` stops a robot that drives itself, but it also ends a docked robot's charging.
    if not (frames and all(frame.rests_on_dock for frame in frames)):
        halt(descriptor, driver.brake(), driver.release())
    return answered


def _greet(descriptor: int, parts: Sequence[bytes]) -> None:
    for part in parts:
        time.sleep(MODE_CHANGE_S)
        halt(descriptor, b"", part)


def _listen(descriptor: int, driver: Driver) -> list[Frame]:
    termios.tcflush(descriptor, termios.TCIFLUSH)
    frames: list[Frame] = []
    deadline = time.monotonic() + _LISTEN_S
    while len(frames) < _FRAMES_TO_SEE_MOTION and (left_s := deadline - time.monotonic()) > 0:
        if select.select([descriptor], [], [], left_s)[0]:
            with contextlib.suppress(BlockingIOError):  # whoever shares the port read it first
                frames += driver.read(os.read(descriptor, 1 << 16))
    return frames if len(frames) >= _FRAMES_TO_SEE_MOTION else []


@contextlib.contextmanager
def _opened(path: str, baud: int) -> Iterator[tuple[int, bool]]:
    """A descriptor for the port, and whether another program has it. If so, its baud is kept."""
    try:
        with open_port(path, baud) as port:
            descriptor, shared = os.dup(port.fileno()), False
    except PortInUse:
        descriptor, shared = os.open(path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK), True
    try:
        yield descriptor, shared
    finally:
        os.close(descriptor)
