"""The scripts that move a robot between episodes. Safety limits them as it does any driver."""

import math
from typing import NamedTuple

import numpy as np

from robotd.agent.task.settings import TaskSettings
from robotd.body.description import MAX_SPEED_MM_S, WHEELS, is_wheelless
from robotd.body.signals import STOP
from robotd.errors import SettingsError
from robotd.learn.arrays import Floats, Scalars, constant, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, between, random_sign
from robotd.learn.spec import Spec

# `scatter` backs off, turns and drives until it is far enough, and then faces a random way.
_BACK, _TURN, _DRIVE, _FACE, _DONE = range(5)
_BACK_MM, _BACK_MM_S, _SPEED_MM_S = 70.0, 100.0, 200.0
_FAR_MM = 340.0  # 300, and a margin for odometry
_LEG_MM = (280.0, 600.0)
_MOST_LEGS = 6
_LEAST_TURN_DEG, _MOST_TURN_DEG = 110.0, 180.0  # away from what lay ahead
# A stage that gets nowhere is given up after this long. Backing off is given up sooner, unless the
# robot is on a charger, which may trip Safe mode again and again on the way.
_STAGE_S, _BACK_S = 8.0, 1.2


class Reset(NamedTuple):
    moves: Floats  # [move, (each output..., ticks)]
    scatters: bool
    tick_s: float
    now: Scalars


def new_reset(settings: TaskSettings, spec: Spec) -> Reset:
    scatters, tick_s = settings.reset == "scatter", spec.tick_s
    if scatters and is_wheelless(spec):
        raise SettingsError('task.reset: "scatter" needs wheels. Give a list of moves.')
    moves = [] if isinstance(settings.reset, str) else settings.reset
    in_ticks = [(*_outputs(move[:-1], spec), max(round(move[-1] / tick_s), 1)) for move in moves]
    now = scalars(
        stage=0,
        ticks=0,  # of this stage
        to_go=0.0,  # mm or degrees
        side=1.0,  # of a turn: +1 is left
        legs=0,
        # By odometry, from where it was last docked, or else from where the reset began.
        x_mm=0.0,
        y_mm=0.0,
        heading=0.0,
        has_docked=False,
    )
    return Reset(constant(np.reshape(in_ticks, (-1, len(spec.outputs) + 1))), scatters, tick_s, now)


def _outputs(given: tuple[float, ...], spec: Spec) -> tuple[float, ...]:
    """A move may give only the wheels, and then any other outputs rest."""
    wheels = 0 if is_wheelless(spec) else len(WHEELS)
    if len(given) == wheels:
        given += spec.vectors[STOP][wheels:]
    if len(given) != len(spec.outputs):
        names = ", ".join(output.name for output in spec.outputs)
        raise SettingsError(f"task.reset: each move is [{names}, seconds].")
    if any(abs(speed) > MAX_SPEED_MM_S for speed in given[:wheels]):
        raise SettingsError(f"task.reset: left and right must be within ±{MAX_SPEED_MM_S} mm/s.")
    for value, (name, low, high, _) in zip(given[wheels:], spec.outputs[wheels:], strict=True):
        if not low <= value <= high:
            raise SettingsError(f"task.reset: {name} must be from {low:g} to {high:g}.")
    return given


@inner
def reckon(reset: Reset, forward_mm: float, turn_deg: float, docked: bool) -> None:
    """Take in every tick's travel, in episodes too."""
    now = reset.now[0]
    now.heading += math.radians(turn_deg)
    now.x_mm += forward_mm * math.cos(now.heading)
    now.y_mm += forward_mm * math.sin(now.heading)
    if docked:
        now.x_mm, now.y_mm, now.heading, now.has_docked = 0.0, 0.0, 0.0, True
    if now.stage in (_TURN, _FACE):
        now.to_go -= now.side * turn_deg
    else:
        now.to_go -= abs(forward_mm)


@inner
def begin(reset: Reset) -> None:
    now = reset.now[0]
    now.stage, now.ticks, now.legs, now.to_go = 0, 0, 0, _BACK_MM
    if not now.has_docked:
        now.x_mm = now.y_mm = 0.0


@inner
def drive(reset: Reset, bumped: bool, undocking: bool, rng: Rng, wheels: Floats) -> bool:
    """Fill `wheels` for the next tick, unless the reset is over. Says whether it goes on.

    `undocking`: the robot is on its dock, and safety has not refused to let it reverse.
    """
    now = reset.now[0]
    if reset.scatters:
        return _scatter(reset, bumped, undocking, rng, wheels)
    if now.stage < len(reset.moves) and now.ticks >= reset.moves[now.stage, len(wheels)]:
        now.stage, now.ticks = now.stage + 1, 0
    if now.stage >= len(reset.moves):
        return False
    for output in range(len(wheels)):
        wheels[output] = reset.moves[now.stage, output]
    now.ticks += 1
    return True


@inner
def _scatter(reset: Reset, bumped: bool, undocking: bool, rng: Rng, wheels: Floats) -> bool:
    now = reset.now[0]
    longest_s = _BACK_S if now.stage == _BACK and not undocking else _STAGE_S
    if now.ticks * reset.tick_s > longest_s or now.to_go <= 0 or (now.stage == _DRIVE and bumped):
        _next_stage(reset, bumped, rng)
    if now.stage == _DONE:
        return False
    if now.stage in (_TURN, _FACE):
        wheels[0], wheels[1] = -_SPEED_MM_S * now.side, _SPEED_MM_S * now.side
    else:
        wheels[0] = wheels[1] = -_BACK_MM_S if now.stage == _BACK else _SPEED_MM_S
    now.ticks += 1
    return True


@inner
def _next_stage(reset: Reset, bumped: bool, rng: Rng) -> None:
    now = reset.now[0]
    now.legs += now.stage == _DRIVE
    too_near = math.hypot(now.x_mm, now.y_mm) < _FAR_MM and now.legs < _MOST_LEGS
    now.stage = _TURN if now.stage == _DRIVE and too_near else now.stage + 1
    now.ticks, now.side = 0, random_sign(rng)
    if now.stage == _DRIVE:
        now.to_go = between(rng, *_LEG_MM)
    else:
        least_deg = _LEAST_TURN_DEG if now.stage == _TURN or bumped else 0.0
        now.to_go = between(rng, least_deg, _MOST_TURN_DEG)
