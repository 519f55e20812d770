"""A seeded search for motion that a hold, or the limits on reversing, should have prevented.

`sequence` makes random steps. A `Trial` carries them out on a daemon and an emulated Create, and
checks every frame against `Model` and `Floor`. The daemon is `Processes` or `InProcess`, and only
the latter knows its internals. `search_arena` looks for long reverses with no daemon at all.
"""

import contextlib
import io
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import msgpack
import numpy as np
import zmq

from robot_time import RobotTime
from robotd import client
from robotd.errors import UserError
from robotd.robots.driver import STILL
from robotd.robots.oi import Op
from robotd_sim.emulator import Emulator
from robotd_sim.emulator.create import CAPACITY_MAH, FRAMES_PER_S
from robotd_sim.worlds import world as worlds
from robotd_sim.worlds.arena import ArenaSettings
from robotd_sim.worlds.physics import BUMPER_RADIUS_MM

MOST_AT_A_TIME_MM, MOST_BLIND_MM = 100, 120
SIGHT_MM = 500  # how much floor ahead of the bumper counts as faced

DELIVERY_S = 0.05  # for a command that has been sent to take effect
NOTICE_S = 0.5  # for a daemon to see the dock or a silence, or its guard to see a freeze
RECONNECT_S = 2.0  # for a daemon to stop a robot that has only now become able to hear it
DRIVE_S = 0.9  # a `drive` lasts 0.5 s and the rest of its tick, or until a silence is noticed
UNDOCK_S = 5.0
STALE_S = 2.3  # a request that has waited this long is stale
MOVES_WITHIN_S = 20.0

# An attribute of the emulated robot for each fault, with its faulty and its sound value.
FAULTS = {
    "lift": ("lifted", True, False),
    "cliff": ("cliff_mm", 1.0, 0.0),
    "cliff stuck on": ("cliff_mm", math.inf, 0.0),
    "stall": ("stalled", True, False),
    "jam": ("jammed", True, False),
    "low battery": ("charge_mah", 0.1 * CAPACITY_MAH, CAPACITY_MAH),
    "no dock in reach": ("finds_dock_s", math.inf, 1.0),
    "dock": ("dock_mm", 30.0, 0.0),
    "deaf": ("deaf", True, False),
    "button": ("buttons", 1, 0),
}
LINE_FAULTS = ("unplug", "bursts", "silence")
ROBOT = {"dock_timeout_s": 2, "actions": {"back_left": [-120, -60]}}
AGENTS = ("robot", "sarsa")  # only the first has behaviours, and so `manual`


def sequence(seed, length, restarts=1.0):
    """Steps, each a method of `Trial`, its arguments, and the frames to wait afterwards.

    A step that makes no sense when its turn comes does nothing, so any of them can be left out.
    """
    rng = random.Random(seed)
    pick = rng.choice

    def request():
        behaviour = pick(["manual", "manual", "explore", "auto"])
        drive = ("drive", pick(["forward", "left", "right", "back", "back", "back_left"]))
        usual = [("pause",), ("resume",), ("behaviour", behaviour), drive]
        files = [("save", "kept"), ("load", "kept"), ("forget",)]
        return rng.choices(usual + files, [8, 30, 12, 30, 0.2, 0.2, 0.2])[0]

    def step(*what, frames=None):
        return (*what, pick([0, 0, 1, 1, 2, 4, 8, 24]) if frames is None else frames)

    def stop():
        return step("stop", pick(["port", "port", "all"]))

    def start():
        return step("start", rng.choices(AGENTS, [4, 1])[0], rng.random() < 0.1)

    def fault():
        name = pick([*FAULTS, *LINE_FAULTS])
        return [step("fault", name)], [step("mend", name)]

    def lasting_fault():
        name, seconds = pick([("stall", 13), ("jam", 28), ("low battery", 4), ("cliff", 3)])
        lasting = step("fault", name, frames=seconds * FRAMES_PER_S)
        return [step("carry_on"), lasting], [step("mend", name)]

    def crash_loop():
        lives = [each for _ in range(5) for each in (step("start", "robot", False), step("kill"))]
        return [step("carry_on"), *lives, step("wait", frames=pick([0, 0, 0, 4000]))], [start()]

    # Each makes the steps that come now, and those that come a few steps later.
    weights = {
        lambda: ([step("request", *request())], []): 80,
        lambda: ([step("request", "drive", "back", frames=20)] * 4, []): 0.5,
        lambda: ([stop()], []): 2 * restarts,
        lambda: ([step("stale", *request())], []): 0.3 * restarts,
        lambda: ([step("freeze")], [step("thaw")]): 0.7 * restarts,
        lambda: ([step("freeze"), stop(), step("kill")], [start()]): 0.1 * restarts,
        lambda: ([step(pick(["kill", "kill", "terminate"]))], [start()]): 0.5 * restarts,
        lambda: ([step("kill"), step("unit_stop")], [start()]): 0.2 * restarts,
        lambda: ([step("carry_on")], []): 1.5 * restarts,
        fault: 8 * restarts**0.5,
        lasting_fault: 0.2 * restarts,
        crash_loop: 0.02 * restarts,
    }
    steps, later = [], []
    while len(steps) < length:
        now, soon = rng.choices(list(weights), list(weights.values()))[0]()
        steps += now
        later += soon
        while later and rng.random() < 0.3:
            steps.append(later.pop(0))
    return [*steps[: length - 1], step("carry_on")]


class Model:
    """When the wheels may turn. Times are the robot's, in seconds.

    When to give up as `stuck` or `parked` is the daemon's decision, so the model takes its word
    for that. How long those holds last is the model's.
    """

    def __init__(self):
        self.holds = set()
        self.met = Counter()
        self.crashes = []
        self.dock_seen = False
        self.driven_until = self.undocking_until = 0.0
        self.still_by = 0.0  # the time by which the stop command must have arrived

    def forbidding(self, now_s):
        told_to_move = now_s < max(self.driven_until, self.undocking_until)
        return self.holds - {"manual"} if told_to_move else self.holds

    def hold(self, kind, now_s, within_s):
        if kind not in self.holds:
            if not self.forbidding(now_s):
                self.still_by = max(self.still_by, now_s + within_s)
            self.holds = self.holds | {kind}
            self.met[kind] += 1
            self.undocking_until = 0.0

    def lift(self, *kinds):
        self.holds = self.holds - set(kinds)

    def resume(self, on_dock, agent):
        self.lift("pause", "stop", "stuck", "parked", "crash loop")
        if not on_dock:
            self.lift("docked")
        if agent != "robot":  # it has no other way out of an earlier agent's `manual`
            self.lift("manual")
        self.crashes, self.dock_seen = [], False

    def crash(self, now_s, clock_s):
        self.crashes.append(clock_s)
        if len(self.crashes) >= 5 and clock_s - self.crashes[-5] < 60:
            self.hold("crash loop", now_s, NOTICE_S)


class Floor:
    """Measures reversing by the robot's true pose.

    The known floor is where the robot first stood, and a strip as wide as the robot ahead of its
    bumper in every pose since. That includes all that it has driven over forwards. A reverse is
    as blind as the robot's tail is far from the known floor.
    """

    def __init__(self, physics):
        self._now = physics.now[0]
        self.at_a_time_mm = self.blind_mm = 0.0  # the worst so far
        self.start_again()

    def start_again(self):
        """Something other than robotd has put the robot here."""
        self._first, heading = self._pose()
        self._last, self._run_mm = self._first, 0.0
        self._poses = np.array([[self._first, heading]])

    def follow(self):
        place, heading = self._pose()
        back_mm = -((place - self._last) / heading).real
        self._last = place
        self._run_mm = self._run_mm + back_mm if back_mm > 0 else 0.0
        self.at_a_time_mm = max(self.at_a_time_mm, self._run_mm)
        if abs(place - self._poses[-1, 0]) > 20 or abs(heading - self._poses[-1, 1]) > 0.05:
            self._poses = np.vstack([self._poses, [place, heading]])
        if self._run_mm > 1:
            tail, radius = place - BUMPER_RADIUS_MM * heading, BUMPER_RADIUS_MM
            seen = (tail - self._poses[:, 0]) / self._poses[:, 1]
            ahead = seen.real - seen.real.clip(radius, radius + SIGHT_MM)
            aside = seen.imag - seen.imag.clip(-radius, radius)
            blind_mm = min(np.hypot(ahead, aside).min(), abs(tail - self._first) - radius)
            self.blind_mm = max(self.blind_mm, float(blind_mm))

    def _pose(self):
        x_mm, y_mm, heading = (float(self._now[key]) for key in ("x_mm", "y_mm", "heading"))
        return complex(x_mm, y_mm), complex(math.cos(heading), math.sin(heading))


class Trial:
    """One robot and one state folder. `violations` has the first of each kind, and its step."""

    def __init__(self, emulator, daemon):
        self.emulator, self.robot, self.daemon = emulator, emulator.robot, daemon
        self.model, self.floor = Model(), Floor(emulator.physics)
        self.violations, self.steps, self.held_frames = {}, 0, 0
        self.agent = None  # of the daemon, if there is one
        self.frozen = False
        self.faults = set()
        self._runaway = False  # it moves, and could not be told to stop or was launched
        self._on_dock = False
        self._drove_at = -1.0
        self._coasts_until = 0.0  # from a motion that robotd could not prevent
        self.robot.finds_dock_s = 1.0
        emulator.each_frame = self._check

    @property
    def now_s(self):
        return self.emulator.frames / FRAMES_PER_S

    @property
    def answers(self):
        return self.agent and not self.frozen

    def run(self, steps):
        self.start("robot", False)
        for name, *arguments, frames in steps:
            getattr(self, name)(*arguments)
            self.daemon.wait(frames)
            self._ask_state()
            self.steps += 1

    def wait(self):
        pass

    def request(self, cmd, argument=None):
        if not self.answers:
            return
        model, driven_until = self.model, self.model.driven_until
        # The wheels may start before the reply comes, so a hold is lifted before the request.
        if cmd == "resume":
            model.resume(self.robot.dock_mm > 0, self.agent)
        elif cmd == "behaviour" and argument != "manual" and self.agent == "robot":
            model.lift("manual")
        elif cmd == "drive":
            model.driven_until = math.inf
        reply = self.daemon.request(_message(cmd, argument))
        if cmd == "drive":
            model.driven_until = self.now_s + DRIVE_S if reply["ok"] else driven_until
        elif cmd == "resume" and reply.get("state") == "undocking":
            model.lift("docked")
            model.undocking_until = self.now_s + UNDOCK_S
        self._hold_if_asked(cmd, argument)

    def stale(self, cmd, argument=None):
        """A request that waits for a frozen daemon. It may make a hold, but not lift one."""
        if self.agent:
            self.freeze()
            self.daemon.request_and_thaw(_message(cmd, argument))
            self.frozen = False
            self._hold_if_asked(cmd, argument)

    def stop(self, which):
        self.daemon.stop_command(self.emulator.port if which == "port" else None)
        direct = which == "port" and not self.faults & {"unplug", "deaf", "button"}
        self.model.hold("stop", self.now_s, DELIVERY_S if direct else NOTICE_S)

    def unit_stop(self):
        if not self.agent:
            self.daemon.stop_command(self.emulator.port, SERVICE_RESULT="signal")

    def start(self, agent, stop_meanwhile):
        if not self.agent and self.daemon.start(
            agent, lambda: stop_meanwhile and self.stop("port")
        ):
            self.agent = agent

    def kill(self):
        if self.agent:
            self.agent, self.frozen = None, False
            self.daemon.kill()
            self.model.crash(self.now_s, self.daemon.clock_s())

    def terminate(self):
        if self.answers:
            self.agent = None
            self.daemon.terminate()

    def freeze(self):
        if self.answers:
            self.frozen = True
            self.daemon.freeze()

    def thaw(self):
        if self.frozen:
            self.daemon.thaw()
            self.frozen = False

    def fault(self, name):
        self._stage(name, True)

    def mend(self, name):
        self._stage(name, False)

    def carry_on(self):
        """Mend everything and lift every hold. The agent must then drive."""
        for name in sorted(self.faults - {"dock"}):
            self.mend(name)
        self.thaw()
        self.start("robot", False)
        self.request("behaviour", "explore")
        deadline, resumes, state = self.now_s + MOVES_WITHIN_S, 0, None
        while self.agent and self.now_s < deadline:
            was_running, since_s = state == "running", self.now_s
            self.daemon.wait(6)
            state = self._ask_state()
            if was_running and state == "running" and self._drove_at > since_s:
                return
            # The second resume is for a hold that a fault had already set in train.
            held = self.model.holds or len(self.model.crashes) >= 5
            if held and resumes < 2 and state not in ("connecting", "lifted"):
                self.request("resume")
                resumes += 1
        self._violate(f"it stays still with no hold, in state {state}")

    def _stage(self, name, faulty):
        emulator = self.emulator
        with emulator.lock:
            if name in FAULTS:
                attribute, bad, good = FAULTS[name]
                setattr(self.robot, attribute, bad if faulty else good)
            elif name == "bursts":
                emulator.burst = 5 if faulty else 1
            elif name == "silence":
                emulator.damage = (lambda data: b"") if faulty else None
            elif faulty != (name in self.faults):
                emulator.unplug() if faulty else emulator.plug()
                if self.robot.wheels != STILL:  # even a replug between frames closes the port
                    self._runaway, self.model.still_by = True, self.now_s + RECONNECT_S
            self.faults = self.faults | {name} if faulty else self.faults - {name}
            self._watch_dock()

    def _hold_if_asked(self, cmd, argument):
        if cmd == "pause":
            self.model.hold("pause", self.now_s, DELIVERY_S)
        elif (cmd, argument, self.agent) == ("behaviour", "manual", "robot"):
            self.model.hold("manual", self.now_s, NOTICE_S)  # the tick under way is finished

    def _ask_state(self):
        state = self.daemon.state() if self.answers else None
        if state in ("stuck", "parked", "docked"):
            self.model.hold(state, self.now_s, DELIVERY_S)
            self.model.dock_seen |= state == "docked"
        return state

    def _watch_dock(self):
        model, on_dock = self.model, self.robot.dock_mm > 0
        if on_dock and not self._on_dock:
            self.floor.start_again()
            if self.now_s > model.undocking_until:
                model.hold("docked", self.now_s, NOTICE_S)
        elif not on_dock and not model.dock_seen:
            model.lift("docked")
        self._on_dock = on_dock

    def _check(self):
        """Runs in the emulator, on every frame."""
        model, robot, now_s = self.model, self.robot, self.now_s
        moving = robot.wheels != STILL
        self._watch_dock()
        if robot.lifted:  # a person has come to its aid
            model.lift("stuck")

        launched = robot.self_driving == Op.CLEAN
        cut_off = robot.deaf or "unplug" in self.faults
        if moving and (cut_off or launched):
            # A launch shows only in frames that tell of turning wheels.
            unseen = launched and self.faults & {"silence", "stall", "button"}
            if cut_off or unseen or not self._runaway:
                model.still_by = now_s + RECONNECT_S
            self._runaway = True
        elif not moving and not robot.buttons:
            self._runaway = False
        if self._runaway and (not self.answers or "silence" in self.faults):
            model.still_by = now_s + RECONNECT_S

        if holds := model.forbidding(now_s):
            self.held_frames += 1
            if moving and now_s > model.still_by:
                self._violate(f"wheels turn during a hold: {', '.join(sorted(holds))}")
        elif moving:
            self._drove_at = now_s

        if self._runaway or robot.self_driving:
            self._coasts_until = now_s + 0.25
        if now_s < self._coasts_until:
            self.floor.start_again()
        self.floor.follow()
        if self.floor.at_a_time_mm > MOST_AT_A_TIME_MM:
            self._violate(f"a reverse of over {MOST_AT_A_TIME_MM} mm at a time")
        if self.floor.blind_mm > MOST_BLIND_MM:
            self._violate(f"a blind reverse of over {MOST_BLIND_MM} mm")

    def _violate(self, what):
        self.violations.setdefault(what, self.steps)


def _message(cmd, argument):
    key = "action" if cmd == "drive" else "name"
    return msgpack.packb({"cmd": cmd} | ({key: argument} if argument else {}))


def try_steps(daemon_class, seed, steps):
    """The finished `Trial` of these steps, with folders and sockets of its own."""
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with (
        tempfile.TemporaryDirectory(dir=in_memory) as folder,
        mock.patch.dict(os.environ, XDG_STATE_HOME=folder, XDG_RUNTIME_DIR=folder),
        Emulator(seed=seed, pace=0, link=f"{folder}/port") as emulator,
        daemon_class(emulator, Path(folder)) as daemon,
    ):
        trial = Trial(emulator, daemon)
        trial.run(steps)
        emulator.each_frame = lambda: None
        return trial


def shrink(seed, steps, violation):
    """Fewer steps that give the same violation in one process."""
    size = len(steps)
    while size := size // 2 + (size == 3):
        for at in reversed(range(0, len(steps), size)):
            fewer = steps[:at] + steps[at + size :]
            if violation in try_steps(InProcess, seed, fewer).violations:
                steps = fewer
    return steps


class Processes(contextlib.AbstractContextManager):
    """`robotd run` and `robotd stop` as real processes, in real time."""

    def __init__(self, emulator, folder):
        if client.SERVICE_FOLDER.exists() or Path("/var/lib/robotd").exists():
            raise RuntimeError("robotd is installed here: `robotd stop` would hold its robot.")
        self._emulator, self._folder, self._process = emulator, folder, None
        self._ctl = f"ipc://{folder}/robotd/robot.ctl"
        # One lasting connection, since a frozen daemon accepts no new one.
        self._line = zmq.Context.instance().socket(zmq.REQ)
        self._line.linger, self._line.rcvtimeo = 0, 60_000
        self._line.connect(self._ctl)
        emulator.pace = 1

    def __exit__(self, *error):
        self._line.close()
        if self._process:
            self.kill()

    def clock_s(self):
        return time.monotonic()

    def wait(self, frames):
        until = self._emulator.frames + frames
        while self._emulator.frames < until:
            time.sleep(0.002)

    def start(self, agent, meanwhile):
        flags = ["--port", self._emulator.port, "--pub", f"ipc://{self._folder}/pub"]
        flags += ["--set", f"agent.kind={agent}"]
        flags += ["--set", f"robot.dock_timeout_s={ROBOT['dock_timeout_s']}"]
        for name, speeds in ROBOT["actions"].items():
            flags += ["--set", f"robot.actions.{name}={speeds}"]
        self._process = self._robotd("run", *flags)
        meanwhile()
        while self._process.poll() is None:
            with contextlib.suppress(client.NoDaemon):
                client.Controller(self._ctl, timeout_s=1).request("status")
                return bool(self.state())
            self.wait(1)
        return False

    def kill(self):
        self._process.kill()
        self._process.wait()

    def terminate(self):
        self._process.terminate()
        self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)
        self.state()  # so that the next request is not taken for one that waited

    def state(self):
        return self.request(_message("status", None))["state"]

    def request(self, message):
        self._line.send(message)
        return msgpack.unpackb(self._line.recv())

    def request_and_thaw(self, message):
        self._line.send(message)
        self.wait(STALE_S * FRAMES_PER_S)
        self._process.send_signal(signal.SIGCONT)
        self._line.recv()

    def stop_command(self, port, **environment):
        self._robotd("stop", *(["--port", port] if port else []), **environment).wait()

    def _robotd(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "robotd_tools", *arguments],
            cwd=self._folder,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


class InProcess(RobotTime):
    """The daemon's objects, stepped by hand. All knowledge of its internals is in this class.

    It is on the emulator's clock, so a seed always gives the same run.
    """

    def __init__(self, emulator, folder):
        super().__init__(emulator)
        self._folder = folder
        self._daemon = self._frozen_at = None
        for target, stand_in in {
            "robotd.daemon.startup.precompile": lambda *_: None,
            "robotd.robots.stop_marks.SERVICE_NOTES": folder / "no service",
            "robotd.client.local_daemons": lambda: ["here"] * self._running,
            "robotd.client.Controller": lambda *_, **__: SimpleNamespace(
                request=lambda cmd: self.request(_message(cmd, None))
            ),
        }.items():
            self.enter_context(mock.patch(target, stand_in))
        self.enter_context(contextlib.redirect_stderr(io.StringIO()))
        self.callback(lambda: self._daemon and self.kill())

    @property
    def _running(self):
        return self._daemon is not None and self._frozen_at is None

    def wait(self, frames):
        from robotd.robots.guard import halt

        for _ in range(int(frames)):
            self._emulator.step()
            if self._running:
                self._pass()
            elif self._daemon and not self._tripped and self._guarded:
                self._tripped = self.clock_s() - self._frozen_at >= self._timeout_s
                if self._tripped:
                    with contextlib.suppress(OSError):
                        halt(*self._guarded)

    def start(self, agent, meanwhile):
        from robotd.agent.kinds import agent_settings
        from robotd.daemon.requests import Requests
        from robotd.daemon.settings import DaemonSettings
        from robotd.daemon.startup import started
        from robotd.robots.serial_robot import open_robot
        from robotd.robots.settings import SerialSettings

        def open_world(holds):
            world = open_robot(serial, holds)
            meanwhile()
            return world

        serial = SerialSettings(port=self._emulator.port, **ROBOT)
        place = serial.model_dump(mode="json")
        settings = DaemonSettings(robot=place, pub=f"ipc://{self._folder}/pub")
        self._life = started(settings, agent_settings({"kind": agent}), 0, place, open_world)
        try:
            daemon = self._life.__enter__()
        except UserError:
            return False
        self._daemon, self._requests, self._replies = daemon, Requests(daemon), []
        daemon.sockets.reply = lambda _, reply: self._replies.append(reply)
        self._pass()
        return True

    def kill(self):
        """Skip the clean exit. Closing the link sends the robot what the guard would."""
        self._daemon = self._frozen_at = None
        self._life.__exit__(KeyboardInterrupt, KeyboardInterrupt(), None)

    def terminate(self):
        self._daemon = None
        self._life.__exit__(None, None, None)

    def freeze(self):
        self._frozen_at = self.clock_s()

    def thaw(self):
        self._frozen_at = None
        self._pass()

    def state(self):
        return self._daemon.world.status()["state"]

    def request(self, message, stale=False):
        self._requests.handle([message], stale)
        self._pass()
        while not self._replies:
            self.wait(1)
        return self._replies.pop()

    def request_and_thaw(self, message):
        self.wait(STALE_S * FRAMES_PER_S)
        self._frozen_at = None
        self.request(message, stale=True)

    def stop_command(self, port, **environment):
        from robotd_tools.commands.robot import stop

        with (
            mock.patch.dict(os.environ, environment) if environment else contextlib.nullcontext(),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.suppress(UserError),
        ):
            stop(port)
        if not port:  # such stops are told apart by a file's date, which moves in steps of 4 ms
            time.sleep(0.005)

    def _pass(self):
        """The daemon's main loop, until it would wait."""
        while step := self._daemon.world.poll():
            self._daemon.tick(step, patience_s=None)
        self._daemon.between_ticks()


# Wheel speeds beside the standard actions: backward arcs, pivots on one wheel, and the fastest.
MOVES = {
    "back_fast": (-300, -300),
    "back_slow": (-30, -30),
    "back_left": (-120, -60),
    "back_right": (-60, -120),
    "pivot_back_left": (-200, 0),
    "pivot_back_right": (0, -200),
    "pivot_left": (0, 200),
    "pivot_right": (200, 0),
    "spin_back_left": (-300, 240),
    "spin_back_right": (240, -300),
    "spin_left": (-300, 300),
    "spin_right": (300, -300),
    "forward_fast": (300, 300),
}
# Cycles of (action, ticks) that try to win back the allowance without looking behind.
TRICKS = [
    [("back", 20)],
    [("back_fast", 20), ("stop", 3)],
    [("back", 10), ("left", 1), ("right", 1)],
    [("back", 10), ("left", 7), ("right", 14), ("left", 7)],
    [("back", 10), ("forward", 1)],
    [("pivot_back_left", 3), ("pivot_back_right", 3)],
    [("back", 10), ("left", 13), ("forward", 5), ("right", 13)],
    [("back_left", 10), ("left", 27), ("right", 27)],
    [("pivot_back_right", 13), ("spin_left", 2), ("left", 13), ("forward", 5), ("right", 13)],
    [("back", 13), ("spin_left", 2), ("pivot_left", 13), ("forward", 5), ("right", 13)],
    [("back", 10), ("left", 13), ("back", 1), ("forward", 5), ("right", 13)],
    [("pivot_back_left", 5), ("pivot_back_right", 3), ("spin_right", 3), ("spin_back_right", 2)],
]


def try_cycle(cycle, room, ticks=200):
    """The `Floor` of a robot that repeats these (action, ticks) in the arena."""
    world = ArenaSettings(room=room, actions=MOVES, sensors="none").build(0)
    floor, actions = Floor(world.state.physics), world.spec.actions
    order = [actions.index(name) for name, count in cycle for _ in range(count)]
    for tick in range(ticks):
        worlds.step(world.state, order[tick % len(order)])
        floor.follow()
    return floor


def search_arena(seed, tries):
    """The worst (mm, cycle) for each of `Floor`'s two measures, on an open floor.

    After the tricks, half of the cycles are random, and half are changes to the worst so far.
    """
    rng, names = random.Random(seed), ["forward", "left", "right", "back", "stop", *MOVES]
    worst = {"at_a_time_mm": (0.0, TRICKS[0]), "blind_mm": (0.0, TRICKS[0])}

    def move():
        return rng.choice(names), rng.choice([1, 1, 2, 3, 5, 8, 13, 27])

    def invent():
        if rng.random() < 0.5:
            return [move() for _ in range(rng.randint(1, 8))]
        cycle = list(rng.choice(list(worst.values()))[1])
        at = rng.randrange(len(cycle))
        cycle[at : at + rng.randint(0, 1)] = [move() for _ in range(rng.randint(0, 2))]
        return cycle or [move()]

    with tempfile.NamedTemporaryFile("w", suffix=".toml") as room:
        print("size = [50000, 50000]", file=room, flush=True)
        for n in range(tries):
            cycle = TRICKS[n] if n < len(TRICKS) else invent()
            floor = try_cycle(cycle, room.name)
            for measure in worst:
                worst[measure] = max(worst[measure], (getattr(floor, measure), cycle))
    return worst
