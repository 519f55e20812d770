"""A user's own agent: a plain Python class, named by its import path."""

import inspect
import operator
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict

from robotd.errors import SettingsError, UserError
from robotd.learn.agent import Agent, AgentSettings, ticks
from robotd.learn.arrays import Floats
from robotd.learn.spec import Spec
from robotd.settings import load_object


class _Outputs(NamedTuple):
    values: Floats
    predictions: Floats


class Own(_Outputs):
    """A compiled world that scores this agent sees only the two arrays."""

    instance: Any
    actions: int


class OwnAgent(Agent):
    def arrays(self) -> Mapping[str, NDArray[Any]]:
        instance = self.state.instance
        if hasattr(instance, "arrays"):
            return dict(instance.arrays())
        return {
            name: array
            for name, array in vars(instance).items()
            if isinstance(array, np.ndarray) and array.flags.writeable and not array.dtype.hasobject
        }


class OwnAgentSettings(AgentSettings):
    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")

    def build(self, spec: Spec, seed: int) -> Agent:
        instance = instantiate(self.kind, (spec, seed), self.model_extra or {}, needs=["tick"])
        names = tuple(getattr(instance, "prediction_names", ()))
        state = Own(np.zeros(len(spec.actions) * hasattr(instance, "values")), np.zeros(len(names)))
        state.instance, state.actions = instance, len(spec.actions)
        agent = OwnAgent(state, None)
        shapes = {name: array.shape for name, array in agent.arrays().items()}
        agent.layout, agent.prediction_names = (self.kind, spec, shapes), names
        return agent


def instantiate(path: str, given: tuple[Any, ...], keys: dict[str, Any], needs: list[str]) -> Any:
    """An instance of the class at `path`, which may be in a module of the current folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    make = load_object(path)
    try:
        inspect.signature(make).bind(*given, **keys)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"{path} does not fit its settings: {error}.") from None
    instance = make(*given, **keys)
    if missing := [name for name in needs if not hasattr(instance, name)]:
        raise SettingsError(f"{path} has no `{missing[0]}`. It needs: {', '.join(needs)}.")
    return instance


@ticks.of(Own)
def _tick(state: Own, signals: Floats, reward: float, applied: int, flow: int, asked: int) -> int:
    instance = state.instance
    action = instance.tick(signals.copy(), reward, asked, flow)
    if not isinstance(action, int | np.integer) or not 0 <= action < state.actions:
        raise UserError(
            f"{type(instance).__name__}.tick returned {action!r}. "
            f"It must return an int from 0 to {state.actions - 1}, even when the flow is ENDED."
        )
    if len(state.values):
        state.values[:] = instance.values
    if len(state.predictions):
        state.predictions[:] = instance.predictions
    return operator.index(action)
