"""The scripts that explore for a task's controller, and that get it out of a rut.

Noise on the wheels leaves a robot dithering where it stands. So until the task has paid a few
times, it babbles: random runs, arcs and turns. After a bump it keeps near what it hit for a while,
since its sensors have nothing to read in the open.
"""

import math
from typing import NamedTuple

from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, between, random_sign, uniform

_LONGEST_S = 180.0  # of babbling, if the task never pays
# A tick pays if its reward is this many standard deviations above the recent mean.
_PAYING_TICKS, _PAYS_ABOVE, _RECENT_S = 40, 0.25, 120.0
# Afterwards it makes single moves, with a mean gap of this time plus this share of its age.
_GAP_S, _GAP_GROWTH = 100.0, 0.05
_MOVE_S = (0.3, 2.0)
_SPEED = (0.7, 1.0)  # all speeds are shares of the top speed
_RUNS, _ARCS = 0.35, 0.45  # shares of the moves. The rest are any two speeds, for half as long.
# An arc's bend is from -1 to 1. The inner wheel loses this many times its square of the speed.
_FULL_BEND_LOSS = 1.5
# For `_NEAR_S` after a bump, a share of the moves are arcs back towards what it hit.
_NEAR_S, _ARCS_BACK, _BACK_BEND = 6.0, 0.8, (0.3, 0.65)
_RUNS_IN_OPEN = 0.5  # after that, this share of the other moves become runs too
_TURN_SPEED, _MOST_OVERTURN_S = 0.7, 0.3  # away from a bump, and on after the bumper opens
_LONG_WAY_ROUND = 0.3  # the share of those turns that put the wall on its other side
_RUT_S = 0.3  # of being stuck, after which it is turned
_LEAST_TURN_TICKS = 1.5  # so that a turn goes on for a tick after the bumper opens


class Babble(NamedTuple):
    least_s: float  # of babbling. With 0 there is none.
    speed_mm_s: float
    tick_s: float
    now: Scalars


def new_babble(least_s: float, speed_mm_s: float, tick_s: float) -> Babble:
    now = scalars(
        age_s=0.0,
        reward_mean=0.0,
        reward_square=0.0,
        paying_ticks=0,
        left=0.0,  # the move under way
        right=0.0,
        hold_s=0.0,
        turning_away=False,
        rut_s=0.0,
        bumped_at_s=-math.inf,
        bump_side=0.0,  # +1 if what it hit is now on its left
    )
    return Babble(least_s, speed_mm_s, tick_s, now)


@inner
def note_reward(script: Babble, reward: float) -> None:
    """Take in the reward of a tick that is learned from, and count the tick if it paid."""
    now = script.now[0]
    now.age_s += script.tick_s
    rate = script.tick_s / min(now.age_s, _RECENT_S)
    now.reward_mean += rate * (reward - now.reward_mean)
    now.reward_square += rate * (reward * reward - now.reward_square)
    spread = math.sqrt(max(now.reward_square - now.reward_mean**2, 0.0))
    now.paying_ticks += reward > now.reward_mean + _PAYS_ABOVE * spread


@inner
def babble(
    script: Babble, frozen: bool, side: float, bumped: bool, stuck: bool, rng: Rng, wheels: Floats
) -> bool:
    """Fill `wheels`, if a script takes this tick. `side` is the last bump's, +1 for left.

    `stuck`: it stands against the bumper, or asks for what safety refuses. Even a frozen robot is
    then turned.
    """
    now, explores = script.now[0], script.least_s > 0 and not frozen
    unpaid = now.paying_ticks < _PAYING_TICKS and now.age_s < _LONGEST_S
    young = explores and (now.age_s < script.least_s or unpaid)
    now.hold_s -= script.tick_s
    now.rut_s = now.rut_s + script.tick_s if stuck else 0.0
    moving = now.hold_s > 0 and (now.turning_away or explores)
    if (bumped and (moving or young)) or now.rut_s > _RUT_S:
        if not (moving and now.turning_away):
            _turn_away(script, side * bumped, young, rng)
        now.hold_s = max(now.hold_s, _LEAST_TURN_TICKS * script.tick_s)
    elif not moving:
        due = explores and uniform(rng) < script.tick_s / (_GAP_S + _GAP_GROWTH * now.age_s)
        if not (young or due):
            return False
        _begin_move(script, young, rng)
    wheels[0], wheels[1] = now.left * script.speed_mm_s, now.right * script.speed_mm_s
    return True


@inner
def _turn_away(script: Babble, side: float, young: bool, rng: Rng) -> None:
    now = script.now[0]
    if not side:
        side = random_sign(rng)
    if young and uniform(rng) < _LONG_WAY_ROUND:
        side = -side
    now.left, now.right, now.turning_away = _TURN_SPEED * side, -_TURN_SPEED * side, True
    now.bumped_at_s, now.bump_side = now.age_s, side
    now.hold_s = script.tick_s + uniform(rng) ** 2 * _MOST_OVERTURN_S


@inner
def _begin_move(script: Babble, young: bool, rng: Rng) -> None:
    now = script.now[0]
    speed, bend, kind = between(rng, *_SPEED), 2 * uniform(rng) - 1, uniform(rng)
    now.hold_s, now.turning_away = between(rng, *_MOVE_S), False
    near = now.age_s - now.bumped_at_s < _NEAR_S
    if young and near and uniform(rng) < _ARCS_BACK:
        bend = now.bump_side * between(rng, *_BACK_BEND)
    elif kind < _RUNS or (young and not near and uniform(rng) < _RUNS_IN_OPEN):
        bend = 0.0
    elif kind > _RUNS + _ARCS:
        now.left, now.right, now.hold_s = bend, 2 * uniform(rng) - 1, now.hold_s / 2
        return
    slower = speed * (1 - _FULL_BEND_LOSS * bend * bend)
    now.left, now.right = (slower, speed) if bend > 0 else (speed, slower)
