"""What the linear controllers share: their settings, their features and their step size."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.agent import Transition
from robotd.learn.arrays import Floats, Indices, Scalars, scalars
from robotd.learn.control.policy import epsilon_greedy
from robotd.learn.grid import DiscreteSettings
from robotd.learn.jit import inline
from robotd.learn.rng import Rng, below
from robotd.learn.spec import CUT, Spec
from robotd.learn.tiles import MAX_FEATURES, Group, Tiles, table_of, tile_coder

_MOST_TILED_JOINTLY = 4
_LONGEST_HOLD_S = 4.0
_CONTINUING_GAMMA = 0.9  # the default in a world without episodes


class Rates(NamedTuple):
    alpha: float  # for one feature
    decay: float  # for each step
    gamma: float
    epsilon: float
    longest_hold: int  # in ticks
    now: Scalars


class LinearSettings(DiscreteSettings):
    alpha: float = Field(0.5, gt=0)
    decay_steps: int | None = Field(None, ge=1, le=10**15)
    gamma: float | None = Field(None, ge=0, le=1)
    epsilon: float = Field(0.1, ge=0, le=1)
    tilings: int = Field(10, ge=1, le=1024)
    tiles: int = Field(10, ge=1, le=1 << 20)

    def groups(self, spec: Spec) -> list[Group]:
        names = spec.signal_names
        if spec.tabular:
            return [table_of(names)]
        joint = [names] if len(names) <= _MOST_TILED_JOINTLY else pairwise(names)
        return [Group(signals, self.tilings, self.tiles) for signals in joint]

    def coder(self, spec: Spec, groups: Sequence[Group] = ()) -> tuple[Tiles, Indices, object]:
        """The tile coder, room for its active features, and the agent's layout."""
        groups = groups or self.groups(spec)
        coder = tile_coder(spec.signals, groups)
        if (weights := coder.features * len(spec.actions)) > MAX_FEATURES:
            raise SettingsError(
                f"the agent needs {weights:,} weights, over the limit of {MAX_FEATURES:,}. "
                "Use fewer tiles or tilings."
            )
        return coder, np.zeros(len(coder.first), np.int32), (spec.signals, spec.actions, groups)

    def rates(self, spec: Spec, active: int) -> Rates:
        usual_gamma = 1.0 if spec.episodic else _CONTINUING_GAMMA
        gamma = usual_gamma if self.gamma is None else self.gamma
        decay = 1 / self.decay_steps if self.decay_steps else 0.0
        longest_hold = math.ceil(_LONGEST_HOLD_S / spec.tick_s)
        now = scalars(updates=0, held=0, hold_ticks=0)
        return Rates(self.alpha / active, decay, gamma, self.epsilon, longest_hold, now)


@inline
def next_alpha(rates: Rates) -> float:
    """α / (1 + updates so far / decay_steps)."""
    now = rates.now[0]
    now.updates += 1
    return float(rates.alpha / (1 + rates.decay * (now.updates - 1)))


@inline
def choose(rates: Rates, values: Floats, transition: Transition, rng: Rng) -> int:
    """ε-greedy, except that a refused action is followed by a random one, held for a random while.

    Getting clear of a wall takes many like steps in a row, which single random steps never add up
    to. This is the temporally extended exploration of Dabney et al. (2021).
    """
    now = rates.now[0]
    if transition.flow == CUT:
        now.hold_ticks = 0
    elif transition.asked != transition.applied and rates.epsilon:
        now.held, now.hold_ticks = below(rng, len(values)), 1 + below(rng, rates.longest_hold)
    if now.hold_ticks:
        now.hold_ticks -= 1
        return int(now.held)
    return epsilon_greedy(values, rates.epsilon, rng)
