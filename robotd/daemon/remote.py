"""The daemon under a Gymnasium environment, whose actions come from the process that started it.

That process runs this file with a socket for its standard input, and sends the settings. Then each
message is `[number, command, action]`. `step` and `reset` get one reply each, with the same number,
and `cancel` withdraws the one under way. When the socket closes, the daemon stops and exits.
"""

import contextlib
import socket
import time
from functools import partial
from pathlib import Path
from typing import Any, override

import msgpack

from robotd.client import MAX_MESSAGE_BYTES, Map
from robotd.daemon.agent_thread import Ticked
from robotd.daemon.daemon import Daemon
from robotd.daemon.log.records import pack
from robotd.daemon.loop import loop, stop_on_signals
from robotd.daemon.referee import EndOfReset, referee_settings, verdict
from robotd.daemon.settings import DaemonSettings
from robotd.daemon.startup import UNATTENDED, serial_world, started
from robotd.errors import InUse, SettingsError, UserError
from robotd.files import state_folder
from robotd.learn.spec import CUT, Action, Step, TaskFault
from robotd.robots.holds import MANUAL, Holds
from robotd.robots.serial_robot import SerialRobot
from robotd.settings import Table, check, read_toml

# The daemon's settings that only `robotd run` has a use for.
_UNUSED = ("steps", "pace", "world_seed", "agent_seed")


class RemoteDaemon(Daemon):
    """It leaves each tick unanswered until the environment asks for a step or a reset.

    To the robot that is a late agent, so its wheels stop after one more tick.
    """

    world: SerialRobot

    def __init__(self, line: socket.socket, *rest: Any) -> None:
        self._line = line
        self._number, self._command = 0, ""  # of the request that awaits its reply
        self._action: Action | None = None  # of a step, until it goes out
        self._unanswered = False  # the world awaits an action
        self._reset_move: Action | None = None  # the next, if a reset is under way
        # The log waits for a tick's answer too, for one tick at most.
        self._unlogged: tuple[Step, Ticked] | None = None
        self._reset_begun = False
        self._interrupted = "the environment has not been reset"  # or "" during an episode
        super().__init__(*rest)
        self._end_of_reset = EndOfReset(self.life.spec)
        self.descriptors.append(line.fileno())

    @override
    def between_ticks(self) -> None:
        super().between_ticks()
        self._listen()
        self.world.allow_undocking(self._command == "reset")
        obstacle = self._obstacle()
        if self._command == "reset":
            if not (obstacle or self._reset_begun):
                self.abandoning, self._end_of_reset = True, EndOfReset(self.life.spec)
            self._reset_begun = not obstacle
        elif not self._interrupted:
            self._interrupted = obstacle
        if self._command == "step" and self._interrupted:
            self._reply({"interrupted": self._interrupted})

        if self._unanswered and (self._command or self.override.active):
            # No frame from before an action may count under it. One poll takes in those that have
            # been read, and the next reads the port. Neither gives a step until this is answered.
            self.world.poll()
            self.world.poll()
            self._release(act=True)
        elif self._unlogged and time.monotonic() - self._unlogged[1].began > self.life.spec.tick_s:
            self._release(act=False)

    @override
    def finish(self) -> None:
        self._release(act=False)
        super().finish()

    @property
    @override
    def is_between_ticks(self) -> bool:
        return super().is_between_ticks and not self._unlogged

    @override
    def answer(self, step: Step, ticked: Ticked, act: bool) -> None:
        life, fault = self.life, self.life.agent.fault()
        self._unlogged, self._unanswered = (step, ticked), True
        self._reset_move = ticked.chosen if life.resetting else None
        if fault and fault.is_mistake:
            self._interrupted = f"{fault.cause}."
            if self._command:
                self._reply(_failure(UserError(self._interrupted)))
            self._release(act=False)
            return
        trouble = "the predictions diverged" if life.rolled_back else ""
        trouble = str(fault or trouble)
        if self._command == "reset":
            ready = self._reset_begun and not (self.abandoning or life.resetting or step.driven)
            if ready and not trouble:
                self._end_reset(step)
        elif not self._interrupted:
            self._take_step(step, trouble)
        if trouble or not act:
            self._release(act)

    @override
    def hold_for(self, fault: TaskFault) -> None:
        """A mistake in the task is raised in the script. A hold would outlast its mending."""
        if not fault.is_mistake:
            super().hold_for(fault)

    @override
    def order(self, chosen: Action) -> Action:
        action, self._action = self._action, None
        if self._command == "reset":
            action = self._reset_move
        return super().order(self.life.spec.stop if action is None else action)

    def _end_reset(self, step: Step) -> None:
        """Once the task's own reset is over: make the last moves, and then begin the episode."""
        self._reset_move = self._end_of_reset.move(step)
        if self._reset_move is None:
            self._interrupted = ""
            self._reply(verdict(step, self.life.agent.outcome(), self.life.spec))
        else:
            self.cut_next = True  # which keeps the move out of the episode

    def _take_step(self, step: Step, trouble: str) -> None:
        """Take in a tick of the episode under way, and reply if the environment awaits one."""
        life, outcome = self.life, self.life.agent.outcome()
        episode = outcome and outcome.episode
        if trouble:
            self._interrupted = trouble
        # A freeze begins a reset, and frames that come late or a `forget` make a cut.
        elif step.flow == CUT or (life.resetting and not episode):
            self._interrupted = "there was a gap in the robot's ticks, or a freeze, thaw or forget"
        elif self._command == "step":
            self._reply(verdict(step, outcome, life.spec))
            self._interrupted = "the episode is over" if episode else ""

    def _release(self, act: bool) -> None:
        """Log the tick that is unanswered, and with `act` answer it."""
        if unlogged := self._unlogged:
            self._unlogged = None
            super().answer(*unlogged, act)
        elif act:
            self.world.act(self.order(self.life.spec.stop))
        self._unanswered &= not act

    def _obstacle(self) -> str:
        """Why the environment's actions would not be taken, if they would not."""
        status = self.world.status()
        if status["state"] != "running":
            return f"{status['state']}: {status['reason']}"
        if self.behaviour == MANUAL:
            return f"{MANUAL}: {self.holds[MANUAL]}"
        return "a person is driving" if self.override.active else ""

    def _listen(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while data := self._line.recv(MAX_MESSAGE_BYTES, socket.MSG_DONTWAIT):
                self._number, command, self._action = msgpack.unpackb(data)
                self._command = "" if command == "cancel" else command
                self._reset_begun = False
                if command != "step":
                    self._interrupted = "the last call was cancelled"
            self.descriptors.clear()  # the socket has closed, which ends the loop

    def _reply(self, reply: Map) -> None:
        self._command, self._action = "", None
        _send(self._line, reply | {"number": self._number})


def _failure(error: Exception) -> Map:
    """The reply that makes the environment raise `error`."""
    kinds = {"in_settings": isinstance(error, SettingsError), "in_use": isinstance(error, InUse)}
    return {"error": str(error), **kinds}


def _send(line: socket.socket, message: Map) -> None:
    with contextlib.suppress(ConnectionError):  # the next read finds it closed
        line.send(pack(message))


def _settings(keywords: Table) -> DaemonSettings:
    """The environment's keywords, over the settings file that `config` names."""
    config, port, robot = (keywords.pop(key, None) for key in ("config", "port", "robot"))
    for key in keywords.keys() & _UNUSED:
        raise SettingsError(f"robotd/Robot-v0 takes no `{key}`. It steps when your script does.")
    file = read_toml(Path(config).expanduser()) if config else {}
    table = {"state_dir": state_folder("gym")} | file | keywords
    if "world" in table:
        raise SettingsError("robotd/Robot-v0 drives a robot. The simulated one is robotd/Arena-v0.")
    settings = check(DaemonSettings, table)
    given = UNATTENDED | (settings.robot or {})
    if robot:
        given |= robot if isinstance(robot, dict) else {"kind": robot}
    if port:
        given["port"] = port
    if not given.get("port"):
        raise SettingsError('the robot needs a port. Give one, such as port="/dev/ttyUSB0".')
    return settings.model_copy(update={"robot": given})


def _serve(line: socket.socket) -> None:
    settings = _settings(msgpack.unpackb(line.recv(MAX_MESSAGE_BYTES)))
    place, open_robot = serial_world(settings.robot or {}, settings.task)

    def open_world(holds: Holds) -> SerialRobot:
        robot = open_robot(holds)
        robot.whole_ticks = True
        robot.allow_undocking(False)
        return robot

    agent, new = referee_settings(settings.task, settings.agent), partial(RemoteDaemon, line)
    with started(settings, agent, settings.seed, place, open_world, new_daemon=new) as daemon:
        stop = stop_on_signals()
        _send(line, {"number": 0, "spec": daemon.life.spec, "ctl": daemon.sockets.local})
        loop(daemon, lambda: stop.is_set() or not daemon.descriptors)


if __name__ == "__main__":
    with socket.socket(fileno=0) as parent:
        try:
            _serve(parent)
        except (UserError, OSError) as error:
            _send(parent, _failure(error))
