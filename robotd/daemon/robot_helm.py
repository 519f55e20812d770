"""Keeps a robot, which acknowledges no command, in the wanted mode and at the wanted speeds."""

import time
from enum import Enum, auto

from robotd.daemon.robot_link import Link
from robotd.robots.driver import STILL, Frame, Wheels

_REPEAT_FRAMES = 6  # a command may be lost, and a home-made board stops when they cease
_SETTLE_FRAMES = 20  # for a mode to change, and for the wheels to roll to a stop
_ECHO_MM_S = 30  # echoes are rounded
# A frame may be older than the last command, the more so in a fast emulator: both must pass.
_DEAF_FRAMES, _DEAF_S = 48, 0.5


class Mode(Enum):
    HELD = auto()  # the host drives: Safe, on a Create
    RELEASED = auto()  # at rest in Passive, where it charges, and its buttons launch it
    DOCKING = auto()  # driving itself


class Helm:
    def __init__(self, link: Link) -> None:
        self._link, self._driver = link, link.driver
        self.reset()

    def reset(self) -> None:
        """Assume nothing of the robot until its next frame."""
        self.wheels = STILL
        self._mode: Mode | None = None
        self._frame: Frame | None = None
        self._age = 0  # frames since the last command
        self._rolling = 0  # frames for which motion may still be the last order's
        self._ignored = 0
        self._obeyed_at = 0.0

    def observe(self, frame: Frame) -> bool:
        """Take in a frame. True if it showed motion that nobody ordered, which is now stopped."""
        before, self._frame = self._frame, frame
        self._age += 1
        self._ignored += 1
        if self._mode is not Mode.HELD or (before and self._obeys(before, frame)):
            self._ignored, self._obeyed_at = 0, time.monotonic()
        elif self._ignored > _DEAF_FRAMES and time.monotonic() - self._obeyed_at > _DEAF_S:
            self._link.lose(
                "the robot ignores commands. If this lasts, switch it off and on, "
                "or lift it off the dock"
            )
        self._rolling -= 1
        moving = (frame.left_mm or frame.right_mm) and self._rolling < 0
        launched = self._mode is Mode.RELEASED and not frame.in_control and bool(moving)
        if launched:
            self._rolling = _SETTLE_FRAMES
            self._send(self._driver.brake())
        return launched

    def order(self, mode: Mode, wheels: Wheels) -> None:
        """Send whatever it takes, which is usually nothing."""
        if not (frame := self._frame):
            return
        astray = frame.in_control != (mode is Mode.HELD)
        due = wheels != self.wheels or self._age >= _REPEAT_FRAMES
        if mode is not self._mode or (astray and self._age >= _SETTLE_FRAMES):
            self_driving = self._mode is Mode.DOCKING and mode is not self._mode
            if mode is not self._mode:
                self._mode, self._rolling = mode, _SETTLE_FRAMES
            if mode is Mode.HELD or (self_driving and not frame.docked):
                self._send(self._driver.brake())
            elif mode is Mode.DOCKING:
                self._send(self._driver.drive(*STILL) + self._driver.seek_dock)
            else:
                self._send(self._driver.release())
        elif mode is Mode.HELD and frame.in_control and due:
            self._send(self._driver.drive(*wheels), wheels)

    def _obeys(self, before: Frame, frame: Frame) -> bool:
        if not frame.in_control or frame.echo is None or frame.echo != before.echo:
            return frame.in_control
        left, right = frame.echo
        return max(abs(left - self.wheels[0]), abs(right - self.wheels[1])) <= _ECHO_MM_S

    def _send(self, command: bytes, wheels: Wheels = STILL) -> None:
        self.wheels, self._age = wheels, 0
        self._link.write(command)
