"""A home-made robot on the line protocol, which behaves as the reference sketch does."""

import time
from collections.abc import Mapping

from robotd.body.description import Description
from robotd.robots.driver import STILL
from robotd.robots.line import Lines, encode
from robotd_sim.emulator.chassis import BOARD_TIMEOUT_S, Chassis
from robotd_sim.worlds.physics import Physics


class Board(Chassis):
    def __init__(self, physics: Physics, robot: Description, stated: Mapping[str, float]) -> None:
        super().__init__(physics)
        own = [f"{s.name}:{s.low:g}:{s.high:g}" + ":log" * s.log for s in robot.sensors]
        self.names = ["bump_left", "bump_right", *own]
        self.names += [f"{name}={','.join(group)}" for name, group in robot.groups.items()]
        self.names += [f"{name}={value:g}" for name, value in stated.items()]
        self._lines = Lines()
        self._driven_at = 0.0

    def receive(self, data: bytes) -> bytes:
        reply = b""
        for text in self._lines.read(data):
            match text.split():
                case ["H"]:
                    reply += encode(" ".join(["S", *self.names]))
                case ["D", left, right] if (left + right).replace("-", "").isdigit():
                    self.wheels, self._driven_at = (int(left), int(right)), time.monotonic()
        return reply

    def frame(self) -> bytes:
        # By the wall clock, since the host is no quicker for the emulator's pace.
        if time.monotonic() - self._driven_at > BOARD_TIMEOUT_S:
            self.wheels = STILL
        self._roll()
        values = (*self.wheels, self.bump_left, self.bump_right, *self.physics.readings)
        return encode("F " + " ".join(str(int(value)) for value in values))
