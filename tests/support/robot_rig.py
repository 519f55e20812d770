"""The daemon's end of a robot and an emulator on one pseudo-terminal, a frame at a time."""

import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from places import BUMP_LEFT, BUMP_RIGHT
from robotd.body.signals import FORWARD, LEFT
from robotd.robots.holds import PAUSED, Holds
from robotd.robots.serial_robot import open_robot
from robotd.robots.settings import SerialSettings
from robotd_sim.emulator import Emulator
from waiting import wait_until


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
                bumped = step.signals[BUMP_LEFT] or step.signals[BUMP_RIGHT]
                self._turns = 8 if bumped else self._turns - 1
                explore = LEFT if self._turns > 0 else FORWARD
                self.world.act(explore if self.action is None else self.action)
            if self.robot.deaf or not self.world.link.up:  # these waits are by the wall clock
                time.sleep(0.003)

    def pause(self):
        self.holds[PAUSED] = "asked"
        self.world.obey_holds()

    def resume(self):
        self.holds.resume()
        self.world.resume()

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.said
            self.run()

    def until_state(self, state):
        self.until(lambda: self.state == state)

    def until_driving(self):
        self.until(lambda: self.state == "running" and self.emulator.wheels == (200, 200))

    def commands(self, frames):
        """The wheels' command in each of the next frames."""
        return [self.run() or self.emulator.wheels for _ in range(frames)]


@contextmanager
def opened(in_task=False, **settings):
    """The daemon's end of a robot, with a state folder of its own, and its holds."""
    with tempfile.TemporaryDirectory() as folder:
        holds = Holds(Path(folder))
        with closing(open_robot(SerialSettings(**settings), holds, in_task * 300)) as world:
            yield world, holds


@contextmanager
def rig(kind="create2", link=None, robot=None, board=None, room="pen", emulated=None, **settings):
    """`robot` gives attributes of the emulated robot, set before the handshake.

    `board` has what a line robot states of itself. `emulated` names the emulator, if not `kind`.
    """
    with Emulator(emulated or kind, room, pace=4, link=link, **board or {}) as emulator:
        vars(emulator.robot).update(robot or {})
        with opened(kind=kind, port=emulator.port, **settings) as (world, holds):
            emulator.pace = 0
            wait_until(lambda: world.poll() or world.link.guard.ready)
            yield Rig(emulator, world, holds)
