"""Accumulating TD(λ) for many predictions, with no trace matrix.

A window holds the last steps' active features. Each step has a row of trace decay, and a row of
updates that its features' weights are still owed, which it pays on leaving. Every prediction may
have its own γ, step size and cuts.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robotd.learn.arrays import Indices, Singles, constant
from robotd.learn.jit import inline, kernel
from robotd.learn.predictor import predictors

NEGLIGIBLE_TRACE = 1e-5
MAX_SLOTS = 512  # beyond which a trace for each weight is cheaper than a window
ZERO, ONE = np.float32(0), np.float32(1)


class Window(NamedTuple):
    weights: Singles  # [feature, prediction]
    predictions: Singles
    alphas: Singles
    lam: np.float32
    history: Indices  # [slot, active feature]
    counts: Indices  # [slot]
    decay: Singles  # [slot, prediction]
    owed: Singles  # [slot, prediction]
    newest: Indices  # its one element is a slot
    marks: Indices  # [feature], zero between steps
    shared: Singles  # [slot], how many of its features are active now
    scratch: Singles


def slots_needed(largest_decay: float) -> int:
    """The steps until a trace that shrinks by this factor each step is negligible."""
    if largest_decay >= 1:
        return sys.maxsize
    return math.ceil(math.log(NEGLIGIBLE_TRACE, max(largest_decay, NEGLIGIBLE_TRACE)))


def new_window(features: int, active: int, alphas: ArrayLike, lam: float, slots: int) -> Window:
    count = np.size(alphas)
    return Window(
        np.zeros((features, count), np.float32),
        np.zeros(count, np.float32),
        constant(alphas, np.float32),
        np.float32(lam),
        np.zeros((slots, active), np.int32),
        np.zeros(slots, np.int32),
        np.zeros((slots, count), np.float32),
        np.zeros((slots, count), np.float32),
        np.zeros(1, np.int32),
        np.zeros(features, np.int32),
        np.zeros(slots, np.float32),
        np.zeros((3, count), np.float32),
    )


@predictors.of(Window)
@kernel
def _step(
    window: Window, active: Indices, cumulants: Singles, gammas: Singles, ratios: Singles, cut: bool
) -> None:
    values, steps, shrink = window.scratch[0], window.scratch[1], window.scratch[2]
    slots, predictions = len(window.counts), window.predictions
    sum_rows(window.weights, active, values)
    _count_shared(window, active)
    for slot in range(slots):
        shared = window.shared[slot]
        if shared:
            for p in range(len(values)):
                values[p] += shared * window.owed[slot, p]

    per_feature = ONE / np.float32(max(window.counts[window.newest[0]], 1))
    for p in range(len(values)):
        ratio = ZERO if cut else ratios[p]
        error = cumulants[p] + gammas[p] * values[p] - predictions[p]
        steps[p] = window.alphas[p] * per_feature * ratio * error if ratio else ZERO
        shrink[p] = ratio * gammas[p] * window.lam
    for p in range(len(values)):
        predictions[p] = values[p]
    for slot in range(slots):
        shared, decay, owed = window.shared[slot], window.decay[slot], window.owed[slot]
        for p in range(len(values)):
            change, left = steps[p] * decay[p], shrink[p] * decay[p]
            owed[p] += change
            predictions[p] += shared * change
            decay[p] = left if left > 1e-20 else ZERO  # denormal numbers are slow

    oldest = (window.newest[0] + 1) % slots
    _pay(window, oldest)
    window.newest[0], window.counts[oldest] = oldest, len(active)
    for place in range(len(active)):
        window.history[oldest, place] = active[place]
    for p in range(len(values)):
        window.decay[oldest, p] = ONE


@kernel
def settle(window: Window) -> None:
    """Bring `weights` up to date, which changes no prediction."""
    for slot in range(len(window.counts)):
        _pay(window, slot)


@inline
def sum_rows(matrix: Singles, rows: Indices, total: Singles) -> None:
    for p in range(len(total)):
        total[p] = ZERO
    # Four rows a pass, since storing the total costs as much as reading a row.
    fours = len(rows) // 4 * 4
    for i in range(0, fours, 4):
        a, b, c, d = matrix[rows[i]], matrix[rows[i + 1]], matrix[rows[i + 2]], matrix[rows[i + 3]]
        for p in range(len(total)):
            total[p] += (a[p] + b[p]) + (c[p] + d[p])
    for i in range(fours, len(rows)):
        a = matrix[rows[i]]
        for p in range(len(total)):
            total[p] += a[p]


@inline
def _count_shared(window: Window, active: Indices) -> None:
    for feature in active:
        window.marks[feature] += 1
    for slot in range(len(window.counts)):
        shared = np.int32(0)
        for place in range(window.counts[slot]):
            # An unsigned index spares the test for a negative one.
            shared += window.marks[np.uint32(window.history[slot, place])]
        window.shared[slot] = shared
    for feature in active:
        window.marks[feature] = 0


@inline
def _pay(window: Window, slot: int) -> None:
    owed = window.owed[slot]
    for place in range(window.counts[slot]):
        weights = window.weights[window.history[slot, place]]
        for p in range(len(owed)):
            weights[p] += owed[p]
    for p in range(len(owed)):
        owed[p] = ZERO
