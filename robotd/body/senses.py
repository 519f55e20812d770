"""From frames to ticks: a bump robot's signals, its reward, and the action that is in force."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from robotd.body import safety
from robotd.body.safety import FRAME_S, MAX_SPEED_MM_S, WHEEL_BASE_MM
from robotd.learn.arrays import Floats, Indices, Scalars, constant, scalars
from robotd.learn.jit import kernel
from robotd.learn.spec import Signal, Spec
from robotd.settings import Settings

MAX_PRESS = 10.0

# Left and right wheel speeds in mm/s. Every bump robot has these actions, in this order.
ACTIONS = {
    "forward": (200, 200),
    "left": (-150, 150),
    "right": (150, -150),
    "back": (-100, -100),
    "stop": (0, 0),
}
FORWARD, LEFT, RIGHT, BACK, STOP = range(5)

# Every bump robot has these signals, and then those of its own sensors.
SIGNALS = (
    Signal("bump_left", 0, 1),
    Signal("bump_right", 0, 1),
    Signal("bump_both", 0, 1),
    Signal("forward_mm", -30, 30),
    Signal("turn_deg", -15, 15),
    Signal("human_reward", -1, 1),
    Signal("human_age_s", 0, 0.1),
)
BUMP_LEFT, BUMP_RIGHT, BUMP_BOTH, FORWARD_MM, TURN_DEG, HUMAN_REWARD, HUMAN_AGE_S, OWN = range(8)

_Speed = Annotated[int, Field(ge=-MAX_SPEED_MM_S, le=MAX_SPEED_MM_S)]
_Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,23}$")]


class RewardSettings(Settings):
    per_metre: float = Field(10.0, ge=-1e3, le=1e3)
    per_bump: float = Field(-2.0, ge=-1e3, le=1e3)


class BodySettings(Settings):
    """A bump robot's task. `actions` changes the standard actions' wheel speeds, or adds more."""

    actions: dict[_Name, tuple[_Speed, _Speed]] = Field({}, max_length=16)
    reward: RewardSettings = RewardSettings()
    tick_frames: int = Field(6, ge=1, le=32)

    @field_validator("actions")
    @classmethod
    def _keep_meanings(cls, actions: dict[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
        for name, usual in ACTIONS.items():
            if tuple(np.sign(actions.get(name, usual))) != tuple(np.sign(usual)):
                raise ValueError(f"the wheels of {name} must turn the same ways as {list(usual)}.")
        return actions


class Body(NamedTuple):
    wheels: Indices  # [action, (left, right)] in mm/s
    tick_frames: int
    per_mm: float
    per_bump: float
    safety: Scalars
    now: Scalars
    partial: Floats  # the standard signals of the tick under way
    signals: Floats  # of the last whole tick


def new_body(settings: BodySettings, sensors: Sequence[Signal]) -> tuple[Body, Spec]:
    actions = ACTIONS | settings.actions
    spec = Spec((*SIGNALS, *sensors), tuple(actions), settings.tick_frames * FRAME_S)
    body = Body(
        constant(list(actions.values()), np.int32),
        settings.tick_frames,
        settings.reward.per_metre / 1000,
        settings.reward.per_bump,
        safety.new_safety(),
        scalars(applied=STOP, action=STOP, frames=0, reward=0.0, bumps=0, distance_mm=0.0),
        np.zeros(OWN),
        np.zeros(len(spec.signals)),
    )
    return body, spec


@kernel
def wheel_speeds(body: Body) -> tuple[int, int]:
    """What to send after each frame. Once safety stops an action, it stays stopped for the tick."""
    now = body.now[0]
    left, right = int(body.wheels[now.action, 0]), int(body.wheels[now.action, 1])
    left, right = safety.limit(body.safety, left, right)
    if left == 0 and right == 0:
        now.action = STOP
    return left, right


@kernel
def put_in_force(body: Body, action: int) -> int:
    """Put `action` in force, or a stop if safety refuses it. Returns the one applied."""
    now = body.now[0]
    now.action = action if 0 <= action < len(body.wheels) else STOP
    wheel_speeds(body)
    return int(now.action)


@kernel
def begin_tick(body: Body, action: int) -> int:
    """Start counting a tick's frames and reward, under `action`. Returns the one applied."""
    now = body.now[0]
    now.frames, now.reward = 0, 0.0
    now.applied = put_in_force(body, action)
    return int(now.applied)


@kernel
def sense(
    body: Body, bump_left: bool, bump_right: bool, left_mm: float, right_mm: float, stuck: bool
) -> bool:
    """Take in one frame, and say whether the tick is whole. `stuck`: wheels turn to no effect."""
    now, guard, partial = body.now[0], body.safety[0], body.partial
    touching = bump_left or bump_right
    if touching and not guard.touching:
        now.bumps += 1
        now.reward += body.per_bump
    forward_mm = 0.0 if stuck or touching else (left_mm + right_mm) / 2
    # Encoders count up however stopped wheels are turned, so only ordered motion earns reward.
    if guard.left_mm_s + guard.right_mm_s > 0 and forward_mm > 0:
        now.distance_mm += forward_mm
        now.reward += body.per_mm * forward_mm
    safety.observe(body.safety, touching, left_mm, right_mm)
    partial[BUMP_LEFT] = max(partial[BUMP_LEFT], 1.0 * bump_left)
    partial[BUMP_RIGHT] = max(partial[BUMP_RIGHT], 1.0 * bump_right)
    partial[FORWARD_MM] += forward_mm
    partial[TURN_DEG] += math.degrees((right_mm - left_mm) / WHEEL_BASE_MM)
    partial[HUMAN_AGE_S] += FRAME_S if partial[HUMAN_REWARD] else 0.0
    now.frames += 1
    return bool(now.frames >= body.tick_frames)


@kernel
def press(body: Body, value: float) -> None:
    """Stamp a person's reward at this frame. Presses within one tick add up."""
    total = body.partial[HUMAN_REWARD] + value
    body.partial[HUMAN_REWARD] = min(max(total, -MAX_PRESS), MAX_PRESS)


@kernel
def end_tick(body: Body, sensors: Floats) -> float:
    """Fill `body.signals`, given the last frame's own sensors, and return the tick's reward."""
    body.partial[BUMP_BOTH] = body.partial[BUMP_LEFT] * body.partial[BUMP_RIGHT]
    for signal in range(OWN):
        body.signals[signal] = body.partial[signal]
        body.partial[signal] = 0.0
    for sensor in range(len(sensors)):
        body.signals[OWN + sensor] = sensors[sensor]
    return float(body.now[0].reward)
