"""Predictions learned by replaying stored multi-step returns.

Robot time is scarce and CPU time is not. Only questions with a target action are replayed, since
their answers do not depend on how the robot behaved when the experience was stored.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Indices, Singles
from robotd.learn.jit import inline, inner
from robotd.learn.rng import Rng, below
from robotd.learn.robot.questions import ANY_SOON, BUMP_GAMMA, DIVERGED

SHELF_TICKS = 8192
_LONGEST_RETURN = 30
_ALPHA = 0.04
_SHARE_ALPHA = 6 * _ALPHA
_WEIGHT_DECAY = 5e-5
_CARRIED_OVER = 0.35

Active = NDArray[np.uint16]


class Replay(NamedTuple):
    """The first four questions are the bump questions.

    A good driver seldom bumps, and would push every bump out of a single store. So ticks on which
    the robot is committed to going on until it bumps have a shelf of their own.
    """

    updates: int
    weights: Singles  # [question, feature]
    predictions: Singles
    active: Active  # [shelf, tick, tiling]
    arrivals: Singles  # [shelf, tick, question, (cumulant, γ, ratio)]
    written: NDArray[np.int64]  # [shelf], and then the shelf last written to


def new_replay(questions: int, features: int, tilings: int, updates: int) -> Replay:
    ticks = SHELF_TICKS if questions else 0
    return Replay(
        updates,
        np.zeros((questions, features), np.float32),
        np.zeros(questions, np.float32),
        np.zeros((2, ticks, tilings), np.uint16),
        np.zeros((2, ticks, questions, 3), np.float32),
        np.zeros(3, np.int64),
    )


@inner
def remember(
    replay: Replay,
    shelf: int,
    active: Indices,
    cumulants: Singles,
    gammas: Singles,
    ratios: Singles,
) -> None:
    """Store a state, and the transition that led to it."""
    written = replay.written
    if shelf != written[2]:
        # The transition's start is on the other shelf. Copy it over, as if reached by a cut.
        last, here = (written[written[2]] - 1) % SHELF_TICKS, written[shelf] % SHELF_TICKS
        for tiling in range(replay.active.shape[2]):
            replay.active[shelf, here, tiling] = replay.active[written[2], last, tiling]
        for q in range(len(replay.weights)):
            replay.arrivals[shelf, here, q, 2] = 0.0
        written[shelf] += 1
    here = written[shelf] % SHELF_TICKS
    for tiling in range(replay.active.shape[2]):
        replay.active[shelf, here, tiling] = active[tiling]
    for q in range(len(replay.weights)):
        arrival = replay.arrivals[shelf, here, q]
        arrival[0], arrival[1], arrival[2] = cumulants[q], gammas[q], ratios[q]
    written[shelf] += 1
    written[2] = shelf


@inner
def rehearse(replay: Replay, rng: Rng) -> None:
    """Learn from random stored ticks, then predict for the newest."""
    written = replay.written
    stored_0, stored_1 = min(written[0], SHELF_TICKS), min(written[1], SHELF_TICKS)
    for _ in range(replay.updates):
        pick = below(rng, stored_0 + stored_1)
        shelf = 0 if pick < stored_0 else 1
        _learn(replay, shelf, written[shelf] - 1 - (pick - shelf * stored_0))

    shelf, newest = written[2], (written[written[2]] - 1) % SHELF_TICKS
    for q in range(len(replay.weights)):
        value = _value(replay.weights, q, replay.active[shelf, newest])
        arrival = replay.arrivals[shelf, newest, q]
        if q <= ANY_SOON and arrival[1] * arrival[2] > 0:
            # Rolling on, the last answer says what this one should be, which averages out noise
            # and remembers a corner that has slid out of sight.
            value += _CARRIED_OVER * (min(replay.predictions[q] / BUMP_GAMMA, 1.0) - value)
        replay.predictions[q] = value


@inner
def _learn(replay: Replay, shelf: int, start: int) -> None:
    weights, active = replay.weights, replay.active[shelf, start % SHELF_TICKS]
    last = min(replay.written[shelf] - 1, start + _LONGEST_RETURN)
    any_target = any_value = 0.0
    for q in range(len(weights) - 1, -1, -1):
        target, discount, tick = 0.0, 1.0, start
        while tick < last and discount > 0:
            arrival = replay.arrivals[shelf, (tick + 1) % SHELF_TICKS, q]
            if not arrival[2]:
                break
            target += discount * arrival[0]
            discount *= arrival[1]
            tick += 1
        if tick == start:
            continue
        if discount > 0:
            target += discount * _value(weights, q, replay.active[shelf, tick % SHELF_TICKS])
        output = _output(weights, q, active)
        if q < ANY_SOON:
            step = _SHARE_ALPHA * any_value * (target - any_target * output)
        else:
            step = _ALPHA * (target - output)
            any_target, any_value = target, output
        change, kept = np.float32(step / len(active)), np.float32(1 - _WEIGHT_DECAY)
        for feature in active:
            weights[q, feature] = kept * weights[q, feature] + change


@inline
def _value(weights: Singles, q: int, active: Active) -> float:
    """Every bump tells how near walls look, whichever side it is on. So left, right and both are
    learned as shares of the answer for any bump."""
    output = _output(weights, q, active)
    return output * _output(weights, ANY_SOON, active) if q < ANY_SOON else output


@inner
def _output(weights: Singles, q: int, active: Active) -> float:
    total = np.float32(0.5 if q < ANY_SOON else 0.0)
    for feature in active:
        total += weights[q, feature]
    if q > ANY_SOON:
        return float(total)
    return min(max(float(total), 0.0), 1.0) if abs(total) < DIVERGED else np.nan
