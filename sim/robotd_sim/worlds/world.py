"""What every simulated world is: a state of arrays, and three compiled functions.

The state has `signals`, which the agent sees, and `measures`, which it does not. A world that
takes vectors also has `outputs`: a step reads its row NEXT, and fills ASKED and APPLIED.
"""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from robotd.learn.jit import Method, kernel
from robotd.learn.spec import Spec
from robotd.settings import Settings, Table


@Method
def resets(state: Any) -> None:
    """Begin a life or an episode, and fill `signals`."""


@Method
def steps(state: Any, action: int) -> tuple[float, int, int]:
    """Fill `signals`. Returns the reward, the action really applied, and the flow.

    The flow is GOES_ON, ENDED, or CUT if the world itself cuts the episode off after this step.
    """
    raise NotImplementedError


@Method
def scores(state: Any, agent: Any, reward: float) -> None:
    """Fill `measures` for the step just taken, before the agent's state has seen it."""


reset, step, score = resets.call, steps.call, scores.call


@kernel
def unscored(state: Any, agent: Any, reward: float) -> None:
    """`score` for an episodic world whose only measure is the return, which the runner keeps."""


class World(NamedTuple):
    state: Any
    spec: Spec
    # Names of `state.measures`. `auc` is the first one's mean. NaN marks a step not scored.
    measures: tuple[str, ...]
    cutoff: int = 0
    has_safety: bool = False


class WorldSettings(Settings):
    """The `[world]` table."""

    kind: str
    # The daemon's `[agent]` table, unless the user gives one.
    default_agent: ClassVar[Table] = {"kind": "robot"}

    @abstractmethod
    def build(self, seed: int) -> World:
        """A new world, not yet reset."""


class EpisodicSettings(WorldSettings):
    """An episode is cut off after `cutoff` steps, or never if that is 0."""

    cutoff: int = Field(0, ge=0, le=10**12)
    default_agent: ClassVar[Table] = {"kind": "sarsa", "lambda": 0.9}
