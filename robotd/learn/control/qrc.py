"""QRC (Ghiassian et al. 2020): Q-learning with a gradient correction, sound off-policy.

    w += α[δx − γ(h·x)x̄']      h += α[(δ − h·x)x − βh]

x̄' is the greedy action's features in the next state. With h held at 0 this is Q-learning.
"""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.agent import Agent, Transition, ticks
from robotd.learn.arrays import Floats, Indices, Scalars, scalars
from robotd.learn.control.linear import LinearSettings, Rates, choose, next_alpha
from robotd.learn.control.policy import greedy
from robotd.learn.jit import inline, kernel
from robotd.learn.rng import Rng, seeded
from robotd.learn.spec import CUT, ENDED, Spec
from robotd.learn.tiles import Group, Tiles, encode, tile_coder

_LAST, _NEW = range(2)
_SMALLEST_SCALE = 1e-100  # under this, `now.scale` is multiplied into h before it underflows


class Qrc(NamedTuple):
    """An action's features are `amounts` at the places `action * stride + actives`."""

    tiled: bool
    corrects: bool
    beta: float
    stride: int
    rates: Rates
    coder: Tiles
    actives: Indices  # [(last, new), active feature]
    amounts: Floats  # [(last, new), weight]; empty if tiled, where all are 1
    weights: Floats
    h: Floats  # times `now.scale`, so that decaying all of h changes one number
    values: Floats
    predictions: Floats
    rng: Rng
    now: Scalars


class LinearQSettings(LinearSettings):
    """With `features = "signals"`, the signals are one block of features for each action."""

    features: Literal["tiles", "signals"] = "signals"
    initial_weights: list[float] | None = None

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        actions, tiled = len(spec.actions), self.features == "tiles" or spec.tabular
        if tiled:
            coder, active, layout = self.coder(spec)
            stride = coder.features
        else:
            stride, left_over = divmod(len(spec.signals), actions)
            if left_over or not stride:
                raise SettingsError(
                    f"{len(spec.signals)} signals are not a block of features for each of "
                    f'{actions} actions. Set features = "tiles".'
                )
            coder, active = tile_coder((), [Group((), 1, 1)]), np.arange(stride, dtype=np.int32)
            layout = spec.signals, spec.actions
        size = actions * stride
        weights = np.array(self.initial_weights or np.zeros(size), np.float64)
        if len(weights) != size:
            raise SettingsError(f"initial_weights needs {size} numbers, not {len(weights)}.")
        state = Qrc(
            tiled,
            self.kind == "qrc",
            getattr(self, "beta", 0.0),
            stride,
            self.rates(spec, len(active) if tiled else 1),
            coder,
            np.tile(active, (2, 1)),
            np.zeros((2, 0 if tiled else size)),
            weights,
            np.zeros(size),
            np.zeros(actions),
            np.zeros(0),
            seeded(seed),
            scalars(scale=1.0),
        )
        return Agent(state, layout)


class QrcSettings(LinearQSettings):
    features: Literal["tiles", "signals"] = "tiles"
    beta: float = Field(1.0, ge=0)


@ticks.of(Qrc)
@kernel
def _tick(state: Qrc, transition: Transition) -> int:
    signals, reward, flow, asked, _, _, _ = transition
    values, weights, now = state.values, state.weights, state.now[0]
    for place in range(state.actives.shape[1]):
        state.actives[_LAST, place] = state.actives[_NEW, place]
    for place in range(state.amounts.shape[1]):
        state.amounts[_LAST, place] = state.amounts[_NEW, place]
        state.amounts[_NEW, place] = signals[place]
    if state.tiled:
        encode(state.coder, signals, state.actives[_NEW])
    for action in range(len(values)):
        values[action] = _dot(state, weights, _NEW, action)
    if flow != CUT:
        alpha, gamma = next_alpha(state.rates), 0.0 if flow == ENDED else state.rates.gamma
        target = greedy(values, state.rng)
        delta = reward + gamma * values[target] - _dot(state, weights, _LAST, asked)
        _add(state, weights, _LAST, asked, alpha * delta)
        if state.corrects:
            expected_delta = now.scale * _dot(state, state.h, _LAST, asked)
            _add(state, weights, _NEW, target, -alpha * gamma * expected_delta)
            now.scale *= 1 - alpha * state.beta
            if abs(now.scale) < _SMALLEST_SCALE:
                for weight in range(len(state.h)):
                    state.h[weight] *= now.scale
                now.scale = 1.0
            _add(state, state.h, _LAST, asked, alpha * (delta - expected_delta) / now.scale)
    return choose(state.rates, state.values, transition, state.rng)


@inline
def _dot(state: Qrc, vector: Floats, when: int, action: int) -> float:
    total = 0.0
    for place in range(state.actives.shape[1]):
        weight = np.uint32(action * state.stride + state.actives[when, place])
        total += vector[weight] * (1.0 if state.tiled else state.amounts[when, weight])
    return total


@inline
def _add(state: Qrc, vector: Floats, when: int, action: int, times: float) -> None:
    for place in range(state.actives.shape[1]):
        weight = np.uint32(action * state.stride + state.actives[when, place])
        vector[weight] += times * (1.0 if state.tiled else state.amounts[when, weight])
