"""One life each of the real daemon, on the emulator's port at 10x pace."""

import contextlib
import itertools
import subprocess
import sys
import tempfile

import numpy as np

from robotd.client import Controller, Subscriber
from robotd_sim.emulator import Emulator
from table import row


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


def late_bumps(robot, behaviour, room, **board):
    with life(robot, behaviour, room, **board) as (ticks, controller):
        next(ticks)
        half = round(300 / controller.request("status")["tick_s"])
        sensors = [tick.sensors for tick in itertools.islice(ticks, half, 2 * half)]
    bumps = np.diff([max(s["bump_left"], s["bump_right"]) for s in sensors]).clip(0).sum()
    metres = sum(max(s["forward_mm"], 0) for s in sensors) / 1000
    return f"{bumps:.0f} bumps in {metres:.0f} m"


if __name__ == "__main__":
    for robot, room in (("create2", "random"), ("line", "random"), ("create1", "pen")):
        figure = "; ".join(late_bumps(robot, each, room) for each in ("explore", "auto"))
        row(f"`--robot {robot}`, minutes 5-10: `explore`; `auto`", figure)
    for frame_hz in (20, 100):
        board = {"frame_hz": frame_hz, "wheel_base_mm": 100}
        figure = "; ".join(late_bumps("line", b, "random", **board) for b in ("explore", "auto"))
        row(f"`--robot line` at {frame_hz} frames a second, wheel base 100 mm: the same", figure)
