"""Q-learning on tiles, from replayed transitions (Lin 1992).

An action's value is its own weights plus a set that all actions share, so that what is learned of a
state by one action counts for the others too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from robotd.learn.agent import FREEZES_ITSELF, Agent, Transition, ticks
from robotd.learn.arrays import Floats, Indices, Scalars, scalars
from robotd.learn.control.linear import LinearSettings, Rates, choose, next_alpha
from robotd.learn.control.policy import epsilon_greedy
from robotd.learn.jit import inline, kernel
from robotd.learn.part import Fit, Part, new_indices
from robotd.learn.rng import Rng, below, seeded
from robotd.learn.spec import CUT, ENDED, Spec
from robotd.learn.tiles import Group, Tiles, encode


class ReplayQ(NamedTuple):
    rates: Rates
    updates: int
    tiles: Tiles
    weights: Floats  # [action, feature], and a last row that all actions share
    # The actions that may follow the next signals, which a caller may narrow before each tick.
    allowed: NDArray[np.bool_]
    active: Indices  # [tick, tiling]
    arrivals: Scalars  # [tick]: the action that led there or -1, its reward, whether it ended
    alloweds: NDArray[np.bool_]  # [tick, action]
    values: Floats
    predictions: Floats
    rng: Rng
    counts: Scalars


class ReplayQSettings(LinearSettings):
    kind: str = "replay-q"
    alpha: float = Field(0.05, gt=0)
    buffer: int = Field(8192, ge=2, le=1 << 20)
    updates: int = Field(16, ge=1, le=1024)

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        return self.on_groups(self.groups(spec), spec, seed)

    def on_groups(self, groups: Sequence[Group], spec: Spec, seed: int) -> ReplayQAgent:
        tiles, active, _ = self.coder(spec, groups)
        actions = len(spec.actions)
        state = ReplayQ(
            self.rates(spec, len(active)),
            self.updates,
            tiles,
            np.zeros((actions + 1, tiles.features)),
            np.ones(actions, np.bool_),
            np.zeros((self.buffer, len(active)), np.int32),
            scalars(action=-1, reward=0.0, ended=False).repeat(self.buffer),
            np.zeros((self.buffer, actions), np.bool_),
            np.zeros(actions),
            np.zeros(0),
            seeded(seed),
            scalars(written=0, frozen=False),
        )
        agent = ReplayQAgent(state, (spec.signals, groups, self.buffer, spec.tick_s, spec.actions))
        agent.spec = spec
        return agent


class ReplayQAgent(Agent):
    state: ReplayQ
    layout: tuple[object, ...]
    freezing = FREEZES_ITSELF

    def freeze(self, frozen: bool) -> None:
        self.frozen = self.state.counts[0].frozen = frozen

    @property
    def _storage(self) -> tuple[object, ...]:
        """What gives its stored features their meaning."""
        signals, groups, buffer, *_ = self.layout
        return signals, groups, buffer

    def fit(self, old: Part) -> Fit:
        if not isinstance(old, ReplayQAgent) or old._storage != self._storage:
            return Fit.NONE
        return Fit.WHOLLY if old.spec.tick_s == self.spec.tick_s else Fit.PARTLY

    def inherit(self, old: Part) -> list[str]:
        """Each action keeps its values by its name."""
        if not isinstance(old, ReplayQAgent) or not self.fit(old):
            return super().inherit(old)
        was, state = old.state, self.state
        if self.fit(old) == Fit.PARTLY and state.counts[0].written:
            return []  # what it has learned at this tick length is the better guide
        names = self.spec.actions
        places = new_indices(old.spec.actions, names)
        state.weights[-1], state.alloweds[:] = was.weights[-1], False
        for action in np.flatnonzero(places >= 0):
            state.weights[places[action]] = was.weights[action]
            state.alloweds[:, places[action]] = was.alloweds[:, action]
        state.active[:], state.arrivals[:], state.counts[:] = was.active, was.arrivals, was.counts
        state.arrivals["action"] = places[was.arrivals["action"]]
        state.rates.now[:] = was.rates.now
        return [f"the value of {name}" for name in old.spec.actions if name not in names]


@ticks.of(ReplayQ)
@kernel
def _tick(state: ReplayQ, transition: Transition) -> int:
    signals, reward, flow, asked, _, _, _ = transition
    weights, size, newest = state.weights, len(state.active), state.counts[0].written
    encode(state.tiles, signals, state.active[newest % size])
    arrival = state.arrivals[newest % size]
    arrival.action = -1 if flow == CUT else asked
    arrival.reward, arrival.ended = reward, flow == ENDED
    for action in range(len(state.values)):
        state.alloweds[newest % size, action] = state.allowed[action]
    learning = not state.counts[0].frozen
    state.counts[0].written += learning

    alpha = next_alpha(state.rates) if learning else 0.0
    for _update in range(state.updates if newest and learning else 0):
        tick = newest - below(state.rng, min(newest, size - 1))
        arrival, after = state.arrivals[tick % size], state.active[tick % size]
        if arrival.action < 0:
            continue
        best = -np.inf
        for action in range(len(state.values)):
            if state.alloweds[tick % size, action]:
                best = max(best, _value(weights, action, after))
        target = arrival.reward + (0.0 if arrival.ended else state.rates.gamma * best)
        before = state.active[(tick - 1) % size]
        change = alpha * (target - _value(weights, arrival.action, before))
        for feature in before:
            weights[arrival.action, feature] += change
            weights[-1, feature] += change
    for action in range(len(state.values)):
        state.values[action] = _value(weights, action, state.active[newest % size])
    if not learning:
        return epsilon_greedy(state.values, 0.0, state.rng)
    return choose(state.rates, state.values, transition, state.rng)


@inline
def _value(weights: Floats, action: int, active: Indices) -> float:
    total = 0.0
    for feature in active:
        total += weights[action, feature] + weights[-1, feature]
    return total
