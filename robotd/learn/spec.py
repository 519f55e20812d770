"""What passes between a world and an agent. Importing this loads neither NumPy nor numba."""

from typing import NamedTuple

# How the stream reached the signals that a tick is given.
GOES_ON = 0  # by the applied action, from the last tick's signals
ENDED = 1  # likewise, and the episode is over; a CUT follows
CUT = 2  # by no transition: the first tick, a new episode, a pause, a lost link

# A person's press is meant for what happened between these many seconds before it.
PRESS_DELAY_S = (0.2, 0.8)


class Signal(NamedTuple):
    """A named number. Features clip it to [low, high]; `log` spreads out its low end."""

    name: str
    low: float
    high: float
    log: bool = False


class Task(NamedTuple):
    """What a world asks an agent that only predicts. Empty probabilities are uniform."""

    predict: tuple[str, ...] = ("reward",)  # signals, or the reward
    gammas: tuple[float, ...] = (0.9,)
    policy: tuple[float, ...] = ()  # the probability of taking each action
    target: tuple[float, ...] = ()  # the policy that predictions are about; `policy` if empty
    weights: tuple[float, ...] = ()  # if any: signals are indices of features, which start so


class Spec(NamedTuple):
    """All that an agent is told about its world."""

    signals: tuple[Signal, ...]
    actions: tuple[str, ...]
    tick_s: float = 0.1
    episodic: bool = False
    task: Task = Task()

    @property
    def signal_names(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.signals)
