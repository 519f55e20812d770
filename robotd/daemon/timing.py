"""How long the latest ticks took, for the status and to choose when to save."""

import time
from collections import deque

from robotd.client import Map

_TICKS_KEPT = 1000


class Timing:
    def __init__(self) -> None:
        self._acts: deque[tuple[float, float]] = deque(maxlen=_TICKS_KEPT)  # began, and took
        self._learns: deque[float] = deque(maxlen=_TICKS_KEPT)
        self._late_ticks = 0
        self._done_at: float | None = None

    def acted(self, began: float, late: bool) -> None:
        """The action has just gone out."""
        self._done_at = time.monotonic()
        self._acts.append((began, self._done_at - began))
        self._late_ticks += late

    def learned(self, took_s: float) -> None:
        self._done_at = time.monotonic()
        self._learns.append(took_s)

    @property
    def rested_s(self) -> float:
        return 0.0 if self._done_at is None else time.monotonic() - self._done_at

    def status(self) -> Map:
        took_ms = sorted(1000 * took_s for _, took_s in self._acts) or [0.0]
        learn_ms = sorted(1000 * took_s for took_s in self._learns) or [0.0]
        span_s = time.monotonic() - self._acts[0][0] if self._acts else 1.0
        return {
            "p50_ms": took_ms[len(took_ms) // 2],
            "p99_ms": took_ms[len(took_ms) * 99 // 100],
            "max_ms": took_ms[-1],
            "learn_p99_ms": learn_ms[len(learn_ms) * 99 // 100],
            "rate_hz": len(self._acts) / span_s,
            "late_ticks": self._late_ticks,
        }
