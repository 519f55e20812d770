"""What every simulated world is: a state of arrays, and three compiled functions.

The state has `signals`, which the agent sees, and `measures`, which it does not.
"""

from abc import abstractmethod
from typing import Any, NamedTuple

from robotd.learn.jit import Method
from robotd.learn.spec import Spec
from robotd.settings import Settings


@Method
def resets(state: Any) -> None:
    """Begin a life or an episode, and fill `signals`."""


@Method
def steps(state: Any, action: int) -> tuple[float, int, int]:
    """Fill `signals`. Returns the reward, the action really applied, and GOES_ON or ENDED."""
    raise NotImplementedError


@Method
def scores(state: Any, agent: Any, reward: float) -> None:
    """Fill `measures` for the step just taken, before the agent's state has seen it."""


reset, step, score = resets.call, steps.call, scores.call


class World(NamedTuple):
    state: Any
    spec: Spec
    # Names of `state.measures`. `auc` is the first one's mean. NaN marks a step not scored.
    measures: tuple[str, ...]


class WorldSettings(Settings):
    """The `[world]` table."""

    kind: str

    @abstractmethod
    def build(self, seed: int) -> World:
        """A new world, not yet reset."""
