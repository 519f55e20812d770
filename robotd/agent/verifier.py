"""Scores each named prediction against the return that then really followed.

A prediction counts once its return has ended, or all but 1% of it is in. It is dropped if the
robot does something other than the question's action first.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Floats, Singles
from robotd.learn.jit import inner

_UNSEEN = 0.01  # the share of a return that may be still to come when it is scored
_REMEMBERED = 2000  # scores fade over about this many
_CONSTANT_UNDER = 1e-9  # a variance under this share of the mean square is rounding error
_PREDICTION, _CUMULANT, _GAMMA = range(3)  # the last axis of `waiting`
_WAITING, _FULL = range(2)  # the last axis of `lengths`


class Verifier(NamedTuple):
    waiting: Singles  # [question, tick, (prediction, next cumulant, next γ)]
    lengths: NDArray[np.int64]  # [question, (ticks waiting, ticks at which to score)]
    sums: Floats  # [question, (count, weight, squared error, return, squared return)]


def new_verifier(gammas: Singles) -> Verifier:
    # With room for two returns end to end, one backward pass scores half of the waiting ticks.
    lengths = [(0, 2 * math.ceil(math.log(_UNSEEN, max(gamma, _UNSEEN))) + 2) for gamma in gammas]
    waiting = np.zeros((len(gammas), np.max(lengths), 3), np.float32)
    return Verifier(waiting, np.array(lengths), np.zeros((len(gammas), 5)))


@inner
def verify(
    verifier: Verifier, predictions: Singles, cumulants: Singles, gammas: Singles, ratios: Singles
) -> None:
    for q in range(len(verifier.sums)):
        waiting, count = verifier.waiting[q], verifier.lengths[q, _WAITING]
        if count and ratios[q]:
            waiting[count - 1, _CUMULANT], waiting[count - 1, _GAMMA] = cumulants[q], gammas[q]
            if gammas[q] == 0 or count == verifier.lengths[q, _FULL]:
                count = _score(waiting, count, verifier.sums[q])
        elif count:
            _score(waiting, count - 1, verifier.sums[q])
            count = 0
        waiting[count, _PREDICTION] = predictions[q]
        verifier.lengths[q, _WAITING] = count + 1


@inner
def _score(waiting: Singles, count: int, sums: Floats) -> int:
    """Score the ticks whose returns are in, move the rest to the front, and count those."""
    actual, unseen, left = 0.0, 1.0, 0
    for tick in range(count - 1, -1, -1):
        actual = waiting[tick, _CUMULANT] + waiting[tick, _GAMMA] * actual
        unseen *= waiting[tick, _GAMMA]
        if unseen > _UNSEEN:
            left += 1
            continue
        sums[0] += 1
        error = waiting[tick, _PREDICTION] - actual
        for place, value in enumerate((1.0, error**2, actual, actual**2)):
            sums[1 + place] += value - sums[1 + place] / _REMEMBERED
    for tick in range(left):
        for part in range(3):
            waiting[tick, part] = waiting[count - left + tick, part]
    return left


def summary(sums: Floats) -> dict[str, float]:
    """One question's recent root mean squared error, and the share of variance it explains."""
    count, weight, *totals = sums.tolist()
    error, mean, square = (total / (weight or 1) for total in totals)
    variance = square - mean**2
    explained = 1 - error / variance if variance > _CONSTANT_UNDER * square else 0.0
    return {"rmse": math.sqrt(error), "explained": explained, "count": int(count)}
