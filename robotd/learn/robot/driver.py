"""The controller: Q-learning with replay, whose state is the robot's own bump predictions.

Those few numbers sum up the sensors, so a minute of driving is enough to learn from.
"""

from typing import NamedTuple

import numpy as np

from robotd.body.senses import FORWARD, LEFT, RIGHT
from robotd.learn.arrays import Floats, Indices, Scalars, Singles, constant, scalars
from robotd.learn.jit import inline, inner
from robotd.learn.rng import Rng, below
from robotd.learn.robot.questions import ANY_SOON, LEFT_SOON, RIGHT_SOON
from robotd.learn.spec import Signal, Spec
from robotd.learn.tiles import Group, Tiles, encode, tile_coder

_STORED_TICKS = 8192
_UPDATES = 16

_OUTLOOK = (
    Signal("soon", 0, 1),
    Signal("side", -1, 1),
    Signal("turning", -1, 1),
    Signal("bump", 0, 1),
)
_GROUPS = (
    Group(("soon",), 4, 5),
    Group(("soon", "turning"), 4, 4),
    Group(("soon", "side", "turning"), 4, 3),
    Group(("bump", "turning"), 2, 2),
)


class Driver(NamedTuple):
    tiles: Tiles
    alpha: float
    gamma: float
    caution: float
    choices: Indices  # the actions that it picks from
    weights: Floats  # [action, feature], and a last row that all actions share
    outlook: Floats
    active: Indices  # [tick, tiling]
    arrivals: Scalars  # [tick]: the action asked for or -1, its reward, whether it bumped
    now: Scalars


def new_driver(spec: Spec, alpha: float, gamma: float, caution: float) -> Driver:
    tiles = tile_coder(_OUTLOOK, _GROUPS)
    choices = [a for a, name in enumerate(spec.actions) if name not in ("back", "stop")]
    return Driver(
        tiles,
        alpha,
        gamma,
        caution,
        constant(choices, np.int32),
        np.zeros((len(spec.actions) + 1, tiles.features)),
        np.zeros(len(_OUTLOOK)),
        np.zeros((_STORED_TICKS, len(tiles.first)), np.int32),
        scalars(action=-1, reward=0.0, bumped=False).repeat(_STORED_TICKS),
        scalars(written=0, bumps=0, bump_reward=0.0),
    )


@inline
def allowed(action: int, last: int, bumped: bool) -> bool:
    """A turn never flips into the opposite one, so the robot cannot dither in a corner."""
    flips = (action == LEFT and last == RIGHT) or (action == RIGHT and last == LEFT)
    return not (flips or (bumped and action == FORWARD))


@inline
def available(action: int, last: int, bumped: bool, barred_s: Floats) -> bool:
    """Whether `action` is allowed, and safety has not just refused it."""
    return allowed(action, last, bumped) and bool(barred_s[action] <= 0)


@inner
def evaluate(
    driver: Driver,
    predictions: Singles,
    bumped: bool,
    asked: int,
    advanced: bool,
    reward: float,
    rng: Rng,
    values: Floats,
) -> None:
    """Learn, and fill `values` for the new state.

    `asked` is -1 after a cut. `advanced` is whether that action took the robot forward.
    """
    outlook, weights, now = driver.outlook, driver.weights, driver.now[0]
    newest = now.written
    if asked == FORWARD and advanced and bumped:
        now.bumps += 1
        now.bump_reward += (reward - now.bump_reward) / min(now.bumps, 20)
    elif advanced and not bumped:
        # Accidents are too rare to teach a safe distance, so a near miss costs part of a bump.
        reward += driver.caution * now.bump_reward * predictions[ANY_SOON]
    # The square root gives the faint first signs of a wall their own tiles.
    outlook[0] = np.sqrt(predictions[ANY_SOON])
    outlook[1] = (predictions[LEFT_SOON] - predictions[RIGHT_SOON]) / (predictions[ANY_SOON] + 0.02)
    outlook[2] = (asked == LEFT) * 1.0 - (asked == RIGHT) * 1.0
    outlook[3] = bumped
    encode(driver.tiles, outlook, driver.active[newest % _STORED_TICKS])
    arrival = driver.arrivals[newest % _STORED_TICKS]
    arrival.action, arrival.reward, arrival.bumped = asked, reward, bumped
    now.written += 1

    for _ in range(_UPDATES if newest else 0):
        tick = newest - below(rng, min(newest, _STORED_TICKS - 1))
        arrival, after = driver.arrivals[tick % _STORED_TICKS], driver.active[tick % _STORED_TICKS]
        if arrival.action < 0:
            continue
        best = -np.inf
        for action in driver.choices:
            if allowed(action, arrival.action, arrival.bumped):
                best = max(best, _value(weights, action, after))
        before = driver.active[(tick - 1) % _STORED_TICKS]
        error = arrival.reward + driver.gamma * best - _value(weights, arrival.action, before)
        for feature in before:
            weights[arrival.action, feature] += driver.alpha / len(before) * error
            weights[-1, feature] += driver.alpha / len(before) * error
    for action in range(len(values)):
        values[action] = _value(weights, action, driver.active[newest % _STORED_TICKS])


@inline
def _value(weights: Floats, action: int, active: Indices) -> float:
    total = 0.0
    for feature in active:
        total += weights[action, feature] + weights[-1, feature]
    return total
