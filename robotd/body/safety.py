"""The limits between any driver of the wheels and the wheels. They act on every frame."""

import math

from robotd.learn.arrays import Scalars, scalars
from robotd.learn.jit import kernel

# Frames carry no timestamp and arrive in bursts, so time is counted in frames.
FRAME_S = 1 / 64
MAX_SPEED_MM_S = 300
# Nothing senses behind the robot, and Safe mode does not guard a straight reverse.
MAX_REVERSE_MM = 100
MAX_REVERSE_MM_S = 120
# Wheels answer some three frames late and brake at about 1 m/s²: under 15 mm at that speed.
_ROLL_ON_MM = 15
# A robot that is dragged backwards owes no more forward travel than this.
_MOST_OWED_MM = 2.0 * MAX_REVERSE_MM
WHEEL_BASE_MM = 235.0


def new_safety() -> Scalars:
    """`turned_rad` is the net turn since the robot last reversed."""
    return scalars(touching=False, reversed_mm=0.0, turned_rad=0.0, left_mm_s=0, right_mm_s=0)


@kernel
def observe(safety: Scalars, touching: bool, left_mm: float, right_mm: float) -> None:
    """Take in one frame: whether either switch is closed, and how far each wheel went."""
    now = safety[0]
    now.touching = touching
    # Dead or lagging encoders must not extend a reverse, so the command counts too.
    ordered_mm = (now.left_mm_s + now.right_mm_s) / 2 * FRAME_S
    forward_mm = min(ordered_mm, (left_mm + right_mm) / 2)
    now.reversed_mm = min(max(now.reversed_mm - forward_mm, 0.0), _MOST_OWED_MM)
    now.turned_rad += (right_mm - left_mm) / WHEEL_BASE_MM
    if ordered_mm < 0:
        now.turned_rad = 0.0


@kernel
def limit(safety: Scalars, left_mm_s: int, right_mm_s: int) -> tuple[int, int]:
    """The wheel speeds to send when these are wanted."""
    now = safety[0]
    forward = left_mm_s + right_mm_s
    # After half a turn, the robot has faced the floor that is now behind it.
    if forward < 0 and abs(now.turned_rad) >= math.pi:
        now.reversed_mm = now.turned_rad = 0.0
    reverse_spent = now.reversed_mm >= MAX_REVERSE_MM - _ROLL_ON_MM
    if (forward > 0 and now.touching) or (forward < 0 and reverse_spent):
        left_mm_s = right_mm_s = 0
    cap = MAX_REVERSE_MM_S if forward < 0 else MAX_SPEED_MM_S
    fastest = max(abs(left_mm_s), abs(right_mm_s), cap)
    now.left_mm_s = int(left_mm_s * cap / fastest)
    now.right_mm_s = int(right_mm_s * cap / fastest)
    return now.left_mm_s, now.right_mm_s
