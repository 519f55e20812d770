"""Agents that pick among a few actions, and the grid that lets them give continuous ones."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.agent import (
    FREEZES_ITSELF,
    Agent,
    AgentSettings,
    Transition,
    bounded,
    flow_if_frozen,
    takes_best_if_frozen,
    tick,
    ticks,
)
from robotd.learn.arrays import Arrays, Floats, Scalars, constant, scalars
from robotd.learn.control.policy import greedy
from robotd.learn.jit import inline, kernel
from robotd.learn.part import Fit, Part
from robotd.learn.spec import APPLIED, ASKED, NEXT, VECTOR, Spec

_USUAL_POINTS = 3  # both ends of an output's range, and the middle
_MAX_ACTIONS = 1024  # as many as the widest layer of a network


class OnGrid(NamedTuple):
    agent: Any  # the state of one whose actions are the rows of `vectors`
    freezing: int  # that agent's
    points: int  # along each output
    vectors: Floats  # [action, output], from every output's low end to every output's high end
    values: Floats  # empty, since the agent's own are not those of the world's named actions
    predictions: Floats
    now: Scalars


class DiscreteSettings(AgentSettings):
    """It picks among the world's named actions, or among `grid` values of each of its outputs."""

    grid: int | None = Field(None, ge=2, le=_MAX_ACTIONS)

    def build(self, spec: Spec, seed: int) -> Agent:
        if spec.actions and not self.grid:
            return super().build(spec, seed)
        if not spec.outputs:
            raise SettingsError("`grid` is for continuous actions, and this world has none.")
        points, outputs = self.grid or _USUAL_POINTS, len(spec.outputs)
        if points**outputs > _MAX_ACTIONS:
            raise SettingsError(
                f"a grid of {points} points along each of {outputs} outputs is over the limit of "
                f"{_MAX_ACTIONS:,} actions. Lower `grid`, or use the actor-critic."
            )
        axes = (np.linspace(output.low, output.high, points).tolist() for output in spec.outputs)
        vectors = tuple(itertools.product(*axes))
        named = spec._replace(actions=tuple(map(str, vectors)), vectors=vectors)
        return GridAgent(super().build(named, seed), points, spec)


class GridAgent(Agent):
    """Wraps `discrete`, which holds all that is learned, so that its actions become vectors."""

    state: OnGrid
    understands_vectors = True
    freezing = FREEZES_ITSELF

    def __init__(self, discrete: Agent, points: int, spec: Spec) -> None:
        state = OnGrid(
            discrete.state,
            discrete.freezing,
            points,
            constant(discrete.spec.vectors),
            np.zeros(0),
            discrete.state.predictions,
            scalars(frozen=False),
        )
        super().__init__(state, discrete.layout)
        self.discrete, self.spec, self.version = discrete, spec, discrete.version
        self.prediction_names = discrete.prediction_names

    def freeze(self, frozen: bool) -> None:
        self.frozen = self.state.now[0].frozen = frozen
        self.discrete.freeze(frozen)

    def arrays(self) -> Arrays:
        return self.discrete.arrays()

    def fit(self, old: Part) -> Fit:
        return self.discrete.fit(old.discrete) if isinstance(old, GridAgent) else Fit.NONE

    def inherit(self, old: Part) -> list[str]:
        if isinstance(old, GridAgent):
            return self.discrete.inherit(old.discrete)
        return super().inherit(old)


@ticks.of(OnGrid)
@kernel
def _tick(state: OnGrid, transition: Transition) -> int:
    signals, reward, flow, _, _, outputs, driven = transition
    frozen, values = state.now[0].frozen, state.agent.values
    asked, applied = _nearest(state, outputs[ASKED]), _nearest(state, outputs[APPLIED])
    flow = flow_if_frozen(state.freezing, flow) if frozen else flow
    action = tick(state.agent, Transition(signals, reward, flow, asked, applied, outputs, driven))
    if frozen and takes_best_if_frozen(state.freezing, action, values):
        action = greedy(values, state.agent.rng)
    # Nobody else sees these values, so the vector must show that they have diverged.
    sound = bounded(values)
    for output in range(outputs.shape[1]):
        outputs[NEXT, output] = state.vectors[action, output] if sound else math.nan
    return VECTOR


@inline
def _nearest(state: OnGrid, vector: Floats) -> int:
    action = 0
    for output in range(len(vector)):
        low, high = state.vectors[0, output], state.vectors[-1, output]
        share = (min(vector[output], high) - low) / (high - low) if vector[output] > low else 0.0
        action = action * state.points + int(share * (state.points - 1) + 0.5)
    return action
