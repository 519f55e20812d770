"""What every agent is: a state of arrays, one compiled tick, and a handle for Python."""

import contextlib
import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Arrays, Floats
from robotd.learn.control.policy import greedy
from robotd.learn.jit import Method, inline, kernel_with
from robotd.learn.part import Part
from robotd.learn.spec import (
    APPLIED,
    ASKED,
    CUT,
    NEXT,
    OUTPUT_ROWS,
    VECTOR,
    Action,
    Outcome,
    Spec,
    TaskFault,
)
from robotd.settings import Settings

# How an agent is frozen, so that it neither learns nor explores.
FREEZES_ITSELF = 0  # its own tick knows of `freeze`
TAKES_BEST = 1  # it is told of cuts, and its action of highest value replaces the one it chose
STAYS_RANDOM = 2  # it is told of cuts, and goes on acting at random

_LARGEST_SOUND = 1e12  # a value, a prediction or an output beyond this has diverged


class Transition(NamedTuple):
    """An action, and the signals and reward that it led to.

    Predictions learn from `applied`. Controllers learn from `asked`, so that they find out that a
    refused action gains nothing.
    """

    signals: Floats
    reward: float
    flow: int  # GOES_ON, ENDED or CUT
    asked: int  # by the agent, or by a person driving
    applied: int  # what safety made of it
    outputs: Floats  # [(ASKED, APPLIED, NEXT), output]
    driven: bool  # `asked` was a person's


@Method
def ticks(state: Any, transition: Transition) -> int:
    """Learn from `transition`, and return the next action: a named one's index, or else VECTOR,
    after filling `transition.outputs[NEXT]`.

    The state's `predictions` and `values` (one for each named action) are then those of the new
    signals. Either may be empty.
    """
    raise NotImplementedError


@Method
def learns(state: Any) -> None:
    """The second half of a tick, for an agent whose updates should not delay its action."""


@Method
def hears(state: Any, press: float, age_s: float) -> None:
    """After a tick, take in a person's press that came `age_s` before that tick's end."""


tick, learn, hear = ticks.call, learns.call, hears.call


@kernel_with(forceinline=True)
def bounded(numbers: NDArray[Any]) -> bool:
    """Whether no number has diverged."""
    within = True
    for place in range(len(numbers)):
        within &= abs(numbers[place]) < _LARGEST_SOUND
    return within


@inline
def flow_if_frozen(freezing: int, flow: int) -> int:
    """The flow to tell a frozen agent of. Nothing is learned from a cut."""
    return flow if freezing == FREEZES_ITSELF else CUT


@inline
def takes_best_if_frozen(freezing: int, chosen: int, values: Floats) -> bool:
    """Whether the action that a frozen agent has `chosen` gives way to that of highest value."""
    return freezing == TAKES_BEST and chosen != VECTOR and len(values) > 0


class Agent(Part):
    spec: Spec
    behaviours: tuple[str, ...] = ()
    # `state.predictions` starts with these. The rest, a large set, are published as one array.
    prediction_names: tuple[str, ...] = ()
    set_names: tuple[str, ...] = ()
    # Whether its tick may be told of a VECTOR. If not, it is told of a cut instead.
    understands_vectors = False
    learns_later = False  # whether `learn` does anything
    frozen = False
    freezing = TAKES_BEST

    def tick(
        self,
        signals: Any,
        reward: float,
        applied: Action,
        flow: int,
        asked: Action | None = None,
        driven: bool = False,
    ) -> Action:
        """Both halves of a tick. Without `asked`, the applied action was the one asked for."""
        action = self.act(signals, reward, applied, flow, asked, driven)
        self.learn()
        return action

    def act(
        self,
        signals: Any,
        reward: float,
        applied: Action,
        flow: int,
        asked: Action | None = None,
        driven: bool = False,
    ) -> Action:
        """The first half of a tick, which returns the next action: see `ticks`."""
        asked, outputs = applied if asked is None else asked, self._outputs
        if outputs.size:
            outputs[ASKED], outputs[APPLIED] = self.spec.vector(asked), self.spec.vector(applied)
        indices = [VECTOR if isinstance(each, list) else int(each) for each in (asked, applied)]
        if VECTOR in indices and not self.understands_vectors:
            flow, indices = CUT, [0, 0]
        if self.frozen:
            flow = flow_if_frozen(self.freezing, flow)
        signals = np.ascontiguousarray(signals, np.float64).ravel()
        transition = Transition(
            signals, float(reward), int(flow), indices[0], indices[1], outputs, bool(driven)
        )
        action = self._tick(self.state, transition)
        if self.frozen and takes_best_if_frozen(self.freezing, action, self.state.values):
            return self._best(action)
        return outputs[NEXT].tolist() if action == VECTOR else action

    def _best(self, proposed: int) -> int:
        values = self.state.values
        if hasattr(self.state, "rng"):
            return greedy(values, self.state.rng)
        # A user's class breaks its own ties.
        return proposed if values[proposed] == values.max() else int(values.argmax())

    def learn(self) -> None:
        """The second half of a tick: see `learns`."""

    def relearning(self) -> contextlib.AbstractContextManager[None]:
        """Around calls of `act` on logged ticks. Afterwards it makes up for `learn`."""
        return contextlib.nullcontext()

    def unscored(self) -> contextlib.AbstractContextManager[None]:
        """Around ticks that were not lived for this agent's task, and so are not scored."""
        return contextlib.nullcontext()

    def recall(self, reward: float) -> None:
        """The next tick is from this agent's own log, and its task gave this reward for it."""

    def begin_test(self) -> None:
        """Count a task's frozen test from now."""

    def freeze(self, frozen: bool) -> None:
        """Act without learning or exploring, or else learn again. A cut must follow a thaw."""
        self.frozen = frozen

    def outcome(self) -> Outcome | None:
        """Of the last tick, if the agent has a task."""
        return None

    def fault(self) -> TaskFault | None:
        """Why the robot must be held after the last tick, if it must."""
        return None

    @functools.cached_property
    def _outputs(self) -> Floats:
        return np.zeros((OUTPUT_ROWS, len(self.spec.outputs)))

    @functools.cached_property
    def _tick(self) -> Callable[[Any, Transition], int]:
        return ticks.fixed_to(self.state, self._any_transition())

    def must_compile(self) -> bool:
        """Whether the first tick would have to wait for the compiler."""
        return ticks.must_compile(self.state, self._any_transition())

    def _any_transition(self) -> Transition:
        return Transition(np.zeros(0), 0.0, CUT, 0, 0, self._outputs, False)

    def healthy(self) -> bool:
        """Whether the last tick's numbers are fit to steer by."""
        state = self.state
        return bounded(state.predictions) and bounded(state.values) and bounded(self._outputs[NEXT])

    def restore(self, saved: Arrays) -> list[str]:
        self.clear_outputs()
        return super().restore(saved)

    def clear_outputs(self) -> None:
        """Drop the last vector, which may be one that diverged."""
        self._outputs[NEXT] = 0.0

    def top_up(self, newer: Agent, source: Agent) -> None:
        """After inheriting from `source`, a backup, take each part that fits as well in `newer`."""

    def meanings(self) -> dict[str, str]:
        """The `meaning` of each part, by the prefix of its arrays' names."""
        return {"": self.meaning()}

    def forget_parts(self, prefixes: tuple[str, ...]) -> None:
        """Note that these parts were left blank, so that no other agent inherits them."""

    @property
    def shown_s(self) -> float:
        """How much of a person's driving it has taken into a lesson."""
        return 0.0

    @property
    def changes_of_mind(self) -> int:
        """How often a person's presses have replaced one lesson with another."""
        return 0

    def restore_lesson(self) -> None:
        """Go back to the lesson that the last change of mind replaced."""

    def set_behaviour(self, name: str) -> None:
        """Take on one of `behaviours`."""

    def status(self) -> dict[str, Any]:
        """Plain values for the `status` topic."""
        return {}


class AgentSettings(Settings):
    """The `[agent]` table of the daemon, and each `[agents.NAME]` of an experiment."""

    kind: str

    def build(self, spec: Spec, seed: int) -> Agent:
        """A blank agent. Raises SettingsError if it cannot act in this world."""
        agent = self.new_agent(spec, seed)
        agent.spec = spec
        return agent

    @abstractmethod
    def new_agent(self, spec: Spec, seed: int) -> Agent: ...
