"""How often a diverging learner has gone back to its last checkpoint."""

from collections import deque

# Diverging this often within so many ticks means that going back does not help.
_TIMES, _TICKS = 3, 2000


class Rollbacks:
    def __init__(self) -> None:
        self.count = 0
        self._recent: deque[int] = deque(maxlen=_TIMES)

    def add(self, tick: int) -> None:
        self.count += 1
        self._recent.append(tick)

    def forgive(self) -> None:
        self._recent.clear()

    @property
    def in_vain(self) -> bool:
        return len(self._recent) == _TIMES and self._recent[-1] - self._recent[0] < _TICKS
