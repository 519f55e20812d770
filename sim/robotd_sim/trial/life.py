"""One life of a trial: the daemon, in a process of its own, until the life's budget is spent."""

import contextlib
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import TaskSettings
from robotd.daemon.daemon import Daemon
from robotd.daemon.live import LiveWorld
from robotd.daemon.log.records import Note, Tick
from robotd.daemon.loop import HUNG_S, loop, stop_on_signals
from robotd.daemon.settings import LIFE_SETTINGS, DaemonSettings
from robotd.daemon.startup import UNATTENDED, serial_world, started
from robotd.errors import SettingsError, UserError, printable
from robotd.robots.holds import Holds
from robotd.settings import Table, check, toml_value
from robotd_sim.runner.results import Condition
from robotd_sim.trial.scores import Scores

_TELL_EVERY_S = 60.0
_RETRY_S = 1.0
_SOONEST_ALARM_S = 1e-3  # since 0 would disarm it
_LONGEST_START_S = 1800  # with room for a small computer to compile the learner
_REFUSALS = dict.fromkeys(
    ("behaviour", "freeze", "thaw", "load", "forget"),
    "a trial is under way, and that would spoil it. It can be paused, or driven.",
)
_FINISHED, _STOPPED, _FAILED = b"finished", b"stopped", b"failed: "


class PlannedLife(NamedTuple):
    title: str
    condition: Condition
    seed: int
    settings: DaemonSettings  # with its own state folder
    holds_folder: Path
    scores: Scores  # so far
    unit_s: float  # of robot time, for a step or an episode
    later_s: float  # for the lives after this one


def live(life: PlannedLife) -> bool:
    """False if its process crashed or hung. Raises KeyboardInterrupt if that was told to exit.

    With a process for each life, nothing that an agent's module keeps can pass to the next.
    """
    fork = multiprocessing.get_context("fork")
    ours, theirs = fork.Pipe()
    process = fork.Process(target=_as_child, args=(life, theirs, ours))
    process.start()
    theirs.close()
    try:
        outcome = ours.recv_bytes()
    except EOFError:
        process.join()
        if process.exitcode == -signal.SIGALRM:
            say("The agent hung, which counts as a crash.")
        return False
    finally:
        ours.close()
        process.join()
    if outcome == _STOPPED:
        raise KeyboardInterrupt
    if outcome != _FINISHED:
        raise UserError(outcome.removeprefix(_FAILED).decode())
    return True


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _as_child(life: PlannedLife, parent: Connection, parents_end: Connection) -> None:
    parents_end.close()
    stop = stop_on_signals()
    # An alarm then kills this process, whatever holds it up, and the guard stops the wheels.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)

    def stop_with_parent() -> None:
        parent.poll(None)  # it sends nothing, so this is its end closing
        stop.set()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    try:
        outcome = _FINISHED if _run_daemon(life, stop) else _STOPPED
    except (UserError, OSError) as error:
        outcome = _STOPPED if stop.is_set() else _FAILED + str(error).encode(errors="replace")
    with contextlib.suppress(ConnectionError):
        parent.send_bytes(outcome)


def _run_daemon(life: PlannedLife, stop: threading.Event) -> bool:
    """Whether the life is over."""
    world, settings = life.condition.world_settings, life.settings
    task = check(TaskSettings, world["task"]) if world["task"] else None
    robot = (settings.robot or {}) | world["robot"]
    place, open_robot = serial_world(robot, task)
    agent, open_world = agent_settings(life.condition.agent_settings), _patiently(open_robot, stop)
    with started(
        settings,
        agent,
        life.seed,
        place,
        open_world,
        holds_folder=life.holds_folder,
        refusals=_REFUSALS,
    ) as daemon:
        (daemon.store.folder / LIFE_SETTINGS).write_text(_settings_text(life, robot), "utf-8")
        course = _Course(life, daemon)

        def over() -> bool:
            left_s = HUNG_S - daemon.agent_thread.busy_s
            signal.setitimer(signal.ITIMER_REAL, max(left_s, _SOONEST_ALARM_S))
            return course.over or stop.is_set()

        loop(daemon, over)
        signal.alarm(_LONGEST_START_S)  # for the last checkpoint
    return not stop.is_set()


def _settings_text(life: PlannedLife, robot: Table) -> str:
    """With these, `robotd run` carries on from the life's state folder."""
    world, agent = life.condition.world_settings, life.condition.agent_settings
    tables = {
        "robot": {key: robot[key] for key in robot if key not in ("port", *UNATTENDED)},
        "signals": world["signals"],
        "task": world["task"],
        "agent": (agent | {"task": None}) if world["task"] else agent,
    }
    lines = [f"agent_seed = {life.seed}"]
    for name, table in tables.items():
        given = {key: value for key, value in (table or {}).items() if value is not None}
        if given:
            lines.append(f"\n[{name}]")
        lines += [f"{toml_value(key)} = {toml_value(value)}" for key, value in given.items()]
    return "\n".join(lines) + "\n"


def _patiently(
    open_robot: Callable[[Holds], LiveWorld], stop: threading.Event
) -> Callable[[Holds], LiveWorld]:
    """`open_robot`, tried until it works: the robot has answered before, and so may come back."""

    def open_world(holds: Holds) -> LiveWorld:
        told = ""
        while True:
            try:
                robot = open_robot(holds)
            except UserError as error:
                if (why := str(error).partition("\n")[0]) != told:
                    say(f"Waiting for the robot: {(told := why)}")
                if isinstance(error, SettingsError) or stop.wait(_RETRY_S):
                    raise
            else:
                signal.alarm(_LONGEST_START_S)
                return robot

    return open_world


class _Course:
    """Takes a daemon through a life: learning, the frozen test, and a reset for the next life."""

    def __init__(self, life: PlannedLife, daemon: Daemon) -> None:
        self._life, self._daemon, self._header = life, daemon, daemon.life.header()
        self._closing = self.over = False
        self._tell_at = 0.0
        daemon.publisher.on_record = self._take
        self._steer()

    def _take(self, record: Tick | Note) -> None:
        daemon, scores = self._daemon, self._life.scores
        scores.add(record, self._header)
        if isinstance(record, Tick) and self._closing:
            self.over = not (daemon.abandoning or daemon.life.resetting)
        self.over |= scores.diverged
        if isinstance(record, Tick) or record.fields["kind"] == "episode":
            self._steer()

    def _steer(self) -> None:
        life, daemon, scores = self._life, self._daemon, self._life.scores
        if scores.complete:
            daemon.abandoning |= not self._closing
            self._closing = True
            return
        testing = scores.done >= scores.budget
        if testing != daemon.frozen or time.monotonic() >= self._tell_at:
            daemon.frozen, self._tell_at = testing, time.monotonic() + _TELL_EVERY_S
            stage = "its frozen test" if testing else f"{scores.done / scores.budget:.0%} learned"
            left_s = (scores.budget + scores.test - scores.done) * life.unit_s + life.later_s
            left = f"{timedelta(seconds=round(left_s))} of robot time left"
            daemon.event("trial", f"{life.title}: {stage}. {left}.", left_s=left_s)
