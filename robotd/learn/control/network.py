"""Q-learning, Expected Sarsa and mellowmax (Kim et al. 2019) with a network and a replay buffer."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.agent import Agent, Transition, ticks
from robotd.learn.arrays import Floats, Scalars, Singles, constant, scalars
from robotd.learn.control.policy import best, epsilon_greedy, expected
from robotd.learn.grid import DiscreteSettings
from robotd.learn.jit import inline, inner, kernel
from robotd.learn.networks.mlp import (
    Mlp,
    adam,
    backward,
    forward,
    forward_one,
    new_activations,
    new_mlp,
    new_single,
)
from robotd.learn.rng import Rng, below, seeded
from robotd.learn.spec import CUT, ENDED, Spec

_MAX_BUFFER_BYTES = 1 << 28
# A transition is these, then the inputs before it, then the inputs after it.
_ACTION, _REWARD, _DISCOUNT, _INPUTS = range(4)


class Network(NamedTuple):
    gamma: float
    epsilon: float
    target_epsilon: float
    omega: float  # 0 unless the target is the mellowmax
    ranges: Floats  # [signal, (low, high)]
    tabular: bool  # if so there is an input for each state, and else for each signal
    net: Mlp
    buffer: Singles
    single: Singles  # activations for the present signals
    before: Singles  # and for a batch of transitions
    after: Singles
    errors: Singles
    drawn: Singles  # [(action, reward, discount), sample]
    values: Floats
    predictions: Floats
    rng: Rng
    now: Scalars


class NetworkSettings(DiscreteSettings):
    alpha: float = Field(0.001, gt=0)
    gamma: float = Field(0.99, ge=0, le=1)
    epsilon: float = Field(0.1, ge=0, le=1)
    layers: int = Field(2, ge=0, le=8)
    units: int = Field(32, ge=1, le=1024)
    beta1: float = Field(0.9, ge=0, lt=1)
    beta2: float = Field(0.999, ge=0, lt=1)
    buffer: int = Field(4000, ge=1)
    batch: int = Field(32, ge=1, le=1024)

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        if not spec.signals:
            raise SettingsError("a network needs signals, and this world has none.")
        inputs = len(spec.signals)
        if spec.tabular:
            inputs = math.prod(int(signal.high - signal.low) + 1 for signal in spec.signals)
        if self.buffer * (_INPUTS + 2 * inputs) * 4 > _MAX_BUFFER_BYTES:
            raise SettingsError(f"the buffer needs over {_MAX_BUFFER_BYTES >> 20} MiB. Shrink it.")
        sizes = [inputs, *[self.units] * self.layers, len(spec.actions)]
        net = new_mlp(sizes, self.batch, (self.alpha, self.beta1, self.beta2), seed)
        state = Network(
            self.gamma,
            self.epsilon,
            self.epsilon if self.kind == "network-expected-sarsa" else 0.0,
            getattr(self, "omega", 0.0),
            constant([(signal.low, signal.high) for signal in spec.signals]),
            spec.tabular,
            net,
            np.zeros((self.buffer, _INPUTS + 2 * inputs), np.float32),
            new_single(net),
            new_activations(net, self.batch),
            new_activations(net, self.batch),
            new_activations(net, self.batch, 0),
            np.zeros((_INPUTS, self.batch), np.float32),
            np.zeros(len(spec.actions)),
            np.zeros(0),
            seeded(seed),
            scalars(stored=0),
        )
        return Agent(state, (spec.signals, spec.actions, sizes, self.buffer, self.batch))


class MellowmaxSettings(NetworkSettings):
    omega: float = Field(10.0, gt=0)


@ticks.of(Network)
@kernel
def _tick(state: Network, transition: Transition) -> int:
    signals, reward, flow, asked, _, _, _ = transition
    now, inputs = state.now[0], state.net.sizes[0]
    row = state.buffer[now.stored % len(state.buffer)]
    if flow != CUT:
        for place in range(inputs):
            row[_INPUTS + place] = state.single[0, 0, place]
    _fill_inputs(state, signals)
    if flow != CUT:
        for place in range(inputs):
            row[_INPUTS + inputs + place] = state.single[0, 0, place]
        row[_ACTION], row[_REWARD] = asked, reward
        row[_DISCOUNT] = 0.0 if flow == ENDED else state.gamma
        now.stored += 1
        if now.stored >= state.drawn.shape[1]:
            _replay(state)
    forward_one(state.net, state.net.weights, state.single)
    for action in range(len(state.values)):
        state.values[action] = state.single[-1, 0, action]
    return epsilon_greedy(state.values, state.epsilon, state.rng)


@inline
def _fill_inputs(state: Network, signals: Floats) -> None:
    number = 0  # of the state
    for signal in range(len(signals)):
        low, high = state.ranges[signal, 0], state.ranges[signal, 1]
        value = min(signals[signal], high) if signals[signal] > low else low
        if state.tabular:
            number = number * (int(high - low) + 1) + int(value - low)
        else:
            state.single[0, 0, signal] = 2 * (value - low) / (high - low) - 1
    if state.tabular:
        for place in range(state.net.sizes[0]):
            state.single[0, 0, place] = place == number


@inner
def _replay(state: Network) -> None:
    """One step down half the mean squared TD error of a random batch, its targets held fixed."""
    inputs, batch, actions = state.net.sizes[0], state.drawn.shape[1], len(state.values)
    held = min(state.now[0].stored, len(state.buffer))
    drawn, errors = state.drawn, state.errors[-1]
    for sample in range(batch):
        row = state.buffer[below(state.rng, held)]
        for column in range(_INPUTS):
            drawn[column, sample] = row[column]
        for signal in range(inputs):
            state.before[0, signal, sample] = row[_INPUTS + signal]
            state.after[0, signal, sample] = row[_INPUTS + inputs + signal]
    forward(state.net, state.net.weights, state.before)
    forward(state.net, state.net.weights, state.after)
    for sample in range(batch):
        for action in range(actions):
            state.values[action], errors[action, sample] = state.after[-1, action, sample], 0.0
        if state.omega:
            worth = mellowmax(state.values, state.omega)
        else:
            worth = expected(state.values, state.target_epsilon)
        target = drawn[_REWARD, sample] + drawn[_DISCOUNT, sample] * worth
        action = int(drawn[_ACTION, sample])
        errors[action, sample] = (state.before[-1, action, sample] - target) / batch
    backward(state.net, state.before, state.errors)
    adam(state.net)


@inline
def mellowmax(values: Floats, omega: float) -> float:
    """ln(mean(exp(ω · values))) / ω"""
    top, total = best(values)[0], 0.0
    for action in range(len(values)):
        total += math.exp(omega * (values[action] - top))
    return top + math.log(total / len(values)) / omega
