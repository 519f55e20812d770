"""What every emulated robot has under its firmware. Set an attribute to stage a fault."""

from abc import ABC, abstractmethod

from robotd.robots.driver import STILL, Wheels
from robotd_sim.worlds.physics import Physics, advance, look

BOARD_TIMEOUT_S = 0.25  # a home-made board stops its motors once no command has come for this long


class Chassis(ABC):
    baud = 115200

    def __init__(self, physics: Physics) -> None:
        self.physics = physics
        self.wheels: Wheels = STILL  # the command in force
        self.top_speed_mm_s = 500
        self.lifted = False
        self.stalled = False  # the wheels cannot turn
        self.slipping = False  # they turn, but something below the bumper holds the robot
        self.jammed = False  # both switches stay closed
        self.asleep = False
        self.deaf = False  # it streams, but hears nothing
        self.bump_left = self.bump_right = False
        self._now = physics.now[0]

    @abstractmethod
    def receive(self, data: bytes) -> bytes:
        """Carry out the commands that `data` completes, and return any reply."""

    @abstractmethod
    def frame(self) -> bytes:
        """Live for one frame, and return what is sent in it."""

    def wake(self) -> None:
        self.asleep = False

    def wakes_to(self, data: bytes) -> bool:
        """Whether these bytes wake the robot, if it is asleep."""
        return False

    def _roll(self) -> tuple[float, float]:
        """Move and sense for one frame. Returns how far each wheel turned, in mm."""
        now, top = self._now, 0 if self.stalled else self.top_speed_mm_s
        left, right = (min(max(speed, -top), top) for speed in self.wheels)
        held = (now["x_mm"], now["y_mm"], now["heading"]) if self.slipping or self.lifted else None
        travel = advance(self.physics, left, right)
        if held:
            now["x_mm"], now["y_mm"], now["heading"] = held
            now["blocked"] = True
        look(self.physics)
        self.bump_left = self.jammed or bool(now["bump_left"])
        self.bump_right = self.jammed or bool(now["bump_right"])
        return travel
