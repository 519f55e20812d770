"""How each shipped task is scored, and the scripts that it is scored beside."""

import functools
import itertools
import multiprocessing
import sys
import tempfile
from pathlib import Path

import gymnasium
import numpy as np

from robotd.agent.kinds import agent_settings
from robotd.learn.spec import CUT, GOES_ON, Signal, Spec
from task_lives import REFEREE, TaskLife, along_wall, flipping, spins_rightly

TUNING_SEEDS = range(6)
SEEDS = range(1000, 1030 if "--full" in sys.argv else 1004)
_ROOMS = tempfile.TemporaryDirectory()
_LIGHTS = slice(7, 13)
SPIN = {"reward": "lamp * turn_deg"}


def each(function, *lists):
    """`function` of every combination, on every core, as [first list, second list, ...]."""
    with multiprocessing.get_context("fork").Pool() as pool:
        results = np.array(pool.starmap(function, itertools.product(*lists), 1))
    return results.reshape(*map(len, lists), *results.shape[1:])


def spread(scores, target, form=".0%"):
    """Of lives, each with one score."""
    met = f"{np.sum(scores >= target)} of {len(scores)} lives; " if target else ""
    return f"{met}median {np.median(scores):{form}}, worst {min(scores):{form}}"


def new_life(row, seed, agent=None):
    if row == "spin":
        return TaskLife(SPIN, seed, {"room": "random"}, agent, flipping(seed))
    task, _, room = row.partition(", ")
    world = {"room": "random"} if task in ("wall", "roam") else {}
    return TaskLife(task, seed, {"room": empty_room(seed)} if room == "empty" else world, agent)


def empty_room(seed):
    """The walls of a `random` room, without its furniture."""
    rng, path = np.random.default_rng([seed, 4]), Path(_ROOMS.name, f"{seed}.toml")
    size, shades = rng.uniform(3000, 4500, 2).tolist(), rng.uniform(0.5, 1.3, 4).tolist()
    path.write_text(f"size = {size}\nwall_brightness = {shades}\n")
    return str(path)


def score(row, life, policy=None):
    """Of a frozen test, after which the life goes on as it was."""
    task = row.partition(", ")[0]
    with life.frozen():
        if task == "mover":
            return np.mean([episode["return"] for episode in life.go(None, 5, policy)[1]])
        if task == "dock":
            return np.mean([episode["success"] for episode in life.go(None, 30, policy)[1]])
        ticks, _ = life.go({"wall": 5, "roam": 10, "spin": 2}[task], None, policy)
    if task == "roam":
        squares = set(zip(ticks["x"] // 500, ticks["y"] // 500, strict=True))
        return ticks["forward_mm"].clip(0).sum() / 1000, len(squares), ticks["bump"].sum()
    return spins_rightly(ticks) if task == "spin" else along_wall(ticks)


class Pendulum:
    """An actor-critic's life on Gymnasium's Pendulum-v1, whose episodes are 200 steps."""

    def __init__(self, seed):
        signals = Signal("x", -1, 1), Signal("y", -1, 1), Signal("speed", -8, 8)
        spec = Spec(signals, episodic=True, outputs=(Signal("torque", -2, 2),))
        self.agent = agent_settings({"kind": "actor-critic"}).build(spec, seed)
        self.starts = itertools.count(1000 * seed)

    def go(self, steps):
        for _ in range(steps // 200):
            swing(self.agent.tick, next(self.starts))

    def score(self):
        self.agent.freeze(True)
        mean = swings(self.agent.tick)
        self.agent.freeze(False)
        return mean


def swing(tick, start):
    env = gymnasium.make("Pendulum-v1")
    torque, total = tick(env.reset(seed=start)[0], 0.0, [0.0], CUT), 0.0
    for _ in range(200):
        signals, reward, *_ = env.step(np.float32(torque))
        torque, total = tick(signals, reward, torque, GOES_ON), total + reward
    return total


def swings(tick):
    """The mean return from 30 fixed starts."""
    return np.mean([swing(tick, start) for start in range(30)])


def circling(threshold, inner, cruising):
    """Curve left, and harder while any light is bright."""
    return lambda signals: [inner if max(signals[_LIGHTS]) > threshold else cruising, 150.0]


def reflex(threshold):
    """Go straight, and while any light is bright turn on the spot, away from the brighter side."""
    side = 0

    def policy(signals):
        nonlocal side
        lights, (left, right) = signals[_LIGHTS], signals[:2]
        if max(lights) > threshold or left or right:
            side = side or (-1 if left > right or sum(lights[:3]) > sum(lights[3:]) else 1)
            return [-250.0 * side, 250.0 * side]
        side = 0
        return [250.0, 250.0]

    return policy


def follower(level, gain, ahead):
    """Steer to hold the right light at `level`, and turn left at anything ahead."""

    def policy(signals):
        if max(signals[8:11]) > ahead or signals[0] or signals[1]:
            return [-100.0, 200.0]
        turn = gain * float(np.clip(np.log((signals[12] + 1) / level), -1, 1))
        return [200.0 - turn, 200.0 + turn] if abs(turn) < 50 else [150.0 - turn, 150.0 + turn]

    return policy


_SCRIPTS = {
    "mover": (circling, [(100, 200, 400, 800), (-100.0, -30.0, 30.0), (150.0, 110.0, 70.0)]),
    "wall": (follower, [(200, 350, 500), (25, 50, 80), (100, 250)]),
    "roam": (reflex, [(25, 40, 70, 150)]),
}


def script_score(row, settings, seed):
    make, _ = _SCRIPTS[row.partition(", ")[0]]
    return score(row, new_life(row, seed, REFEREE), make(*settings))


@functools.cache
def best_script(row):
    """Its settings, from the tuning seeds. For `roam`, a bump costs 2 m and a square pays 1."""

    def worth(settings):
        mean = np.mean([script_score(row, settings, seed) for seed in TUNING_SEEDS], 0)
        return mean @ (1, 1, -2) if row == "roam" else mean

    return max(itertools.product(*_SCRIPTS[row.partition(", ")[0]][1]), key=worth)
