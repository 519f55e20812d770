"""Setting the daemon up, and letting go: the wheels first, then the last checkpoint."""

import contextlib
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from robotd import __version__
from robotd.client import Map, runtime_folder
from robotd.daemon.daemon import Daemon
from robotd.daemon.folders import state_folder
from robotd.daemon.life import Life
from robotd.daemon.live import LiveWorld, Simulated
from robotd.daemon.log import Tick
from robotd.daemon.recovery import recover
from robotd.daemon.settings import DaemonSettings
from robotd.daemon.sockets import Sockets
from robotd.daemon.store import Store
from robotd.errors import printable
from robotd.learn.agent import AgentSettings, ticks
from robotd.learn.spec import CUT


@contextlib.contextmanager
def started(
    settings: DaemonSettings,
    agent: AgentSettings,
    seed: int,
    place: Map,
    open_world: Callable[[], LiveWorld],
    behaviour: str | None = None,
) -> Iterator[Daemon]:
    """A daemon that is ready for its loop. `place` is the robot's or world's settings."""
    name = re.sub(r"[^\w-]", "-", place["kind"]) if settings.world else "robot"
    folder, local = _places(name, settings.state_dir)
    with contextlib.ExitStack() as stack:
        # A terminal or pipe that nobody reads would block the control thread.
        printer = stack.enter_context(ThreadPoolExecutor(1))

        def say(text: str) -> None:
            printer.submit(print, printable(text), file=sys.stderr)

        store = Store(folder, settings.log_cap_mb * 1e6, settings.tail_s)
        stack.callback(store.close)
        sockets = stack.enter_context(contextlib.closing(Sockets(settings, local)))
        say("Getting ready. The first start compiles the learner, and nothing moves until then.")
        with contextlib.closing(open_world()) as world:
            _compile(Life(agent, world.spec, seed), behaviour)
            life, part, warnings = recover(store, agent, world.spec, seed)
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
            daemon = Daemon(life, world, store, sockets, {"world": place, "status": status}, say)
            for warning in warnings:
                daemon.event("warning", warning)
            if behaviour:
                daemon.set_behaviour(behaviour)
            if reason := store.saved_pause():
                world.pause(reason)
            daemon.event(
                "start",
                f"Running from tick {life.ticks}, publishing on {settings.pub}, state in {folder}.",
            )
            yield daemon
        daemon.event("exit", f"Stopped at tick {daemon.life.ticks}.")
        daemon.finish()


def _places(name: str, chosen: Path | None) -> tuple[Path, Path]:
    """The state folder, and the local request socket that goes with it."""
    # Other services' processes inherit these variables too, so they count only for our own.
    service = os.environ.get("RUNTIME_DIRECTORY", "")
    if name == "robot" and Path(service).name == "robotd":
        return chosen or Path(os.environ["STATE_DIRECTORY"]), Path(service, "robot.ctl")
    folder = (chosen or state_folder(name)).resolve()
    if folder != state_folder(name).resolve():
        name += f"-{zlib.crc32(bytes(folder)):08x}"
    return folder, runtime_folder() / f"{name}.ctl"


def _compile(spare: Life, behaviour: str | None) -> None:
    """Run everything once on a spare agent, so that nothing compiles while the wheels turn."""
    if name := behaviour or spare.behaviour:
        spare.set_behaviour(name)

    def exercise() -> None:
        spare.agent.tick(np.zeros(len(spare.spec.signals)), 0.0, 0, CUT)
        spare.agent.healthy()
        spare.agent.status()

    # The compiler never gives back its 100 MB, so a child fills the cache first.
    if ticks.compiled_for(spare.agent.state):
        if not (child := os.fork()):
            try:
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))
                exercise()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    exercise()
