"""The limits between any driver of the wheels and the wheels. They act on every frame.

They apply to the mean of the two wheels, which is the robot's own forward speed.
"""

import math

from robotd.body.description import Description
from robotd.learn.arrays import Scalars, scalars
from robotd.learn.jit import kernel

# Nothing senses behind the robot, and Safe mode does not guard a straight reverse.
MAX_REVERSE_MM = 100
MAX_REVERSE_MM_S = 120
# Wheels answer late, and brake at about 1 m/s². After a stop from the fastest reverse, they roll
# on for this far, and for one frame more.
ROLL_ON_MM = 13.125
# In a turn, a wheel may be faster than this, and the roll grows with the time it takes to brake.
_BRISK_MM_S = 200
# A robot that is dragged backwards owes no more forward travel than this.
_MOST_OWED_MM = 2.0 * MAX_REVERSE_MM
# Forward travel earns reversing back in full only along the line of the reverse. At an angle it
# counts by this power of the cosine, down to this share, so that a robot cannot zigzag backwards.
_LINE_POWER, _EARNED_SIDEWAYS = 8, 0.1
# Wheels that are told to turn on the spot can go on rolling backwards, since they accelerate alike.
# The measured speed is averaged over this time, to smooth out the encoders' steps.
_DRIFT_MM_S, _DRIFT_S = 8.0, 0.1


def new_safety(robot: Description) -> Scalars:
    return scalars(
        # Frames carry no timestamp and arrive in bursts, so time is counted in frames.
        frame_s=1 / robot.frame_hz,
        wheel_base_mm=float(robot.wheel_base_mm),
        top_speed_mm_s=float(robot.top_speed_mm_s),
        touching=False,
        reversed_mm=0.0,
        speed_mm_s=0.0,  # as measured
        turned_rad=0.0,  # the net turn since the robot last reversed
        off_line_rad=0.0,  # the heading, from its mean over the reversing that is still owed
        line_unknown=False,  # as after a restart
        left_mm_s=0,  # the command in force
        right_mm_s=0,
    )


@kernel
def observe(safety: Scalars, touching: bool, left_mm: float, right_mm: float) -> None:
    """Take in one frame: whether either switch is closed, and how far each wheel went."""
    state = safety[0]
    state.touching = touching
    # Dead or lagging encoders must not extend a reverse, so the command counts too.
    ordered_mm = (state.left_mm_s + state.right_mm_s) / 2 * state.frame_s
    forward_mm = min(ordered_mm, (left_mm + right_mm) / 2)
    if forward_mm > 0:
        along = 0.0 if state.line_unknown else max(math.cos(state.off_line_rad), 0.0)
        forward_mm *= max(along**_LINE_POWER, _EARNED_SIDEWAYS)
    elif forward_mm < 0:
        off_line_rad = (state.off_line_rad + math.pi) % math.tau - math.pi
        state.off_line_rad = off_line_rad * state.reversed_mm / (state.reversed_mm - forward_mm)
    state.reversed_mm = min(max(state.reversed_mm - forward_mm, 0.0), _MOST_OWED_MM)
    state.line_unknown = state.line_unknown and state.reversed_mm > 0
    turn_rad = (right_mm - left_mm) / state.wheel_base_mm
    state.turned_rad += turn_rad
    state.off_line_rad += turn_rad
    speed_mm_s = (left_mm + right_mm) / 2 / state.frame_s
    state.speed_mm_s += min(state.frame_s / _DRIFT_S, 1.0) * (speed_mm_s - state.speed_mm_s)
    if ordered_mm < 0:
        state.turned_rad = 0.0


@kernel
def limit(safety: Scalars, left: float, right: float, keep_turn: bool) -> tuple[int, int]:
    """The wheel speeds to send when these, in mm/s, are wanted.

    Where going forward or back is forbidden, the robot stops, or with `keep_turn` only turns.
    """
    state = safety[0]
    if not (math.isfinite(left) and math.isfinite(right)):
        left = right = 0.0
    # Slowing down keeps the arc. Whole numbers come first, so that rounding adds no motion later.
    fastest = max(abs(left), abs(right), state.top_speed_mm_s)
    slower = min(state.top_speed_mm_s / fastest, MAX_REVERSE_MM_S / max(-left / 2 - right / 2, 1.0))
    left_mm_s, right_mm_s = round(left * slower), round(right * slower)
    forward = left_mm_s + right_mm_s
    # After half a turn, the robot has faced the floor that is now behind it.
    if forward < 0 and abs(state.turned_rad) >= math.pi:
        state.reversed_mm = state.turned_rad = 0.0
    roll_on_mm = ROLL_ON_MM * max(abs(left_mm_s), abs(right_mm_s), _BRISK_MM_S) / _BRISK_MM_S
    spent = state.reversed_mm >= MAX_REVERSE_MM - roll_on_mm - MAX_REVERSE_MM_S * state.frame_s
    if (forward > 0 and state.touching) or (forward < 0 and spent):
        left_mm_s = int((left_mm_s - right_mm_s) / 2) if keep_turn else 0
        right_mm_s = -left_mm_s
    if spent and state.speed_mm_s < -_DRIFT_MM_S and left_mm_s + right_mm_s <= 0:
        left_mm_s = right_mm_s = 0
    state.left_mm_s, state.right_mm_s = left_mm_s, right_mm_s
    return left_mm_s, right_mm_s
