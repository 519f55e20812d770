"""The control thread's loop: the world first, then chores, then one request."""

import gc
import math
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import zmq

from robotd.daemon.daemon import PATIENCE_S, Daemon
from robotd.daemon.notify import notify
from robotd.daemon.requests import Requests

_SUSPENDED_S = 2.0  # after a longer pass of the loop, the process was stopped: requests are stale
_WATCHDOG_S = 0.25  # between pings to systemd
_SWITCH_INTERVAL_S = 0.0002  # the longest that another thread keeps the GIL from this one
_MAX_WAIT_S = 0.05
HUNG_S = 60.0  # an agent's tick, after which systemd or a trial restarts the daemon
# A flood of requests is read no faster than this, so that it leaves the processor to the robot.
_REQUEST_GAP_S = 0.001


def stop_on_signals() -> threading.Event:
    """An event that is set by each signal that asks the daemon to exit."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: stop.set())
    return stop


def loop(daemon: Daemon, over: Callable[[], object]) -> None:
    """Run until `over()` is true. It is asked before each step is taken from the world."""
    # A full collection, or a long turn for a writing thread, would each delay a frame.
    gc.freeze()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    world, sockets, requests = daemon.world, daemon.sockets, Requests(daemon)
    for frames in sockets.backlog():
        requests.handle(frames, stale=True)
    notify("READY=1")
    last = pinged = requested = time.monotonic()
    while not over():
        if step := world.poll():
            daemon.tick(step)
        daemon.between_ticks()

        descriptor, wait_s = world.wait_for()
        if daemon.agent_thread.busy:
            wait_s = PATIENCE_S
        watched: list[tuple[Any, int]] = [(each, zmq.POLLIN) for each in daemon.descriptors]
        if descriptor is not None:
            watched.append((descriptor, zmq.POLLIN))
        if time.monotonic() - requested > _REQUEST_GAP_S:
            watched.append((sockets.requests, zmq.POLLIN))
        else:
            wait_s = min(wait_s, _REQUEST_GAP_S)
        wait_ms = 0 if step else math.ceil(1000 * min(max(wait_s, 0.0), _MAX_WAIT_S))
        ready = dict(zmq.zmq_poll(watched, wait_ms))

        now = time.monotonic()
        if now - last > _SUSPENDED_S:
            for frames in sockets.backlog():
                requests.handle(frames, stale=True)
        elif sockets.requests in ready:
            requests.handle(sockets.requests.recv_multipart())
            requested = now
        if now - pinged > _WATCHDOG_S and daemon.agent_thread.busy_s < HUNG_S:
            notify("WATCHDOG=1")
            pinged = now
        last = now
    notify("STOPPING=1")
