"""The robot's states, and its own manoeuvres. The agent drives only in "running"."""

import math
from collections import deque
from collections.abc import Callable

from pydantic import Field, model_validator

from robotd.body.description import Description
from robotd.robots.commander import TRIES_ON_DOCK, Mode
from robotd.robots.driver import STILL, Frame, Wheels
from robotd.robots.holds import MANUAL, PARKED, PAUSED, STUCK, Holds
from robotd.settings import Settings

_SET_DOWN_S = 1.0  # time to take one's hands away
_LOW_S = 1.0  # a battery sags for a moment when the motors start
_TRIES = 3  # at getting free, after which the robot is stuck
# A visit to the dock outlasts the contacts, which may open before Safe mode has been taken again.
_VISIT_LINGERS_S = 1.0
# The states in which touching the dock begins a visit, and those that do not end one.
_ARRIVING_STATES = ("running", "freeing")
_VISITING_STATES = (*_ARRIVING_STATES, "waiting", "cliff")
# Strain rises while the robot tries in vain to move, and falls while it moves freely. The most
# is reached by 7 s against the bumper or by 1.2 s of stall.
_MOST_STRAIN_S = 7.0
_STRAIN_OF_STALL = 6
# The script that gets it off a cliff, a snag or the dock: stand, back off, stand, and turn.
_STAND_S, _BACK_OFF_MM, _BACK_MM_S, _TURN_MM_S = 0.25, 84, 100, 150
_TURN_AWAY_DEG, _TURN_ROUND_DEG = 114, 171

# The reason that is given for `running`, by the state before it.
_CARRYING_ON = {
    "paused": "resumed",
    "waiting": "the outside signals have come",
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
    def _leave_charged(self) -> BatterySettings:
        if self.leave_dock_at is not None and self.leave_dock_at <= self.low_battery:
            raise ValueError("leave_dock_at must be above low_battery.")
        return self


class Supervisor:
    """In `manual` it starts no manoeuvre, except to leave the dock when told to.

    In a task, a robot that meets the dock as it drives is on a *visit*, and is not `docked`.
    """

    def __init__(
        self,
        settings: BatterySettings,
        robot: Description,
        holds: Holds,
        can_dock: bool,
        on_change: Callable[[str], None],
        in_task: bool = False,
    ) -> None:
        """`on_change` is given the state that was left."""
        self.state, self.reason = "connecting", "starting"
        self._settings, self._holds, self._on_change = settings, holds, on_change
        self._dock_frames = can_dock * settings.dock_timeout_s * robot.frame_hz
        self._robot, self._most_strain = robot, robot.frames(_MOST_STRAIN_S)
        self._set_down_frames = robot.frames(_SET_DOWN_S)
        self._waiting = ""  # for what, if anything
        self._frame: Frame | None = None
        self._moves: deque[Wheels] = deque()  # a frame each
        self._interrupted = False  # the state's manoeuvre was cut short by a person
        self._age = self._low_frames = self._strain = self._tries = 0
        self._grounded_frames = self._set_down_frames
        self._in_task, self._visit_frames = in_task, 0
        self.may_undock = True  # by itself, once charged

    @property
    def mode(self) -> Mode:
        if self.state == "docking":
            return Mode.DOCKING
        tripped = self._frame and (self._frame.lifted or self._frame.cliff) and not self._moves
        resting = tripped or self.saving_battery or self.state in ("lifted", "docked", "parked")
        return Mode.RELEASED if resting else Mode.HELD

    @property
    def visiting(self) -> bool:
        return self._visit_frames > 0

    @property
    def saving_battery(self) -> bool:
        """Whether the robot is held with a low battery, and so should be left to sleep."""
        return self._battery_is_low and self._holds.await_resume

    @property
    def _battery_is_low(self) -> bool:
        return self._low_frames >= self._robot.frames(_LOW_S)

    def step(self, frame: Frame, trying: bool) -> Wheels:
        """Take in a frame, and return a manoeuvre's speeds. `trying`: the agent wants to move."""
        before, self._frame = self._frame, frame
        self._age += 1
        self._grounded_frames = 0 if frame.lifted else self._grounded_frames + 1
        may_arrive = self._in_task and self.state in _ARRIVING_STATES
        if frame.docked and (self.visiting or may_arrive):
            self._visit_frames = self._robot.frames(_VISIT_LINGERS_S)
        elif self.visiting:
            self._visit_frames -= 1
        low = frame.battery and frame.battery.charge < self._settings.low_battery
        draining = self.visiting or not frame.docked
        self._low_frames = self._low_frames + 1 if low and draining else 0
        if self.state == "running" and trying and MANUAL not in self._holds:
            in_vain = frame.bump_left or frame.bump_right or not frame.in_control
            if frame.stalled:
                self._strain += _STRAIN_OF_STALL
            else:
                self._strain += 1 if in_vain else -1
            if self._strain <= 0:
                self._strain = self._tries = 0
        turning = bool(self._moves) and self._moves[0][0] != self._moves[0][1]
        if turning and (frame.cliff or frame.docked):
            self._moves.clear()  # turning on could put a wheel over the edge
            if frame.cliff and before and not before.cliff:
                self._enter("cliff", "there is a drop to the side")
        self._decide()
        return self._moves.popleft() if self._moves and frame.in_control else STILL

    def lose(self, reason: str) -> None:
        self._frame = None
        if (self.state, self.reason) != ("connecting", reason):
            self._enter("connecting", reason)

    def obey_holds(self) -> None:
        """A new hold ends any manoeuvre. The end of `manual` starts the one that a cliff needs."""
        if self._holds:
            self._moves.clear()
            self._interrupted, self._strain = True, 0
        elif self.state == "cliff":
            self._enter(self.state, self.reason)
        self._decide()

    def wait(self, reason: str) -> None:
        """Stand for `reason`, or with none carry on. It is no hold."""
        self._waiting = reason
        if reason and self.state == "waiting" and reason != self.reason:
            self._enter("waiting", reason)
        self._decide()

    def resume(self) -> None:
        """The holds are lifted. Only a robot that is seen on its dock right now leaves it."""
        self._strain = self._tries = 0
        if self.state == "docked":
            self._enter("undocking", "told to resume")
        self._decide()

    def give_up_undocking(self) -> None:
        self._holds[STUCK] = (
            f"Safe mode would not hold on this dock, in {TRIES_ON_DOCK} tries. It goes on "
            "charging. Lift it off, and resume"
        )
        self._enter("docked", self._holds[STUCK])

    def _decide(self) -> None:
        if self._frame and (chosen := self._choose(self._frame))[0] != self.state:
            self._enter(*chosen)

    def _choose(self, frame: Frame) -> State:
        """The state that this frame calls for. Earlier rules outrank later ones."""
        stay, holds = (self.state, self.reason), self._holds
        leaving = self.state == "undocking" and bool(self._moves)
        lifted = self._grounded_frames < self._set_down_frames
        visiting = self.visiting and not holds.await_resume and not self._battery_is_low
        if frame.docked and not (leaving or lifted or visiting):
            return self._choose_on_dock(frame)
        if PAUSED in holds:
            return PAUSED, holds[PAUSED]
        if lifted:
            return "lifted", "a wheel has dropped"
        for kind in (STUCK, PARKED):
            if kind in holds:
                return kind, holds[kind]
        if self.state == "docking" and MANUAL not in holds:
            late = self._age > self._dock_frames
            return (PARKED, "the battery is low, and no dock was found") if late else stay
        if self._waiting and not leaving and not self._battery_is_low:
            return "waiting", self._waiting
        if frame.cliff and not leaving:
            way_out = ". Lift it away, or leave manual" if MANUAL in holds else ""
            return "cliff", f"there is a drop ahead{way_out}"
        if self._moves:
            return stay
        if self._battery_is_low:
            seeks = self._dock_frames and MANUAL not in holds
            return "docking" if seeks else PARKED, "the battery is low"
        if not (frame.in_control or visiting):
            return "connecting", "the robot is not in Safe mode"
        if self._strain >= self._most_strain:
            cause = "the wheels stall or slip" if frame.stalled else "the bumper stays pressed"
            cause = cause if frame.in_control else "the charger keeps it out of Safe mode"
            if self._tries < _TRIES:
                return "freeing", cause
            return STUCK, f"{cause}, after {_TRIES} tries to get free. Move it, or resume"
        return "running", _CARRYING_ON.get(self.state, "the robot obeys")

    def _choose_on_dock(self, frame: Frame) -> State:
        if self.state == "undocking" and not self._interrupted:
            self._holds[STUCK] = "it could not back off the dock. Move it, and resume"
        enough = self._settings.leave_dock_at
        charged = enough and frame.battery and frame.battery.charge >= enough
        free = self._holds.keys() <= {PARKED} and not self._waiting and self.may_undock
        if charged and self.state == "docked" and free:
            return "undocking", "the battery is charged"
        return "docked", self._holds.get(STUCK, "it is on its charger. Resume to leave")

    def _enter(self, state: str, reason: str) -> None:
        left, self.state, self.reason = self.state, state, reason
        self._age, self._interrupted = 0, False
        if state not in _VISITING_STATES:
            self._visit_frames = 0
        self._moves.clear()
        if state == "undocking" or (state in ("cliff", "freeing") and MANUAL not in self._holds):
            self._back_off_and_turn(_TURN_ROUND_DEG if state == "undocking" else _TURN_AWAY_DEG)
        if state == "freeing":
            self._tries += 1
            self._strain = self._most_strain // 2
        elif state in (STUCK, PARKED):
            self._holds[state] = reason
        elif state == "docked":
            self._holds[PARKED] = "it came off its charger. Resume to drive"
        elif state == "undocking":
            self._holds.pop(PARKED, None)
        elif state == "lifted" and STUCK in self._holds:
            del self._holds[STUCK]
            self._strain = self._tries = 0
        self._on_change(left)

    def _back_off_and_turn(self, angle_deg: float) -> None:
        robot = self._robot
        back, turn = (min(speed, robot.top_speed_mm_s) for speed in (_BACK_MM_S, _TURN_MM_S))
        turn_s = math.radians(angle_deg) * robot.wheel_base_mm / 2 / turn
        for wheels, seconds in (
            (STILL, _STAND_S),
            ((-back, -back), _BACK_OFF_MM / back),
            (STILL, _STAND_S),
            ((turn, -turn) if self._tries % 2 else (-turn, turn), turn_s),
        ):
            self._moves.extend([wheels] * robot.frames(seconds))
