"""Real daemons, as processes or stepped by hand, for tests and benchmarks."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import msgpack
import zmq

from robotd.agent.kinds import agent_settings
from robotd.client import Controller, NoDaemon, Subscriber
from robotd.daemon.log import messages
from robotd.daemon.requests import Requests
from robotd.daemon.settings import DaemonSettings
from robotd.daemon.startup import started
from robotd_sim.live import PacedWorld
from robotd_sim.runner.seeds import run_seeds
from robotd_sim.worlds.kinds import world_settings
from waiting import wait_until

ROBOTD = [sys.executable, "-m", "robotd_tools"]


def robotd(*arguments, **options):
    command = [*ROBOTD, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


def patched(home, code):
    """An environment in which Python runs `code` as it starts."""
    (home / "sitecustomize.py").write_text(code)
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([str(home), *filter(None, [os.environ.get("PYTHONPATH")])])
    }


def logged(folder, topic):
    return [message for each, message in messages(folder) if each == topic]


class Daemon:
    """`robotd run` with its state and sockets in `folder`. Inside `with`, it answers requests."""

    def __init__(self, folder, *arguments, **options):
        self.state, self.errors = Path(folder, "state"), Path(folder, "errors")
        self.pub, self.ctl = f"ipc://{folder}/pub", f"ipc://{folder}/ctl"
        self.flags = ["--state-dir", self.state, "--pub", self.pub, "--ctl", self.ctl, *arguments]
        self.options = options
        self.request = Controller(self.ctl, timeout_s=20).request

    def launch(self, *more):
        command = [*ROBOTD, "run", *map(str, [*self.flags, *more])]
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(command, stderr=errors, **self.options)

    def start(self, *more):
        self.launch(*more)
        while True:
            assert self.process.poll() is None, self.errors.read_text()
            with contextlib.suppress(NoDaemon):
                self.first_status = self.request("status")
                return self
            time.sleep(0.01)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def restart(self, *more):
        """After a kill."""
        self.stop(signal.SIGKILL)
        return self.start(*more)

    def said(self):
        return self.errors.read_text()

    def until_state(self, state):
        wait_until(lambda: self.status()["state"] == state)

    def until_ticks(self, more):
        """Every 500 have a time-out of their own."""
        goal = self.status()["ticks"] + more
        for nearer in [*range(goal - more, goal, 500), goal]:
            wait_until(lambda nearer=nearer: self.status()["ticks"] >= nearer)

    def until_logged(self):
        """The ticks of a paused daemon, once its log has them all."""

        def caught_up():
            ticks = self.status()["ticks"]
            return [ticks] == [tick["ticks"] for tick in logged(self.state, "tick")[-1:]] and ticks

        return wait_until(caught_up)

    def status(self):
        return self.request("status")

    def subscribe(self, *topics):
        return Subscriber(self.pub, topics)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop(signal.SIGKILL)


def wait_frames(emulator, frames):
    later = emulator.frames + frames
    wait_until(lambda: emulator.frames > later)


@contextlib.contextmanager
def watching(emulator):
    """The set of the wheels' commands, over the frames of the block."""
    commands = set()
    emulator.each_frame = lambda: commands.add(emulator.wheels)
    yield commands
    emulator.each_frame = lambda: None


@contextlib.contextmanager
def standing(emulator, frames=150):
    """Once the wheels have stopped, they stay so through the block and for `frames` after it."""
    wait_until(lambda: emulator.wheels == (0, 0))
    with watching(emulator) as commands:
        yield
        wait_frames(emulator, frames)
    assert commands == {(0, 0)}


def until_moving(emulator):
    wait_until(lambda: emulator.wheels != (0, 0))


@contextlib.contextmanager
def stepped(folder, world=None, agent=None, behaviour=None, seed=0, **keys):
    """A daemon in this process, with no loop, in a simulated world."""
    simulated = world_settings(world or {"kind": "arena"})
    place = simulated.model_dump(mode="json")
    settings = DaemonSettings(world=place, state_dir=folder, pub="tcp://127.0.0.1:*", **keys)
    world_seed, agent_seed = run_seeds(seed)
    agent = agent_settings(agent or simulated.default_agent)
    open_world = functools.partial(PacedWorld, simulated, world_seed, 0)
    with started(settings, agent, agent_seed, place, open_world, behaviour) as daemon:
        yield daemon


def live(daemon, steps):
    until = daemon.steps + steps
    while daemon.steps < until and (step := daemon.world.poll()):
        daemon.tick(step, patience_s=None)
        daemon.between_ticks()


def ask(daemon, **request):
    """The reply of a `stepped` daemon."""
    with zmq.Context.instance().socket(zmq.REQ) as line:
        line.connect(daemon.sockets.local)
        line.send(msgpack.packb(request))
        Requests(daemon).handle(daemon.sockets.requests.recv_multipart())
        wait_until(lambda: daemon.between_ticks() or line.poll(0))
        return msgpack.unpackb(line.recv())


def heavy_imports(*arguments):
    """Which slow modules a command loads. Typer loads pydantic whenever it parses one."""
    report = robotd(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "robotd.errors" in loaded
    return loaded & {"numpy", "numba", "pydantic", "robotd.settings"}


def peak_mb(pid=None):
    status = Path(f"/proc/{pid or os.getpid()}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000
