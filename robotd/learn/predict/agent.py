"""An agent that acts by fixed probabilities and learns to predict its signals or its reward."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.agent import Agent, Transition, tick, ticks
from robotd.learn.arrays import Floats, Indices, Singles, constant, copy_arrays
from robotd.learn.grid import DiscreteSettings
from robotd.learn.jit import Method, inline, kernel
from robotd.learn.part import Part
from robotd.learn.predict.blend import Blend, forecast, new_blend
from robotd.learn.predict.predictor import predict
from robotd.learn.predict.settings import Predictor, PredictorSettings, weights_of
from robotd.learn.rng import Rng, seeded, uniform
from robotd.learn.spec import CUT, ENDED, GOES_ON, Spec
from robotd.learn.tiles import Group, Tiles, encode, table_of, tile_coder
from robotd.settings import suggest

_SUM_TOLERANCE = 0.01  # so that a user may write thirds as 0.333


class Linear(NamedTuple):
    """Predictions that are sums of weights, over tiles or over the world's own features."""

    indexed: bool  # the signals are the active features
    tiles: Tiles
    active: Indices
    predictor: Predictor
    cumulants: Singles
    discounts: Singles
    ratios: Singles


class Predicting(NamedTuple):
    learner: Linear | Blend
    observed: Floats  # the signals, then the reward
    asked: Indices  # [prediction], into `observed`
    gammas: Floats
    policy: Floats  # [action], summed over it and all before it
    ratios: Floats  # [action]
    predictions: Floats
    values: Floats
    rng: Rng


class PredictingAgent(Agent):
    def __init__(self, state: Predicting, layout: object, names: list[str], rule: str) -> None:
        super().__init__(state, layout)
        self.prediction_names, self._rule = tuple(names), rule

    def inherit(self, old: Part) -> list[str]:
        """Weights outlive a change of method, though traces and learned step sizes do not."""
        if not isinstance(old, PredictingAgent) or not self.fit(old):
            return ["everything learned, since the agent's kind, features or questions changed"]
        weights = weights_of(old.state.learner.predictor)
        mine, theirs = self.arrays(), old.arrays()
        if old._rule != self._rule or _shapes(mine) != _shapes(theirs):
            mine = {name: array for name, array in mine.items() if ".predictor." not in name}
            self.state.learner.predictor.weights[:] = weights
        copy_arrays(theirs, mine)
        return []


class PredictingSettings(PredictorSettings, DiscreteSettings):
    """Where `predict`, `gamma`, `policy` or `target` is None, the world's task gives it."""

    predict: list[str] | None = Field(None, min_length=1)
    gamma: float | None = Field(None, ge=0, le=1)
    policy: list[float] | None = None
    target: list[float] | None = None
    inputs: list[str] | None = None  # every signal by default
    blend: bool = False
    tilings: int = Field(4, ge=1, le=1024)  # on each input
    tiles: int = Field(8, ge=1, le=1 << 20)

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        task, known = spec.prediction_task, [*spec.signal_names, "reward"]
        subjects = self.predict or task.predict
        horizons = task.gammas if self.gamma is None else (self.gamma,)
        inputs = list(spec.signal_names) if self.inputs is None else spec.expand(self.inputs)
        for name in (*subjects, *inputs):
            if name not in known:
                raise SettingsError(f"there is no signal {name!r}. {suggest(name, known)}")
        names = [f"{name}@{gamma:.12g}" for name in subjects for gamma in horizons]
        asked = constant([known.index(name) for name in subjects for _ in horizons], np.int32)
        gammas = np.tile(np.array(horizons, float), len(subjects))
        if gammas.max() == 1 and not spec.episodic:
            raise SettingsError("gamma must be under 1 in a world without episodes.")

        policy = _probabilities("policy", self.policy or task.policy, spec)
        target = _probabilities("target", self.target or task.target or tuple(policy), spec)
        if (target[policy == 0] > 0).any():
            raise SettingsError("`target` takes an action that `policy` never does.")
        ratios = np.divide(target, policy, out=np.zeros_like(policy), where=policy > 0).round(12)
        if self.blend and (spec.episodic or ratios.max() > 1):
            raise SettingsError("`blend` needs a world without episodes, and no `target`.")

        learner: Linear | Blend
        if self.blend:
            places = [known.index(name) for name in inputs]
            learner = new_blend(self, len(known), places, asked, gammas, seed)
        else:
            learner = self._linear(spec, inputs, gammas, float(ratios.max()))
        state = Predicting(
            learner,
            np.zeros(len(known)),
            asked,
            constant(gammas),
            constant(np.cumsum(policy)),
            constant(ratios),
            np.zeros(len(names)),
            np.zeros(0),
            seeded(seed),
        )
        features = self.blend or (self.tilings, self.tiles)
        layout = (spec.signals, inputs, features, names, target.tolist())
        return PredictingAgent(state, layout, names, self.step_size)

    def _linear(self, spec: Spec, inputs: list[str], gammas: Floats, ratio: float) -> Linear:
        initial = spec.prediction_task.weights
        groups = [Group((name,), self.tilings, self.tiles) for name in inputs if not initial]
        if spec.tabular and groups:
            groups = [table_of(inputs)]
        tiles = tile_coder(spec.signals, groups or [Group((), 1, 1)])
        active = len(spec.signals) if initial else len(tiles.first)
        features = len(initial) or tiles.features
        predictor = self.predictor(features, active, gammas, ratio, tiled=not initial)
        predictor.weights[: len(initial)] = np.reshape(initial, (-1, 1))
        rows = np.zeros((3, len(gammas)), np.float32)
        return Linear(bool(initial), tiles, np.zeros(active, np.int32), predictor, *rows)


def _probabilities(key: str, given: list[float] | tuple[float, ...], spec: Spec) -> Floats:
    chances = np.array(given or [1 / len(spec.actions)] * len(spec.actions))
    sound = chances.min() >= 0 and abs(chances.sum() - 1) <= _SUM_TOLERANCE
    if len(chances) != len(spec.actions) or not sound:
        raise SettingsError(
            f"`{key}` needs a probability for each of {', '.join(spec.actions)}, with a sum of 1."
        )
    return np.asarray(chances / chances.sum())


def _shapes(arrays: Any) -> dict[str, object]:
    return {name: array.shape for name, array in arrays.items()}


@Method
def _learns(learner: Any, state: Predicting, ratio: float, flow: int) -> None:
    """Learn from `state.observed`, and fill `state.predictions`."""


_learn = _learns.call


@ticks.of(Predicting)
@kernel
def _tick(state: Predicting, transition: Transition) -> int:
    signals, reward, flow, _, applied, _, _ = transition
    for signal in range(len(signals)):
        state.observed[signal] = signals[signal]
    state.observed[-1] = reward
    _learn(state.learner, state, 0.0 if flow == CUT else state.ratios[applied], flow)
    action, draw = 0, uniform(state.rng)
    while action < len(state.policy) - 1 and draw >= state.policy[action]:
        action += 1
    return action


@_learns.of(Linear)
@inline
def _learn_linear(linear: Linear, state: Predicting, ratio: float, flow: int) -> None:
    if linear.indexed:
        for place in range(len(linear.active)):
            linear.active[place] = state.observed[place]
    else:
        encode(linear.tiles, state.observed, linear.active)
    for p in range(len(state.asked)):
        linear.cumulants[p], linear.ratios[p] = state.observed[state.asked[p]], ratio
        linear.discounts[p] = state.gammas[p] * (flow != ENDED)
    cumulants, discounts = linear.cumulants, linear.discounts
    predict(linear.predictor, linear.active, cumulants, discounts, linear.ratios, flow == CUT)
    for p in range(len(state.asked)):
        state.predictions[p] = linear.predictor.predictions[p]


@_learns.of(Blend)
@inline
def _learn_blend(blend: Blend, state: Predicting, ratio: float, flow: int) -> None:
    forecast(blend, state.observed, state.asked, state.gammas, flow == CUT, state.predictions)


@kernel
def tick_rows(state: Any, rows: Floats, predictions: Floats) -> None:
    """Tick through a stream's next `rows` of signals, and write what each led to predicting."""
    for row in range(len(rows)):
        tick(state, Transition(rows[row], 0.0, GOES_ON, 0, 0, rows[:0], False))
        for p in range(predictions.shape[1]):
            predictions[row, p] = state.predictions[p]
