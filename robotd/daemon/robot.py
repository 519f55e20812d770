"""A serial robot as a live world: each frame passes the states and safety, and six make a tick."""

from collections import deque
from typing import Any

import numpy as np
from pydantic import Field

from robotd.body import safety, senses
from robotd.body.senses import STOP, BodySettings, new_body
from robotd.daemon.guard import BEAT_S
from robotd.daemon.live import LiveWorld, Step
from robotd.daemon.robot_helm import Helm
from robotd.daemon.robot_link import Link
from robotd.daemon.states import BatterySettings, Machine
from robotd.errors import SettingsError, UserError
from robotd.learn.spec import CUT, GOES_ON
from robotd.robots.driver import STILL, Frame
from robotd.robots.kinds import new_driver

MAX_BACKLOG_FRAMES = 32


class SerialSettings(BodySettings, BatterySettings):
    """The `[robot]` table. Without `baud`, the robot's usual one is used."""

    kind: str = "create2"
    port: str | None = None
    baud: int | None = Field(None, ge=300, le=4_000_000)


def open_robot(settings: SerialSettings) -> LiveWorld:
    """Shake hands without moving, and compile. Raises UserError if there is no such robot."""
    if not settings.port:
        raise SettingsError("the robot needs a port. Give one, such as --port /dev/ttyUSB0.")
    link = Link(new_driver(settings.kind), settings.port, settings.baud)
    try:
        return SerialRobot(settings, link, link.open())
    except BaseException:
        link.close()
        raise


class SerialRobot:
    def __init__(self, settings: SerialSettings, link: Link, frame: Frame) -> None:
        self.link, self._frame, self._kind = link, frame, settings.kind
        self.events: list[dict[str, Any]] = []
        self._body, self.spec = new_body(settings, link.driver.sensors)
        names = self.spec.signal_names
        if twice := [name for name in names if names.count(name) > 1]:
            raise UserError(f"the signal name {twice[0]} is taken. Have the robot use another.")
        self._sensors = np.zeros(len(link.driver.sensors))
        if len(frame.sensors) != len(self._sensors):
            raise UserError("the driver's frames must hold one value for each of its `sensors`.")
        self._helm = Helm(link)
        self._machine = Machine(settings, bool(link.driver.seek_dock), self._changed)
        self._frames: deque[Frame] = deque()
        self._draining = self._behind = self._trying = False
        self._wheels = STILL
        self._applied, self._flow = STOP, CUT
        link.on_loss = self._lost
        self._compile()
        self._machine.step(frame._replace(in_control=False), trying=False)

    def wait_for(self) -> tuple[int | None, float]:
        port = self.link.port if self.link.guard.ready else None
        return port.fileno() if port else None, BEAT_S

    def poll(self) -> Step | None:
        # One read for each None, so that a flood of frames cannot starve the daemon's requests.
        if not self._draining:
            self._read()
        self._draining = True
        while self._frames:
            if step := self._take(self._frames.popleft()):
                return step
        self._draining = False
        self._helm.order(self._machine.mode, self._wheels)
        return None

    def act(self, action: int) -> None:
        if self._machine.state == "running":
            self._trying = action != STOP
            self._applied = senses.begin_tick(self._body, action)
            self._wheels = senses.wheel_speeds(self._body)
            if not self._frames:  # or else newer frames have their say first
                self._helm.order(self._machine.mode, self._wheels)

    def press(self, value: float) -> None:
        if self._machine.state != "running":
            raise UserError(f"there is nothing to reward: the robot is {self._machine.state}.")
        senses.press(self._body, float(value))
        self.link.write(self.link.driver.acknowledge(value))

    def pause(self, reason: str) -> None:
        self._machine.pause(reason)
        self._helm.order(self._machine.mode, STILL)

    def resume(self) -> None:
        self._machine.resume()

    def status(self) -> dict[str, Any]:
        link, now, battery = self.link, self._body.now[0], self._frame.battery
        return {
            "state": self._machine.state,
            "reason": self._machine.reason,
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
        if self.link.told_to_stop:
            self.link.told_to_stop = False
            self._tell("stop", "robotd stop was run on this port")
            self.pause("robotd stop")
        # A bump late in a burst does not wait for the ticks before it.
        if sum(self._helm.wheels) > 0 and any(f.bump_left or f.bump_right for f in frames):
            self._helm.order(self._machine.mode, STILL)
        self._frames.extend(frames)
        self._behind = len(frames) > MAX_BACKLOG_FRAMES

    def _take(self, frame: Frame) -> Step | None:
        body, machine, self._frame = self._body, self._machine, frame
        whole = senses.sense(
            body,
            bool(frame.bump_left),
            bool(frame.bump_right),
            float(frame.left_mm),
            float(frame.right_mm),
            bool(frame.stalled),
        )
        if self._helm.observe(frame):
            self._tell("launch", "stopped a motion that robotd did not order")
        manoeuvre = machine.step(frame, self._trying) if self.link.up else STILL
        if machine.state != "running":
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
        return Step(body.signals, 0.0 if flow == CUT else reward, self._applied, flow)

    def _end_tick(self) -> float:
        self._sensors[:] = self._frame.sensors
        return senses.end_tick(self._body, self._sensors)

    def _changed(self, left: str) -> None:
        state, reason = self._machine.state, self._machine.reason
        self._wheels, self._trying, self._flow = STILL, False, CUT
        self._applied = senses.begin_tick(self._body, STOP)
        if state == "undocking":  # it drove forward onto the dock, so the floor behind is clear
            self._body.safety[0].reversed_mm = 0.0
        save = state in ("docking", "parked")
        self._tell("state", f"{state}: {reason}", state=state, reason=reason, save=save)
        if (left, state) == ("running", "connecting") and self.link.up:
            self.link.lose(reason)

    def _lost(self, reason: str) -> None:
        self._frames.clear()
        self._helm.reset()
        self._machine.lose(reason)

    def _tell(self, kind: str, text: str, **more: Any) -> None:
        self.events.append({"kind": kind, "text": text, **more})

    def _compile(self) -> None:
        senses.sense(self._body, False, False, 0.0, 0.0, False)
        senses.press(self._body, 0.0)
        senses.begin_tick(self._body, STOP)
        senses.wheel_speeds(self._body)
        safety.limit(self._body.safety, *STILL)
        self._end_tick()
