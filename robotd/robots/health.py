"""Troubles that stop nothing by themselves, but that a person should hear of. Each is told once."""

import time
from collections.abc import Callable

from robotd.robots.driver import Frame

RATE_TOLERANCE = 0.15
_RATE_WINDOW_S = 5.0
# TurtleBot's driver takes a docked Create 1 under this charge to be in need of charging.
_NEEDS_CHARGE = 0.93
_NOT_CHARGING_S = 10.0
NOT_CHARGING = "Set it on the dock again, or switch it off and on: a Create 1 may need that."


def should_be_charging(frame: Frame) -> bool:
    battery = frame.battery
    return bool(
        frame.docked and battery and not battery.charging and battery.charge < _NEEDS_CHARGE
    )


class Health:
    def __init__(self, frame_hz: float, overridden: bool, warn: Callable[[str], None]) -> None:
        """Only a rate `overridden` in settings is checked for excess: emulators may run fast."""
        self._overridden = overridden
        self._frame_hz, self._warn = frame_hz, warn
        self._told: set[str] = set()
        self._uncharged_frames = 0
        self.restart()

    def restart(self) -> None:
        """Measure the frame rate afresh, after a gap."""
        self._since: float | None = None
        self._frames = 0

    def observe(self, frame: Frame, saving_battery: bool, visiting: bool) -> None:
        """A robot that is `visiting` its dock in a task is in Safe mode, which never charges."""
        uncharged = should_be_charging(frame) and not visiting
        self._uncharged_frames = self._uncharged_frames + 1 if uncharged else 0
        self._tell(
            self._uncharged_frames > _NOT_CHARGING_S * self._frame_hz,
            f"The robot is on its dock, but is not charging. {NOT_CHARGING}",
        )
        self._tell(
            saving_battery,
            "The battery is low and the robot is held, so it is left to sleep. Put it on its dock.",
        )
        self._frames += 1
        now = time.monotonic()
        if self._since is None:
            self._since = now
        elif now - self._since > _RATE_WINDOW_S and "rate" not in self._told:
            rate = self._frames / (now - self._since)
            sends = f"The robot sends {rate:.0f} frames a second, not {self._frame_hz:g}, so its "
            if rate < self._frame_hz * (1 - RATE_TOLERANCE):
                self._told.add("rate")
                self._warn(
                    f"{sends}ticks are long and its distances read short. Set robot.frame_hz, or "
                    "look for a sensor read that blocks."
                )
            elif self._overridden and rate > self._frame_hz * (1 + RATE_TOLERANCE):
                self._told.add("rate")
                self._warn(f"{sends}distances and turns read long. Correct robot.frame_hz.")
            self.restart()

    def _tell(self, troubled: bool, text: str) -> None:
        if not troubled:
            self._told.discard(text)
        elif text not in self._told:
            self._told.add(text)
            self._warn(text)
