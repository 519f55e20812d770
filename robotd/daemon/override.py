"""A person's `drive` requests, which override the agent until they lapse."""

import math
import time

from robotd.learn.spec import Action

DRIVE_S = 0.5
_SPELL_GAP_S = 300.0  # without driving, after which more of it is a new spell


class Override:
    def __init__(self) -> None:
        self._action: Action = 0
        self._until, self._spell_until = 0.0, -math.inf
        self.driven = False  # whether the last order was a person's

    def take(self, action: Action) -> None:
        self._action, self._until = action, time.monotonic() + DRIVE_S

    def release(self) -> None:
        self._until = 0.0

    def begins_spell(self) -> bool:
        """Whether the last order was the first in a spell of driving. Ask once for each order."""
        if not self.driven:
            return False
        ended, self._spell_until = self._spell_until, time.monotonic() + _SPELL_GAP_S
        return time.monotonic() > ended

    def end_spell(self) -> None:
        self._spell_until = -math.inf

    def order(self, chosen: Action) -> Action:
        """The next tick's action: the person's, or else `chosen`."""
        self.driven = time.monotonic() < self._until
        return self._action if self.driven else chosen
