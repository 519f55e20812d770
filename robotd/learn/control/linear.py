"""What the linear controllers share: their settings, their features and their step size."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.agent import AgentSettings
from robotd.learn.arrays import Indices, Scalars, scalars
from robotd.learn.jit import inline
from robotd.learn.spec import Spec
from robotd.learn.tiles import MAX_FEATURES, Group, Tiles, tile_coder

_MOST_TILED_JOINTLY = 4


class Rates(NamedTuple):
    alpha: float  # for one feature
    decay: float  # for each step
    gamma: float
    epsilon: float
    now: Scalars


class LinearSettings(AgentSettings):
    alpha: float = Field(0.5, gt=0)
    decay_steps: int | None = Field(None, ge=1, le=10**15)
    gamma: float | None = Field(None, ge=0, le=1)
    epsilon: float = Field(0.1, ge=0, le=1)
    tilings: int = Field(10, ge=1, le=1024)
    tiles: int = Field(10, ge=1, le=1 << 20)

    def coder(self, spec: Spec) -> tuple[Tiles, Indices, object]:
        """The tile coder, room for its active features, and the agent's layout."""
        names = spec.signal_names
        joint = [names] if len(names) <= _MOST_TILED_JOINTLY else pairwise(names)
        groups = [Group(signals, self.tilings, self.tiles) for signals in joint]
        coder = tile_coder(spec.signals, groups)
        if (weights := coder.features * len(spec.actions)) > MAX_FEATURES:
            raise SettingsError(
                f"the agent needs {weights:,} weights, over the limit of {MAX_FEATURES:,}. "
                "Use fewer tiles or tilings."
            )
        return coder, np.zeros(len(coder.first), np.int32), (spec.signals, spec.actions, groups)

    def rates(self, spec: Spec, active: int) -> Rates:
        gamma = (1.0 if spec.episodic else 0.9) if self.gamma is None else self.gamma
        decay = 1 / self.decay_steps if self.decay_steps else 0.0
        return Rates(self.alpha / active, decay, gamma, self.epsilon, scalars(updates=0))


@inline
def next_alpha(rates: Rates) -> float:
    """α / (1 + updates so far / decay_steps)."""
    now = rates.now[0]
    now.updates += 1
    return float(rates.alpha / (1 + rates.decay * (now.updates - 1)))
