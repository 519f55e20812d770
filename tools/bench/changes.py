"""The daemon explores a random room for five minutes, and is restarted with changed settings. R² is
of left, right and both, against the true answers, over the pooled ticks of 30 seeds that were not
tuned on. Each change is set beside lives that never had it, or that had it from the start.
"""

import contextlib
import io
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from daemons import stepped
from lives import TICK, Life, bumps_per_metre, explained
from robotd.learn.rng import seeded
from table import row

SEEDS = range(1000, 1030)  # tuning used 100 to 129
ADDED = {"thermometer": (0, 50), "noise": (0, 1)}


def lived(folder, seed, minutes, world, inputs=None, signals=()):
    """The truths and predictions of each tick of one run of the daemon."""
    world, rng = {"kind": "arena", "room": "random"} | world, np.random.default_rng(seed)
    agent = {"kind": "robot", "behaviour": "explore", "inputs": inputs}
    with stepped(folder, world, agent, seed=seed, signals=dict(signals)) as daemon:
        arena = daemon.world._stream.world
        if daemon.life.ticks:  # lives that are compared take one path, which is new to them all
            daemon.life.agent.core.rng[:] = seeded(seed + 1_000_000)
        ticks = np.zeros(round(minutes * 60 / daemon.life.spec.tick_s), TICK)
        for tick in ticks:
            if signals:
                daemon.outside.take({"thermometer": 21.0, "noise": rng.random()})
            daemon.between_ticks()
            daemon.tick(daemon.world.poll(), patience_s=None)
            tick["truths"], tick["touching"] = arena.truths, arena.signals[:2].any()
            tick["predictions"] = daemon.life.agent.state.predictions[:4]
    return ticks


def after(seed, minutes, world, *changes):
    """The ticks of `minutes` after each of `changes`, made to one five-minute life in `world`."""
    with tempfile.TemporaryDirectory() as home, contextlib.redirect_stderr(io.StringIO()):
        os.environ["XDG_RUNTIME_DIR"] = home
        lived(Path(home, "before"), seed, 5, world)
        lives = []
        for number, (world_change, keys) in enumerate(changes):
            folder = shutil.copytree(Path(home, "before"), Path(home, str(number)))
            # Any change of the world restarts it, so every life meets the same first minute.
            changed = world | {"both_deg": 20.001} | world_change
            lives.append(lived(folder, seed, minutes, changed, **keys))
    return lives


def pooled(lives):
    return explained(np.concatenate(lives))


def three(figures):
    return ", ".join(f"{figure:.2f}" for figure in figures)


def added_signals(seeds):
    for name, sensors, own in (
        ("Create 2", "create2", "lights"),
        ("One ranger", "range", "sensors"),
    ):
        changes = (
            ({}, {}),
            ({}, {"signals": ADDED}),
            ({}, {"signals": ADDED, "inputs": [own, *ADDED]}),
        )
        lives = zip(
            *(after(seed, 5, {"sensors": sensors}, *changes) for seed in seeds), strict=True
        )
        plain, *added = map(pooled, lives)
        for how, score in zip(("by default", "named in `inputs`"), added, strict=True):
            figure = (
                f"{three(score)}, against {three(plain)}: moved by {abs(score - plain).max():.3f}"
            )
            row(f"{name}, a constant and a noise signal, {how}: next 5 minutes", figure, "0.02")


def other_meanings(seeds):
    halved = dict.fromkeys(("light_left", "light_center_right"), (0, 2048))
    changes = {
        "Ticks of 3 frames": {"tick_frames": 3},
        "Ticks of 10 frames": {"tick_frames": 10},
        "Two lights' ranges halved": {"ranges": halved},
    }
    changed = [after(seed, 1, {}, *((change, {}) for change in changes.values())) for seed in seeds]
    for (name, change), lives in zip(changes.items(), zip(*changed, strict=True), strict=True):
        score, always = pooled(lives), pooled([after(s, 1, change, ({}, {}))[0] for s in seeds])
        figure = f"{three(score)}, against {three(always)}: {(always - score).max():.3f} behind"
        row(f"{name}: the first minute", figure, "0.05")


def other_robots(seeds):
    small = {"sensors": "range", "wheel_base_mm": 100}
    for name, world in (
        ("One ranger, 100 mm wheel base, 20 frames a second", small | {"frame_hz": 20}),
        ("The same at 100", small | {"frame_hz": 100}),
        ("A lidar of 180 beams", {"sensors": "lidar"}),
    ):
        figures = []
        for behaviour in ("explore", "auto"):
            lives = [Life(seed, world, behaviour=behaviour).go(10) for seed in seeds]
            late = [ticks[len(ticks) // 2 :] for ticks in lives]
            rates, metres = [*map(bumps_per_metre, late)], [t["metres"].sum() for t in late]
            figures.append(
                f"{np.median(rates):.2f} (worst {max(rates):.2f}), {np.median(metres):.0f} m"
            )
        row(f"{name}: bumps/m of `explore`; of `auto`, minutes 5-10", "; ".join(figures), "fewer")


if __name__ == "__main__":
    added_signals(SEEDS)
    other_meanings(SEEDS)
    other_robots(SEEDS)
