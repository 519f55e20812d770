"""A serial robot as a live world: each frame passes the supervisor and safety, into a tick."""

import time
from collections import deque
from typing import Any

import numpy as np

from robotd.body import frames, safety
from robotd.body.description import DOCKED
from robotd.body.signals import STOP
from robotd.errors import SettingsError, UserError
from robotd.learn.spec import CUT, GOES_ON, NEXT, VECTOR, Action, Step
from robotd.robots.commander import Commander
from robotd.robots.driver import STILL, Frame, Wheels
from robotd.robots.guard import BEAT_S
from robotd.robots.health import Health
from robotd.robots.holds import STUCK, Holds
from robotd.robots.link import Link
from robotd.robots.outputs import Outputs
from robotd.robots.port import EMULATOR, has_label
from robotd.robots.reversing import Reversing
from robotd.robots.settings import SerialSettings
from robotd.robots.stop_watcher import StopWatcher
from robotd.robots.supervisor import Supervisor

_MOST_BACKLOG_S = 0.5  # of frames that arrive at once, beyond which they are a cut
_MOST_TO_REST_S = 3.0  # at exit, after which outputs are put at rest at once


def open_robot(settings: SerialSettings, holds: Holds, task_mm_s: int | None = None) -> SerialRobot:
    """Shake hands without moving, and compile. Raises UserError if there is no such robot.

    `task_mm_s` is a task's speed. In a task, an agent that drives on to the dock goes on driving.
    """
    if not settings.port:
        raise SettingsError("the robot needs a port. Give one, such as --port /dev/ttyUSB0.")
    link = Link(settings.driver(), settings.port, settings.baud)
    try:
        frame = link.open(guessed="kind" not in settings.model_fields_set)
        return SerialRobot(settings, holds, link, frame, task_mm_s)
    except BaseException:
        link.close()
        raise


class SerialRobot:
    def __init__(
        self,
        settings: SerialSettings,
        holds: Holds,
        link: Link,
        frame: Frame,
        task_mm_s: int | None,
    ) -> None:
        self.link, self._frame, self._kind = link, frame, settings.kind
        self.events: list[dict[str, Any]] = []
        self._robot = robot = settings.amend(link.driver.description).slowed_to(task_mm_s)
        link.driver.frame_hz = robot.frame_hz
        self._body, wheeled = frames.new_body(settings, robot)
        emulated = link.port is not None and has_label(link.port.fileno(), EMULATOR)
        self._outputs = Outputs(robot, wheeled, by_wall_clock=not emulated)
        self.spec, self._cautions_told = self._outputs.spec, 0
        self._sensors = np.zeros(len(robot.sensors))
        if len(frame.sensors) != len(self._sensors):
            raise UserError("the driver's frames must hold one value for each of its `sensors`.")
        if not settings.detect_slip:
            link.driver.distrust_slip_sensor(for_good=True)
        self._commander = Commander(link)
        can_dock = bool(link.driver.seek_dock)
        self._supervisor = Supervisor(
            settings, robot, holds, can_dock, self._changed, bool(task_mm_s)
        )
        # A text board's rate is always a setting, and an emulator of one may run fast.
        overridden = bool(settings.frame_hz) and not (emulated and settings.columns)
        self._health = Health(robot.frame_hz, overridden, lambda text: self._tell("warning", text))
        self._frames: deque[Frame] = deque()
        self._draining = self._behind = False
        self._flow, self._waited_s = CUT, 0.0
        self._asked: Action = self._outputs.stop
        self._applied: Action = STOP  # of the wheels
        self._awaits_action = False
        # Whether every action gets a whole tick to itself, with no travel from before it went out.
        self.whole_ticks = False
        self._unsent: Action | None = None  # waits for older frames to be taken in
        link.on_loss = self._lost
        self._compile()
        self._reversing = Reversing(self._body.safety, holds.folder)
        if frame.docked and STUCK not in holds:
            self._reversing.renew()
        self._stops = StopWatcher(link, holds)
        self._obey_stops()
        self._tell_cautions()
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
            if self._commander.has_control:
                self._outputs.allow_frame()
            if step := self._take(self._frames.popleft()):
                return step  # its action gets this frame's move
            self._outputs.move()
        self._draining = False
        if self._unsent is not None:
            self._put_in_force(self._unsent)
        self._order(frames.command(self._body))
        return None

    def act(self, action: Action) -> None:
        self._awaits_action = False
        if self._supervisor.state != "running" or self._flow == CUT:  # it answers an older world
            return
        tick = self._body.tick[0]
        self._waited_s = 0.0
        if self.whole_ticks:
            frames.forget_travel(self._body)
        # A late action still gets a whole tick.
        if self.whole_ticks or 2 * tick["frames"] > self._body.tick_frames:
            self._waited_s, tick["frames"] = int(tick["frames"]) / self._robot.frame_hz, 0
        if self._frames:
            # These were sensed under the last command. If they fill the tick, it is that command's.
            self._unsent = action
        else:
            self._put_in_force(action)
            self._order(frames.command(self._body))

    def press(self, value: float) -> None:
        if self._supervisor.state != "running":
            raise UserError(f"there is nothing to reward: the robot is {self._supervisor.state}.")
        frames.press(self._body, float(value))
        self.link.write(self.link.driver.acknowledge(value))

    def obey_holds(self) -> None:
        self._supervisor.obey_holds()
        if self._supervisor.state != "running":
            self._order(self._stand())

    def wait(self, reason: str) -> None:
        self._supervisor.wait(reason)

    def allow_undocking(self, allowed: bool) -> None:
        """Whether `leave_dock_at` applies. A person's `resume` undocks regardless."""
        self._supervisor.may_undock = allowed

    def remember_stop(self) -> None:
        self._stops.remember()

    def resume(self) -> None:
        self._stops.clear()
        if self._supervisor.state == STUCK:  # the person may know better than the caster
            self.link.driver.distrust_slip_sensor(for_good=False)
        elif self._supervisor.state == "docked":
            self._reversing.renew()  # an earlier try got nowhere, since it is still there
        self._supervisor.resume()

    def status(self) -> dict[str, Any]:
        link, totals, battery = self.link, self._body.totals[0], self._frame.battery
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
            "bumps": int(totals.bumps),
            "distance_m": float(totals.distance_mm) / 1000,
        } | ({"battery": battery._asdict()} if battery else {})

    def close(self) -> None:
        try:
            deadline = time.monotonic() + _MOST_TO_REST_S
            while self.link.up and not self._outputs.at_rest and time.monotonic() < deadline:
                self.wait("its outputs are going to rest")
                self.poll()
                self.link.wait()
        finally:
            self.link.close()

    def _read(self) -> None:
        self.link.near_limit = self._reversing.near_limit(self._commander.wheels)
        arrived = self.link.read()
        if not self.link.driver.senses_travel:
            left_mm, right_mm = (speed / self._robot.frame_hz for speed in self._commander.wheels)
            arrived = [frame._replace(left_mm=left_mm, right_mm=right_mm) for frame in arrived]
        self._obey_stops()
        self._tell_cautions()
        if self._reversing.count_time(self._commander.wheels, len(arrived)):
            frames.limit_again(self._body)
        # A bump late in a burst does not wait for the ticks before it.
        if sum(self._commander.wheels) > 0 and any(f.bump_left or f.bump_right for f in arrived):
            self._order(STILL)
        self._frames.extend(arrived)
        self._behind = len(arrived) > self._robot.frames(_MOST_BACKLOG_S)
        self.link.may_wake = not self._supervisor.saving_battery

    def _obey_stops(self) -> None:
        if self._stops.poll():
            self.obey_holds()
            self._stops.remember()
            self._tell("stop", "A person has stopped this robot. `robotd ctl resume` carries on.")

    def _tell_cautions(self) -> None:
        for text in self.link.driver.cautions[self._cautions_told :]:
            self._tell("warning", text)
            self._cautions_told += 1

    def _take(self, frame: Frame) -> Step | None:
        """Take in one frame. Returns a step if it ends a tick that the agent should be given."""
        body, supervisor = self._body, self._supervisor
        arrives = frame.docked and not self._frame.docked and supervisor.state != "undocking"
        self._frame = frame
        # A reverse that waits for Safe mode moves nothing, so it loses neither time nor allowance.
        put_off = supervisor.visiting and not frame.in_control and sum(frames.command(body)) < 0
        reversed_mm = body.safety[0]["reversed_mm"]
        body.tick[0]["frames"] -= put_off
        switches = bool(frame.bump_left), bool(frame.bump_right)
        travel_mm = float(frame.left_mm), float(frame.right_mm)
        whole = frames.take_frame(body, *switches, *travel_mm, bool(frame.stalled))
        if put_off:
            body.safety[0]["reversed_mm"] = reversed_mm
        frames.take_dock(body, int(frame.beams) | DOCKED * bool(frame.docked))
        if self._commander.observe(frame):
            self._tell("launch", "stopped a motion that robotd did not order")
        asked_mm_s = self._outputs.asks_of_wheels(self._asked)
        trying = any(asked_mm_s) and not (whole and self._awaits_action)
        manoeuvre = supervisor.step(frame, trying and not put_off) if self.link.up else STILL
        if arrives and not supervisor.visiting:
            self._reversing.renew()  # it came onto the dock forwards, or was put there
        self._health.observe(frame, supervisor.saving_battery, supervisor.visiting)
        if supervisor.state != "running":
            safety.limit(body.safety, float(manoeuvre[0]), float(manoeuvre[1]), False)
            self._end_tick()
            return None
        if frame.press:
            self.press(frame.press)
        if self._behind:
            self._flow = CUT
        if self._awaits_action:
            if whole:  # the agent is a whole tick late
                self._stand()
            return None
        if not (whole or self._flow == CUT) or (self._behind and self._frames):
            return None
        return self._step()

    def _step(self) -> Step:
        flow, self._flow, self._awaits_action, self._unsent = self._flow, GOES_ON, True, None
        reward = self._end_tick() * (flow != CUT)  # a cut earns nothing
        signals = self._outputs.signals(self._body.signals)
        applied = self._outputs.applied(self._asked, self._applied)
        step = Step(signals, reward, applied, flow, self._asked, self._waited_s)
        self._applied = self._in_force()
        return step

    def _put_in_force(self, action: Action) -> None:
        body, self._asked, self._unsent = self._body, action, None
        action = self._outputs.aim(action)
        self._outputs.move()
        if isinstance(action, list):
            body.outputs[NEXT] = action
        frames.put_in_force(body, VECTOR if isinstance(action, list) else action)
        # A bump before the action went out is the doing of the one before it.
        if not frames.has_bumped(body):
            self._applied = self._in_force()

    def _in_force(self) -> Action:
        action = int(self._body.tick[0]["action"])
        return [*map(float, frames.command(self._body))] if action == VECTOR else action

    def _stand(self) -> Wheels:
        frames.put_in_force(self._body, STOP)
        self._outputs.aim(self._outputs.stop)
        return STILL

    def _order(self, wheels: Wheels) -> None:
        self._reversing.save(wheels)
        supervisor = self._supervisor
        unhurried = supervisor.visiting and supervisor.state in ("running", "waiting")
        self._commander.order(supervisor.mode, wheels, unhurried, self._outputs.values)
        leaving = supervisor.visiting or supervisor.state == "undocking"
        if self._commander.refused_on_dock and leaving:
            supervisor.give_up_undocking()

    def _end_tick(self) -> float:
        self._sensors[:] = self._frame.sensors
        return frames.end_tick(self._body, self._sensors)

    def _changed(self, left: str) -> None:
        """The supervisor has entered a new state, and `left` that one."""
        state, reason = self._supervisor.state, self._supervisor.reason
        self._asked, self._applied, self._unsent = self._outputs.stop, STOP, None
        self._flow = CUT
        self._stand()
        save = state in ("docking", "parked")
        self._tell("state", f"{state}: {reason}", state=state, reason=reason, save=save)
        if (left, state) == ("running", "connecting") and self.link.up:
            self.link.lose(reason)

    def _lost(self, reason: str) -> None:
        self._frames.clear()
        self._commander.reset()
        self._outputs.put_at_rest()
        self._health.restart()
        self._supervisor.lose(reason)

    def _tell(self, kind: str, text: str, **more: Any) -> None:
        self.events.append({"kind": kind, "text": text, **more})

    def _compile(self) -> None:
        """Call each kernel once, so that none is compiled or loaded while the wheels turn."""
        frames.take_frame(self._body, False, False, 0.0, 0.0, False)
        frames.take_dock(self._body, 0)
        frames.press(self._body, 0.0)
        frames.limit_again(self._body)
        safety.limit(self._body.safety, 0.0, 0.0, False)
        self._stand()
        frames.command(self._body)
        self._end_tick()
