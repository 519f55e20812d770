"""The limit on reversing, kept by the wall clock and across restarts.

`body/safety.py` counts frames, and starts each life with the whole allowance.
"""

import contextlib
import math
import time
from pathlib import Path

from robotd.body.safety import MAX_REVERSE_MM, MAX_REVERSE_MM_S, ROLL_ON_MM
from robotd.learn.arrays import Scalars
from robotd.robots.driver import Wheels
from robotd.robots.guard import TIMEOUT_S


class Reversing:
    def __init__(self, safety: Scalars, folder: Path) -> None:
        self._safety = safety[0]
        # This file exists while some of the allowance is used. A restart then has none.
        self._file = folder / "reversed"
        self._used = self._file.exists()
        self._safety.reversed_mm = MAX_REVERSE_MM * self._used
        self._safety.line_unknown = self._used
        self._late_s, self._counted_at = 0.0, time.monotonic()

    def count_time(self, wheels: Wheels, frames: int) -> bool:
        """Count the reversing that late frames have not shown yet. True if there was any.

        `wheels` have been in force, and `frames` have come, since the last call.
        """
        now, speed_mm_s = time.monotonic(), -sum(wheels) / 2
        elapsed_s, self._counted_at = now - self._counted_at, now
        self._late_s = (
            self._late_s + elapsed_s - frames * self._safety.frame_s if speed_mm_s > 0 else 0.0
        )
        if self._late_s <= 0:
            return False
        self._safety.reversed_mm += speed_mm_s * self._late_s
        self._late_s = 0.0
        return True

    def near_limit(self, wheels: Wheels) -> bool:
        """Whether a hang, for as long as the guard usually allows, would take it too far."""
        left_mm = MAX_REVERSE_MM - self._safety.reversed_mm - ROLL_ON_MM
        return bool(sum(wheels) < 0 and left_mm < MAX_REVERSE_MM_S * TIMEOUT_S)

    def save(self, wheels: Wheels) -> None:
        """Call it before `wheels` are sent."""
        owed = self._safety.reversed_mm > 0 and abs(self._safety.turned_rad) < math.pi
        if (used := sum(wheels) < 0 or (self._used and owed)) != self._used:
            self._used = used
            with contextlib.suppress(OSError):
                self._file.touch() if used else self._file.unlink()

    def renew(self) -> None:
        """The floor behind the robot is known to be clear."""
        self._safety.reversed_mm = 0.0
