"""A log's column of times, and whether its steps are even."""

import re

import numpy as np

from robotd.learn.arrays import Floats

_NAME = re.compile(
    r"(?:^|[\W_])(?:time|(?:time_?)?stamps?|elapsed|millis|micros)(?:$|[\W_])"
    r"|^(?:t|[mun]?s|sec(?:ond)?s?)(?:$| ?[(\[]|_[mun]?s$)|timestamp",
    re.IGNORECASE,
)
_JITTER = 0.35  # of the usual step
_UNEVEN_SHARE = 0.03
_GAP_STEPS = 10


def time_columns(names: list[str]) -> list[int]:
    return [place for place, name in enumerate(names) if _NAME.search(name)]


class Clock:
    def __init__(self, name: str) -> None:
        self._name, self._last, self._usual = name, np.nan, np.nan
        self._rows = self._uneven = self._backward = 0
        self._worst = (0.0, 0.0, 0)  # how far from the usual step, the step, and its row

    def add(self, times: Floats) -> None:
        steps = np.diff(times, prepend=self._last)
        self._last, self._rows = times[-1], self._rows + len(times)
        if np.isnan(steps).all():
            return
        if np.isnan(self._usual):
            self._usual = float(np.nanmedian(steps))
        off = np.abs(steps - self._usual)
        self._uneven += int((off > _JITTER * self._usual).sum())
        self._backward += int((steps < 0).sum())
        at = int(np.nanargmax(off))
        self._worst = max(self._worst, (off[at], steps[at], self._rows - len(times) + at + 1))

    def notes(self) -> list[str]:
        off, step, row = self._worst
        # Otherwise it is no clock, or one that ticks more slowly than the rows come.
        is_clock = self._usual > 0 and self._backward <= 1 + _UNEVEN_SHARE * self._rows
        uneven = self._uneven > _UNEVEN_SHARE * self._rows or off > _GAP_STEPS * self._usual
        if not (is_clock and (uneven or self._backward)):
            return []
        return [
            f"the time steps are uneven: {self._name} usually moves by {self._usual:.3g}, but not "
            f"in {self._uneven:,} of {self._rows:,} rows ({step:.3g} at row {row:,}). "
            "Each row counts as one step, so gamma is per row and not per second."
        ]
