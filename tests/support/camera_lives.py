"""Lives in the arena of a robot with only switches, and the signals of examples/camera.py."""

import runpy
from pathlib import Path

import numpy as np

from lives import TICK
from robotd.agent.kinds import agent_settings
from robotd.agent.questions import ANY_SOON
from robotd.daemon.outside import Outside
from robotd.learn.spec import CUT
from robotd.settings import read_toml
from robotd_sim.worlds.arena import ArenaSettings
from robotd_sim.worlds.camera import Camera
from robotd_sim.worlds.world import reset, score, step

EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE = runpy.run_path(str(EXAMPLES / "camera.py"))
SETTINGS = read_toml(EXAMPLES / "camera.toml")


def camera_life(seed, minutes, **agent):
    """A record of each tick. The agent gets each picture's signals one tick after it was taken."""
    world = ArenaSettings(room="random", sensors="none").build(seed)
    spec = Outside(SETTINGS["signals"]).added_to(world.spec)
    robot = agent_settings({"kind": "robot"} | SETTINGS["agent"] | agent).build(spec, seed + 10**6)
    arena, camera, floor = world.state, Camera(world.state.physics, seed), EXAMPLE["Floor"]()
    ticks = np.zeros(round(minutes * 60 / spec.tick_s), TICK)
    reset(arena)
    reward, asked, applied, flow, seen = 0.0, 0, 0, CUT, floor.signals(camera.picture())
    for now in ticks:
        signals = np.append(arena.signals, [seen[name] for name in SETTINGS["signals"]])
        asked = robot.tick(signals, reward, applied, flow, asked)
        now["truths"], now["predictions"] = arena.truths, robot.state.predictions
        now["touching"], seen = arena.signals[:2].any(), floor.signals(camera.picture())
        reward, applied, flow = step(arena, asked)
        score(arena, robot.state, reward)
        now["bumps"], now["metres"] = arena.measures[1:3]
    return ticks


def any_bump_explained(ticks):
    """R² against the true answers, in states that do not touch a wall."""
    free = ticks[~ticks["touching"]]
    truths, predictions = free["truths"][:, ANY_SOON], free["predictions"][:, ANY_SOON]
    return 1 - ((truths - predictions) ** 2).mean() / truths.var()
