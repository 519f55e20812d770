"""`robotd sim` beside its peers, whole commands, scaling, and every pair of agent and world.

Peers come fastest first. A Python or Gymnasium world is timed beside a plain loop over it, whose
actions are random and cost next to nothing.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numba
import numpy as np

import robotd_sim
from greedy import greedy_score
from python_steps import corridor_loop, gym_loop
from robotd.learn.kinds import AGENTS
from table import row

FULL = "--full" in sys.argv
CORES = os.sched_getaffinity(0)
PYTHON_STEPS = 20_000
SARSA = {"kind": "sarsa", "alpha": 0.5, "lambda": 0.9, "epsilon": 0.1}


def fastest(function, *arguments, tries=3):
    def once():
        start = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start

    return min(once() for _ in range(tries))


def simulate(world, agent, runs, steps, workers=1):
    """All that `robotd sim` does after start-up: planning, workers, runs and files."""
    experiment = {"steps": steps, "world": world, "agents": {"agent": agent}}
    with tempfile.TemporaryDirectory() as folder:
        robotd_sim.run(experiment, folder, runs=runs, workers=workers)


def step_s(world, agent, runs, steps, workers=1, tries=3):
    """Seconds a step, less the time of an experiment that only starts its workers."""
    simulate(world, agent, workers, 10, workers)
    start_up_s = fastest(simulate, world, agent, workers, 10, workers, tries=tries)
    whole_s = fastest(simulate, world, agent, runs, steps, workers, tries=tries)
    return (whole_s - start_up_s) / (runs * steps)


def command(*arguments):
    """The seconds of a whole command, and the megabytes of its largest process."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        argv = [sys.executable, "-m", "robotd_tools", "sim", *arguments, "--out", folder]
        # A small launcher, since a child's peak memory starts from its parent's.
        launcher = (
            "import resource as r, subprocess as s, sys; "
            "s.run(sys.argv[1:], check=True, capture_output=True); "
            "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        )
        peak_kb = subprocess.check_output([sys.executable, "-S", "-c", launcher, *argv])
        return time.perf_counter() - start, int(peak_kb) / 1000


@numba.njit
def active_tiles(observation):
    """Of 10 tilings of 10 by 10, and a spare row and column. Compiled, as libraries' coders are."""
    place, speed = (observation[0] + 1.2) / 0.18, (observation[1] + 0.07) / 0.014
    active = np.empty(10, np.int64)
    for tiling in range(10):
        active[tiling] = 121 * tiling + 11 * int(place + tiling / 10) + int(speed + tiling / 10)
    return active


def usual_stack(steps):
    env, random = gymnasium.make("MountainCar-v0").unwrapped, np.random.default_rng(0)
    weights, traces = np.zeros((2, 3, 1210))

    def choose(observation):
        active = active_tiles(observation)
        values = weights[:, active].sum(axis=1)
        return active, random.integers(3) if random.random() < 0.1 else values.argmax()

    active, action = choose(env.reset(seed=0)[0])
    for _ in range(steps):
        observation, reward, ended, _, _ = env.step(action)
        delta = reward - weights[action, active].sum()
        traces[action, active] = 1
        active, action = choose(env.reset()[0] if ended else observation)
        weights += 0.05 * (delta + (not ended) * weights[action, active].sum()) * traces
        traces *= 0.0 if ended else 0.9


def numpy_testbed(runs, steps):
    random, every = np.random.default_rng(0), np.arange(runs)
    means = random.normal(size=(runs, 10))
    (values, pulls), best = np.zeros((2, runs, 10)), means.argmax(axis=1)
    curves = np.zeros((2, steps))
    for step in range(steps):
        explore = random.random(runs) < 0.1
        arms = np.where(explore, random.integers(10, size=runs), values.argmax(axis=1))
        rewards = means[every, arms] + random.normal(size=runs)
        pulls[every, arms] += 1
        values[every, arms] += (rewards - values[every, arms]) / pulls[every, arms]
        curves[:, step] = rewards.mean(), (arms == best).mean()


def peers():
    car = {"kind": "mountain-car"}
    os.sched_setaffinity(0, {min(CORES)})
    ours_s = step_s(car, SARSA, 100, 100_000)
    usual_s = fastest(usual_stack, 30_000) / 30_000
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_name("sarsa.cpp")
        subprocess.run(["g++", "-O3", "-march=native", source, "-o", f"{folder}/a"], check=True)
        cpp_s = fastest(subprocess.check_output, [f"{folder}/a"]) / (30 * 100_000)
    what = "Mountain Car Sarsa(0.9), one core"
    row(f"{what}, against the fastest peer, a plain C++ loop", f"{cpp_s / ours_s:.1f}x", "2x")
    row(f"{what}, against Gymnasium and NumPy", f"{usual_s / ours_s:.0f}x", "150x")
    row(what, f"{1e-6 / ours_s:.1f}M steps a second", "9M")
    numpy_s = fastest(numpy_testbed, 2000, 1000, tries=5) / 2e6
    for runs in (2000, 20_000):
        bandit_s = step_s({"kind": "bandit"}, {"kind": "epsilon-greedy"}, runs, 1000, tries=5)
        what = f"Bandit testbed, {runs:,} runs, one core, against NumPy's best pace over runs"
        row(what, f"{numpy_s / bandit_s:.1f}x ({1e-6 / bandit_s:.0f}M steps a second)", "2x")
    os.sched_setaffinity(0, CORES)
    two_s = step_s(car, SARSA, 250, 100_000, workers=2)
    row("Mountain Car, two cores against one", f"{ours_s / two_s:.2f}x", "1.8x")


def commands():
    for name, steps, target in (("mountain-car", 100_000, "4 s"), ("bandits", 1000, "2 s")):
        base_s, base_mb = min(command(name) for _ in range(3))
        row(f"`robotd sim {name}`, warm", f"{base_s:.2f} s, {base_mb:.0f} MB", target)
        if name == "bandits" or FULL:
            runs = 20_000 if name == "bandits" else 2500
            for key, value in (("runs", runs), ("steps", 10 * steps)):
                took_s, mb = command(name, "--set", f"{key}={value}")
                figure = f"{took_s / base_s:.1f}x the time, {mb:.0f} MB"
                row(f"`robotd sim {name}`, ten times the {key}", figure, "10x, 1,000 MB")


def pairs():
    """Each family of agent has one kernel, so by default one kind stands for it."""
    families = {path.partition(":")[0]: kind for kind, path in reversed(AGENTS.items())}
    kinds = [kind for kind in (AGENTS if FULL else families.values()) if "control" in AGENTS[kind]]
    kinds = ["qrc" if kind == "linear-q" else kind for kind in kinds if kind != "actor-critic"]
    worlds = ["mountain-car", "puddle-world", "bandit", "arena", "gym:MountainCar-v0"]

    def microseconds(kind, world):
        if world == "bandit" and kind.startswith("network"):  # it has no signals to learn from
            return "–"
        slow = kind.startswith("network") or world in worlds[3:]
        took_s = step_s({"kind": world}, {"kind": kind}, 2, 20_000 if slow else 10**6, tries=2)
        return f"{took_s * 1e6:.2g}"

    shown = worlds if FULL else worlds[:1]
    row("Microseconds a step, on one core, in", " / ".join(shown))
    for kind in dict.fromkeys(kinds):
        row(f"`{kind}`", " / ".join(microseconds(kind, world) for world in shown))
    took_s = step_s({"kind": "arena"}, {"kind": "robot"}, 2, 12_800, tries=2)
    row("The default agent in the arena, one core", f"{6 / 64 / took_s:,.0f}x real time", "500x")


def python_steps():
    def microseconds(loop, *arguments, **keys):
        return fastest(lambda: loop(PYTHON_STEPS, *arguments, **keys)) / PYTHON_STEPS * 1e6

    corridor, coin = "python_steps:Corridor", "python_steps:Coin"
    for what, world, agent, plain in (
        ("Sarsa in MountainCar-v0", "gym:MountainCar-v0", "sarsa", (gym_loop, "MountainCar-v0")),
        ("Sarsa in Pendulum-v1", "gym:Pendulum-v1", "sarsa", (gym_loop, "Pendulum-v1")),
        ("Sarsa in a Python world", corridor, "sarsa", (corridor_loop,)),
        ("A Python agent in a Python world", corridor, coin, (corridor_loop,)),
        ("A Python agent in `mountain-car`", "mountain-car", coin, ()),
        ("A Python agent in the arena", "arena", coin, ()),
    ):
        ours_us = 1e6 * step_s({"kind": world}, {"kind": agent}, 1, PYTHON_STEPS)
        beside = f"; a plain loop {microseconds(*plain):.1f} µs" if plain else ""
        row(what, f"{ours_us:.1f} µs a step{beside}")
    for what, keys in (("", {}), (" with the task `wall`", {"task": "wall"})):
        took_us = microseconds(gym_loop, "robotd_sim.gym:robotd/Arena-v0", **keys)
        row(f"`robotd/Arena-v0`{what}", f"{took_us:.0f} µs a step")


def learning():
    with tempfile.TemporaryDirectory() as folder:
        robotd_sim.run("mountain-car-greedy", folder)
        scores = [greedy_score(robotd_sim.repeat(folder, run)[1], 100) for run in range(30)]
    what = "`mountain-car-greedy` over 100 episodes of MountainCar-v0, median of 30 seeds"
    row(what, f"{np.median(scores):.1f}", "-105")


if __name__ == "__main__":
    peers()
    commands()
    pairs()
    python_steps()
    learning()
