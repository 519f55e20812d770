"""Which ticks a press is about: as in TAMER (Knox & Stone 2009), those 0.2 to 0.8 s before it."""

import math

from robotd.learn.jit import inline
from robotd.learn.spec import PRESS_DELAY_S

SOON_S, LATE_S = PRESS_DELAY_S
WINDOW_S = LATE_S - SOON_S
HEAVIEST = 3.0  # the most that one press weighs
_REPEAT_S = 0.4
TEACHER_GONE_S = 15.0  # of silence


@inline
def is_repeat(press: float, last: float, since_s: float) -> bool:
    """Like presses that come close together count once, as when a key is held down."""
    return since_s < _REPEAT_S and press * last > 0


@inline
def credited_ticks(tick_s: float) -> int:
    """How many of the latest ticks a press can be about."""
    return math.ceil(LATE_S / tick_s) + 2


@inline
def credit(ago: int, tick_s: float, age_s: float) -> float:
    """The share of the tick `ago` before the newest, in a press `age_s` before that one ended."""
    ended_s = ago * tick_s - age_s
    return max(min(ended_s + tick_s, LATE_S) - max(ended_s, SOON_S), 0.0) / WINDOW_S
