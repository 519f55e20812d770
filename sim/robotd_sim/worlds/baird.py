"""Baird's counterexample (Sutton & Barto 2018, section 11.2), for prediction and for control.

*Dashed* leads to any of the six upper states and *solid* to the lower one. There is no reward.
The world takes dashed six times in seven, whatever the agent chooses.
"""

import math
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Scalars, constant, scalars
from robotd.learn.jit import inline, kernel
from robotd.learn.rng import Rng, below, seeded
from robotd.learn.spec import GOES_ON, PredictionTask, Signal, Spec
from robotd.settings import Table
from robotd_sim.worlds.world import World, WorldSettings, resets, scores, steps

GAMMA = 0.99
STATES, LOWER = 7, 6
DASHED, SOLID = range(2)
# Each state's features, where a repeat counts twice: v(upper i) = 2wᵢ + w₈, v(lower) = w₇ + 2w₈.
FEATURES = [(upper, upper, 7) for upper in range(LOWER)] + [(6, 7, 7)]
WEIGHTS = (1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 10.0, 1.0)


class Baird(NamedTuple):
    control: bool
    views: Floats  # [state, signal]
    estimates: Floats  # [state, action], the agent's on its last visit; for prediction, all solid
    signals: Floats
    measures: Floats
    rng: Rng
    now: Scalars


class BairdSettings(WorldSettings):
    form: Literal["prediction", "control"] = "prediction"
    default_agent: ClassVar[Table] = {"kind": "tdrc"}

    def build(self, seed: int) -> World:
        control, views = self.form == "control", np.array(FEATURES)
        task = PredictionTask(
            gammas=(GAMMA,), policy=(6 / 7, 1 / 7), target=(0.0, 1.0), weights=WEIGHTS
        )
        if control:  # a block of features for each action, and dashed has one for each state
            solid = [np.bincount(features, minlength=8) for features in FEATURES]
            views, task = np.hstack([np.eye(STATES, 8), solid]), task._replace(weights=())
        signals = tuple(Signal(f"x{i + 1}", 0, views.max()) for i in range(views.shape[1]))
        state = Baird(
            *(control, constant(views), np.full((STATES, 2), np.nan), np.zeros(len(signals))),
            *(np.zeros(2), seeded(seed), scalars(state=LOWER, left=LOWER)),
        )
        spec = Spec(signals, ("dashed", "solid"), prediction_task=task)
        return World(state, spec, ("projected_error", "value_error"))


@resets.of(Baird)
@kernel
def _reset(world: Baird) -> None:
    for signal in range(len(world.signals)):
        world.signals[signal] = world.views[world.now[0].state, signal]


@steps.of(Baird)
@kernel
def _step(world: Baird, action: int) -> tuple[float, int, int]:
    now = world.now[0]
    now.left, now.state = now.state, below(world.rng, STATES)
    _reset(world)
    return 0.0, SOLID if now.state == LOWER else DASHED, GOES_ON


@scores.of(Baird)
@kernel
def _score(world: Baird, agent: Any, reward: float) -> None:
    """Root mean squares. The features can fit any values, so the projection changes nothing."""
    estimates = world.estimates
    for action in range(2):
        if world.control and len(agent.values):
            estimates[world.now[0].left, action] = agent.values[action]
        elif len(agent.predictions):
            estimates[world.now[0].left, action] = agent.predictions[0]
    upper = 0.0
    for state in range(LOWER):
        upper += _best(estimates, state) / LOWER
    targets = GAMMA * upper, GAMMA * _best(estimates, LOWER)
    shares = (6 / 7, 1 / 7) if world.control else (0.0, 1.0)
    bellman = value = 0.0
    for state in range(STATES):
        for action in range(2):
            bellman += shares[action] * (targets[action] - estimates[state, action]) ** 2
            value += shares[action] * estimates[state, action] ** 2
    world.measures[0], world.measures[1] = math.sqrt(bellman / STATES), math.sqrt(value / STATES)


@inline
def _best(estimates: Floats, state: int) -> float:
    return float(max(estimates[state, DASHED], estimates[state, SOLID]))
