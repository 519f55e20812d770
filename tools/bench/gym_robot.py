"""`robotd/Robot-v0` on the emulator's Create 2 in real time, with the script in another process.

Each action is a turn on the spot at another speed than the last. Before three steps in ten, the
script waits for up to 250 ms. A step is *exact* if its `turn_deg` is what the emulator's encoders
counted in the six frames after the emulator heard its action, and its wheel speeds are that
action's. A frame that is *in flight* was sent after the daemon last read the port, and before the
action arrived. What a step adds is timed at the emulator, from a tick's last frame to the next
action, on steps with no wait.

The learners are Stable-Baselines3's, with their defaults, in `mover`'s random pens. Their score is
the mean return of three episodes without noise. Never bumping at top speed would earn 2,025.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
import warnings

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import check_env

from robotd.body.description import MM_PER_COUNT
from robotd.client import local_daemons
from robotd_sim.emulator import Emulator
from table import row
from waiting import wait_until

FULL = "--full" in sys.argv
ROBOT, ARENA = "robotd.gym:robotd/Robot-v0", "robotd_sim.gym:robotd/Arena-v0"
STEPS, KILLS = (10_000, 20) if FULL else (1000, 3)
SAC_STEPS, PPO_STEPS = 12_800, 2 * 2048 + 1
SEEDS = range(1000, 1005 if FULL else 1001)
TICK_FRAMES = 6
TURNS = {"reward": "turn_deg", "speed_mm_s": 150, "cutoff_s": 90}


def robot(port, folder, task="mover"):
    return gymnasium.make(ROBOT, port=port, task=task, state_dir=folder, pub=f"ipc://{folder}/pub")


def script(name, emulator, folder, *more):
    """One of this file's functions, given the robot's environment, in a process of its own."""
    command = [sys.executable, __file__, "--script", name, emulator.port, folder, *map(str, more)]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def result(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return json.loads(output)


def turning(env, steps):
    rng, seen, speed = random.Random(0), [], 0
    speeds = [each for each in range(-105, 106, 5) if each]
    env.reset()
    while len(seen) < int(steps):
        speed = rng.choice([each for each in speeds if each != speed])
        wait_s = rng.uniform(0, 0.25) * (rng.random() < 0.3)
        if wait_s:
            time.sleep(wait_s)
        began = time.monotonic()
        *_, terminated, truncated, info = env.step([speed / 150, -speed / 150])
        signals = info["signals"]
        told = signals["left_mm_s"], signals["turn_deg"], info["late"], bool(info["interrupted"])
        seen.append([speed, wait_s, began, *told])
        if terminated or truncated:
            env.reset()
    return seen


def recorded(emulator):
    """The encoders' difference and the time as each frame is sent, and each change of command."""
    counts, sent_at, heard = [], [], []
    create, receive = emulator.robot, emulator.robot.receive
    create.slipping, create.stasis = True, 0  # it never drifts to a wall

    def note_frame(data):
        counts.append(round(create.counts[1]) - round(create.counts[0]))
        sent_at.append(time.monotonic())
        return data

    def note_command(data):
        before, reply = create.wheels, receive(data)
        if create.wheels != before:
            heard.append((time.monotonic(), len(counts), *create.wheels))
        return reply

    with emulator.lock:
        emulator.damage, create.receive = note_frame, note_command
    return counts, sent_at, heard


def alignment():
    with tempfile.TemporaryDirectory() as folder, Emulator("create2", "pen") as emulator:
        counts, sent_at, heard = recorded(emulator)
        seen = result(script("turning", emulator, folder, STEPS))

    times, lags, added_ms, stops, cut = [each[0] for each in heard], [], [], [], 0
    for speed, wait_s, began, left_mm_s, turn_deg, late, interrupted in seen:
        cut += interrupted
        if interrupted:
            continue
        place = int(np.searchsorted(times, began))
        place += heard[place][2:] == (0, 0)  # the stop for lateness crossed it
        heard_at, frames, *wheels = heard[place]
        turns = [
            counts[frames - lag + TICK_FRAMES - 1] - counts[frames - lag - 1] for lag in (0, 1)
        ]
        fits = np.isclose(np.degrees(np.multiply(turns, MM_PER_COUNT / 235)), turn_deg, atol=1e-6)
        right = left_mm_s == speed and wheels == [speed, -speed] and fits.any()
        lags.append(int(fits.argmax()) if right else -1)
        stops.append((late, heard[place - 1][2:] == (0, 0), wait_s))
        if not wait_s and heard[place - 1][2] == -heard[place - 1][3] != 0:
            added_ms.append(1000 * (heard_at - sent_at[heard[place - 1][1] + TICK_FRAMES - 1]))
    wrong, exact, in_flight = (lags.count(lag) for lag in (-1, 0, 1))
    row(f"Observations of another action, in {len(lags):,} steps", str(wrong), "0")
    row("Exact; with one frame in flight; interrupted", f"{exact:,}; {in_flight}; {cut}")
    late = [told and stopped for told, stopped, wait_s in stops if wait_s > (TICK_FRAMES + 2) / 64]
    figure = f"{sum(late)} of {len(late)}"
    row("Waits of over 125 ms that stopped the wheels, and `info` said so", figure, "all")
    p50, p99, most = np.percentile(added_ms, [50, 99, 100])
    row("A step adds: median, p99, worst", f"{p50:.2f}, {p99:.2f}, {most:.1f} ms", "p99 under 2 ms")


def spinning(env):
    import stable_baselines3  # noqa: F401  The kernel frees a process's memory before its sockets.

    while True:
        env.reset()
        while not any(env.step([-1, 1])[2:4]):
            pass


def kills():
    times_ms = []
    with tempfile.TemporaryDirectory() as folder, Emulator("create2", "pen") as emulator:
        *_, heard = recorded(emulator)
        for _ in range(KILLS):
            with script("spinning", emulator, folder) as process:
                wait_until(lambda: emulator.wheels == (-150, 150))
                time.sleep(random.uniform(0.2, 0.4))
                killed_at = time.monotonic()
                process.kill()
            wait_until(lambda: not local_daemons())
            assert heard[-1][0] > killed_at and emulator.wheels == (0, 0)
            times_ms.append(1000 * (heard[-1][0] - killed_at))
            time.sleep(0.5)  # for its daemon to let go of the state folder
    figure = f"{np.median(times_ms):.0f}, {max(times_ms):.0f} ms"
    row(f"From SIGKILL of a script to the stop, {KILLS} times: median, worst", figure, "100 ms")


def checks():
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as folder, Emulator("create2", "pen") as emulator:
        for env in (robot(emulator.port, folder), gymnasium.make(ARENA, task="mover")):
            with env:
                check_env(env.unwrapped)
    warnings.resetwarnings()
    row("Gymnasium's `check_env`, on the robot and the arena", "passes, with no warning", "passes")


def learning(env, name, steps, seed):
    """Its score, the steps that were late, and the minutes that it learned for."""
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    late, began = [], time.monotonic()

    def note(variables, _):
        late.append(variables["infos"][0]["late"])
        return len(late) < int(steps)

    model = getattr(stable_baselines3, name)("MlpPolicy", env, seed=int(seed))
    model.learn(int(steps), note)
    minutes = (time.monotonic() - began) / 60
    return (
        mean_return(env, lambda seen: model.predict(seen, deterministic=True)[0]),
        sum(late),
        minutes,
    )


def mean_return(env, policy, episodes=3):
    total = 0.0
    for _ in range(episodes):
        seen, over = env.reset()[0], [False]
        while not any(over):
            seen, reward, *over, _ = env.step(policy(seen))
            total += reward
    return total / episodes


def in_arena():
    scores, chance = [], []
    for seed in SEEDS:
        env = gymnasium.make(ARENA, task="mover")
        scores.append(learning(env, "SAC", SAC_STEPS, seed)[0])
        env.action_space.seed(seed)
        chance.append(mean_return(env, lambda _: env.action_space.sample()))  # noqa: B023
    for what, each in ((f"SAC after {SAC_STEPS:,} steps", scores), ("random actions", chance)):
        figure = f"median {np.median(each):.0f}, worst {min(each):.0f}"
        row(f"The arena, {len(SEEDS)} lives, {what}", figure)


def on_port():
    for name, steps in (("PPO", PPO_STEPS), ("SAC", SAC_STEPS)):
        with (
            tempfile.TemporaryDirectory() as folder,
            Emulator("create2", "random-pen", SEEDS[0]) as emulator,
        ):
            score, late, minutes = result(
                script("learning", emulator, folder, name, steps, SEEDS[0])
            )
        figure = f"{score:.0f}; {late}; {minutes:.0f}"
        row(f"The port, {name} after {steps:,} steps: score; late steps; minutes", figure)


PARTS = {part.__name__: part for part in (checks, kills, alignment, in_arena, on_port)}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--script"]:
        name, port, folder, *more = sys.argv[2:]
        with robot(port, folder, "mover" if name == "learning" else TURNS) as env:
            print(json.dumps(globals()[name](env, *more)))
    else:
        usual = [name for name in PARTS if FULL or name != "on_port"]
        with tempfile.TemporaryDirectory() as os.environ["XDG_RUNTIME_DIR"]:
            for name in [name for name in sys.argv if name in PARTS] or usual:
                PARTS[name]()
