"""`robotd trial` on the emulator's Create 2 at 10x pace: `mover` in a random pen, with five lives
each of the actor-critic and of random named actions. A life is 1,600 steps (2.5 minutes), and its
frozen test 640. The daemon is killed in the 3rd life, the battery runs low in the 5th, the robot is
paused in the 6th, and the command itself is killed in the 8th and given again.

A life is *sound* if its log counts from a blank agent without a gap or a repeat, replays exactly,
and gives the mean rewards that the results hold.
"""

import json
import tempfile

import numpy as np

import robotd_sim
from daemons import logged, robotd, standing
from robotd.daemon.log.replay import reproduce
from robotd_sim.emulator import Emulator
from table import row
from troubled_trial import Trial

LIVES, STEPS, TEST = 5, 1600, 640
FILE = f"""
runs = {LIVES}
steps = {STEPS}
test = {TEST}
world = {{ kind = "arena", task = "mover" }}
agents = {{ learner = {{ kind = "actor-critic" }}, baseline = {{ kind = "random" }} }}
"""


def is_sound(out, index, run):
    folder = out / "lives" / f"{index}-{run}"
    ticks = [tick for tick in logged(folder, "tick") if not tick["cut"]][: STEPS + TEST]
    rewards = np.split([tick["reward"] * (not tick["resetting"]) for tick in ticks], [STEPS])
    held = [robotd_sim.load(each).read(index).means[run, 1, 0] for each in (out, out / "test")]
    counts = [tick["ticks"] for tick in ticks] == [*range(1, STEPS + TEST + 1)]
    return (
        counts and np.allclose([*map(np.mean, rewards)], held) and not reproduce(folder).differences
    )


with (
    tempfile.TemporaryDirectory() as folder,
    Emulator("create2", "random-pen", 1000, pace=10) as emulator,
    Trial(folder, emulator, FILE) as trial,
):
    trial.until_life(3, 500, timeout_s=900)
    trial.kill_daemon()
    trial.until_life(5, 500, timeout_s=900)
    trial.drain_and_charge()
    trial.until_life(6, STEPS + 50, timeout_s=900)
    trial.request("pause")
    with standing(emulator):
        pass
    trial.request("resume")
    trial.until_life(8, 500, timeout_s=900)
    trial.kill_and_run_again()
    trial.finish(timeout_s=900)

    sound = sum(is_sound(trial.out, index, run) for index in range(2) for run in range(LIVES))
    row("Sound lives", f"{sound} of {2 * LIVES}", "all")
    assert robotd("report", trial.out).returncode == 0
    summary = json.loads((trial.out / "summary.json").read_text())
    for part, agents in (("learning", summary["agents"]), ("frozen", summary["test"]["agents"])):
        for facts in agents:
            figure = "{mean:.0f} ({low:.0f} to {high:.0f}), of {runs} lives".format(**facts)
            row(f"The report's return, {part}: {facts['agent']}", figure)
