"""A user's own world: a plain Python class, named by its import path."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ConfigDict

from robotd.errors import SettingsError, UserError
from robotd.learn.arrays import Floats
from robotd.learn.own import instantiate
from robotd.learn.spec import APPLIED, ASKED, CUT, ENDED, GOES_ON, NEXT, VECTOR, Spec
from robotd_sim.worlds.world import EpisodicSettings, World, resets, scores, steps


@dataclass
class PythonWorld:
    """Its state is the instance's own, and is in no checkpoint."""

    instance: Any
    signals: Floats
    measures: Floats
    spec: Spec
    outputs: Floats


class OwnWorldSettings(EpisodicSettings):
    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")

    def build(self, seed: int) -> World:
        keys = self.model_extra or {}
        instance = instantiate(self.kind, (seed,), keys, needs=["spec", "reset", "step"])
        return python_world(instance, self.cutoff)


def python_world(instance: Any, cutoff: int) -> World:
    spec, name = instance.spec, type(instance).__name__
    if not isinstance(spec, Spec) or not (spec.actions or spec.outputs):
        raise SettingsError(
            f"{name}.spec must be a robotd.learn.spec.Spec, with actions or outputs."
        )
    if (
        spec.actions
        and spec.outputs
        and np.shape(spec.vectors) != (len(spec.actions), len(spec.outputs))
    ):
        raise SettingsError(f"{name}.spec has actions and outputs, so it needs each one's vector.")
    for signal in (*spec.signals, *spec.outputs):
        if not -math.inf < signal.low < signal.high < math.inf:
            raise SettingsError(f"{name}: {signal.name} needs finite bounds, low < high.")
    if spec.tabular and any(s.low % 1 or s.high % 1 or s.log for s in spec.signals):
        raise SettingsError(f"{name} is tabular, so its signals need whole bounds, and no `log`.")
    measures = () if spec.episodic else ("reward",)
    state = PythonWorld(
        instance,
        np.zeros(len(spec.signals)),
        np.zeros(len(measures)),
        spec,
        np.zeros((3, len(spec.outputs))),
    )
    return World(state, spec, measures, cutoff)


@resets.of(PythonWorld)
def _reset(world: PythonWorld) -> None:
    _see(world, world.instance.reset())


@steps.of(PythonWorld)
def _step(world: PythonWorld, action: int) -> tuple[float, int, int]:
    given: int | Floats = action
    if outputs := world.spec.outputs:
        asked = world.outputs[NEXT].tolist() if action == VECTOR else world.spec.vector(action)
        # For a few numbers, NumPy's own `nan_to_num` and `clip` take ten times as long.
        pairs = zip(asked, outputs, strict=True)
        given = np.array(
            [min(max(0 if math.isnan(a) else a, o.low), o.high) for a, o in pairs], float
        )
        world.outputs[ASKED], world.outputs[APPLIED] = asked, given
    match world.instance.step(given):
        case (signals, reward, ended, *rest) if len(rest) < 2 and math.isfinite(reward):
            _see(world, signals)
            return float(reward), action, ENDED if ended else CUT if any(rest) else GOES_ON
        case other:
            raise UserError(
                f"{type(world.instance).__name__}.step returned {other!r:.80}. It must return "
                "(signals, a finite reward, ended) or (signals, reward, ended, cut off)."
            )


@scores.of(PythonWorld)
def _score(world: PythonWorld, agent: Any, reward: float) -> None:
    world.measures[:] = reward


def _see(world: PythonWorld, signals: Any) -> None:
    seen = np.asarray(signals).ravel()
    if signals is None or len(seen) != len(world.signals):
        raise UserError(
            f"{type(world.instance).__name__} gave the signals {signals!r:.80}, "
            f"but its spec names {len(world.signals)}."
        )
    world.signals[:] = seen
