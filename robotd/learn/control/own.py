"""A user's own agent: a plain Python class, named by its import path."""

import inspect
import operator
import sys
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from pydantic import ConfigDict

from robotd.errors import SettingsError, UserError
from robotd.learn.agent import Agent, AgentSettings, ticks
from robotd.learn.arrays import Arrays, Floats
from robotd.learn.control import attributes
from robotd.learn.spec import Signal, Spec, Task
from robotd.settings import load_object

_ATTRIBUTES = "other attributes"  # the name in a snapshot of all that is not an array


class _Outputs(NamedTuple):
    values: Floats
    predictions: Floats


class Own(_Outputs):
    """A compiled world that scores this agent sees only the two arrays."""

    instance: Any
    actions: int


class OwnAgent(Agent):
    """Unless the class has `arrays()`, a snapshot holds every attribute that it has changed.

    One that is as its constructor left it, such as a step size, follows the code and the settings.
    """

    def __init__(self, state: Own, kind: str, spec: Spec) -> None:
        self._instance = instance = state.instance
        module = vars(sys.modules.get(type(instance).__module__, sys))
        self._classes = {each.__name__: each for each in module.values() if isinstance(each, type)}
        self._classes |= {each.__name__: each for each in (Spec, Signal, Task)}
        self._shapes = {name: array.shape for name, array in self.arrays().items()}
        self._blank = self._packed_attributes()
        self._sizes = {name: _size(getattr(instance, name)) for name in self._blank}
        super().__init__(state, (kind, spec, self._shapes, self._sizes))

    def arrays(self) -> Arrays:
        if hasattr(self._instance, "arrays"):
            return dict(self._instance.arrays())
        return {
            name: array
            for name, array in self._attributes().items()
            if isinstance(array, np.ndarray) and array.flags.writeable and not array.dtype.hasobject
        }

    def snapshot(self, reuse: Arrays | None = None) -> Arrays:
        changed = {
            name: [self._sizes.get(name), data]
            for name, data in self._packed_attributes().items()
            if data != self._blank.get(name)
        }
        arrays = {name: array.copy() for name, array in self._fixed_arrays().items()}
        if changed:
            arrays[_ATTRIBUTES] = np.frombuffer(msgpack.packb(changed), np.uint8)
        return arrays

    def restore(self, saved: Arrays) -> list[str]:
        arrays = dict(saved)
        changed = msgpack.unpackb(arrays.pop(_ATTRIBUTES).tobytes()) if _ATTRIBUTES in saved else {}
        misfits = super().restore(arrays)
        resized = [name for name, (size, _) in changed.items() if size != self._sizes.get(name)]
        # An index into a table that has since been resized would be out of its range.
        if {*misfits, *resized} & {*self._shapes, *self._blank}:
            return [*misfits, *changed]
        for name, data in (self._blank | {n: data for n, (_, data) in changed.items()}).items():
            try:
                value = attributes.unpack(data, getattr(self._instance, name, None), self._classes)
                setattr(self._instance, name, value)
            except TypeError:
                misfits.append(name)
        return misfits

    def _attributes(self) -> dict[str, Any]:
        slots = (
            name
            for kind in type(self._instance).__mro__
            for name in vars(kind).get("__slots__", ())
        )
        names = [*getattr(self._instance, "__dict__", ()), *slots]
        return {name: getattr(self._instance, name, None) for name in names}

    def _fixed_arrays(self) -> Arrays:
        """Those that a blank agent has too, with the same shapes."""
        return {name: a for name, a in self.arrays().items() if a.shape == self._shapes.get(name)}

    def _packed_attributes(self) -> dict[str, bytes]:
        packed, unsaved, fixed = {}, [], self._fixed_arrays()
        for name, value in (
            {} if hasattr(self._instance, "arrays") else self._attributes()
        ).items():
            if name not in fixed and not attributes.is_code(value):
                try:
                    packed[name] = attributes.pack(value, self._classes)
                except TypeError:
                    unsaved.append(name)
        self.unsaved = tuple(unsaved)
        return packed


def _size(value: object) -> list[int] | None:
    """The lengths of a list, of its first item, and so on down."""
    if not isinstance(value, list | np.ndarray) or not getattr(value, "ndim", 1):
        return None
    return [len(value), *(_size(value[0]) or ())] if len(value) else None


class OwnAgentSettings(AgentSettings):
    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")

    def build(self, spec: Spec, seed: int) -> Agent:
        instance = instantiate(self.kind, (spec, seed), self.model_extra or {}, needs=["tick"])
        names = tuple(getattr(instance, "prediction_names", ()))
        state = Own(np.zeros(len(spec.actions) * hasattr(instance, "values")), np.zeros(len(names)))
        state.instance, state.actions = instance, len(spec.actions)
        agent = OwnAgent(state, self.kind, spec)
        agent.prediction_names = names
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
