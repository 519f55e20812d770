"""A world as the daemon sees it: one that does not wait. A serial robot is one."""

from typing import Any, Protocol, runtime_checkable

from robotd.learn.spec import Action, Spec, Step


class LiveWorld(Protocol):
    """No method blocks, and none raises for anything that the world itself does.

    It is built with the daemon's holds, which it obeys, and a robot adds to.
    """

    spec: Spec
    # Maps with `kind` and `text`, for the daemon to take, publish and log.
    events: list[dict[str, Any]]

    def wait_for(self) -> tuple[int | None, float]:
        """A descriptor to watch, if any, and the seconds after which to `poll` regardless."""

    def poll(self) -> Step | None:
        """Handle what has arrived, up to the end of one tick. Call again until None.

        Nothing moves before the first call. Each call is also the wheel guard's heartbeat.
        """

    def act(self, action: Action) -> None:
        """Answer the step that `poll` returned. No other comes until then, however late."""

    def press(self, value: float) -> None:
        """Take a person's reward, now. Raises UserError if there is nothing to credit."""

    def obey_holds(self) -> None:
        """They have changed. Act on it at once."""

    def wait(self, reason: str) -> None:
        """Stand in the state `waiting`, or with no reason carry on."""

    def remember_stop(self) -> None:
        """Have a pause hold this robot under any later daemon, whatever its state folder."""

    def resume(self) -> None:
        """Carry on, since the holds are lifted. A robot that is on its dock leaves it."""

    def status(self) -> dict[str, Any]:
        """Plain values for the `status` topic: `state` and `reason`, at least."""

    def close(self) -> None:
        """Stop the wheels and let go."""


@runtime_checkable
class Simulated(Protocol):
    """A live world whose state can be logged, so that a restart carries on exactly."""

    def save(self) -> dict[str, bytes]: ...

    def restore(self, saved: dict[str, bytes], actions: list[Action]) -> None:
        """Return to `saved`, and take the actions that followed."""
