"""Home-made boards that print plain lines, as a first Arduino sketch does."""

import contextlib
import math
import random
import time
from abc import abstractmethod

import numpy as np

from robotd.learn.arrays import constant
from robotd.robots.driver import STILL
from robotd_sim.emulator.chassis import BOARD_TIMEOUT_S, Chassis
from robotd_sim.worlds.physics import Physics

FIGURES = {"frame_hz": 20.0, "wheel_base_mm": 120.0}
_RANGER_BEARINGS_DEG = (45, 0, -45)
_REST_DEG, _TRAVEL_DEG = 90, 180
_SERVO_DEG_S, _SERVO_LAG_S, _ANGLE_NOISE_DEG = 300.0, 0.05, 0.3
_TARGETS_DEG, _TARGET_S = (20, 160), 4.0


class TextBoard(Chassis):
    """A command is a line of whole numbers. Set `timeout_s` to `math.inf` for a careless sketch."""

    def __init__(self, physics: Physics) -> None:
        super().__init__(physics)
        self.timeout_s = BOARD_TIMEOUT_S
        self._tail, self._driven_at = b"", -math.inf

    def receive(self, data: bytes) -> bytes:
        *lines, self._tail = (self._tail + data).split(b"\n")
        for line in lines:
            with contextlib.suppress(ValueError):
                self._obey([int(word) for word in line.split()])
                self._driven_at = time.monotonic()
        return b""

    def frame(self) -> bytes:
        # By the wall clock, since the host is no quicker for the emulator's pace.
        timed_out = time.monotonic() - self._driven_at > self.timeout_s
        return f"{self._live(timed_out)}\r\n".encode()

    @abstractmethod
    def _obey(self, numbers: list[int]) -> None:
        """Raises ValueError if they are no command."""

    @abstractmethod
    def _live(self, timed_out: bool) -> str: ...


class Rangers(TextBoard):
    """Two wheels, three rangers and no switches. It prints `12.5,80.1,33.0`, in cm."""

    def __init__(self, physics: Physics) -> None:
        mounts = constant([(math.radians(bearing), 1, 1) for bearing in _RANGER_BEARINGS_DEG])
        readings, dead, sunlight = np.zeros((3, len(mounts)))
        super().__init__(
            physics._replace(mounts=mounts, readings=readings, dead=dead, sunlight=sunlight)
        )

    def _obey(self, numbers: list[int]) -> None:
        left, right = numbers
        self.wheels = left, right

    def _live(self, timed_out: bool) -> str:
        if timed_out:
            self.wheels = STILL
        self._roll()
        return ",".join(f"{reading_mm / 10:.1f}" for reading_mm in self.physics.readings)


class Arm(TextBoard):
    """One servo, and a target that jumps every few seconds. It prints `angle:90.2,target:45`."""

    def __init__(self, physics: Physics, seed: int) -> None:
        super().__init__(physics)
        self.servo_deg = self.target_deg = _REST_DEG  # the first is the command in force
        self.angle_deg = float(_REST_DEG)
        self._rng, self._frames = random.Random(seed), 0

    def _obey(self, numbers: list[int]) -> None:
        (angle_deg,) = numbers
        self.servo_deg = min(max(angle_deg, 0), _TRAVEL_DEG)

    def _live(self, timed_out: bool) -> str:
        frame_s = self.physics.frame_s
        if timed_out:
            self.servo_deg = _REST_DEG
        way_deg = (self.servo_deg - self.angle_deg) * (1 - math.exp(-frame_s / _SERVO_LAG_S))
        most_deg = 0.0 if self.stalled else _SERVO_DEG_S * frame_s
        self.angle_deg += min(max(way_deg, -most_deg), most_deg)
        if self._frames % round(_TARGET_S / frame_s) == 0:
            self.target_deg = self._rng.randint(*_TARGETS_DEG)
        self._frames += 1
        sensed_deg = self._rng.gauss(self.angle_deg, _ANGLE_NOISE_DEG)
        return f"angle:{sensed_deg:.1f},target:{self.target_deg}"
