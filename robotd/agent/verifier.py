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

_UNSEEN = 0.01
_REMEMBERED = 2000  # scores fade over about this many


class Verifier(NamedTuple):
    waiting: Singles  # [question, tick, (prediction, next cumulant, next γ)]
    lengths: NDArray[np.int64]  # [question, (ticks waiting, ticks at which to score)]
    sums: Floats  # [question, (count, weight, squared error, return, squared return)]


def new_verifier(gammas: Singles) -> Verifier:
    lengths = [(0, 2 * math.ceil(math.log(_UNSEEN, max(gamma, _UNSEEN))) + 2) for gamma in gammas]
    waiting = np.zeros((len(gammas), np.max(lengths), 3), np.float32)
    return Verifier(waiting, np.array(lengths), np.zeros((len(gammas), 5)))


@inner
def verify(
    verifier: Verifier, predictions: Singles, cumulants: Singles, gammas: Singles, ratios: Singles
) -> None:
    for q in range(len(verifier.sums)):
        waiting, count = verifier.waiting[q], verifier.lengths[q, 0]
        if count and ratios[q]:
            waiting[count - 1, 1], waiting[count - 1, 2] = cumulants[q], gammas[q]
            if gammas[q] == 0 or count == verifier.lengths[q, 1]:
                count = _score(waiting, count, verifier.sums[q])
        elif count:
            _score(waiting, count - 1, verifier.sums[q])
            count = 0
        waiting[count, 0] = predictions[q]
        verifier.lengths[q, 0] = count + 1


@inner
def _score(waiting: Singles, count: int, sums: Floats) -> int:
    """Score the ticks whose returns are in, move the rest to the front, and count those."""
    actual, unseen, left = 0.0, 1.0, 0
    for tick in range(count - 1, -1, -1):
        actual = waiting[tick, 1] + waiting[tick, 2] * actual
        unseen *= waiting[tick, 2]
        if unseen > _UNSEEN:
            left += 1
            continue
        sums[0] += 1
        for place, value in enumerate((1.0, (waiting[tick, 0] - actual) ** 2, actual, actual**2)):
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
    explained = 1 - error / variance if variance > 1e-9 * square else 0.0
    return {"rmse": math.sqrt(error), "explained": explained, "count": int(count)}
