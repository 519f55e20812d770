"""A serial robot as a live world: each frame passes the states and safety, and six make a tick."""

import contextlib
import time
from collections import deque
from typing import Any

import numpy as np
from pydantic import Field

from robotd.body import safety, senses
from robotd.body.senses import STOP, BodySettings, new_body
from robotd.daemon.live import LiveWorld, Step
from robotd.errors import SettingsError, UserError
from robotd.learn.spec import CUT, GOES_ON
from robotd.robots import stop_marks
from robotd.robots.commander import Commander
from robotd.robots.driver import STILL, Frame, Wheels
from robotd.robots.guard import BEAT_S
from robotd.robots.health import Health
from robotd.robots.holds import PAUSED, STUCK, Holds
from robotd.robots.kinds import new_driver
from robotd.robots.link import Link
from robotd.robots.reversing import Reversing
from robotd.robots.supervisor import BatterySettings, Supervisor

MAX_BACKLOG_FRAMES = 32
_NOTES_EVERY_S = 0.1  # sooner than a lost link can come back
_STOPPED, _EMULATOR_STOPPED = "robotd stop", "robotd stop, on a pseudo-terminal"


class SerialSettings(BodySettings, BatterySettings):
    """The `[robot]` table. Without `baud`, the robot's usual one is used."""

    kind: str = "create2"
    port: str | None = None
    baud: int | None = Field(None, ge=300, le=4_000_000)
    detect_slip: bool = True


def open_robot(settings: SerialSettings, holds: Holds) -> LiveWorld:
    """Shake hands without moving, and compile. Raises UserError if there is no such robot."""
    if not settings.port:
        raise SettingsError("the robot needs a port. Give one, such as --port /dev/ttyUSB0.")
    link = Link(new_driver(settings.kind), settings.port, settings.baud)
    try:
        return SerialRobot(settings, holds, link, link.open())
    except BaseException:
        link.close()
        raise


class SerialRobot:
    def __init__(self, settings: SerialSettings, holds: Holds, link: Link, frame: Frame) -> None:
        self.link, self._frame, self._kind = link, frame, settings.kind
        self.events: list[dict[str, Any]] = []
        self._body, self.spec = new_body(settings, link.driver.sensors)
        names = self.spec.signal_names
        if twice := [name for name in names if names.count(name) > 1]:
            raise UserError(f"the signal name {twice[0]} is taken. Have the robot use another.")
        self._sensors = np.zeros(len(link.driver.sensors))
        if len(frame.sensors) != len(self._sensors):
            raise UserError("the driver's frames must hold one value for each of its `sensors`.")
        if not settings.detect_slip:
            link.driver.distrust_slip_sensor(for_good=True)
        self._holds, self._commander = holds, Commander(link)
        self._supervisor = Supervisor(settings, holds, bool(link.driver.seek_dock), self._changed)
        self._health = Health(lambda text: self._tell("warning", text))
        self._frames: deque[Frame] = deque()
        self._draining = self._behind = False
        self._wheels = STILL
        self._asked, self._applied, self._flow = STOP, STOP, CUT
        self._unsent: int | None = None  # an action that waits for older frames to be taken in
        self._notes_due = 0.0
        link.on_loss = self._lost
        self._compile()
        self._reversing = Reversing(self._body.safety, holds.folder)
        if frame.docked and STUCK not in holds:
            self._reversing.renew()
        # Another emulator may have been given the number of the one that was stopped.
        if holds.get(PAUSED) == _EMULATOR_STOPPED:
            del holds[PAUSED]
        self._obey_stops()
        self._supervisor.step(frame._replace(in_control=False), trying=False)

    def wait_for(self) -> tuple[int | None, float]:
        port = self.link.port if self.link.guard.ready else None
        return port.fileno() if port else None, BEAT_S

    def poll(self) -> Step | None:
        # Read the port once per pass of the main loop, so that requests are served during a flood.
        if not self._draining:
            self._read()
        self._draining = True
        while self._frames:
            if step := self._take(self._frames.popleft()):
                return step
        self._draining = False
        if self._unsent is not None:
            self._asked, self._unsent = self._unsent, None
            if self._asked != self._applied:
                self._applied = senses.put_in_force(self._body, self._asked)
                self._wheels = senses.wheel_speeds(self._body)
        self._order(self._wheels)
        return None

    def act(self, action: int) -> None:
        if self._supervisor.state != "running":
            return
        if self._frames:
            # These were sensed under the last command. If they fill the tick, it is that command's.
            self._unsent = action
            self._applied = senses.begin_tick(self._body, int(self._body.now[0].action))
            return
        self._asked, self._unsent = action, None
        self._applied = senses.begin_tick(self._body, action)
        self._wheels = senses.wheel_speeds(self._body)
        self._order(self._wheels)

    def press(self, value: float) -> None:
        if self._supervisor.state != "running":
            raise UserError(f"there is nothing to reward: the robot is {self._supervisor.state}.")
        senses.press(self._body, float(value))
        self.link.write(self.link.driver.acknowledge(value))

    def stand(self) -> None:
        self._supervisor.stand()
        if self._supervisor.state != "running":
            self._wheels = STILL
            self._order(STILL)

    def remember_stop(self) -> None:
        self.link.set_mark(stop_marks.TAKEN)
        stop_marks.leave_note(self.link.path)

    def resume(self) -> None:
        self.link.set_mark(stop_marks.UNMARKED)
        with contextlib.suppress(OSError):  # the note then pauses it again, and says so
            stop_marks.clear_notes(self.link.path)
        if self._supervisor.state == STUCK:  # the person may know better than the caster
            self.link.driver.distrust_slip_sensor(for_good=False)
        self._supervisor.resume()

    def status(self) -> dict[str, Any]:
        link, now, battery = self.link, self._body.now[0], self._frame.battery
        return {
            "state": self._supervisor.state,
            "reason": self._supervisor.reason,
            "robot": self._kind,
            "port": link.path,
            "link": {
                "frames": link.frames,
                "bad_frames": link.driver.bad_frames,
                "skipped_bytes": link.driver.skipped_bytes,
                "reconnects": link.reconnects,
            },
            "bumps": int(now.bumps),
            "distance_m": float(now.distance_mm) / 1000,
        } | ({"battery": battery._asdict()} if battery else {})

    def close(self) -> None:
        self.link.close()

    def _read(self) -> None:
        frames = self.link.read()
        self._obey_stops()
        if self._reversing.count_time(self._commander.wheels, len(frames)):
            self._wheels = safety.limit(self._body.safety, *self._wheels)
        # A bump late in a burst does not wait for the ticks before it.
        if sum(self._commander.wheels) > 0 and any(f.bump_left or f.bump_right for f in frames):
            self._order(STILL)
        self._frames.extend(frames)
        self._behind = len(frames) > MAX_BACKLOG_FRAMES
        self.link.may_wake = not self._supervisor.saving_battery

    def _obey_stops(self) -> None:
        paused, now = PAUSED in self._holds, time.monotonic()
        stopped = self.link.mark == stop_marks.ASKED or (
            self.link.mark == stop_marks.TAKEN and not paused
        )
        if not paused and now >= self._notes_due:
            self._notes_due = now + _NOTES_EVERY_S
            stopped |= (
                bool(stop_marks.notes_for(self.link.path)) or self._holds.every_robot_stopped()
            )
        if stopped:
            emulated = stop_marks.is_pseudo_terminal(self.link.path)
            self._holds.setdefault(PAUSED, _EMULATOR_STOPPED if emulated else _STOPPED)
            self.stand()
            self.remember_stop()
            self._tell("stop", "A person has stopped this robot. `robotd ctl resume` carries on.")

    def _order(self, wheels: Wheels) -> None:
        self._reversing.save(wheels)
        self._commander.order(self._supervisor.mode, wheels)
        if self._commander.refused_on_dock and self._supervisor.state == "undocking":
            self._supervisor.give_up_undocking()

    def _take(self, frame: Frame) -> Step | None:
        body, supervisor = self._body, self._supervisor
        if frame.docked and not self._frame.docked and supervisor.state != "undocking":
            self._reversing.renew()  # it came onto the dock forwards
        self._frame = frame
        whole = senses.sense(
            body,
            bool(frame.bump_left),
            bool(frame.bump_right),
            float(frame.left_mm),
            float(frame.right_mm),
            bool(frame.stalled),
        )
        if self._commander.observe(frame):
            self._tell("launch", "stopped a motion that robotd did not order")
        manoeuvre = supervisor.step(frame, self._asked != STOP) if self.link.up else STILL
        self._health.observe(frame, supervisor.saving_battery)
        if supervisor.state != "running":
            self._wheels = safety.limit(body.safety, *manoeuvre)
            self._end_tick()
            return None
        self._wheels = senses.wheel_speeds(body)
        if frame.press:
            self.press(frame.press)
        if self._behind:
            self._flow = CUT
        if not (whole or self._flow == CUT) or (self._behind and self._frames):
            return None
        flow, self._flow = self._flow, GOES_ON
        reward = self._end_tick()
        return Step(body.signals, 0.0 if flow == CUT else reward, self._applied, flow, self._asked)

    def _end_tick(self) -> float:
        self._sensors[:] = self._frame.sensors
        return senses.end_tick(self._body, self._sensors)

    def _changed(self, left: str) -> None:
        state, reason = self._supervisor.state, self._supervisor.reason
        self._wheels, self._asked, self._unsent, self._flow = STILL, STOP, None, CUT
        self._applied = senses.begin_tick(self._body, STOP)
        save = state in ("docking", "parked")
        self._tell("state", f"{state}: {reason}", state=state, reason=reason, save=save)
        if (left, state) == ("running", "connecting") and self.link.up:
            self.link.lose(reason)

    def _lost(self, reason: str) -> None:
        self._frames.clear()
        self._commander.reset()
        self._health.restart()
        self._supervisor.lose(reason)

    def _tell(self, kind: str, text: str, **more: Any) -> None:
        self.events.append({"kind": kind, "text": text, **more})

    def _compile(self) -> None:
        senses.sense(self._body, False, False, 0.0, 0.0, False)
        senses.press(self._body, 0.0)
        senses.begin_tick(self._body, STOP)
        senses.put_in_force(self._body, STOP)
        senses.wheel_speeds(self._body)
        safety.limit(self._body.safety, *STILL)
        self._end_tick()
