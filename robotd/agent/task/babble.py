"""The scripts that explore for a task's controller, and that get it out of a rut.

Noise on the wheels leaves a robot dithering where it stands. So until the task has paid a few
times, it babbles: random runs, arcs and turns. After a bump it keeps near what it hit for a while,
since its sensors have nothing to read in the open.
"""

import math
from typing import NamedTuple

from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform

_LONGEST_S = 180.0  # of babbling, if the task never pays
# A tick pays if its reward is this many standard deviations above the recent mean.
_PAYING_TICKS, _PAYS_ABOVE, _RECENT_S = 40, 0.25, 120.0
_GAP_S, _GAP_GROWTH = 100.0, 0.05  # afterwards, between single moves; and its share of the age
_MOVE_S = (0.3, 2.0)
_SPEED = (0.7, 1.0)  # all speeds are shares of the top speed
_RUNS, _ARCS = 0.35, 0.45  # shares of the moves. The rest are any two speeds, for half as long.
_RUNS_IN_OPEN = 0.5  # a further share, once the last bump is `_NEAR_S` old
_ARCS_BACK, _NEAR_S = 0.8, 6.0  # until then, this share of moves bends towards it,
_BACK_BEND = (0.3, 0.65)  # by this much: at 1, the inner wheel goes backwards at half speed
_TURN_SPEED, _MOST_OVERTURN_S = 0.7, 0.3  # away from a bump, and on after the bumper opens
_LONG_WAY_ROUND = 0.3  # the share of those turns that put the wall on its other side
_RUT_S = 0.3  # of being stuck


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
    """Of each tick that is learned from."""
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
        now.hold_s = max(now.hold_s, 1.5 * script.tick_s)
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
    side = side if side else 1.0 if uniform(rng) < 0.5 else -1.0
    if young and uniform(rng) < _LONG_WAY_ROUND:
        side = -side
    now.left, now.right, now.turning_away = _TURN_SPEED * side, -_TURN_SPEED * side, True
    now.bumped_at_s, now.bump_side = now.age_s, side
    now.hold_s = script.tick_s + uniform(rng) ** 2 * _MOST_OVERTURN_S


@inner
def _begin_move(script: Babble, young: bool, rng: Rng) -> None:
    now = script.now[0]
    speed, bend, kind = _between(_SPEED, rng), 2 * uniform(rng) - 1, uniform(rng)
    now.hold_s, now.turning_away = _between(_MOVE_S, rng), False
    near = now.age_s - now.bumped_at_s < _NEAR_S
    if young and near and uniform(rng) < _ARCS_BACK:
        bend = now.bump_side * _between(_BACK_BEND, rng)
    elif kind < _RUNS or (young and not near and uniform(rng) < _RUNS_IN_OPEN):
        bend = 0.0
    elif kind > _RUNS + _ARCS:
        now.left, now.right, now.hold_s = bend, 2 * uniform(rng) - 1, now.hold_s / 2
        return
    slower = speed * (1 - 1.5 * bend * bend)
    now.left, now.right = (slower, speed) if bend > 0 else (speed, slower)


@inner
def _between(bounds: tuple[float, float], rng: Rng) -> float:
    return bounds[0] + (bounds[1] - bounds[0]) * uniform(rng)
