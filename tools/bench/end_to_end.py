"""One life each of the real daemon, on the emulator's port at 10x pace. A scripted teacher watches
the published ticks, and presses through the request socket as in the section above. One life
has few ticks near a wall, so that share varies widely.
"""

import contextlib
import itertools
import subprocess
import sys
import tempfile

import numpy as np

from robotd.body.signals import FORWARD, LEFT, RIGHT
from robotd.client import Controller, Subscriber
from robotd_sim.emulator import Emulator
from table import row

TICKS_PER_S = 64 / 6


@contextlib.contextmanager
def life(robot, behaviour, room="random", **board):
    """The daemon's ticks, and its request socket."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Emulator(robot, room, 1000, 10, **board) as emulator,
    ):
        pub, ctl = f"ipc://{folder}/pub", f"ipc://{folder}/ctl"
        command = [sys.executable, "-m", "robotd_tools", "run", "--port", emulator.port]
        command += ["--robot", robot, "--behaviour", behaviour, "--state-dir", folder]
        command += ["--pub", pub, "--ctl", ctl]
        with (
            Subscriber(pub, ("tick",)) as subscriber,
            subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon,
        ):
            try:
                yield subscriber.ticks(), Controller(ctl)
            finally:
                daemon.terminate()


def take(ticks, seconds):
    return (next(ticks) for _ in range(round(seconds * TICKS_PER_S)))


def late_bumps(robot, behaviour, room, **board):
    with life(robot, behaviour, room, **board) as (ticks, controller):
        next(ticks)
        half = round(300 / controller.request("status")["tick_s"])
        sensors = [tick.sensors for tick in itertools.islice(ticks, half, 2 * half)]
    bumps = np.diff([max(s["bump_left"], s["bump_right"]) for s in sensors]).clip(0).sum()
    metres = sum(max(s["forward_mm"], 0) for s in sensors) / 1000
    return f"{bumps:.0f} bumps in {metres:.0f} m"


def brightest(tick):
    return max(value for name, value in tick.sensors.items() if name.startswith("light_"))


def teach(ticks, controller, wanted, seconds, praise_only):
    """Teach, fall silent, and return two minutes' shares followed in the open and near a wall."""
    rng, due, wait = np.random.default_rng(0), {}, 16
    for now, tick in enumerate(take(ticks, seconds)):
        if (wait := wait - 1) <= 0:
            wait = rng.uniform(0.75, 2.25) * TICKS_PER_S
            praise = (tick.next_action == wanted[brightest(tick) > 150]) != (rng.random() < 0.1)
            if praise or not praise_only:
                due[now + round(rng.uniform(0.3, 0.7) * TICKS_PER_S)] = 1 if praise else -1
        if now in due:
            controller.request("reward", value=due[now])
    scores = [], []
    for tick in take(ticks, 120):
        near = wanted[0] != wanted[1] and brightest(tick) > 150
        if wanted[0] == wanted[1] or not 75 < brightest(tick) < 300:
            scores[near].append(tick.next_action == wanted[near])
    return ", ".join(f"{np.mean(half):.0%}" for half in scores if half)


if __name__ == "__main__":
    for robot, room in (("create2", "random"), ("line", "random"), ("create1", "pen")):
        figure = "; ".join(late_bumps(robot, each, room) for each in ("explore", "auto"))
        row(f"`--robot {robot}`, minutes 5-10: `explore`; `auto`", figure)
    for frame_hz in (20, 100):
        board = {"frame_hz": frame_hz, "wheel_base_mm": 100}
        figure = "; ".join(late_bumps("line", b, "random", **board) for b in ("explore", "auto"))
        row(f"`--robot line` at {frame_hz} frames a second, wheel base 100 mm: the same", figure)
    for times, who in ((1, "praise and blame"), (2, "praise only")):
        for lessons in (
            [("Spin left", (LEFT, LEFT), 45), ("Then spin right", (RIGHT, RIGHT), 60)],
            [("Turn right near a wall", (FORWARD, RIGHT), 180)],
        ):
            with life("create2", "teach") as (ticks, controller):
                for name, wanted, seconds in lessons:
                    shares = teach(ticks, controller, wanted, times * seconds, times == 2)
                    target = "90%" if wanted[0] == wanted[1] else "80% each"
                    row(f"{name}: followed after {times * seconds} s of {who}", shares, target)
