"""What every agent is: a state of arrays, one compiled tick, and a handle for Python."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotd.errors import UserError
from robotd.learn.arrays import Floats, named_arrays
from robotd.learn.jit import Method, kernel_with
from robotd.learn.spec import Spec
from robotd.settings import Settings


@Method
def ticks(state: Any, signals: Floats, reward: float, applied: int, flow: int) -> int:
    """Learn from `applied` having led to `signals` and `reward`, and choose the next action.

    `flow` is GOES_ON, ENDED or CUT. The state's `predictions` and `values` (one for each action)
    are then those of `signals`. Either may be empty.
    """
    raise NotImplementedError


tick = ticks.call


@kernel_with(forceinline=True)
def tame(outputs: NDArray[Any]) -> bool:
    """Whether no number has diverged."""
    within = True
    for place in range(len(outputs)):
        within &= abs(outputs[place]) < 1e12
    return within


class Agent:
    """Python's handle on an agent's state.

    `layout` is whatever gives the arrays their meaning, such as the features: what one agent
    learned fits another only if their layouts are equal.
    """

    behaviours: tuple[str, ...] = ()
    # `state.predictions` starts with these. The rest, a large set, are published as one array.
    prediction_names: tuple[str, ...] = ()
    set_names: tuple[str, ...] = ()

    def __init__(self, state: Any, layout: object) -> None:
        self.state = state
        self.layout = layout

    def tick(self, signals: Floats, reward: float, applied: int, flow: int) -> int:
        signals = np.ascontiguousarray(signals, np.float64).ravel()
        return self._tick(self.state, signals, float(reward), int(applied), int(flow))

    @functools.cached_property
    def _tick(self) -> Callable[[Any, Floats, float, int, int], int]:
        return ticks.fixed_to(self.state, np.zeros(0), 0.0, 0, 0)

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        """All that the agent knows. Copy them out to save it, and into them to restore it."""
        return named_arrays(self.state)

    def healthy(self) -> bool:
        """Whether the last tick's numbers are fit to steer by."""
        return tame(self.state.predictions) and tame(self.state.values)

    def inherit(self, old: "Agent") -> list[str]:
        """Take over what fits from an agent with other settings, and name what does not."""
        if type(old.state) is not type(self.state) or old.layout != self.layout:
            return ["everything learned, since the agent's kind or features changed"]
        copy_arrays(old.arrays(), self.arrays())
        return []

    def set_behaviour(self, name: str) -> None:
        raise UserError("this agent has no behaviours to choose from.")

    def status(self) -> dict[str, Any]:
        """Plain values for the `status` topic."""
        return {}


class AgentSettings(Settings):
    """The `[agent]` table of the daemon, and each `[agents.NAME]` of an experiment."""

    kind: str

    @abstractmethod
    def build(self, spec: Spec, seed: int) -> Agent:
        """A blank agent. Raises SettingsError if it cannot act in this world."""


def copy_arrays(source: Mapping[str, NDArray[Any]], target: Mapping[str, NDArray[Any]]) -> None:
    for name, array in target.items():
        array[...] = source[name]
