"""The daemon from start to end: setting up, the loop, and letting go."""

import contextlib
import gc
import math
import os
import re
import signal
import sys
import threading
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import zmq

from robotd import __version__
from robotd.client import Map, runtime_folder
from robotd.daemon.daemon import Daemon
from robotd.daemon.folders import state_folder
from robotd.daemon.life import Life
from robotd.daemon.live import LiveWorld, Simulated
from robotd.daemon.log import Tick
from robotd.daemon.notify import notify
from robotd.daemon.recovery import recover
from robotd.daemon.requests import Requests
from robotd.daemon.settings import DaemonSettings
from robotd.daemon.sockets import Sockets
from robotd.daemon.store import Store
from robotd.errors import printable
from robotd.learn.agent import AgentSettings
from robotd.learn.spec import CUT

_FROZEN_S = 2.0
_WATCHDOG_S = 0.25
_MAX_WAIT_S = 0.05
# A flood of requests is read no faster than this, so that it leaves the processor to the robot.
_REQUEST_GAP_S = 0.001


def run(
    settings: DaemonSettings,
    agent: AgentSettings,
    seed: int,
    place: Map,
    open_world: Callable[[], LiveWorld],
    behaviour: str | None = None,
) -> None:
    """Run until a signal, or for `settings.steps`. `place` is the robot's or world's settings."""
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
            _loop(daemon, settings.steps or math.inf)
            notify("STOPPING=1")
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
    spare.agent.tick(np.zeros(len(spare.spec.signals)), 0.0, 0, CUT)
    spare.agent.status()


def _loop(daemon: Daemon, steps: float) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: stop.set())
    # A full collection, or a long turn for a writing thread, would each delay a frame.
    gc.freeze()
    sys.setswitchinterval(0.0002)
    world, sockets, requests = daemon.world, daemon.sockets, Requests(daemon)
    for frames in sockets.backlog():
        requests.handle(frames, only=["status"])
    notify("READY=1")
    last = pinged = requested = time.monotonic()
    while not stop.is_set() and daemon.steps < steps:
        if step := world.poll():
            daemon.tick(step)
        daemon.between_ticks()

        descriptor, wait_s = world.wait_for()
        watched: list[tuple[Any, int]] = []
        if descriptor is not None:
            watched.append((descriptor, zmq.POLLIN))
        if time.monotonic() - requested > _REQUEST_GAP_S:
            watched.append((sockets.requests, zmq.POLLIN))
        else:
            wait_s = min(wait_s, _REQUEST_GAP_S)
        wait_ms = 0 if step else math.ceil(1000 * min(max(wait_s, 0.0), _MAX_WAIT_S))
        ready = dict(zmq.zmq_poll(watched, wait_ms))

        now = time.monotonic()
        if now - last > _FROZEN_S:
            for frames in sockets.backlog():
                requests.handle(frames, only=["status", "pause"])
        elif sockets.requests in ready:
            requests.handle(sockets.requests.recv_multipart())
            requested = now
        if now - pinged > _WATCHDOG_S:
            notify("WATCHDOG=1")
            pinged = now
        last = now
