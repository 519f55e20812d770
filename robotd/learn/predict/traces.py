"""TD(λ), GTD(λ) and TDRC(λ) with a trace for each weight, and any rule for step sizes.

With z = ρ(γλz + x), as in Sutton & Barto 2018, section 12.11, and Ghiassian et al. 2020:

    w += α[δz − γ'(1 − λ)(z·h)x']
    h += α_h[δz − (h·x)x − βh]

TD(λ) has no h, and GTD(λ) has β = 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robotd.learn.arrays import Floats, Indices, Scalars, Singles, constant, scalars
from robotd.learn.jit import inline, kernel
from robotd.learn.predict import step_sizes
from robotd.learn.predict.live import Live, drop, none_live, wake
from robotd.learn.predict.predictor import predictors
from robotd.learn.predict.step_sizes import CONSTANT, MEMORY, Rule, Update
from robotd.learn.predict.window import NEGLIGIBLE, ONE, ZERO, sum_rows


class Rows(NamedTuple):
    """One step's numbers, an element for each prediction."""

    ratio: Singles
    error: Singles
    alpha: Singles
    h_x: Singles
    z_h: Singles
    along: Singles
    direction: Singles


class Traces(NamedTuple):
    weights: Singles  # [feature, prediction]
    predictions: Singles
    alphas: Singles
    lam: np.float32
    traces: Singles  # γλz + x, until the next step brings ρ
    live: Live
    x: Singles  # [feature], how many times it is active
    x_next: Singles
    rule: Rule
    memory: NDArray[Any]  # of the rule; empty for a constant step size
    h: Singles  # empty for TD(λ)
    alpha_h: float
    beta: float
    faded: Floats  # [feature], the `fade` that its row of h has had
    now: Scalars
    rows: Rows


def new_traces(
    features: int,
    alphas: ArrayLike,
    lam: float,
    rule: Rule,
    alpha_h: float = 0.0,
    beta: float = 0.0,
) -> Traces:
    count = np.size(alphas)
    return Traces(
        np.zeros((features, count), np.float32),
        np.zeros(count, np.float32),
        constant(alphas, np.float32),
        np.float32(lam),
        np.zeros((features, count), np.float32),
        none_live(features),
        np.zeros(features, np.float32),
        np.zeros(features, np.float32),
        rule,
        np.zeros((0 if rule.kind == CONSTANT else features, count), MEMORY),
        np.zeros((features if alpha_h else 0, count), np.float32),
        alpha_h,
        beta,
        np.zeros(features),
        scalars(active=1, fade=0.0),
        Rows(*np.zeros((len(Rows._fields), count), np.float32)),
    )


@predictors.of(Traces)
@kernel
def _step(
    state: Traces, active: Indices, cumulants: Singles, gammas: Singles, ratios: Singles, cut: bool
) -> None:
    live, rows, now = state.live, state.rows, state.now[0]
    for feature in active:
        wake(live, feature)
        state.x_next[feature] += 1
    sum_rows(state.weights, active, rows.error)
    for p in range(len(gammas)):
        rows.ratio[p] = ZERO if cut else ratios[p]
        error = cumulants[p] + gammas[p] * rows.error[p] - state.predictions[p]
        rows.error[p] = error if rows.ratio[p] else ZERO
        rows.alpha[p] = state.alphas[p] / np.float32(now.active)
        rows.h_x[p] = rows.z_h[p] = rows.along[p] = ZERO
    alpha_h = state.alpha_h / now.active
    if len(state.h) and not cut:
        _project_h(state, gammas)
        now.fade += np.log(max(1 - alpha_h * state.beta, 1e-30))
    if len(state.memory):
        _sum_along(state, gammas)

    for place in range(live.size[0] - 1, -1, -1):
        feature = live.features[place]
        if not cut:
            _learn(state, feature, gammas, alpha_h)
        traces, x_next, alive = state.traces[feature], state.x_next[feature], False
        for p in range(len(traces)):
            decay = gammas[p] * state.lam
            trace = rows.ratio[p] * decay * traces[p] + x_next
            kept = trace > NEGLIGIBLE * (ONE - decay)
            traces[p] = trace if kept else ZERO
            alive |= kept
        state.x[feature], state.x_next[feature] = x_next, ZERO
        if not alive:
            drop(live, place)
    now.active = max(len(active), 1)
    sum_rows(state.weights, active, state.predictions)


@inline
def _project_h(state: Traces, gammas: Singles) -> None:
    """Fill `h_x` with h·x, and `z_h` with γ'(1 − λ)(z·h)."""
    rows, fade = state.rows, state.now[0].fade
    for feature in state.live.features[: state.live.size[0]]:
        h, traces, x = state.h[feature], state.traces[feature], state.x[feature]
        # βh shrinks every row on every step, and a row catches up when it is next read.
        if state.faded[feature] != fade:
            kept = np.exp(np.float32(fade - state.faded[feature]))
            for p in range(len(h)):
                h[p] *= kept
        for p in range(len(h)):
            rows.z_h[p] += traces[p] * h[p]
        if x:
            for p in range(len(h)):
                rows.h_x[p] += x * h[p]
    for p in range(len(gammas)):
        rows.z_h[p] *= rows.ratio[p] * gammas[p] * (ONE - state.lam)


@inline
def _sum_along(state: Traces, gammas: Singles) -> None:
    for feature in state.live.features[: state.live.size[0]]:
        for p in range(len(gammas)):
            trace = state.rows.ratio[p] * state.traces[feature, p]
            slope = gammas[p] * state.x_next[feature] - state.x[feature]
            memory = state.memory[feature, p]
            state.rows.along[p] += step_sizes.along(state.rule, memory, trace, slope)


@inline
def _learn(state: Traces, feature: int, gammas: Singles, alpha_h: float) -> None:
    rows, weights, traces = state.rows, state.weights[feature], state.traces[feature]
    x, x_next, direction = state.x[feature], state.x_next[feature], rows.direction
    for p in range(len(weights)):
        direction[p] = rows.error[p] * rows.ratio[p] * traces[p]
    if len(state.h):
        h, rate, kept = state.h[feature], np.float32(alpha_h), np.float32(1 - alpha_h * state.beta)
        state.faded[feature] = state.now[0].fade
        for p in range(len(weights)):
            h[p] = kept * h[p] + rate * (direction[p] - rows.h_x[p] * x)
            direction[p] -= rows.z_h[p] * x_next
    if state.rule.kind == CONSTANT:
        for p in range(len(weights)):
            weights[p] += rows.alpha[p] * direction[p]
        return
    for p in range(len(weights)):
        trace = rows.ratio[p] * traces[p]
        if trace != 0 or direction[p] != 0:
            largest = min(state.rule.ceiling, 1 / max(trace, 1.0)) / state.now[0].active
            slope = gammas[p] * x_next - x
            update = Update(
                direction[p], rows.alpha[p], largest, rows.error[p], trace, x, slope, rows.along[p]
            )
            weights[p] += step_sizes.change(state.rule, state.memory[feature, p], update)
