"""The real daemon on a pseudo-terminal at 20x pace, from blank, and then frozen by a request.

Enki is a simulator written by others, whose robots differ from a Create in size, speed and sensors.
Each is a board on the line protocol, in an empty pen 6 to 9 times its own width. It is paid as in
`wall`, for its right-hand sensor being in a band, and tested for 3 minutes. It needs Debian's
`python3-enki2`. The Create's tests are as long as in the arena, or 10 minutes for `dock`.
"""

import contextlib
import os
import subprocess
import tempfile
import time
import tty
from pathlib import Path

import numpy as np

from daemons import Daemon, logged
from robotd_sim.emulator import Emulator
from table import row
from task_lives import along_wall
from task_scores import SEEDS, each, empty_room, spread

# The right-hand sensor and its band, and the top speed.
ENKI = {"e-puck": ("ir2", 100, 2000, 120), "thymio": ("ir4", 1500, 4000, 160)}
CREATE = {"wall": (10, 5), "dock": (20, 10)}  # minutes of learning, and of the test


@contextlib.contextmanager
def enki(robot, seed):
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    board = Path(__file__).with_name("enki_board.py")
    command = ["/usr/bin/python3", board, robot, str(seed), str(ours)]
    with subprocess.Popen(command, pass_fds=[ours]) as process:
        try:
            yield os.ttyname(theirs)
        finally:
            process.kill()


def frozen_test(minutes, test_minutes, *flags):
    """Each signal, by tick, and the test's sums."""

    def until(part, minutes):
        while np.sum((status := daemon.status())["task"][part]["seconds"]) < 60 * minutes:
            assert not status["holds"], status["holds"]
            time.sleep(0.1)
        return status

    with tempfile.TemporaryDirectory() as folder, Daemon(folder, *flags) as daemon:
        frozen_at = until("life", minutes)["ticks"]
        daemon.request("freeze")
        sums = until("test", test_minutes)["task"]["test"]
        daemon.stop()
        ticks = [t["sensors"] for t in logged(daemon.state, "tick") if t["ticks"] > frozen_at]
    return {name: np.array([tick[name] for tick in ticks]) for name in ticks[0]}, sums


def on_enki(robot, seed):
    sensor, low, high, speed_mm_s = ENKI[robot]
    reward = f"task.reward=forward_mm / 100 * ({low} < {sensor} < {high}) - 2 * bump"
    with enki(robot, seed) as port:
        flags = "--robot", "line", "--port", port, "--seed", seed, "--set", reward
        ticks, _ = frozen_test(12, 3, *flags, "--set", f"task.speed_mm_s={speed_mm_s}")
    rolling = ticks["forward_mm"] > 0.02 * speed_mm_s
    return np.mean(rolling & (ticks[sensor] > low) & (ticks[sensor] < high))


def on_create(task, seed):
    room = empty_room(seed) if task == "wall" else "random-dock"
    with Emulator("create2", room, seed, 20) as emulator:
        flags = "--port", emulator.port, "--seed", seed, "--task", task
        ticks, sums = frozen_test(*CREATE[task], *flags)
    return along_wall(ticks) if task == "wall" else sums["successes"] / sums["episodes"]


if __name__ == "__main__":
    for robot, shares in zip(ENKI, each(on_enki, ENKI, SEEDS[:10]), strict=True):
        row(f"Enki's {robot}, 12 minutes: along the wall", spread(shares, 0.6), "60%")
    wall, dock = each(on_create, CREATE, SEEDS[:2])
    row("The emulator's Create 2, `wall`, 10 minutes, empty rooms", spread(wall, 0.7), "70%")
    row("The same, `dock`, 20 minutes", spread(dock, 0.9), "90%")
