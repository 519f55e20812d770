"""The state-less tracking problem (Jacobsen et al. 2019): a random walk seen through noise."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from robotd.learn.arrays import Floats, Scalars, constant, scalars
from robotd.learn.jit import kernel
from robotd.learn.rng import Rng, normal, seeded
from robotd.learn.spec import GOES_ON, PredictionTask, Spec
from robotd.settings import Table
from robotd_sim.worlds.world import World, WorldSettings, resets, scores, steps

MEASURES = ("squared_error", "optimal_squared_error", "step_size", "optimal_step_size")
_ERROR, _OPTIMAL_ERROR, _STEP_SIZE, _OPTIMAL_STEP_SIZE = range(len(MEASURES))
_FIT_RATE = 0.02  # of the running means from which an agent's step size is estimated
_Deviations = Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=1)]


class Tracking(NamedTuple):
    noise: Floats
    drift: Floats
    phase_steps: int
    signals: Floats
    measures: Floats
    rng: Rng
    now: Scalars


class TrackingSettings(WorldSettings):
    """`noise` and `drift` are standard deviations, one for each phase. Each list cycles."""

    noise: _Deviations = Field([1, 1, 2, 0.5])
    drift: _Deviations = Field([0.1, 1, 0.05, 1])
    phase_steps: int = Field(20_000, ge=1, le=10**12)
    default_agent: ClassVar[Table] = {"kind": "td", "step_size": "adagain"}

    def build(self, seed: int) -> World:
        scoring = dict.fromkeys(("mean", "variance", "guess", "error", "moved", "square"), 0.0)
        now = scalars(steps=0, walk=0.0, **scoring)
        noise, drift = constant(self.noise), constant(self.drift)
        state = Tracking(
            noise, drift, self.phase_steps, np.zeros(0), np.zeros(len(MEASURES)), seeded(seed), now
        )
        return World(
            state, Spec((), ("wait",), prediction_task=PredictionTask(gammas=(0.0,))), MEASURES
        )


@resets.of(Tracking)
@kernel
def _reset(world: Tracking) -> None:
    """There is nothing to see: the observation is the reward."""


@steps.of(Tracking)
@kernel
def _step(world: Tracking, action: int) -> tuple[float, int, int]:
    now = world.now[0]
    phase = now.steps // world.phase_steps
    noise, drift = world.noise[phase % len(world.noise)], world.drift[phase % len(world.drift)]
    now.steps += 1
    now.walk += drift * normal(world.rng)
    seen = now.walk + noise * normal(world.rng)

    # The optimum is a Kalman filter that is told each phase's deviations.
    now.variance += drift**2
    gain = now.variance / (now.variance + noise**2) if noise else 1.0
    world.measures[_OPTIMAL_ERROR], world.measures[_OPTIMAL_STEP_SIZE] = (
        (seen - now.mean) ** 2,
        gain,
    )
    now.mean += gain * (seen - now.mean)
    now.variance *= 1 - gain
    return seen, action, GOES_ON


@scores.of(Tracking)
@kernel
def _score(world: Tracking, agent: Any, reward: float) -> None:
    now = world.now[0]
    guess = agent.predictions[0] if len(agent.predictions) else math.nan
    # Any agent's step size shows in how far its errors move its guess, here by least squares.
    now.moved += _FIT_RATE * ((guess - now.guess) * now.error - now.moved)
    now.square += _FIT_RATE * (now.error**2 - now.square)
    now.guess, now.error = guess, reward - guess
    world.measures[_ERROR], world.measures[_STEP_SIZE] = now.error**2, now.moved / now.square
