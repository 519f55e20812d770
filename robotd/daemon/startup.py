"""Setting the daemon up, and letting go: the wheels first, then the last checkpoint."""

import contextlib
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from robotd import __version__
from robotd.agent.task.settings import TaskSettings
from robotd.client import Map, runtime_folder
from robotd.daemon.daemon import Daemon
from robotd.daemon.life import Life
from robotd.daemon.live import LiveWorld, Simulated
from robotd.daemon.log.records import Tick
from robotd.daemon.log.recovery import Recovered, recover
from robotd.daemon.log.store import Store
from robotd.daemon.outside import Outside
from robotd.daemon.precompile import precompile
from robotd.daemon.settings import DaemonSettings
from robotd.daemon.sockets import Sockets
from robotd.errors import printable
from robotd.files import state_folder
from robotd.learn.agent import AgentSettings
from robotd.robots.holds import MANUAL, PAUSED, Holds
from robotd.robots.serial_robot import SerialRobot, open_robot
from robotd.robots.settings import SerialSettings
from robotd.robots.stop_marks import SERVICE_NOTES
from robotd.settings import Table, check

# For a robot that another program runs for hours, with nobody at hand to `resume` after a charge.
UNATTENDED = {"leave_dock_at": 0.95}


def serial_world(
    robot: Table, task: TaskSettings | None
) -> tuple[Map, Callable[[Holds], SerialRobot]]:
    """The `place` and the `open_world` that `started` takes, for a `[robot]` table."""
    serial = check(SerialSettings, robot, "robot")
    task_mm_s = task.speed_mm_s if task else None
    return serial.model_dump(mode="json"), partial(open_robot, serial, task_mm_s=task_mm_s)


@contextlib.contextmanager
def started(
    settings: DaemonSettings,
    agent: AgentSettings,
    seed: int,
    place: Map,
    open_world: Callable[[Holds], LiveWorld],
    behaviour: str | None = None,
    *,
    holds_folder: Path | None = None,
    refusals: dict[str, str] | None = None,
    new_daemon: Callable[..., Daemon] = Daemon,
) -> Iterator[Daemon]:
    """A daemon that is ready for its loop. `place` is the robot's or world's settings.

    State folders that take turns on one robot share a `holds_folder`, and so a request socket.
    """
    name = re.sub(r"[^\w-]", "-", place["kind"]) if settings.world else "robot"
    folder, local = _places(name, settings.state_dir)
    if holds_folder:
        local = _places(name, holds_folder)[1]
    with contextlib.ExitStack() as stack:
        # A terminal or pipe that nobody reads would block the control thread.
        printer = stack.enter_context(ThreadPoolExecutor(1))

        def say(text: str) -> None:
            printer.submit(print, printable(text), file=sys.stderr)

        store = Store(folder, settings.log_cap_mb * 1e6, settings.tail_s)
        stack.callback(store.close)
        sockets = stack.enter_context(contextlib.closing(Sockets(settings, local)))
        say("Getting ready. The first start compiles the learner, and nothing moves until then.")
        holds = Holds(holds_folder or folder)
        with contextlib.closing(open_world(holds)) as world:
            holds.count_start()
            with contextlib.suppress(OSError):  # the daemon tries again, and warns
                holds.save()
            outside = Outside(settings.signals)
            spare = Life(agent, spec := outside.added_to(world.spec), seed)
            if behaviour:
                spare.check_behaviour(behaviour)
            precompile(spare)
            del spare
            life, part, warnings, *_ = recovered = recover(store, agent, spec, seed)
            with contextlib.suppress(OSError):
                store.make_room()
            if part and part.header.world == place:
                ordered = [record.ordered for record in part.records if isinstance(record, Tick)]
                if isinstance(world, Simulated):
                    world.restore(part.header.world_arrays, ordered)
                store.end = part.end
            status = {
                "world": place["kind"],
                "agent": agent.kind,
                "port": place.get("port"),
                "pub": settings.pub,
                "ctl": sockets.local,
                "state_dir": str(folder),
                "pid": os.getpid(),
                "version": __version__,
            }
            about = {"world": place, "status": status}
            daemon = new_daemon(life, world, holds, outside, store, sockets, about, say)
            stack.callback(daemon.agent_thread.close)
            daemon.refusals = refusals or {}
            for warning in warnings:
                daemon.event("warning", warning)
            _carry_on_holding(daemon, recovered, behaviour)
            if life.agent.outcome() and daemon.behaviour in ("explore", "pavlov", "teach"):
                idle = f"The task's controller does not drive in {daemon.behaviour}."
                daemon.event("warning", f"{idle} `robotd ctl behaviour auto` lets it.")
            if daemon.frozen:
                daemon.event("warning", daemon.frozen_text)
            daemon.event(
                "start",
                f"Running from tick {life.ticks}, publishing on {settings.pub}, state in {folder}.",
            )
            yield daemon
        daemon.finish()
        holds.count_clean_exit()


def _carry_on_holding(daemon: Daemon, recovered: Recovered, behaviour: str | None) -> None:
    """Keep to `manual` until a person chooses otherwise, and name any other hold."""
    holds, life = daemon.holds, daemon.life
    was_manual = MANUAL in holds or recovered.last_behaviour == MANUAL
    if behaviour:
        daemon.set_behaviour(behaviour)
    elif recovered.behaviour_edited and life.behaviour != MANUAL:
        holds.pop(MANUAL, None)
    elif MANUAL in life.agent.behaviours and (was_manual or life.behaviour == MANUAL):
        daemon.set_behaviour(MANUAL)
    elif was_manual:
        holds.setdefault(MANUAL, "an earlier agent was left in manual")
        holds.setdefault(PAUSED, "it was left in manual, which this agent does not have")
    if holds.keys() - {MANUAL}:
        daemon.world.obey_holds()
    if daemon.world.status()["state"] != "docked":  # which has its own message
        for kind in holds.keys() - {MANUAL}:
            daemon.event("hold", f"Still {kind} ({holds[kind]}). `robotd ctl resume` carries on.")


def _places(name: str, chosen: Path | None) -> tuple[Path, Path]:
    """The state folder, and the local request socket that goes with it."""
    # Other services' processes inherit these variables too, so they count only for our own.
    service = os.environ.get("RUNTIME_DIRECTORY", "")
    if name == "robot" and Path(service).name == "robotd":
        with contextlib.suppress(OSError):
            SERVICE_NOTES.mkdir(exist_ok=True)
            SERVICE_NOTES.chmod(0o770)
        return chosen or Path(os.environ["STATE_DIRECTORY"]), Path(service, "robot.ctl")
    folder = (chosen or state_folder(name)).resolve()
    if folder != state_folder(name).resolve():
        name += f"-{zlib.crc32(bytes(folder)):08x}"
    return folder, runtime_folder() / f"{name}.ctl"
