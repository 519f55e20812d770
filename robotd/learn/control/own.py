"""A user's own agent: a plain Python class, named by its import path."""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from pydantic import ConfigDict

from robotd.errors import UserError
from robotd.learn.agent import Agent, AgentSettings, Transition, ticks
from robotd.learn.arrays import Arrays, Floats
from robotd.learn.own import OwnPart, instantiate
from robotd.learn.spec import ASKED, CUT, NEXT, VECTOR, Spec

_GIVES_VECTORS = "gives vectors"


class _Outputs(NamedTuple):
    values: Floats
    predictions: Floats


class Own(_Outputs):
    """A compiled world that scores this agent sees only the two arrays."""

    instance: Any
    spec: Spec
    gives_vectors: Floats  # its one element is whether the last action was one


class OwnAgent(OwnPart, Agent):
    understands_vectors = True

    def snapshot(self, reuse: Arrays | None = None) -> Arrays:
        flag = {_GIVES_VECTORS: np.ones(1)} if self.state.gives_vectors[0] else {}
        return {**super().snapshot(), **flag}

    def restore(self, saved: Arrays) -> list[str]:
        self.state.gives_vectors[0] = _GIVES_VECTORS in saved
        return super().restore({name: a for name, a in saved.items() if name != _GIVES_VECTORS})


class OwnAgentSettings(AgentSettings):
    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        instance = instantiate(self.kind, (spec, seed), self.model_extra or {}, needs=["tick"])
        names = tuple(getattr(instance, "prediction_names", ()))
        state = Own(np.zeros(len(spec.actions) * hasattr(instance, "values")), np.zeros(len(names)))
        state.instance, state.spec, state.gives_vectors = instance, spec, np.zeros(1)
        agent = OwnAgent(state, (self.kind, spec.signals, spec.actions, spec.outputs))
        agent.prediction_names = names
        return agent


@ticks.of(Own)
def _tick(state: Own, transition: Transition) -> int:
    signals, reward, flow, asked, _, outputs, _ = transition
    instance, spec = state.instance, state.spec
    # It is told of the last action in the form in which it gives its own.
    if state.gives_vectors[0] or not spec.actions:
        action = instance.tick(signals.copy(), reward, outputs[ASKED].copy(), flow)
    else:
        action = instance.tick(signals.copy(), reward, max(asked, 0), flow if asked >= 0 else CUT)
    if len(state.values):
        state.values[:] = instance.values
    if len(state.predictions):
        state.predictions[:] = instance.predictions
    if isinstance(action, int | np.integer) and 0 <= action < len(spec.actions):
        state.gives_vectors[0] = False
        return int(action)
    with contextlib.suppress(TypeError, ValueError):
        vector = np.asarray(action)
        if spec.outputs and vector.size == len(spec.outputs) and vector.dtype.kind in "iuf":
            outputs[NEXT], state.gives_vectors[0] = vector.ravel(), True
            return VECTOR
    forms = [f"an int from 0 to {len(spec.actions) - 1}"] * bool(spec.actions)
    forms += [f"a number for each of: {', '.join(o.name for o in spec.outputs)}"] * bool(
        spec.outputs
    )
    raise UserError(
        f"{type(instance).__name__}.tick returned {action!r:.80}. Even when the flow is ENDED, it "
        f"must return {', or '.join(forms)}."
    )
