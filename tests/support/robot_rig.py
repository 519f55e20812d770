"""The daemon's end of a robot and an emulator on one pseudo-terminal, a frame at a time.

All of it is in `RobotTime`, so a test goes the same way under any load.
"""

import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from places import BUMP_LEFT, BUMP_RIGHT
from robot_time import in_robot_time
from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import doing
from robotd.body.signals import FORWARD, LEFT
from robotd.daemon.settings import DaemonSettings
from robotd.daemon.startup import serial_world, started
from robotd.robots.holds import PAUSED, Holds
from robotd.robots.serial_robot import open_robot
from robotd.robots.settings import SerialSettings
from robotd.settings import check
from robotd_sim.runner.seeds import run_seeds

PACE = 4  # frames outrun the wall clock, so a limit that is counted in frames must hold by itself
MOST_FRAMES = 100_000  # to wait for anything


class Rig:
    def __init__(self, emulator, world, holds):
        self.holds = holds
        self.emulator, self.robot, self.world = emulator, emulator.robot, world
        self.action = None  # None explores
        self.steps = []
        self._turns = 0

    @property
    def state(self):
        return self.world.status()["state"]

    @property
    def states(self):
        return [event["state"] for event in self.world.events if event["kind"] == "state"]

    @property
    def said(self):
        return "\n".join(event["text"] for event in self.world.events)

    def run(self, frames=1):
        for _ in range(frames):
            self.emulator.step()
            while step := self.world.poll():
                self.steps.append(step._replace(signals=step.signals.copy()))
                self._answer(step)

    def _answer(self, step):
        bumped = step.signals[BUMP_LEFT] or step.signals[BUMP_RIGHT]
        self._turns = 8 if bumped else self._turns - 1
        explore = LEFT if self._turns > 0 else FORWARD
        self.world.act(explore if self.action is None else self.action)

    def pause(self):
        self.holds[PAUSED] = "asked"
        self.world.obey_holds()

    def resume(self):
        self.holds.resume()
        self.world.resume()

    def until(self, condition):
        deadline = self.emulator.frames + MOST_FRAMES
        while not condition():
            assert self.emulator.frames < deadline, self.said
            self.run()

    def until_state(self, state):
        self.until(lambda: self.state == state)

    def until_driving(self):
        self.until(lambda: self.state == "running" and self.emulator.wheels == (200, 200))

    def commands(self, frames):
        """The wheels' command in each of the next frames."""
        return [self.run() or self.emulator.wheels for _ in range(frames)]


class DaemonRig(Rig):
    """A whole daemon gives the actions, and the robot's clock waits `patience_s` for each."""

    def __init__(self, emulator, daemon):
        super().__init__(emulator, daemon.world, daemon.holds)
        self.daemon, self.patience_s = daemon, None

    def run(self, frames=1):
        for _ in range(frames):
            super().run()
            self.daemon.between_ticks()

    def _answer(self, step):
        self.daemon.tick(step, self.patience_s)

    def until_ticks(self, more):
        goal = self.daemon.steps + more
        self.until(lambda: self.daemon.steps >= goal)


@contextmanager
def daemon_rig(folder, emulator, behaviour=None, **table):
    """As `robotd run`, on an emulator from `in_robot_time`. `table` is as in a settings file."""
    robot = table.get("robot", {}) | {"port": emulator.port}
    places = {"robot": robot, "state_dir": folder / "state", "pub": f"ipc://{folder}/pub"}
    settings = check(DaemonSettings, table | places)
    agent = agent_settings(doing(settings.task, {"kind": "robot"} | settings.agent))
    world = serial_world(robot, settings.task)
    with started(settings, agent, run_seeds(0)[1], *world, behaviour) as daemon:
        yield DaemonRig(emulator, daemon)


@contextmanager
def opened(in_task=False, **settings):
    """The daemon's end of a robot, with a state folder of its own, and its holds."""
    with tempfile.TemporaryDirectory() as folder:
        holds = Holds(Path(folder))
        with closing(open_robot(SerialSettings(**settings), holds, in_task * 300)) as world:
            yield world, holds


@contextmanager
def rig(
    kind="create2", link=None, robot=None, emulation=None, room="pen", emulated=None, **settings
):
    """`robot` gives attributes of the emulated robot, set before the handshake.

    `emulation` has more keywords for `in_robot_time`. `emulated` names the emulator, if not `kind`.
    """
    keys = {"pace": PACE, "link": link} | (emulation or {})
    with in_robot_time(emulated or kind, room, **keys) as emulator:
        vars(emulator.robot).update(robot or {})
        with opened(kind=kind, port=emulator.port, **settings) as (world, holds):
            world.poll()  # the first read only clears the line
            yield Rig(emulator, world, holds)
