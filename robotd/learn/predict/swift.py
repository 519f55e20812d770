"""SwiftTD (Javed, Sharifnassab & Sutton 2024), as version 0.2.2 of its package computes it.

It is true online TD(λ) with a learned step size for each weight, and a limit η on the sum of the
active features' step sizes. The package returns what is here `unlearned`: the predictions from
before the step's learning.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Floats, Indices, Singles
from robotd.learn.jit import inline, kernel
from robotd.learn.predict.live import Live, drop, none_live, wake
from robotd.learn.predict.predictor import predictors
from robotd.learn.predict.window import ONE, ZERO, sum_rows

_FIELDS = (
    "alpha",
    "trace",  # a dutch trace, with the step size folded in
    "trace_slope",  # its derivative by ln α
    "cutoff",  # below which the trace is dropped
    "fresh",  # the step size, if the feature was active on the last step
    "change",  # the weight's last
    "slope",  # the weight's derivative by ln α
    "last_slope",
    "next_slope",
    "slope_trace",
)
_SMALLEST_ALPHA = np.float32(1e-10)
_CUTOFF = np.float32(1e-5)


class Swift(NamedTuple):
    weights: Singles  # [feature, prediction]
    predictions: Singles
    unlearned: Singles
    memory: NDArray[Any]  # [feature, prediction]
    live: Live
    moved: Singles  # by how much the last step's learning changed each prediction
    scratch: Singles
    lam: np.float32
    meta_step: np.float32
    eta: np.float32
    shrink: np.float32  # of step sizes that reach the limit


def new_swift(
    features: int, alphas: Floats, lam: float, meta_step: float, eta: float, shrink: float
) -> Swift:
    """`alphas` are each weight's first step size, for each prediction."""
    count = len(alphas)
    memory = np.zeros((features, count), [(name, np.float32) for name in _FIELDS])
    memory["alpha"] = alphas
    return Swift(
        np.zeros((features, count), np.float32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
        memory,
        none_live(features),
        np.zeros(count, np.float32),
        np.zeros((3, count), np.float32),
        *np.array([lam, meta_step, eta, shrink], np.float32),
    )


@predictors.of(Swift)
@kernel
def _step(
    state: Swift, active: Indices, cumulants: Singles, gammas: Singles, ratios: Singles, cut: bool
) -> None:
    live, values, errors, decay = state.live, state.scratch[0], state.scratch[1], state.scratch[2]
    sum_rows(state.weights, active, values)
    for p in range(len(values)):
        errors[p] = cumulants[p] + gammas[p] * values[p] - state.unlearned[p]
        decay[p] = gammas[p] * state.lam
        if cut or not ratios[p]:
            errors[p] = decay[p] = state.moved[p] = ZERO
        state.unlearned[p] = values[p]
    for place in range(live.size[0] - 1, -1, -1):
        feature, alive = live.features[place], False
        weights, memories = state.weights[feature], state.memory[feature]
        for p in range(len(values)):
            if memories[p].cutoff:
                weights[p] += _learn(state, memories[p], errors[p], state.moved[p], decay[p])
                alive = True
        if not alive:
            drop(live, place)
    for feature in active:
        wake(live, feature)
    for p in range(len(values)):
        _visit(state, active, p)
    sum_rows(state.weights, active, state.predictions)


@inline
def _learn(state: Swift, m: Any, error: Any, moved: Any, decay: Any) -> Any:
    """Update one weight's memory, and return the change to the weight."""
    m.change = change = error * m.trace - m.fresh * moved
    growth = _exp(state.meta_step / m.alpha * (error - moved) * m.slope_trace)
    m.alpha = min(max(m.alpha * growth, _SMALLEST_ALPHA), state.eta)
    m.last_slope = m.slope
    m.slope = m.next_slope = m.next_slope + error * m.trace_slope - m.fresh * moved
    m.fresh = ZERO
    m.trace *= decay
    m.slope_trace *= decay
    m.trace_slope *= decay
    if m.trace <= m.cutoff:
        m.trace = m.slope_trace = m.trace_slope = m.change = m.cutoff = ZERO
    return change


@inline
def _visit(state: Swift, active: Indices, p: int) -> None:
    """Add the active features to the traces of prediction `p`."""
    total_alpha = total_trace = moved = ZERO
    for feature in active:
        m = state.memory[feature, p]
        total_alpha += m.alpha
        total_trace += m.trace
        moved += m.change
    state.moved[p] = moved
    allowed = state.eta / max(total_alpha, state.eta)
    for feature in active:
        m = state.memory[feature, p]
        m.fresh = allowed * m.alpha
        m.cutoff = _CUTOFF * m.fresh
        if allowed < 1:
            m.slope = m.last_slope = m.trace_slope = ZERO
            m.alpha *= state.shrink
        m.trace += m.fresh * (ONE - total_trace)
        m.slope_trace += m.last_slope
        m.trace_slope += m.fresh * (ONE - total_trace - m.trace_slope)
        m.next_slope = m.slope - m.last_slope * (m.trace - m.fresh) - m.slope * m.fresh


@inline
def _exp(x: Any) -> Any:
    """Nearly every exponent is tiny, where the series is as exact and much quicker."""
    return ONE + x * (ONE + x * np.float32(0.5)) if abs(x) < np.float32(0.005) else np.exp(x)
