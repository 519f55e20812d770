"""A Create's dock: its beams and contacts, and the robot's receivers.

The geometry is that of iRobot's model of the Create 3. docs/arena.md says what is guessed.
"""

import math
from typing import NamedTuple

import numpy as np

from robotd.body.description import DOCKED, FIELD, GREEN, RECEIVER_BITS, RED
from robotd.learn.arrays import Floats, Scalars, constant, scalars
from robotd.learn.jit import inline, inner
from robotd.learn.rng import Rng, seeded, uniform

RECEIVERS_AHEAD_MM = 153.0  # of the robot's centre
# Red spans these angles from the dock's axis, on an approaching robot's right. Green mirrors it.
_BEAM_FROM_RAD, _BEAM_TO_RAD = math.radians(-5), math.radians(25)
# Each reaches this far, plus the receiver's own range.
_BEAM_MM, _FIELD_MM = 1000.0, 610.0
_BEARING, _HALF_WIDTH, _RANGE = range(3)  # the columns of `Dock.receivers`
_OMNI = (0.0, math.radians(110), 100.0)
_DIRECTIONAL_RANGE_MM = 500.0
# The contacts are sprung strips. Once closed, they stay so for this much further out and askew.
_HOLD_MM, _HOLD_RAD = 30.0, math.radians(20)
# Each seed draws these from their ranges. A directional receiver looks outwards, and sees a few
# degrees past straight ahead.
_HALF_WIDTH_DEG, _PAST_AHEAD_DEG = (30, 50), (4, 10)
_CONTACT_MM, _CONTACT_DEG, _DROP_SHARE = (68, 75), (5.5, 6), (0.05, 0.3)


class Dock(NamedTuple):
    present: bool
    x_mm: float  # of the emitter
    y_mm: float
    facing: float
    contact_mm: float  # the contacts close with the receivers this near the emitter,
    contact_rad: float  # and each this nearly straight ahead of the other
    drop_share: float  # of the codes that a receiver should get
    receivers: Floats  # [(omni, left, right), (bearing, half its width, range in mm)]
    now: Scalars
    rng: Rng  # its own, so that a dock changes no other draw


def new_dock(pose: Floats, receivers: int, seed: int) -> Dock:
    """`pose` is a room's `dock`. The robot has the first so many of omni, left and right."""
    draw = np.random.default_rng([seed, 2])
    mounts = [_OMNI]
    for side in (1, -1):
        half_rad = math.radians(draw.uniform(*_HALF_WIDTH_DEG))
        past_rad = math.radians(draw.uniform(*_PAST_AHEAD_DEG))
        mounts.append((side * (half_rad - past_rad), half_rad, _DIRECTIONAL_RANGE_MM))
    x_mm, y_mm, facing = map(float, pose if len(pose) else (0, 0, 0))
    return Dock(
        len(pose) > 0,
        x_mm,
        y_mm,
        facing,
        draw.uniform(*_CONTACT_MM),
        math.radians(draw.uniform(*_CONTACT_DEG)),
        draw.uniform(*_DROP_SHARE),
        constant(np.reshape(mounts[:receivers], (-1, 3))),
        scalars(docked=False),
        seeded(int(draw.integers(2**62))),
    )


@inner
def seen_from(dock: Dock, x_mm: float, y_mm: float, heading: float) -> tuple[float, float, float]:
    """The dock's distance and bearing from this pose, and the pose's angle from the dock's axis."""
    outwards = math.atan2(y_mm - dock.y_mm, x_mm - dock.x_mm)
    distance_mm = math.hypot(x_mm - dock.x_mm, y_mm - dock.y_mm)
    return distance_mm, wrap(outwards + math.pi - heading), wrap(outwards - dock.facing)


@inner
def sense(dock: Dock, x_mm: float, y_mm: float, heading: float, in_sight: bool) -> int:
    """One frame's dock bits, for receivers at this pose."""
    distance_mm, bearing, off_axis = seen_from(dock, x_mm, y_mm, heading)
    now = dock.now[0]
    if now.docked:
        askew = abs(wrap(dock.facing + math.pi - heading))
        now.docked = distance_mm < dock.contact_mm + _HOLD_MM and askew < _HOLD_RAD
    else:
        aligned = max(abs(off_axis), abs(bearing)) < dock.contact_rad
        now.docked = distance_mm < dock.contact_mm and aligned
    bits = DOCKED if now.docked else 0
    for receiver in range(len(dock.receivers)):
        mount = dock.receivers[receiver]
        faces = abs(wrap(bearing - mount[_BEARING])) < mount[_HALF_WIDTH]
        if uniform(dock.rng) < dock.drop_share or not (faces and in_sight):
            continue
        beyond_mm = distance_mm - mount[_RANGE]
        code = FIELD if beyond_mm < _FIELD_MM else 0
        if beyond_mm < _BEAM_MM:
            code |= RED if _BEAM_FROM_RAD < off_axis < _BEAM_TO_RAD else 0
            code |= GREEN if _BEAM_FROM_RAD < -off_axis < _BEAM_TO_RAD else 0
        bits |= code << RECEIVER_BITS * receiver
    return bits


@inline
def wrap(angle: float) -> float:
    """The same direction, from -π up to π."""
    return (angle + math.pi) % math.tau - math.pi
