"""A person's `drive` requests, which override the agent until they lapse."""

import time

from robotd.learn.spec import Action

DRIVE_S = 0.5


class Override:
    def __init__(self) -> None:
        self._action: Action = 0
        self._until = 0.0
        self.driven = False  # whether the last order was a person's

    @property
    def active(self) -> bool:
        return time.monotonic() < self._until

    def take(self, action: Action) -> None:
        self._action, self._until = action, time.monotonic() + DRIVE_S

    def release(self) -> None:
        self._until = 0.0

    def order(self, chosen: Action) -> Action:
        """The next tick's action: the person's, or else `chosen`."""
        self.driven = self.active
        return self._action if self.driven else chosen
