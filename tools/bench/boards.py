"""The real daemon on the emulator's text boards at 10x pace, from blank.

The board with three rangers and no switches runs on the settings that `robotd doctor --out` wrote,
unedited, in a random room for each seed. A bump is a ranger reading under 8 cm. Touches and metres
on the floor are taken from the physics, and the robot knows nothing of them. The arm has the
settings of docs/boards.md. Its target jumps every 4 s, and counts as reached if the arm is near it
just before the next jump. It is tested frozen on 50 targets.
"""

import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from daemons import Daemon, logged, robotd
from robotd_sim.emulator import Emulator
from table import row
from text_boards import ARM_FILE

PACE, TICKS_PER_MINUTE = 10, 600
SEEDS = range(2000, 2010 if "--full" in sys.argv else 2005)
TARGETS, TICKS_PER_TARGET = 50, 40


def until_tick(daemon, tick):
    while (status := daemon.status())["ticks"] < tick:
        assert not status["holds"], status["holds"]
        time.sleep(0.05)
    return status


def ranger_life(behaviour, seed, frame_hz=20):
    """In minutes 5 to 10: the bumps and metres that it counts, and true touches and metres."""
    emulator = Emulator("text", "random", seed, frame_hz=frame_hz)
    with tempfile.TemporaryDirectory() as folder, emulator:
        config, now, track = Path(folder, "board.toml"), emulator.physics.now[0], []
        robotd("doctor", "--port", emulator.port, "--out", config, check=True)
        emulator.pace = PACE

        def follow():
            track.append((now["x_mm"], now["y_mm"], now["bump_left"] or now["bump_right"]))

        flags = "--config", config, "--behaviour", behaviour, "--seed", seed
        with Daemon(folder, *flags) as daemon:
            five_minutes = 300 / daemon.first_status["tick_s"]
            first = until_tick(daemon, five_minutes)
            emulator.each_frame = follow
            last = until_tick(daemon, 2 * five_minutes)
            x, y, touching = np.transpose(track[:])
    counted = (last[key] - first[key] for key in ("bumps", "distance_m"))
    return *counted, np.diff(touching).clip(0).sum(), np.hypot(np.diff(x), np.diff(y)).sum() / 1000


def arm_errors(seed, *more):
    """In degrees, at the end of each target's time."""
    with tempfile.TemporaryDirectory() as folder, Emulator("arm", "pen", seed, PACE) as emulator:
        Path(folder, "arm.toml").write_text(ARM_FILE)
        flags = "--config", Path(folder, "arm.toml"), "--port", emulator.port, "--seed", seed
        with Daemon(folder, *flags, *more) as daemon:
            until_tick(daemon, 5 * TICKS_PER_MINUTE)
            daemon.request("freeze")
            frozen_at = daemon.status()["ticks"]
            # A few more, since a target may come twice running.
            until_tick(daemon, frozen_at + (TARGETS + 5) * TICKS_PER_TARGET)
            daemon.stop()
            ticks = [t["sensors"] for t in logged(daemon.state, "tick") if t["ticks"] > frozen_at]
    angles, targets = (np.array([tick[name] for tick in ticks]) for name in ("angle", "target"))
    return abs(angles - targets)[np.flatnonzero(np.diff(targets))[1 : TARGETS + 1]]


def spread(values, form, worst):
    return f"{np.median(values):{form}} (worst {worst(values):{form}})"


if __name__ == "__main__":
    per_metre = {}
    for behaviour in ("explore", "auto"):
        bumps, metres, touches, floor_m = np.transpose([ranger_life(behaviour, s) for s in SEEDS])
        per_metre[behaviour] = bumps / np.maximum(metres, math.ulp(1))
        what = f"Three rangers, `{behaviour}`, minutes 5-10 of {len(SEEDS)} lives"
        row(f"{what}: bumps/m", spread(per_metre[behaviour], ".3f", max))
        target = "6" * (behaviour == "auto")
        row("The same: metres a minute, as commanded", spread(metres / 5, ".1f", min), target)
        row("The same, on the floor", spread(floor_m / 5, ".1f", min), target)
        row("The same: true touches", spread(touches, ".0f", max))
    shares = per_metre["auto"] / per_metre["explore"]
    row("`auto`'s bumps/m over `explore`'s, in the same room", spread(shares, ".2f", max), "0.2")
    for frame_hz in (10, 200):
        lives = (ranger_life(each, SEEDS[0], frame_hz) for each in ("explore", "auto"))
        figure = "; ".join(f"{bumps} bumps in {metres:.0f} m" for bumps, metres, *_ in lives)
        row(f"One life at {frame_hz} lines a second: `explore`; `auto`", figure)
    short = "--set", "agent.controller.gamma=0.5", "--set", "agent.controller.n=2"
    for name, flags in (("by default", ()), ("with the short horizon", short)):
        errors = [arm_errors(seed, *flags) for seed in SEEDS]
        what = f"One servo, {name}, {len(SEEDS)} lives of 5 minutes: mean error, in degrees"
        row(what, spread([each.mean() for each in errors], ".1f", max))
        for near_deg in (5, 10):
            reached = [np.mean(each <= near_deg) for each in errors]
            row(f"The same: targets reached within {near_deg}°", spread(reached, ".0%", min))
