"""What every agent is: a state of arrays, one compiled tick, and a handle for Python."""

import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotd.errors import UserError
from robotd.learn.arrays import Arrays, Floats, named_arrays
from robotd.learn.jit import Method, kernel_with
from robotd.learn.spec import Spec
from robotd.settings import Settings


@Method
def ticks(state: Any, signals: Floats, reward: float, applied: int, flow: int, asked: int) -> int:
    """Learn from an action having led to `signals` and `reward`, and choose the next action.

    `asked` is the action that the agent, or a person driving, asked for. `applied` is the one that
    safety allowed. Predictions learn from `applied`. Controllers learn from `asked`, so that they
    find out that a refused action gains nothing.

    `flow` is GOES_ON, ENDED or CUT. The state's `predictions` and `values` (one for each action)
    are then those of `signals`. Either may be empty.
    """
    raise NotImplementedError


tick = ticks.call


@kernel_with(forceinline=True)
def bounded(outputs: NDArray[Any]) -> bool:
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
    unsaved: tuple[str, ...] = ()  # attributes that the last snapshot could not hold

    def __init__(self, state: Any, layout: object) -> None:
        self.state = state
        self.layout = layout

    def tick(
        self, signals: Floats, reward: float, applied: int, flow: int, asked: int | None = None
    ) -> int:
        """As `ticks`. Without `asked`, the applied action is the one that was asked for."""
        signals = np.ascontiguousarray(signals, np.float64).ravel()
        asked = applied if asked is None else asked
        return self._tick(self.state, signals, float(reward), int(applied), int(flow), int(asked))

    @functools.cached_property
    def _tick(self) -> Callable[[Any, Floats, float, int, int, int], int]:
        return ticks.fixed_to(self.state, np.zeros(0), 0.0, 0, 0, 0)

    def arrays(self) -> Arrays:
        """The arrays that hold what the agent knows, themselves and not copies."""
        return named_arrays(self.state)

    def healthy(self) -> bool:
        """Whether the last tick's numbers are fit to steer by."""
        return bounded(self.state.predictions) and bounded(self.state.values)

    def snapshot(self, reuse: Arrays | None = None) -> Arrays:
        """A copy of all that the agent knows. `reuse` is an earlier one, to write over."""
        if not reuse:
            return {name: array.copy() for name, array in self.arrays().items()}
        copy_arrays(self.arrays(), reuse)
        return reuse

    def restore(self, saved: Arrays) -> list[str]:
        """Take on a snapshot, and name its arrays that do not fit.

        Arrays and record fields are matched by name. Any that the snapshot lacks, as when the
        code has gained them since, keep their values.
        """
        arrays, misfits = self.arrays(), []
        for name, old in saved.items():
            array = arrays.get(name)
            if array is None or array.shape != old.shape:
                misfits.append(name)
            elif array.dtype == old.dtype:
                array[...] = old
            elif array.dtype.names and old.dtype.names:
                for field in set(array.dtype.names) & set(old.dtype.names):
                    array[field] = old[field]
            elif np.can_cast(old.dtype, array.dtype, "same_kind"):
                array[...] = old
            else:
                misfits.append(name)
        return misfits

    def fits(self, old: "Agent") -> bool:
        """Whether anything that `old` learned can be taken over."""
        return type(old.state) is type(self.state) and old.layout == self.layout

    def inherit(self, old: "Agent") -> list[str]:
        """Take over what fits from an agent with other settings, and name what does not.

        Whatever `old` has no counterpart for stays as it is.
        """
        if not self.fits(old):
            return ["everything learned, since the agent's kind or features changed"]
        return self.restore(old.snapshot())

    @property
    def changes_of_mind(self) -> int:
        """How often a person's presses have replaced one lesson with another."""
        return 0

    def restore_lesson(self) -> None:
        """Go back to the lesson that the last change of mind replaced."""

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


def copy_arrays(source: Arrays, target: Arrays) -> None:
    for name, array in target.items():
        array[...] = source[name]
