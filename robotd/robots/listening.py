"""Listening to a board without sending it a byte, since any byte might be a command to it."""

import contextlib
import os
import re
import select
import termios
import time
from collections import Counter
from typing import NamedTuple

import serial

from robotd.errors import UserError
from robotd.robots import oi, stop_marks
from robotd.robots.columns import TextLines, is_text, keeps_to_numbers
from robotd.robots.line import Lines
from robotd.robots.port import (
    BOOT_S,
    EMULATOR,
    RESET_S,
    TEXT_BOARD,
    has_label,
    open_port,
    set_label,
)
from robotd.robots.text_line import read_line

LISTEN_S = 2.0
WAIT_S = BOOT_S + 3.0  # for a board to boot, and to set up its sensors
_SETTLE_S = 0.3  # a banner is over by then, and so is any backlog
_BAUDS = (115200, 9600, 57600, 38400, 19200, 230400, 250000, 460800, 921600)
_FRAMES_BYTES = 1024  # the latest, which are searched for a Create's frames
_ENOUGH_BYTES, _TRY_BAUD_S = 64, 0.6
_FEWEST_LINES = 5  # in a second, of a board that prints no numbers. A charging Create prints one.
_CHARGING = re.compile(r"bat: +min \d")  # how that line begins


class Heard(NamedTuple):
    baud: int
    data: bytes
    opening: list[str]  # the lines before it had settled
    lines: list[tuple[float, str]]  # the rest, and when each came
    marked: bool  # by `robotd stop`
    emulated: bool = False

    @property
    def is_line_protocol(self) -> bool:
        return bool(Lines().read(self.data))

    @property
    def is_text_board(self) -> bool:
        lately = sum(at > self.lines[-1][0] - 1 for at, _ in self.lines)
        keeps_on = lately >= _FEWEST_LINES and self.lines[-1][0] - self.lines[0][0] > LISTEN_S / 2
        texts = [text for _, text in self.lines]
        if any(map(_CHARGING.match, (*self.opening, *texts))):
            return False
        wordings = Counter(re.sub(r"[-\d.\s]", "", text) for text in texts).values()
        repeats = 2 * sum(count for count in wordings if count > 1) > len(texts)
        return is_text(self.data) and (keeps_on or repeats or keeps_to_numbers(texts))


def listen(path: str, baud: int, wait_s: float = WAIT_S) -> Heard:
    """What the board says at `baud`, or if that is garbled, at any usual baud at which it is not.

    `wait_s` is how long its first line of numbers may take.
    """
    with open_port(path, baud) as port:
        try:
            time.sleep(RESET_S)
            heard = _hear(port, wait_s)
            if _is_garbled(heard.data):
                for other in (each for each in _BAUDS if each != baud):
                    with contextlib.suppress(ValueError):  # not every adapter has every baud
                        port.baudrate = other
                        if (sample := _sample(port)) and not _is_garbled(sample):
                            return _hear(port, wait_s) if is_text(sample) else heard
            return heard
        except OSError, termios.error:
            raise UserError(f"{path} was unplugged. Check its cable.") from None


def _is_garbled(data: bytes) -> bool:
    return bool(data) and not (is_text(data) or oi.holds_frames(data))


def _hear(port: serial.Serial, wait_s: float) -> Heard:
    port.reset_input_buffer()
    reader, data, lines = TextLines(at_line_start=True), b"", []
    began_at, end = None, time.monotonic() + wait_s
    while chunk := _read(port, end):
        now = time.monotonic()
        data += chunk
        if oi.holds_frames(data[-_FRAMES_BYTES:]):  # a Create, which may be moving meanwhile
            break
        for line in reader.read(chunk):
            lines.append((now, line))
            if began_at is None and read_line(line):
                began_at, end = now, now + _SETTLE_S + LISTEN_S
                data = chunk  # what it sent as it booted may have been at another baud
    settled_at = (began_at or (lines[0][0] if lines else 0.0)) + _SETTLE_S
    heard = Heard(
        port.baudrate,
        data,
        [line for at, line in lines if at < settled_at],
        [(at, line) for at, line in lines if at >= settled_at],
        stop_marks.read_mark(port.fileno()) != stop_marks.UNMARKED,
        has_label(port.fileno(), EMULATOR),
    )
    if heard.is_text_board and not heard.is_line_protocol:
        set_label(port.fileno(), TEXT_BOARD)
    return heard


def _sample(port: serial.Serial) -> bytes:
    time.sleep(RESET_S)
    port.reset_input_buffer()
    data, end = b"", time.monotonic() + _TRY_BAUD_S
    while len(data) < _ENOUGH_BYTES and (chunk := _read(port, end)):
        data += chunk
    return data


def _read(port: serial.Serial, end: float) -> bytes:
    """What comes next, or nothing once it is `end`."""
    if (left_s := end - time.monotonic()) <= 0 or not select.select([port], [], [], left_s)[0]:
        return b""
    if not (data := os.read(port.fileno(), 1 << 16)):
        raise ConnectionResetError
    return data
