"""From frames to ticks. A real robot and the arena both go through these steps:

put_in_force        an action, once a tick
take_frame          until the tick is whole, sending `command` after each
take_dock           with each frame
end_tick            for its signals and its reward
"""

import math
from typing import NamedTuple

import numpy as np

from robotd.body import safety
from robotd.body.description import DOCKED, WHEELS, Description
from robotd.body.signals import DOCK_SIGNALS, LEADING, STOP, TRAILING, BodySettings
from robotd.learn.arrays import Floats, Scalars, constant, scalars
from robotd.learn.jit import inner, kernel
from robotd.learn.spec import APPLIED, ASKED, NEXT, OUTPUT_ROWS, VECTOR, Spec

MAX_PRESS = 10.0

# Places in `Body.partial`: LEADING's signals, and then `bump`.
_BUMP_LEFT, _BUMP_RIGHT, _BUMP_BOTH, _FORWARD_MM, _TURN_DEG, _PRESS, _PRESS_AGE_S, _BUMP = range(8)
_LEADING, _TRAILING, _DOCK = len(LEADING), len(TRAILING), len(DOCK_SIGNALS)
# Places in `Body.dock`, after a count of frames for each dock bit.
_DOCK_FRAMES, _ON_DOCK = _DOCK, _DOCK + 1


class Body(NamedTuple):
    vectors: Floats  # [named action, (left, right)] in mm/s
    tick_frames: int
    per_mm: float
    per_bump: float
    safety: Scalars
    tick: Scalars  # the one under way: the action in force, its frames and its reward so far
    totals: Scalars
    outputs: Floats  # [(ASKED, APPLIED, NEXT), (left, right)]
    partial: Floats  # what the tick's frames have added up to
    signals: Floats  # of the last whole tick
    dock: Floats  # as `partial`, for the dock's signals


def new_body(settings: BodySettings, robot: Description) -> tuple[Body, Spec]:
    """`robot` is already amended by `settings`."""
    spec = settings.spec(robot)
    body = Body(
        constant(spec.vectors),
        round(spec.tick_s * robot.frame_hz),
        settings.reward.per_metre / 1000,
        settings.reward.per_bump,
        safety.new_safety(robot),
        scalars(action=STOP, frames=0, reward=0.0),
        scalars(bumps=0, distance_mm=0.0),
        np.zeros((OUTPUT_ROWS, len(WHEELS))),
        np.zeros(_BUMP + 1),
        np.zeros(len(spec.signals)),
        np.zeros(_ON_DOCK + 1),
    )
    return body, spec


@kernel
def put_in_force(body: Body, action: int) -> int:
    """Apply a named action, or with VECTOR `outputs[NEXT]`, as far as safety allows.

    Returns the action applied: `stop` if a named one is refused.
    """
    outputs = body.outputs
    if not VECTOR <= action < len(body.vectors):
        action = STOP
    for wheel in range(2):
        speed = outputs[NEXT, wheel] if action == VECTOR else body.vectors[action, wheel]
        outputs[ASKED, wheel] = speed
    body.tick[0].action = action
    _limit(body, outputs[ASKED, 0], outputs[ASKED, 1])
    outputs[APPLIED, 0], outputs[APPLIED, 1] = command(body)
    return int(body.tick[0].action)


@kernel
def command(body: Body) -> tuple[int, int]:
    """The wheel speeds to send."""
    return body.safety[0].left_mm_s, body.safety[0].right_mm_s


@kernel
def take_frame(
    body: Body, bump_left: bool, bump_right: bool, left_mm: float, right_mm: float, stalled: bool
) -> bool:
    """Take in one frame, and say whether the tick is whole. `stalled`: wheels turn to no effect.

    What safety takes from the action in force stays taken for the rest of the tick.
    """
    tick, totals, limits, partial = body.tick[0], body.totals[0], body.safety[0], body.partial
    touching = bump_left or bump_right
    if touching and not limits.touching:
        totals.bumps += 1
        tick.reward += body.per_bump
        partial[_BUMP] = 1.0
    forward_mm = 0.0 if stalled or touching else (left_mm + right_mm) / 2
    # Encoders count up however stopped wheels are turned, so only ordered motion earns reward.
    if limits.left_mm_s + limits.right_mm_s > 0 and forward_mm > 0:
        totals.distance_mm += forward_mm
        tick.reward += body.per_mm * forward_mm
    partial[_BUMP_LEFT] = max(partial[_BUMP_LEFT], 1.0 * bump_left)
    partial[_BUMP_RIGHT] = max(partial[_BUMP_RIGHT], 1.0 * bump_right)
    partial[_FORWARD_MM] += forward_mm
    partial[_TURN_DEG] += math.degrees((right_mm - left_mm) / limits.wheel_base_mm)
    partial[_PRESS_AGE_S] += limits.frame_s if partial[_PRESS] else 0.0
    safety.observe(body.safety, touching, left_mm, right_mm)
    limit_again(body)
    tick.frames += 1
    return bool(tick.frames >= body.tick_frames)


@kernel
def take_dock(body: Body, bits: int) -> None:
    """Take in one frame's dock bits."""
    dock, limits = body.dock, body.safety[0]
    # A robot that has come on to the dock forwards has clear floor behind it. Contacts that
    # flicker during a reverse must not extend it.
    if bits & DOCKED and not dock[_ON_DOCK] and limits.speed_mm_s > 0:
        limits.reversed_mm = 0.0
    for bit in range(_DOCK):
        dock[bit] += (bits >> bit) & 1
    dock[_DOCK_FRAMES] += 1
    dock[_ON_DOCK] = bits & DOCKED


@kernel
def limit_again(body: Body) -> None:
    """Have safety look at the command in force."""
    _limit(body, float(body.safety[0].left_mm_s), float(body.safety[0].right_mm_s))


@kernel
def _limit(body: Body, left_mm_s: float, right_mm_s: float) -> None:
    tick = body.tick[0]
    left, right = safety.limit(body.safety, left_mm_s, right_mm_s, tick.action == VECTOR)
    if tick.action != VECTOR and left == 0 and right == 0:
        tick.action = STOP


@kernel
def press(body: Body, value: float) -> None:
    """Stamp a person's reward at this frame. Presses within one tick add up."""
    body.partial[_PRESS] = min(max(body.partial[_PRESS] + value, -MAX_PRESS), MAX_PRESS)


def has_bumped(body: Body) -> bool:
    """Whether the bumper has closed in the tick under way."""
    return bool(body.partial[_BUMP])


def forget_travel(body: Body) -> None:
    """Drop what the tick under way has summed, but for a bump, a press or contact with the dock."""
    body.partial[_FORWARD_MM] = body.partial[_TURN_DEG] = 0.0
    body.dock[1:_ON_DOCK] = 0.0
    body.tick[0]["reward"] = body.per_bump * body.partial[_BUMP]


@kernel
def end_tick(body: Body, sensors: Floats) -> float:
    """Fill `body.signals`, given the last frame's own sensors, and return the tick's reward."""
    tick, partial, signals = body.tick[0], body.partial, body.signals
    partial[_BUMP_BOTH] = partial[_BUMP_LEFT] * partial[_BUMP_RIGHT]
    for signal in range(_LEADING):
        signals[signal] = partial[signal]
    for sensor in range(len(sensors)):
        signals[_LEADING + sensor] = sensors[sensor]
    trailing = signals[_LEADING + len(sensors) :]
    trailing[0] = partial[_BUMP]
    trailing[1], trailing[2] = command(body)
    _end_dock(body.dock, trailing[_TRAILING:])
    for place in range(len(partial)):
        partial[place] = 0.0
    reward, tick.reward, tick.frames = tick.reward, 0.0, 0
    return float(reward)


@inner
def _end_dock(dock: Floats, signals: Floats) -> None:
    """`docked` is 1 if any frame had contact, and each beam is the share of frames that saw it.

    `signals` is empty if the robot senses no dock.
    """
    for bit in range(len(signals)):
        signals[bit] = dock[bit] / max(dock[_DOCK_FRAMES], 1.0) if bit else min(dock[bit], 1.0)
    for place in range(_ON_DOCK):
        dock[place] = 0.0
