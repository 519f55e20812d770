"""Accumulating TD(λ) for many predictions, with no trace matrix.

A window holds the last steps: each one's features x, its `carry` ργλ and its `gain` αρδ. These
define the traces, z = carry × z + x, and the updates, Σ gain × z. A step's share of the updates
reaches the weights only as it leaves the window. Until then, a prediction makes up for it from
the number of features that the step shares with the present state.
"""

import math
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robotd.learn.arrays import Indices, Singles, aligned, constant
from robotd.learn.jit import inline, kernel
from robotd.learn.predict.predictor import predictors

# A trace is dropped once all that it would ever add up to, trace / (1 − γλ), is under this.
NEGLIGIBLE = np.float32(5e-5)
MAX_SLOTS = 512  # beyond which a trace for each weight is cheaper than a window
ZERO, ONE = np.float32(0), np.float32(1)
_TINY = np.float32(1e-15)


class Window(NamedTuple):
    weights: Singles  # [feature, prediction]
    predictions: Singles
    alphas: Singles
    lam: np.float32
    tiled: bool  # a feature always has the same place among the active ones, which is quicker
    history: Indices  # [slot, active feature]
    counts: Indices  # [slot]
    carry: Singles  # [slot, prediction], on arriving
    gain: Singles  # [slot, prediction], on leaving
    pending: Singles  # earlier steps' updates, not yet added to the oldest step's features
    oldest: Indices  # its one element is a slot
    marks: Indices  # [feature], zero between steps
    scratch: Singles


def slots_needed(largest_carry: float) -> int:
    """The steps until a trace that shrinks by this factor is negligible, in whole fours."""
    if largest_carry >= 1:
        return sys.maxsize
    return 4 * math.ceil(math.log(NEGLIGIBLE * (1 - largest_carry), max(largest_carry, 0.01)) / 4)


def new_window(
    features: int, active: int, alphas: ArrayLike, lam: float, slots: int, tiled: bool = False
) -> Window:
    count = np.size(alphas)
    return Window(
        aligned(features, count),
        np.zeros(count, np.float32),
        constant(alphas, np.float32),
        np.float32(lam),
        tiled,
        np.zeros((slots, active), np.int32),
        np.zeros(slots, np.int32),
        aligned(slots, count),
        aligned(slots, count),
        np.zeros(count, np.float32),
        np.zeros(1, np.int32),
        np.zeros(features, np.int32),
        aligned(4, count),
    )


@predictors.of(Window)
@kernel
def _step(
    window: Window, active: Indices, cumulants: Singles, gammas: Singles, ratios: Singles, cut: bool
) -> None:
    values, shared, decay, owed = _sweep(window, active)
    oldest, slots = window.oldest[0], len(window.counts)
    newest = (oldest + slots - 1) % slots
    gain, carry = window.gain[newest], window.carry[oldest]
    per_feature = ONE / np.float32(max(window.counts[newest], 1))
    for p in range(len(values)):
        ratio = ZERO if cut else ratios[p]
        error = cumulants[p] + gammas[p] * values[p] - window.predictions[p]
        gain[p] = window.alphas[p] * per_feature * ratio * (error if ratio else ZERO)
        carry[p] = ratio * gammas[p] * window.lam
    for p in range(len(values)):
        window.predictions[p] = values[p] + gain[p] * shared[p]
        # `pending` comes last, or it would round the sum's small terms away.
        owed[p] = owed[p] + gain[p] * decay[p] + window.pending[p]
    # Most features stay on from step to step, and carrying `pending` to the next step leaves their
    # weights alone. It is cleared once a lap, before it can outgrow them.
    heir = (oldest + 1) % slots
    _pay(window, oldest, owed, heir)
    for p in range(len(values)):
        window.pending[p] = owed[p] if heir else ZERO

    window.oldest[0], window.counts[oldest] = heir, len(active)
    for place in range(len(active)):
        window.history[oldest, place] = active[place]
    for p in range(len(values)):
        window.gain[oldest, p] = ZERO


@inline
def _sweep(window: Window, active: Indices) -> tuple[Singles, Singles, Singles, Singles]:
    """w·x and z·x for the new state, then the oldest step's part in z and in the updates."""
    scratch, oldest, slots = window.scratch, window.oldest[0], len(window.counts)
    values, shared, decay, owed = scratch[0], scratch[1], scratch[2], scratch[3]
    sum_rows(window.weights, active, values)
    for feature in active:
        window.marks[feature] += 1
    overlap, carry, _ = _read(window, oldest, active)
    for p in range(len(values)):
        values[p] += overlap * window.pending[p]
        shared[p], decay[p], owed[p], carry[p] = ZERO, ONE, ZERO, ONE
    # Four steps a pass keep the sums in registers.
    for age in range(oldest, oldest + slots, 4):
        first, second = _read(window, age, active), _read(window, age + 1, active)
        third, fourth = _read(window, age + 2, active), _read(window, age + 3, active)
        for p in range(len(values)):
            sums = values[p], shared[p], decay[p], owed[p]
            sums = _add(_add(_add(_add(sums, first, p), second, p), third, p), fourth, p)
            values[p], shared[p], left, owed[p] = sums
            decay[p] = left if left > _TINY else ZERO  # denormal numbers are slow
    for feature in active:
        window.marks[feature] = 0
    return values, shared, decay, owed


@inline
def _read(window: Window, slot: int, active: Indices) -> tuple[np.float32, Singles, Singles]:
    """How many features a step shares with `active`, and its carry and gain. Slots wrap."""
    if slot >= len(window.counts):
        slot -= len(window.counts)
    overlap, features = np.int32(0), window.history[slot, : window.counts[slot]]
    if window.tiled:
        for place in range(len(features)):
            overlap = np.int32(overlap + (features[place] == active[place]))
    else:
        for place in range(len(features)):
            # An unsigned index spares the test for a negative one.
            overlap += window.marks[np.uint32(features[place])]
    return np.float32(overlap), window.carry[slot], window.gain[slot]


@inline
def _add(sums: Any, step: tuple[np.float32, Singles, Singles], p: int) -> Any:
    value, shared, decay, owed = sums
    overlap, carry, gain = step
    shared, decay = carry[p] * shared + overlap, carry[p] * decay
    return value + gain[p] * shared, shared, decay, owed + gain[p] * decay


@kernel
def settle(window: Window) -> None:
    """Bring `weights` up to date, which changes no prediction."""
    owed, slots = window.scratch[0], len(window.counts)
    for p in range(len(owed)):
        owed[p] = ZERO
    for age in range(slots - 1, -1, -1):
        slot = (window.oldest[0] + age) % slots
        for p in range(len(owed)):
            owed[p] = window.gain[slot, p] + window.carry[(slot + 1) % slots, p] * owed[p]
            window.gain[slot, p] = ZERO
        _pay(window, slot, owed, 0)
    _pay(window, window.oldest[0], window.pending, 0)
    for p in range(len(owed)):
        window.pending[p] = ZERO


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
def _pay(window: Window, slot: int, owed: Singles, heir: int) -> None:
    """Add `owed` to the weights of `slot`'s features, and take it from `heir`'s unless it is 0."""
    leaving = window.history[slot, : window.counts[slot]]
    staying = window.history[heir, : window.counts[heir] if heir else 0]
    for feature in leaving:
        window.marks[feature] += 1
    for feature in staying:
        window.marks[feature] -= 1
    for features in (leaving, staying):
        for feature in features:
            times, weights = np.float32(window.marks[feature]), window.weights[feature]
            window.marks[feature] = 0
            if times:
                for p in range(len(owed)):
                    weights[p] += times * owed[p]
