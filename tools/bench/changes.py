"""The daemon explores a random room for five minutes, and is restarted with changed settings. R² is
of left, right and both, against the true answers, as medians of 30 seeds that were not tuned on.
Each change is set beside a life that never had it, or that had it from the start.
"""

import contextlib
import io
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from daemons import stepped
from lives import TICK, Life, bumps_per_metre, explained
from table import row

SEEDS = range(1000, 1030)  # tuning used 100 to 129
ADDED = {"thermometer": (0, 50), "noise": (0, 1)}


def lived(folder, seed, minutes, world, inputs=None, signals=()):
    """The truths and predictions of each tick of one run of the daemon."""
    world, rng = {"kind": "arena", "room": "random"} | world, np.random.default_rng(seed)
    agent = {"kind": "robot", "behaviour": "explore", "inputs": inputs}
    with stepped(folder, world, agent, seed=seed, signals=dict(signals)) as daemon:
        arena = daemon.world._stream.world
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
    """R² over `minutes` after each of `changes`, all made to the same five minutes of `world`."""
    with tempfile.TemporaryDirectory() as home, contextlib.redirect_stderr(io.StringIO()):
        os.environ["XDG_RUNTIME_DIR"] = home
        lived(Path(home, "before"), seed, 5, world)
        scores = []
        for number, (world_change, keys) in enumerate(changes):
            folder = shutil.copytree(Path(home, "before"), Path(home, str(number)))
            # Any change of the world restarts it, so every life meets the same first minute.
            changed = world | {"both_deg": 20.001} | world_change
            scores.append(explained(lived(folder, seed, minutes, changed, **keys)))
    return scores


def three(figures):
    return ", ".join(f"{figure:.2f}" for figure in np.median(figures, axis=0))


def added_signals(seeds):
    for name, sensors, inputs in (("Create 2", "create2", "lights"), ("One ranger", "range", "sensors")):
        read = {"signals": ADDED, "inputs": [inputs, *ADDED]}
        changes = ({}, {}), ({}, {"signals": ADDED}), ({}, read)
        plain, *added = np.swapaxes([after(s, 5, {"sensors": sensors}, *changes) for s in seeds], 0, 1)
        for how, scores in zip(("only logged", "read by the predictions"), added, strict=True):
            moved = np.abs(np.median(scores - plain, axis=0)).max()
            figure = f"{three(scores)}, against {three(plain)}: moved by {moved:.3f}"
            row(f"{name}, a constant and a noise signal, {how}: next 5 minutes", figure, "0.02")


def other_meanings(seeds):
    changes = {
        "Ticks of 3 frames": {"tick_frames": 3},
        "Ticks of 10 frames": {"tick_frames": 10},
        "Two lights' ranges halved": {"ranges": {"light_left": (0, 2048), "light_center_right": (0, 2048)}},
    }
    changed = np.swapaxes([after(s, 1, {}, *((c, {}) for c in changes.values())) for s in seeds], 0, 1)
    for (name, change), scores in zip(changes.items(), changed, strict=True):
        always = [after(seed, 1, change, ({}, {}))[0] for seed in seeds]
        behind = (np.median(always, axis=0) - np.median(scores, axis=0)).max()
        figure = f"{three(scores)}, against {three(always)}: {behind:.2f} behind"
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
            figures.append(f"{np.median(rates):.2f} (worst {max(rates):.2f}), {np.median(metres):.0f} m")
        row(f"{name}: bumps/m of `explore`; of `auto`, minutes 5-10", "; ".join(figures), "fewer")


if __name__ == "__main__":
    added_signals(SEEDS)
    other_meanings(SEEDS)
    other_robots(SEEDS)
