"""The k-armed testbed (Sutton & Barto 2018, section 2.3), and its drifting form (exercise 2.5)."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.control.policy import best
from robotd.learn.jit import kernel, kernel_with
from robotd.learn.rng import Rng, normal, reseed, restarts, seeded
from robotd.learn.spec import GOES_ON, Spec
from robotd.settings import Table
from robotd_sim.worlds.world import World, WorldSettings, resets, scores, steps


class Bandit(NamedTuple):
    mean: float
    spread: float
    noise: float
    drift: float
    means: Floats
    signals: Floats
    measures: Floats
    rng: Rng
    now: Scalars


class BanditSettings(WorldSettings):
    """`spread`, `noise` and `drift` are the standard deviations of arms, rewards and each step."""

    arms: int = Field(10, ge=1, le=10_000)
    mean: float = 0.0
    spread: float = Field(1.0, ge=0)
    noise: float = Field(1.0, ge=0)
    drift: float = Field(0.0, ge=0)
    default_agent: ClassVar[Table] = {"kind": "epsilon-greedy"}

    def build(self, seed: int) -> World:
        state = Bandit(
            self.mean,
            self.spread,
            self.noise,
            self.drift,
            np.zeros(self.arms),
            np.zeros(0),
            np.zeros(2),
            seeded(seed),
            scalars(top=0.0),
        )
        _restart(state, seed)
        spec = Spec((), tuple(f"arm_{arm}" for arm in range(self.arms)))
        return World(state, spec, ("reward", "optimal"))


@restarts.of(Bandit)
@kernel
def _restart(bandit: Bandit, seed: int) -> None:
    reseed(bandit.rng, seed)
    for arm in range(len(bandit.means)):
        bandit.means[arm] = bandit.mean + bandit.spread * normal(bandit.rng)
    bandit.now[0].top = best(bandit.means)[0]


@resets.of(Bandit)
@kernel
def _reset(bandit: Bandit) -> None:
    """There is nothing to see."""


@steps.of(Bandit)
@kernel_with(forceinline=True)
def _step(bandit: Bandit, action: int) -> tuple[float, int, int]:
    reward = bandit.means[action] + bandit.noise * normal(bandit.rng)
    bandit.measures[1] = bandit.means[action] == bandit.now[0].top
    if bandit.drift:
        for arm in range(len(bandit.means)):
            bandit.means[arm] += bandit.drift * normal(bandit.rng)
        bandit.now[0].top = best(bandit.means)[0]
    return reward, action, GOES_ON


@scores.of(Bandit)
@kernel_with(forceinline=True)
def _score(bandit: Bandit, agent: Any, reward: float) -> None:
    bandit.measures[0] = reward
