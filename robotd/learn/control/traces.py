"""Sarsa(λ), Expected Sarsa(λ) and Watkins's Q(λ) on tiles (Sutton & Barto 2018, chapter 12).

A weight is kept as base + trace · pending, and its true trace as trace · scale. Decaying every
trace and updating every weight then change two scalars, and a step touches only active features.
"""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from robotd.learn.agent import Agent, Transition, ticks
from robotd.learn.arrays import Floats, Indices, Scalars, scalars
from robotd.learn.control.linear import LinearSettings, Rates, choose, next_alpha
from robotd.learn.control.policy import best, expected
from robotd.learn.jit import inline, inner, kernel_with
from robotd.learn.rng import Rng, seeded
from robotd.learn.spec import CUT, ENDED, Spec
from robotd.learn.tiles import Tiles, encode

_RULES = ("sarsa", "expected-sarsa", "q-learning")
_SARSA, _EXPECTED, _Q = range(3)
_BASE, _TRACE = range(2)
# Stored traces grow as 1 / scale, and cost the weights that many of their 16 digits.
_SMALLEST_SCALE = 1e-5
_NEGLIGIBLE_TRACE = 1e-8


class Traced(NamedTuple):
    rule: int
    lam: float
    replacing: bool
    rates: Rates
    coder: Tiles
    active: Indices
    weights: Floats  # [action * features + feature, (base, trace)]
    live: Indices  # the weights that have a trace
    values: Floats
    predictions: Floats
    rng: Rng
    now: Scalars


class TraceSettings(LinearSettings):
    lam: float = Field(0.0, ge=0, le=1, alias="lambda")
    traces: Literal["replacing", "accumulating"] = "replacing"

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        coder, active, layout = self.coder(spec)
        size = coder.features * len(spec.actions)
        state = Traced(
            _RULES.index(self.kind),
            self.lam,
            self.traces == "replacing",
            self.rates(spec, len(active)),
            coder,
            active,
            np.zeros((size, 2)),
            np.zeros(size + 1, np.int32),
            np.zeros(len(spec.actions)),
            np.zeros(0),
            seeded(seed),
            scalars(scale=1.0, pending=0.0, live=0),
        )
        return Agent(state, layout)


@ticks.of(Traced)
@kernel_with(forceinline=True)
def _tick(state: Traced, transition: Transition) -> int:
    signals, reward, flow, asked, _, _, _ = transition
    rates, values, now = state.rates, state.values, state.now[0]
    if flow == CUT or (state.rule == _Q and values[asked] != best(values)[0]):
        now.scale = 0.0
    if now.scale < _SMALLEST_SCALE:
        _fold(state)
    before = 0.0 if flow == CUT else _visit(state, asked)
    encode(state.coder, signals, state.active)
    for action in range(len(values)):
        values[action] = _value(state, action)
    chosen = choose(state.rates, state.values, transition, state.rng)
    if flow != CUT:
        if flow == ENDED:
            after = 0.0
        elif state.rule == _SARSA:
            after = values[chosen]
        else:
            after = expected(values, rates.epsilon if state.rule == _EXPECTED else 0.0)
        now.pending += next_alpha(rates) * now.scale * (reward + rates.gamma * after - before)
        now.scale *= rates.gamma * state.lam
    return chosen


@inline
def _value(state: Traced, action: int) -> float:
    base = trace = 0.0
    for tiling in range(len(state.active)):
        weight = np.uint32(action * state.coder.features + state.active[tiling])
        base += state.weights[weight, _BASE]
        trace += state.weights[weight, _TRACE]
    return float(base + trace * state.now[0].pending)


@inline
def _visit(state: Traced, action: int) -> float:
    """Raise the traces of `action` in the active features, and return its value there."""
    weights, now = state.weights, state.now[0]
    one, pending, live, value = 1 / now.scale, now.pending, now.live, 0.0
    for tiling in range(len(state.active)):
        weight = np.uint32(action * state.coder.features + state.active[tiling])
        old = weights[weight, _TRACE]
        new = one if state.replacing else old + one
        whole = weights[weight, _BASE] + old * pending
        value += whole
        weights[weight, _BASE], weights[weight, _TRACE] = whole - new * pending, new
        # Writing always, one past the end at most, spares a branch that cannot be predicted.
        state.live[np.uint32(live)] = weight
        live += old == 0
    now.live = live
    return value


@inner
def _fold(state: Traced) -> None:
    """Bring `pending` to 0 and `scale` to 1, without changing any weight."""
    weights, now = state.weights, state.now[0]
    pending, scale, kept = now.pending, now.scale, 0
    for place in range(now.live):
        weight = np.uint32(state.live[place])
        weights[weight, _BASE] += weights[weight, _TRACE] * pending
        trace = weights[weight, _TRACE] * scale
        weights[weight, _TRACE] = trace * (trace > _NEGLIGIBLE_TRACE)
        state.live[np.uint32(kept)] = weight
        kept += trace > _NEGLIGIBLE_TRACE
    now.pending, now.scale, now.live = 0.0, 1.0, kept
