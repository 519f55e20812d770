"""The robot's states, and its own manoeuvres. The agent drives only in "running"."""

from collections import deque
from collections.abc import Callable

from pydantic import Field, model_validator

from robotd.daemon.robot_helm import Mode
from robotd.robots.driver import FRAMES_PER_S, STILL, Frame, Wheels
from robotd.settings import Settings

_BACK, _LEFT, _RIGHT = (-100, -100), (-150, 150), (150, -150)
_SET_DOWN_FRAMES = FRAMES_PER_S  # time to take one's hands away
_LOW_FRAMES = FRAMES_PER_S
_TRIES = 3
# Strain rises while the robot tries in vain to move, and falls while it moves freely. The most
# is reached by 7 s against the bumper or by 1.2 s of stall.
_MOST_STRAIN = 7 * FRAMES_PER_S
_STRAIN_OF_STALL = 6

_CARRYING_ON = {
    "paused": "resumed",
    "stuck": "told to try again",
    "cliff": "the cliff has cleared",
    "freeing": "it has backed off and turned",
    "undocking": "it has left the dock",
}

State = tuple[str, str]  # its name, and the reason for it


class BatterySettings(Settings):
    """Charges are shares of a full battery. Without `leave_dock_at`, only `resume` undocks."""

    low_battery: float = Field(0.15, ge=0, le=1)
    dock_timeout_s: float = Field(300, ge=0, le=3600)
    leave_dock_at: float | None = Field(None, gt=0, le=1)

    @model_validator(mode="after")
    def _leave_charged(self) -> "BatterySettings":
        if self.leave_dock_at is not None and self.leave_dock_at <= self.low_battery:
            raise ValueError("leave_dock_at must be above low_battery.")
        return self


class Machine:
    def __init__(
        self, settings: BatterySettings, can_dock: bool, on_change: Callable[[str], None]
    ) -> None:
        """`on_change` is given the state that was left."""
        self.state, self.reason = "connecting", "starting"
        self._settings, self._on_change = settings, on_change
        self._dock_frames = can_dock * settings.dock_timeout_s * FRAMES_PER_S
        self._frame: Frame | None = None
        self._moves: deque[Wheels] = deque()  # a frame each
        self._pause = ""
        self._given_up: State | None = None  # lasts until `resume`, through a lost link too
        self._told_to_leave = self._failed_to_leave = False
        self._age = self._low_frames = self._strain = self._tries = 0
        self._grounded_frames = _SET_DOWN_FRAMES

    @property
    def mode(self) -> Mode:
        if self.state == "docking":
            return Mode.DOCKING
        tripped = self._frame and (self._frame.lifted or self._frame.cliff) and not self._moves
        resting = tripped or self.state in ("lifted", "docked", "parked")
        return Mode.RELEASED if resting else Mode.HELD

    def step(self, frame: Frame, trying: bool) -> Wheels:
        """Take in a frame, and return a manoeuvre's speeds. `trying`: the agent wants to move."""
        before, self._frame = self._frame, frame
        self._age += 1
        self._grounded_frames = 0 if frame.lifted else self._grounded_frames + 1
        low = frame.battery and frame.battery.charge < self._settings.low_battery
        self._low_frames = self._low_frames + 1 if low else 0
        if self.state == "running" and trying:
            touching = frame.bump_left or frame.bump_right
            self._strain += _STRAIN_OF_STALL if frame.stalled else 1 if touching else -1
            if self._strain <= 0:
                self._strain = self._tries = 0
        if (frame.cliff or frame.docked) and self._moves and self._moves[0] in (_LEFT, _RIGHT):
            self._moves.clear()  # turning on could put a wheel over the edge
            if frame.cliff and before and not before.cliff:
                self._enter("cliff", "there is a drop to the side")
        self._decide()
        return self._moves.popleft() if self._moves and frame.in_control else STILL

    def lose(self, reason: str) -> None:
        self._frame = None
        if (self.state, self.reason) != ("connecting", reason):
            self._enter("connecting", reason)

    def pause(self, reason: str) -> None:
        self._pause, self._told_to_leave = reason or "paused", False
        self._moves.clear()
        self._decide()

    def resume(self) -> None:
        self._pause, self._given_up = "", None
        self._told_to_leave = self.state in ("docked", "connecting")
        self._strain = self._tries = 0
        self._decide()

    def _decide(self) -> None:
        if self._frame and (chosen := self._choose(self._frame))[0] != self.state:
            self._enter(*chosen)

    def _choose(self, frame: Frame) -> State:
        """The state that this frame calls for. Earlier rules outrank later ones."""
        stay = self.state, self.reason
        leaving = self.state == "undocking" and bool(self._moves)
        lifted = self._grounded_frames < _SET_DOWN_FRAMES
        if frame.docked and not leaving and not lifted:
            return self._choose_on_dock(frame)
        if self._pause:
            return "paused", self._pause
        if lifted:
            return "lifted", "a wheel has dropped"
        if self._given_up:
            return self._given_up
        if self.state == "docking":
            late = self._age > self._dock_frames
            return ("parked", "the battery is low, and no dock was found") if late else stay
        if frame.cliff and not leaving:
            return "cliff", "there is a drop ahead"
        if self._moves:
            return stay
        if not frame.in_control:
            return "connecting", "the robot is not in Safe mode"
        if self._low_frames >= _LOW_FRAMES:
            return "docking" if self._dock_frames else "parked", "the battery is low"
        if self._strain >= _MOST_STRAIN:
            cause = "the wheels stall or slip" if frame.stalled else "the bumper stays pressed"
            if self._tries < _TRIES:
                return "freeing", cause
            return "stuck", f"{cause}, after {_TRIES} tries to get free. Move it, or resume"
        return "running", _CARRYING_ON.get(self.state, "the robot obeys")

    def _choose_on_dock(self, frame: Frame) -> State:
        if self.state == "undocking" and not self._pause:
            return "docked", "it could not back off the dock. Move it, and resume"
        if self._told_to_leave:
            return "undocking", "told to resume"
        enough = self._settings.leave_dock_at
        charged = enough and frame.battery and frame.battery.charge >= enough
        if charged and self.state == "docked" and not (self._pause or self._failed_to_leave):
            return "undocking", "the battery is charged"
        return "docked", "it is on its charger. Resume to leave"

    def _enter(self, state: str, reason: str) -> None:
        left, self.state, self.reason = self.state, state, reason
        self._age = 0
        self._moves.clear()
        if state != "connecting":
            self._told_to_leave = False
        if state in ("cliff", "freeing", "undocking"):
            turn = [_RIGHT if self._tries % 2 else _LEFT] * (150 if state == "undocking" else 100)
            self._moves.extend([STILL] * 16 + [_BACK] * 54 + [STILL] * 16 + turn)
        if state == "freeing":
            self._tries += 1
            self._strain = _MOST_STRAIN // 2
        elif state in ("stuck", "parked"):
            self._given_up = state, reason
        elif state == "docked":
            self._given_up = "parked", "it came off its charger. Resume to drive"
            self._failed_to_leave |= left == "undocking" and not self._pause
        elif state == "undocking":
            self._given_up, self._failed_to_leave = None, False
        elif state == "lifted" and self._given_up and self._given_up[0] == "stuck":
            self._given_up, self._strain, self._tries = None, 0, 0
        self._on_change(left)
