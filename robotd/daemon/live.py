"""A world as the daemon sees it: one that does not wait. A serial robot is one."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from robotd.learn.arrays import Floats
from robotd.learn.spec import Spec


class Step(NamedTuple):
    """The inputs of one tick."""

    signals: Floats
    reward: float
    applied: int
    flow: int


class LiveWorld(Protocol):
    """No method blocks, and none raises for anything that the world itself does."""

    spec: Spec
    # Maps with `kind` and `text`, for the daemon to take, publish and log.
    events: list[dict[str, Any]]

    def wait_for(self) -> tuple[int | None, float]:
        """A descriptor to watch, if any, and the seconds after which to `poll` regardless."""

    def poll(self) -> Step | None:
        """Handle what has arrived, up to the end of one tick. Call again until None.

        Nothing moves before the first call. Each call is also the wheel guard's heartbeat.
        """

    def act(self, action: int) -> None:
        """Answer the step that `poll` returned."""

    def press(self, value: float) -> None:
        """Take a person's reward, now. Raises UserError if there is nothing to credit."""

    def pause(self, reason: str) -> None:
        """Stand still until `resume`. The next step is a cut."""

    def resume(self) -> None:
        """End a pause, leave the dock, or try again after being stuck."""

    def status(self) -> dict[str, Any]:
        """Plain values for the `status` topic: `state` and `reason`, at least."""

    def close(self) -> None:
        """Stop the wheels and let go."""


@runtime_checkable
class Simulated(Protocol):
    """A live world whose state can be logged, so that a restart carries on exactly."""

    def save(self) -> dict[str, bytes]: ...

    def restore(self, saved: dict[str, bytes], actions: list[int]) -> None:
        """Return to `saved`, and take the actions that followed."""
