"""Keeps a robot, which acknowledges no command, in the wanted mode and at the wanted speeds."""

import time
from enum import Enum, auto

from robotd.robots.driver import STILL, Frame, Wheels
from robotd.robots.link import Link

_REPEAT_S = 0.09  # a command may be lost, and a home-made board stops when they cease
_OVERDUE_S = 1.5 * _REPEAT_S  # by the wall clock, for a board that is slower than it says
_SETTLE_S = 0.31  # for a mode to change, and for the wheels to roll to a stop
_ECHO_MM_S = 30  # echoes are rounded
# A frame may be older than the last command, the more so in a fast emulator. So a robot is deaf
# only after both: this much of its own time, and this much by the wall clock.
_DEAF_S, _DEAF_WALL_S = 0.75, 0.5
# Some chargers trip Safe mode at once, and toggling modes on one can freeze a Create 2's port.
TRIES_ON_DOCK = 3
_TRY_ON_DOCK_S = 0.3
_HEADWAY_MM = 2.0  # a try that backs the robot this far off the dock has not failed


class Mode(Enum):
    HELD = auto()  # the host drives: Safe, on a Create
    RELEASED = auto()  # at rest in Passive, where it charges, and its buttons launch it
    DOCKING = auto()  # driving itself


class Commander:
    def __init__(self, link: Link) -> None:
        self._link, self._driver = link, link.driver
        frames = link.driver.description.frames
        self._repeat_frames, self._settle_frames = frames(_REPEAT_S), frames(_SETTLE_S)
        self._deaf_frames = frames(_DEAF_S)
        self._rests = tuple(output.rest for output in link.driver.other_outputs)
        self.reset()

    def reset(self) -> None:
        """Assume nothing of the robot until its next frame."""
        self.wheels, self._outputs = STILL, self._rests
        self._mode: Mode | None = None
        self._frame: Frame | None = None
        self._age = 0  # frames since the last command
        self._rolling = 0  # frames for which motion may still be the last order's
        self._ignored = 0
        self._obeyed_at = self._sent_at = 0.0
        self._tries_on_dock = self._frames_off_dock = 0
        self._backed_mm = 0.0  # since the last try
        self._seeking = False
        self.refused_on_dock = False  # the robot will not be taken control of on its charger

    @property
    def has_control(self) -> bool:
        return self._mode is Mode.HELD

    def observe(self, frame: Frame) -> bool:
        """Take in a frame. True if it showed motion that nobody ordered, which is now stopped."""
        before, self._frame = self._frame, frame
        self._age += 1
        self._ignored += 1
        tripped_on_dock = frame.docked and not frame.in_control
        excused = self._mode is not Mode.HELD or tripped_on_dock
        if excused or (before and self._obeys(before, frame)):
            self._ignored, self._obeyed_at = 0, time.monotonic()
        elif (
            self._ignored > self._deaf_frames and time.monotonic() - self._obeyed_at > _DEAF_WALL_S
        ):
            self._link.lose(
                "the robot ignores commands. If this lasts, switch it off and on, "
                "or lift it off the dock"
            )
        self._backed_mm -= (frame.left_mm + frame.right_mm) / 2
        self._frames_off_dock = 0 if frame.docked else self._frames_off_dock + 1
        if self._frames_off_dock > self._settle_frames:
            self._tries_on_dock = 0
        driven = self._mode is Mode.HELD and frame.in_control
        self._rolling = self._settle_frames if driven else self._rolling - 1
        moving = (frame.left_mm or frame.right_mm) and self._rolling < 0
        resting = self._mode is Mode.RELEASED or (self._mode is Mode.HELD and frame.docked)
        launched = resting and not frame.in_control and bool(moving)
        if launched:
            self._rolling = self._settle_frames
            self._send(self._driver.brake())
        return launched

    def order(
        self, mode: Mode, wheels: Wheels, visiting: bool = False, outputs: tuple[float, ...] = ()
    ) -> None:
        """Send whatever it takes, which is usually nothing.

        `visiting`: an agent has driven on to the dock, and may be slow to back off. If the charger
        trips Safe mode, the first try is made at once, and the rest are saved for a reverse.
        """
        if not (frame := self._frame):
            return
        if mode is not self._mode:
            self_driving = self._mode is Mode.DOCKING and not frame.docked
            self._mode, self._rolling = mode, self._settle_frames
            self._tries_on_dock, self.refused_on_dock, self._seeking = 0, False, False
            if self_driving:
                self._send(self._driver.brake())
            else:
                self._change_mode(frame)
        elif mode is Mode.DOCKING and not self._seeking:
            if self._age >= self._settle_frames:  # some robots seek only once they are in Passive
                self._seeking = True
                self._send(self._driver.seek_dock)
        elif visiting and frame.docked and not frame.in_control:
            if not self._tries_on_dock or (sum(wheels) < 0 and self._age >= self._settle_frames):
                self._change_mode(frame)
        elif frame.in_control != (mode is Mode.HELD):
            if self._age >= self._settle_frames:
                self._change_mode(frame)
        elif mode is Mode.HELD and (
            (wheels, outputs) != (self.wheels, self._outputs) or self._repeat_is_due()
        ):
            self._send(self._driver.drive_all(wheels, outputs), wheels)
            self._outputs = outputs

    def _repeat_is_due(self) -> bool:
        late = self._age and time.monotonic() - self._sent_at > _OVERDUE_S
        return bool(late) or self._age >= self._repeat_frames

    def _change_mode(self, frame: Frame) -> None:
        if self._mode is not Mode.HELD:
            self._seeking = False
            self._send(self._driver.release())
            return
        if frame.docked and self._tries_on_dock:
            if time.monotonic() - self._sent_at < _TRY_ON_DOCK_S:
                return
            if self._backed_mm >= _HEADWAY_MM:
                self._tries_on_dock = 0
            elif self._tries_on_dock >= TRIES_ON_DOCK:
                self.refused_on_dock = True
                return
        self._tries_on_dock += frame.docked
        self._backed_mm = 0.0
        self._send(self._driver.brake())

    def _obeys(self, before: Frame, frame: Frame) -> bool:
        if not frame.in_control or frame.echo is None or frame.echo != before.echo:
            return frame.in_control
        left, right = frame.echo
        return max(abs(left - self.wheels[0]), abs(right - self.wheels[1])) <= _ECHO_MM_S

    def _send(self, command: bytes, wheels: Wheels = STILL) -> None:
        self.wheels, self._age, self._sent_at = wheels, 0, time.monotonic()
        self._outputs = self._rests
        self._link.write(command)
