"""What passes between a world and an agent. Importing this loads neither NumPy nor numba."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

# How the stream reached the signals that a tick is given.
GOES_ON = 0  # by the applied action, from the last tick's signals
ENDED = 1  # likewise, and the episode is over; a CUT follows
CUT = 2  # by no transition: the first tick, a new episode, a pause, a lost link

# An action is the index of a named one, or a number for each of the world's outputs.
Action = int | list[float]
# Kernels pass the second kind as VECTOR, with its numbers in one row of an array of outputs.
VECTOR = -1
ASKED, APPLIED, NEXT = range(3)
OUTPUT_ROWS = 3

# A person's press is meant for what happened between these many seconds before it.
PRESS_DELAY_S = (0.2, 0.8)
LOG_STEPS = 400  # to a network, a logarithmic signal is linear under 1/400 of its range


class Signal(NamedTuple):
    """A named number. Features clip it to [low, high]; `log` spreads out its low end."""

    name: str
    low: float
    high: float
    log: bool = False


class PredictionTask(NamedTuple):
    """What a world asks an agent that only predicts. Empty probabilities are uniform."""

    predict: tuple[str, ...] = ("reward",)  # signals, or the reward
    gammas: tuple[float, ...] = (0.9,)
    policy: tuple[float, ...] = ()  # the probability of taking each action
    target: tuple[float, ...] = ()  # the policy that predictions are about; `policy` if empty
    weights: tuple[float, ...] = ()  # if any: signals are indices of features, which start so


class Spec(NamedTuple):
    """All that an agent is told about its world, which has `actions`, `outputs`, or both."""

    signals: tuple[Signal, ...]
    actions: tuple[str, ...] = ()
    tick_s: float = 0.1
    episodic: bool = False
    prediction_task: PredictionTask = PredictionTask()
    outputs: tuple[Signal, ...] = ()  # the range of each number in a continuous action
    vectors: tuple[tuple[float, ...], ...] = ()  # with both: the outputs of each named action
    groups: Mapping[str, tuple[str, ...]] = {}  # names for lists of signals
    constants: Mapping[str, float] = {}  # such as a robot's wheel base
    tabular: bool = False  # signals are whole numbers, and each combination of them is a state

    @property
    def signal_names(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.signals)

    @property
    def stop(self) -> int:
        """The named action in which a robot stands, with any other outputs at rest."""
        return self.actions.index("stop")

    def expand(self, names: Sequence[str]) -> list[str]:
        """`names`, with each group replaced by its signals."""
        return list(dict.fromkeys(s for name in names for s in self.groups.get(name, (name,))))

    def vector(self, action: Action) -> Sequence[float]:
        """The outputs of `action`: none, in a world that has only named actions."""
        if isinstance(action, list):
            return action
        return self.vectors[action] if self.vectors else [0.0] * len(self.outputs)

    def nearest_named(self, action: Action) -> int | None:
        if not isinstance(action, list):
            return action if self.actions else None
        gaps = [math.dist(action, vector) for vector in self.vectors]
        return gaps.index(min(gaps)) if gaps else None


class Step(NamedTuple):
    """The inputs of one tick, as Python passes them."""

    signals: Any  # an array of floats
    reward: float
    applied: Action  # what safety made of `asked`
    flow: int
    asked: Action  # by the agent, or by a person driving
    waited_s: float = 0.0  # of the world's time, for a late agent to ask for it
    driven: bool = False  # `asked` was a person's


class Outcome(NamedTuple):
    """What a task made of a tick."""

    reward: float  # it replaces the world's
    in_reset: bool  # the tick was part of no episode
    episode: dict[str, Any] | None = None  # one that finished on this tick


class TaskFault(NamedTuple):
    """Why a task cannot go on. Neither sentence has its full stop."""

    cause: str
    advice: str  # for a person who runs the daemon, and of no use to a script or an experiment
    is_mistake: bool  # in the task's settings or code, so moving the robot cannot cure it

    def __str__(self) -> str:
        return f"{self.cause}. {self.advice}"
