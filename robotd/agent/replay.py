"""Predictions learned by replaying stored multi-step returns.

Robot time is scarce and CPU time is not. Only questions with a target action are replayed, since
their answers do not depend on how the robot behaved when the experience was stored.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.agent.questions import ANY_SOON, DIVERGED
from robotd.learn.arrays import Indices, Singles
from robotd.learn.jit import inline, inner
from robotd.learn.rng import Rng, below

BUFFER_TICKS = 8192
_LONGEST_RETURN = 30  # ticks, after which a return bootstraps
_ALPHA = 0.04
_SHARE_ALPHA = 6 * _ALPHA  # a share's gradient is scaled by `bump_any`, which is mostly small
_WEIGHT_DECAY = 5e-5
# A young robot has few bumps to learn from, so it replays up to this many times as much. The
# extra fades once it has stored about two minutes.
_MOST_EXTRA, _YOUNG_TICKS = 4, 1280
_CARRIED_OVER = 0.35  # the weight of the last answer in the next, while the robot rolls forward

Active = NDArray[np.integer]


class Replay(NamedTuple):
    """The first four questions are the bump questions.

    A good controller seldom bumps, and would push every bump out of a single buffer. So the ticks
    of exploring, in which the robot goes on until it bumps, have a buffer of their own.
    """

    updates: int
    weights: Singles  # [question, feature], and a last column for the absent feature
    predictions: Singles
    active: Active  # [buffer, tick, tiling]
    arrivals: Singles  # [buffer, tick, question, (cumulant, γ, ratio)]
    written: NDArray[np.int64]  # [buffer], and then the buffer last written to


def new_replay(questions: int, features: int, tilings: int, updates: int) -> Replay:
    ticks = BUFFER_TICKS if questions else 0
    return Replay(
        updates,
        np.zeros((questions, features + 1), np.float32),
        np.zeros(questions, np.float32),
        np.zeros((2, ticks, tilings), np.uint16 if features < 1 << 16 else np.uint32),
        np.zeros((2, ticks, questions, 3), np.float32),
        np.zeros(3, np.int64),
    )


@inner
def remember(
    replay: Replay,
    buffer: int,
    active: Indices,
    cumulants: Singles,
    gammas: Singles,
    ratios: Singles,
) -> None:
    """Store a state, and the transition that led to it."""
    written = replay.written
    if buffer != written[2]:
        # The transition's start is on the other buffer. Copy it over, as if reached by a cut.
        last, here = (written[written[2]] - 1) % BUFFER_TICKS, written[buffer] % BUFFER_TICKS
        for tiling in range(replay.active.shape[2]):
            replay.active[buffer, here, tiling] = replay.active[written[2], last, tiling]
        for q in range(len(replay.weights)):
            replay.arrivals[buffer, here, q, 2] = 0.0
        written[buffer] += 1
    here = written[buffer] % BUFFER_TICKS
    for tiling in range(replay.active.shape[2]):
        replay.active[buffer, here, tiling] = active[tiling]
    for q in range(len(replay.weights)):
        arrival = replay.arrivals[buffer, here, q]
        arrival[0], arrival[1], arrival[2] = cumulants[q], gammas[q], ratios[q]
    written[buffer] += 1
    written[2] = buffer


@inner
def learn_from_stored(replay: Replay, rng: Rng) -> None:
    written = replay.written
    stored_0, stored_1 = min(written[0], BUFFER_TICKS), min(written[1], BUFFER_TICKS)
    times = min(max(_MOST_EXTRA * _YOUNG_TICKS / (stored_0 + stored_1), 1.0), _MOST_EXTRA)
    for _ in range(int(times * replay.updates)):
        pick = below(rng, stored_0 + stored_1)
        buffer = 0 if pick < stored_0 else 1
        _learn(replay, buffer, written[buffer] - 1 - (pick - buffer * stored_0))


@inner
def answer(replay: Replay, active: Indices, gammas: Singles, ratios: Singles) -> None:
    for q in range(len(replay.weights)):
        value = _value(replay.weights, q, active[: replay.active.shape[2]])
        if q <= ANY_SOON and gammas[q] * ratios[q] > 0:
            # Rolling on, the last answer says what this one should be, which averages out noise
            # and remembers a corner that has slid out of sight.
            value += _CARRIED_OVER * (min(replay.predictions[q] / gammas[q], 1.0) - value)
        replay.predictions[q] = value


@inner
def _learn(replay: Replay, buffer: int, start: int) -> None:
    weights, active = replay.weights, replay.active[buffer, start % BUFFER_TICKS]
    last = min(replay.written[buffer] - 1, start + _LONGEST_RETURN)
    any_target = any_value = 0.0
    for q in range(len(weights) - 1, -1, -1):
        target, discount, tick = 0.0, 1.0, start
        while tick < last and discount > 0:
            arrival = replay.arrivals[buffer, (tick + 1) % BUFFER_TICKS, q]
            if not arrival[2]:
                break
            target += discount * arrival[0]
            discount *= arrival[1]
            tick += 1
        if tick == start:
            continue
        if discount > 0:
            target += discount * _value(weights, q, replay.active[buffer, tick % BUFFER_TICKS])
        output = _output(weights, q, active)
        if q < ANY_SOON:
            step = _SHARE_ALPHA * any_value * (target - any_target * output)
        else:
            step = _ALPHA * (target - output)
            any_target, any_value = target, output
        change, kept = np.float32(step / len(active)), np.float32(1 - _WEIGHT_DECAY)
        for feature in active:
            weights[q, feature] = kept * weights[q, feature] + change
        weights[q, -1] = 0.0


@inline
def _value(weights: Singles, q: int, active: Active) -> float:
    """Each side's prediction is `bump_any` times a learned probability that the bump is on that
    side, so every bump trains all four."""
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
