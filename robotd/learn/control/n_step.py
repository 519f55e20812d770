"""n-step Sarsa on tiles, off-policy by importance sampling (Sutton & Barto 2018, section 7.3)."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from robotd.learn.agent import Agent, Transition, ticks
from robotd.learn.arrays import Floats, Indices, Scalars, scalars
from robotd.learn.control.linear import LinearSettings, Rates, choose, next_alpha
from robotd.learn.control.policy import probability
from robotd.learn.jit import inline, kernel
from robotd.learn.rng import Rng, seeded
from robotd.learn.spec import CUT, ENDED, Spec
from robotd.learn.tiles import Tiles, encode


class NStep(NamedTuple):
    """Step t of an episode is kept in slot t % (n + 1) of the four rings."""

    target_epsilon: float
    rates: Rates
    coder: Tiles
    weights: Floats  # [action, feature]
    actives: Indices
    actions: Indices
    ratios: Floats
    rewards: Floats  # that followed the action
    values: Floats
    predictions: Floats
    rng: Rng
    now: Scalars


class NStepSettings(LinearSettings):
    n: int = Field(4, ge=1, le=1000)
    target_epsilon: float | None = Field(None, ge=0, le=1)

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        coder, active, layout = self.coder(spec)
        slots = self.n + 1
        state = NStep(
            self.epsilon if self.target_epsilon is None else self.target_epsilon,
            self.rates(spec, len(active)),
            coder,
            np.zeros((len(spec.actions), coder.features)),
            np.tile(active, (slots, 1)),
            np.zeros(slots, np.int32),
            np.zeros(slots),
            np.zeros(slots),
            np.zeros(len(spec.actions)),
            np.zeros(0),
            seeded(seed),
            scalars(slot=0, waiting=0),
        )
        return Agent(state, (layout, self.n))


@ticks.of(NStep)
@kernel
def _tick(state: NStep, transition: Transition) -> int:
    signals, reward, flow, asked, _, _, _ = transition
    now, slots = state.now[0], len(state.actions)
    if flow == CUT:
        # Returns that a cut leaves short bootstrap from the last state before it.
        _update(state, 0, True)
    else:
        if asked != state.actions[now.slot]:
            _take(state, asked)
        state.rewards[now.slot] = reward
        now.slot = _wrap(now.slot + 1, slots)
        now.waiting += 1
    encode(state.coder, signals, state.actives[now.slot])
    for action in range(len(state.values)):
        state.values[action] = _value(state, now.slot, action)
    chosen = choose(state.rates, state.values, transition, state.rng)
    _take(state, chosen)
    _update(state, 0 if flow == ENDED else slots - 2, flow != ENDED)
    return chosen


@inline
def _wrap(slot: int, slots: int) -> int:
    return slot + slots * ((slot < 0) - (slot >= slots))


@inline
def _take(state: NStep, action: int) -> None:
    slot, ratio = state.now[0].slot, 1.0
    if state.target_epsilon != state.rates.epsilon:
        behaviour = probability(state.values, state.rates.epsilon, action)
        target = probability(state.values, state.target_epsilon, action)
        ratio = target / behaviour if behaviour else 0.0
    state.actions[slot], state.ratios[slot] = action, ratio


@inline
def _value(state: NStep, slot: int, action: int) -> float:
    total = 0.0
    for tiling in range(state.actives.shape[1]):
        total += state.weights[action, np.uint32(state.actives[slot, tiling])]
    return total


@inline
def _update(state: NStep, leave: int, bootstrap: bool) -> None:
    """Update the oldest waiting steps towards their returns so far, until `leave` remain."""
    now, slots = state.now[0], len(state.actions)
    while now.waiting > leave:
        slot, target, ratio = now.slot, 0.0, 1.0
        if bootstrap:
            target, ratio = _value(state, slot, state.actions[slot]), state.ratios[slot]
        for back in range(now.waiting):
            ratio *= state.ratios[slot] if back else 1.0
            slot = _wrap(slot - 1, slots)
            target = state.rewards[slot] + state.rates.gamma * target
        action = state.actions[slot]
        change = next_alpha(state.rates) * ratio * (target - _value(state, slot, action))
        for tiling in range(state.actives.shape[1]):
            state.weights[action, np.uint32(state.actives[slot, tiling])] += change
        now.waiting -= 1
