"""The line to a robot: the handshake, the guard's heartbeat, and reconnecting after any loss."""

import contextlib
import os
import select
import termios
import time
from collections import deque
from collections.abc import Callable

import serial

from robotd.errors import SettingsError, UserError
from robotd.robots import oi, stop_marks
from robotd.robots.columns import prints_numbers
from robotd.robots.driver import Driver, Frame
from robotd.robots.guard import BEAT_S, REVERSING_TIMEOUT_S, TIMEOUT_S, Guard, halt
from robotd.robots.port import (
    BOOT_S,
    RESET_S,
    TEXT_BOARD,
    THREE_LINES_S,
    PortInUse,
    hears_text_board,
    open_port,
    set_label,
)

SILENCE_S = 0.25
HANDSHAKE_S = 4.0
TEXT_HANDSHAKE_S = 8.0  # a sketch may calibrate its sensors first
_FIRST_RETRY_S, _LAST_RETRY_S = 0.04, 1.0
_SLOWEST_MODE_CHANGE_S = 0.2
_HEALTHY_S = 2.0  # of frames, after which the next loss is retried promptly again
_WAKE_PULSE_S = 1.0  # three shorter pulses would switch a Create to 19200 baud
# A pulse wakes a docked Create 2 only briefly, some 0.13 to 0.75 s later by its firmware. So it is
# greeted again and again over that time.
_WAKES_FROM_S, _WAKES_UNTIL_S, _WAKING_GAP_S = 0.13, 0.8, 0.06
_KEPT_BYTES = 2048
_NOISE_BYTES = 32  # that a robot may put on the line as it is switched on
_TEXT_BOARD = (
    "{0} prints lines of numbers, so it is no Create 2.\n"
    "Give its settings with --config. `robotd doctor --robot text --port {0}` prints some."
)


class Link:
    """Once it is open, nothing here blocks or raises: `on_loss` is told why frames have ceased."""

    def __init__(self, driver: Driver, path: str, baud: int | None) -> None:
        self.driver, self.path, self.baud = driver, path, baud or driver.baud
        if driver.frame_bytes * 10 * driver.frame_hz > self.baud:
            raise SettingsError(
                f"{self.baud} baud is too slow for {driver.frame_hz:g} frames a second of "
                f"{driver.frame_bytes} bytes. Restart the robot, which then talks at {driver.baud}."
            )
        self.on_loss: Callable[[str], None] = lambda reason: None
        self.mark = stop_marks.UNMARKED  # as last read from the port
        self.may_wake = True
        self.near_limit = False  # of reversing
        self.frames = self.reconnects = 0
        self.port: serial.Serial | None = None
        self.up = False
        self._frames_at_loss = 0
        self._retry_s = _FIRST_RETRY_S
        self._probing = False  # until a robot that was only guessed to be a Create answers as one
        self._start_greeting()
        self._due_at = self._pulsed_at = time.monotonic()
        self._heard_at: float | None = None
        self._opened_at = self._waking_until = 0.0
        self._booting = self._on_dock = False
        self._unframed = b""
        self.guard = Guard()

    def open(self, guessed: bool = False) -> Frame:
        """Shake hands, stop the robot if it moves, and return its first frame.

        If the kind of robot was only `guessed`, a text board is refused as soon as it is heard,
        and until then gets no more than the driver's probe.
        """
        began = time.monotonic()
        while not self.port:
            try:
                self._open_port()
            except PortInUse:  # a dead daemon's guard keeps the lock until the wheels have stopped
                if time.monotonic() > began + 0.5:
                    raise
                time.sleep(BEAT_S)
        if guessed and hears_text_board(self.port.fileno(), THREE_LINES_S):
            raise SettingsError(_TEXT_BOARD.format(self.path))
        self._probing = guessed and bool(self.driver.probe)
        self._start_greeting()
        deadline = time.monotonic() + (TEXT_HANDSHAKE_S if self.driver.prints_text else HANDSHAKE_S)
        while not (frames := self._receive()):
            if guessed and prints_numbers(self._unframed):  # it has booted since
                raise SettingsError(_TEXT_BOARD.format(self.path))
            if time.monotonic() > deadline:
                # Trying again at a wrong baud would send more bytes that may arrive as "clean".
                binary = sum(byte > 127 for byte in self._unframed) > _NOISE_BYTES
                garbled = binary and not self.driver.explain(self._unframed)
                raise (SettingsError if garbled else UserError)(self._diagnosis())
            self._retry_s = min(self._retry_s, _SLOWEST_MODE_CHANGE_S)
            self.wait()
        set_label(self.port.fileno(), TEXT_BOARD, self.driver.prints_text)
        self.rest()
        return frames[-1]

    def rest(self) -> None:
        """Let the robot stand until the next `read`, however late that comes."""
        self.write(self._brake())
        self._arm_guard()
        self._heard_at = None

    def wait(self) -> None:
        select.select([self.port] if self.port else [], [], [], BEAT_S)

    def read(self) -> list[Frame]:
        """The frames that have arrived. This is also the guard's heartbeat."""
        self._beat()
        was_on_dock = self._on_dock
        frames = self._receive() if self.guard.ready else []
        if self._on_dock != was_on_dock:
            self._arm_guard()
            self._beat()
        return frames

    def set_mark(self, mark: bytes) -> None:
        self.mark = mark
        if self.port:
            with contextlib.suppress(termios.error):  # the next read finds it unplugged
                stop_marks.set_mark(self.port.fileno(), mark)

    def _beat(self) -> None:
        try:
            if not self.guard.beat(REVERSING_TIMEOUT_S if self.near_limit else TIMEOUT_S):
                self.lose("the daemon stalled, so the wheel guard stopped the robot")
        except ConnectionError:
            self.lose("the wheel guard died")
            self.guard.close()
            self.guard = Guard()
            self._arm_guard()

    def write(self, command: bytes) -> None:
        """Send `command`, unless the link is lost or the guard has tripped since it was decided."""
        if self.up and not self.guard.overdue and not self._send(command):
            self.lose(f"{self.path} takes no more commands")

    def lose(self, reason: str) -> None:
        """Stop the robot, and shake hands again after a wait that grows with each failure."""
        # At a wrong baud, which only a frame rules out, any byte may arrive as "clean".
        if self.frames:
            self._send(self._brake())
            self._unframed = b""
        if self.frames - self._frames_at_loss > _HEALTHY_S * self.driver.frame_hz:
            self._retry_s = _FIRST_RETRY_S
        self._frames_at_loss = self.frames
        self._start_greeting()
        self._due_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
        self.reconnects += self.up
        self.up = False
        self.on_loss(reason)

    def close(self) -> None:
        if self.port and self.frames and not self._booting:
            with contextlib.suppress(OSError):
                halt(self.port.fileno(), self._brake(), self.driver.release())
        self.guard.close()
        if self.port:
            self.port.close()
            self.port = None

    def _receive(self) -> list[Frame]:
        now = time.monotonic()
        data = self._drain() if self.port else b""
        if self._heard_at is None:  # what came while nobody listened is stale
            self._heard_at, data = now, b""
            self.driver.lose_place()
        if self._booting and self.port:
            if now - self._opened_at > (RESET_S if data else BOOT_S):
                self._booting = False
                self._arm_guard()
                self._send(self._brake() if self.frames else b"")
            return []
        if self._greeting:
            if self._probing:  # whatever it says is a clue to what it is
                self._unframed = (self._unframed + data)[-_KEPT_BYTES:]
            if now >= self._due_at:
                self._greet(now)
            return []
        if not self._probing and (frames := self.driver.read(data)):
            self.frames += len(frames)
            self.up, self._heard_at, self._unframed = True, now, b""
            self._on_dock, self._waking_until = frames[-1].rests_on_dock, 0.0
            return frames
        self._unframed = (self._unframed + data)[-_KEPT_BYTES:]
        if self._probing and oi.holds_frames(self._unframed):
            self._probing, self._unframed = False, b""
            self._start_greeting()
        elif now < self._waking_until and now >= self._due_at:
            self._start_greeting()
        elif now - self._heard_at > SILENCE_S:
            self.lose(self._diagnosis().replace("\n", " ").rstrip("."))
        return []

    def _drain(self) -> bytes:
        assert self.port
        data = b""
        try:
            # This also fails once the port is unplugged, when a read may just come back empty.
            self.mark = stop_marks.read_mark(self.port.fileno())
            with contextlib.suppress(BlockingIOError):
                while len(data) < 1 << 16 and (more := os.read(self.port.fileno(), 1 << 16)):
                    data += more
        except OSError, termios.error:
            self.port.close()
            self.port = None
            self.guard.hold(None)
            self._retry_s = _FIRST_RETRY_S
            self.lose(f"{self.path} was unplugged")
        return data

    def _start_greeting(self) -> None:
        self._greeting = deque(
            self.driver.probe if self._probing else self.driver.greeting or [b""]
        )

    def _greet(self, now: float) -> None:
        if not self.port:
            self._retry_s = _FIRST_RETRY_S  # it may be driving, and can be stopped only once back
            try:
                self._open_port()
                self._arm_guard()
                self.lose(f"{self.path} is back")
            except (UserError, termios.error) as error:
                self.lose(str(error).partition(".\n")[0])
            return
        asleep = self.driver.wakes_on_rts and self._retry_s > _FIRST_RETRY_S
        if asleep and self.may_wake and self._pulse(self.port, now):
            self._start_greeting()
            self._due_at, self._waking_until = now + _WAKES_FROM_S, now + _WAKES_UNTIL_S
            return
        self._send(self._greeting.popleft())
        longest_gap_s = _WAKING_GAP_S if now < self._waking_until else _SLOWEST_MODE_CHANGE_S
        self._due_at = now + min(self._retry_s, longest_gap_s)
        self._heard_at = now
        self.driver.restart()

    def _pulse(self, port: serial.Serial, now: float) -> bool:
        """True if an edge was sent. Cables wire the waking pin to RTS, to DTR, or not at all."""
        if now - self._pulsed_at > _WAKE_PULSE_S:
            self._pulsed_at = now
            with contextlib.suppress(OSError):
                level = port.rts = not port.rts
                with contextlib.suppress(OSError):
                    port.dtr = level
                return True
        return False

    def _open_port(self) -> None:
        self.port = open_port(self.path, self.baud)
        self._opened_at, self._booting = time.monotonic(), self.driver.boots_on_open

    def _brake(self) -> bytes:
        """The command that stops the robot. On its dock, `brake` would end its charging."""
        return self.driver.release() if self._on_dock else self.driver.brake()

    def _arm_guard(self) -> None:
        if self.port and self.frames and not self._booting:
            self.guard.hold(self.port.fileno(), self._brake(), self.driver.release())

    def _send(self, command: bytes) -> bool:
        if not self.port or self._booting:
            return False
        self.driver.sent(command)
        try:
            return os.write(self.port.fileno(), command) == len(command)
        except OSError:
            return False

    def _diagnosis(self) -> str:
        if not self._unframed:
            return f"no robot answers on {self.path} at {self.baud} baud.\n{self.driver.if_silent}"
        fix = self.driver.explain(self._unframed) or (
            f"They begin {self._unframed[:16]!r}. {self.driver.if_garbled}"
        )
        return f"{self.path} sends bytes but no valid frame at {self.baud} baud.\n{fix}"
