"""How soon the wheels stop: the real daemon over a pseudo-terminal, in real time.

"Wheels stopped" is the time until the stop command is sent, as the emulator receives it. A real
robot then needs time to read it and to brake, which is not measured.
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from robotd.client import Controller
from robotd.robots.line import Line
from robotd_sim.emulator import Emulator
from table import row

FULL = "--full" in sys.argv
TRIALS, BUMPS = (10, 1000) if FULL else (3, 200)
ROBOTD = [sys.executable, "-m", "robotd_tools"]


class Stopwatch:
    """An emulator, held in place, that notes when its command becomes zero."""

    def __init__(self, emulator: Emulator) -> None:
        self.emulator, self.robot = emulator, emulator.robot
        self._stopped, self._stopped_at = threading.Event(), 0.0
        vars(self.robot).update(slipping=True, stasis=0, finds_dock_s=1e6)
        receive = self.robot.receive

        def timed(data: bytes) -> bytes:
            moving, reply = any(emulator.wheels), receive(data)
            if moving and not any(emulator.wheels):
                self._stopped_at = time.perf_counter()
                self._stopped.set()
            return reply

        self.robot.receive = timed

    def time_ms(self, cause: Callable[[], float | None], after_s=(0.02, 0.12)) -> float:
        """From `cause`, or from the time that it returns, to the stop."""
        while not any(self.emulator.wheels):
            time.sleep(0.005)
        time.sleep(random.uniform(*after_s))
        self._stopped.clear()
        start = time.perf_counter()
        start = cause() or start
        assert self._stopped.wait(10), "the wheels never stopped"
        return 1000 * (self._stopped_at - start)

    def bump(self) -> float:
        """Close the switches for one frame, and return when that frame was sent."""
        sent: list[float] = []

        def stamp(frame: bytes) -> bytes:
            self.robot.jammed, self.emulator.damage = False, None
            sent.append(time.perf_counter())
            return frame

        with self.emulator.lock:
            self.robot.jammed, self.emulator.damage = True, stamp
        self._stopped.wait(10)
        return sent[0]

    def silence(self) -> None:
        self.emulator.damage = lambda frame: b""


@contextlib.contextmanager
def running(*options: str) -> Iterator[tuple[Stopwatch, subprocess.Popen[bytes], Controller]]:
    with tempfile.TemporaryDirectory() as folder, Emulator() as emulator:
        watch, ctl = Stopwatch(emulator), f"ipc://{folder}/ctl"
        flags = ["--state-dir", folder, "--pub", f"ipc://{folder}/pub", "--ctl", ctl]
        command = [*ROBOTD, "run", "--port", emulator.port, *options, *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=Path(__file__).parent) as daemon:
            try:
                next(line for line in daemon.stderr if line.startswith(b"running"))
                yield watch, daemon, Controller(ctl)
            finally:
                daemon.kill()


def report(what: str, times_ms: list[float], target: str) -> None:
    figure = f"median {np.median(times_ms):.0f} ms, worst of {len(times_ms)} {max(times_ms):.0f} ms"
    row(what, figure, target)


def fatal(how: signal.Signals, docking: bool) -> float:
    with running("--behaviour=explore") as (watch, daemon, _):
        if docking:
            watch.robot.charge_mah = 100
            while not watch.robot.self_driving:
                time.sleep(0.005)
        return watch.time_ms(lambda: daemon.send_signal(how))


def survivable() -> None:
    frozen, silent, command = [], [], []
    with running("--behaviour=explore") as (watch, daemon, controller):
        for _ in range(2 * TRIALS):
            frozen.append(watch.time_ms(lambda: daemon.send_signal(signal.SIGSTOP)))
            daemon.send_signal(signal.SIGCONT)
            silent.append(watch.time_ms(watch.silence))
            watch.emulator.damage = None
            start, stop = time.perf_counter(), [*ROBOTD, "stop", "--port", watch.emulator.port]
            subprocess.run(stop, check=True, stdout=subprocess.DEVNULL)
            command.append(1000 * (time.perf_counter() - start))
            time.sleep(0.5)
            controller.request("resume")
    report("Wheels stopped after SIGSTOP", frozen, "350 ms")
    report("Wheels stopped after the robot falls silent", silent, "350 ms")
    report("`robotd stop --port`, from start to exit", command, "300 ms")


def bumps() -> None:
    times_ms = []
    with running("--behaviour=manual") as (watch, _, controller):
        for _ in range(BUMPS):
            controller.request("drive", action="forward")
            times_ms.append(watch.time_ms(watch.bump))
    median, p99 = np.percentile(times_ms, [50, 99])
    figure = f"median {median:.2f} ms, 99th percentile {p99:.2f} ms, of {BUMPS}"
    row("From a bump's frame to the stop command", figure, "2 ms at the 99th percentile")


def slow_agents() -> None:
    for tick_ms in (50, 200, 2000):
        agent = f'--set=agent={{kind="slow_agent:Slow", tick_ms={tick_ms}}}'
        with running(agent) as (watch, _, controller):
            # Wheels that start a tick are still turning 0.1 s later, when the agent is at work.
            times_ms = [watch.time_ms(watch.bump, (0.1, 0.13)) for _ in range(5 * TRIALS)]
            lost = controller.request("status")["link"]["reconnects"]
        figure = (
            f"median {np.median(times_ms):.1f} ms, worst of {len(times_ms)} {max(times_ms):.1f} ms"
        )
        row(
            f"The same, with an agent that takes {tick_ms} ms",
            f"{figure}; {lost} links lost",
            "10 ms",
        )


def sketch() -> None:
    with tempfile.TemporaryDirectory() as out:
        firmware = Path(__file__).parents[2] / "firmware"
        subprocess.run(["make", "-s", "-C", firmware, f"OUT={out}", f"{out}/bench"], check=True)
        board_end, host_end = os.pipe()
        bench = [f"{out}/bench", f"{out}/bump_robot.elf", str(board_end)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        times_ms = []
        with subprocess.Popen(bench, pass_fds=[board_end], text=True, **pipes) as board:
            for _ in range(TRIALS):
                time.sleep(0.1)
                os.write(host_end, Line().drive(200, 200))
                stop = next(line for line in board.stdout if line.startswith("motors 0 0"))
                times_ms.append(float(stop.split()[-1]))
    report("The sketch stops its motors after the host falls silent, in simavr", times_ms, "300 ms")


for how in (signal.SIGKILL, signal.SIGTERM):
    for docking in (False, True):
        what = f"Wheels stopped after {how.name}" + ", while docking" * docking
        report(what, [fatal(how, docking) for _ in range(TRIALS)], "100 ms")
survivable()
bumps()
slow_agents()
sketch()
