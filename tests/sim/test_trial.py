import json
import shutil
import sys

import numpy as np
import pytest

import robotd_sim
from daemons import ROBOTD, live, logged, robotd, standing, stepped
from robotd.client import Refused
from robotd.errors import SettingsError, UserError
from robotd_sim.emulator import Emulator
from robotd_sim.trial.plan import plan_trial
from robotd_sim.trial.scores import Scores
from troubled_trial import Trial

AGENTS = {"one": {"kind": "random"}, "other": {"kind": "random", "seeds": "none"}}
FILE = """
runs = 2
steps = 120
test = 30

[world]
kind = "arena"
task = { like = "mover", cutoff_s = 3 }

[agents.learner]
kind = "actor-critic"

[agents.baseline]
kind = "random"
"""


@pytest.mark.parametrize("budget", [{"steps": 700}, {"episodes": 11}])
def test_a_log_is_scored_as_the_runner_scores_the_same_life(home, budget):
    world = {"kind": "arena", "task": {"like": "mover", "cutoff_s": 5}}
    table = {"runs": 1, "points": 7, "world": world, "agents": {"one": AGENTS["one"]}} | budget
    results = robotd_sim.run(table, home / "sim", workers=1)
    condition, theirs = results.conditions[0], results.read(0)
    with stepped(home / "life", world, condition.agent_settings) as daemon:
        live(daemon, 800)
    scores = Scores(results.unit, results.edges[-1], 0)
    scores.read(home / "life")
    ours = scores.run(condition, results.edges)

    assert 0 < theirs.table["cutoffs"] < theirs.table["episodes"]
    for key in ("auc", "auc_final", "episodes", "cutoffs", "steps"):
        assert ours.table[key] == pytest.approx(theirs.table[key])
    for key in ("cutoff", "length", "return"):
        assert ours.episodes[key] == pytest.approx(theirs.episodes[key])
    for name in ("return", "reward", "bumps", "success"):
        place = condition.measures.index(name)
        np.testing.assert_allclose(ours.curves[:, place], theirs.curves[:, place], 1e-6)
        np.testing.assert_allclose(ours.means[:, place], theirs.means[:, place])
    place = condition.measures.index("distance_m")
    assert ours.means[0, place, 0] == pytest.approx(theirs.means[0, place, 0], rel=0.1)


def test_a_trial_outlasts_kills_a_pause_and_a_charge(home):
    with Emulator("create2", "pen", pace=8) as emulator, Trial(home, emulator, FILE) as trial:
        trial.until_life(1, 20)
        trial.request("pause")
        with pytest.raises(Refused, match="trial"):
            trial.request("forget")
        with standing(emulator, 30):
            trial.kill_daemon()
        trial.request("resume")
        trial.until_life(2, 20)
        trial.drain_and_charge()
        trial.until_life(3, 20)
        trial.kill_and_run_again()
        trial.finish()

        shutil.copytree(trial.out / "lives" / "0-0", home / "keep")
        flags = ["--port", emulator.port, "--pub", f"ipc://{home}/pub", "--steps", 3]
        kept = robotd("run", "--state-dir", home / "keep", *flags)
        assert kept.returncode == 0 and "robotd ctl thaw" in kept.stderr, kept.stderr
        assert not list((home / "keep").glob("saved/before-settings*")), kept.stderr
    assert "thaw" not in trial.errors.read_text()

    lives, tests = robotd_sim.load(trial.out), robotd_sim.load(trial.out / "test")
    starts = []
    for index in range(2):
        assert lives.read(index).table["steps"].tolist() == [120, 120]
        assert tests.read(index).table["steps"].tolist() == [30, 30]
        for run in range(2):
            folder = trial.out / "lives" / f"{index}-{run}"
            ticks = [tick for tick in logged(folder, "tick") if not tick["cut"]]
            assert [tick["ticks"] for tick in ticks[:150]] == [*range(1, 151)]
            rewards = [tick["reward"] * (not tick["resetting"]) for tick in ticks]
            assert lives.read(index).means[run, 1, 0] == pytest.approx(np.mean(rewards[:120]))
            assert tests.read(index).means[run, 1, 0] == pytest.approx(np.mean(rewards[120:150]))
            (freeze,) = [e["time"] for e in logged(folder, "event") if e["kind"] == "freeze"]
            assert ticks[119]["time"] <= freeze <= ticks[120]["time"]
            starts.append((ticks[0]["time"], index))
    assert [index for _, index in sorted(starts)] in ([0, 1, 1, 0], [1, 0, 0, 1])
    assert "0:00:56 of robot time left" in trial.errors.read_text()

    reported = robotd("report", trial.out)
    assert "The frozen test, 30 steps" in reported.stdout, reported.stderr
    summary = json.loads((trial.out / "summary.json").read_text())
    assert [agent["runs"] for agent in summary["agents"] + summary["test"]["agents"]] == [2] * 4
    with pytest.raises(UserError, match="cannot be repeated"):
        robotd_sim.repeat(trial.out, 0)


TROUBLED_AGENTS = """
import pathlib, time

class Hangs:
    def __init__(self, spec, seed):
        self.ticks = 0

    def tick(self, signals, reward, applied, flow):
        self.ticks += 1
        if self.ticks == 30 and not pathlib.Path("hung").exists():
            pathlib.Path("hung").touch()
            time.sleep(1000)
        return 1

class Diverges(Hangs):
    values = [0] * 5

    def tick(self, signals, reward, applied, flow):
        self.ticks += 1
        self.values = [1e20 * (self.ticks > 30)] * 5
        return 1
"""
IMPATIENT = """
import robotd_sim.trial.life, robotd_tools.cli
robotd_sim.trial.life.HUNG_S = 3
robotd_tools.cli.main()
"""


def test_a_hang_is_a_crash_and_a_diverged_life_is_explained(home, monkeypatch):
    monkeypatch.chdir(home)
    (home / "troubled.py").write_text(TROUBLED_AGENTS)
    agents = 'agents = { a.kind = "troubled:Hangs", b.kind = "troubled:Diverges" }'
    with Emulator("create2", "pen", pace=8) as emulator:
        trial = Trial(home, emulator, f"runs = 1\nsteps = 40\n{agents}")
        trial.command[: len(ROBOTD)] = [sys.executable, "-c", IMPATIENT]
        with trial:
            trial.finish()
    assert trial.errors.read_text().count("The agent hung") == 1
    assert robotd_sim.load(trial.out).read(0).table["steps"] == 40
    frozen = robotd("report", trial.out).stdout.partition("The frozen test")[2]
    assert "count at the worst score" in " ".join(frozen.split())


def test_plans(home):
    def planned(**table):
        table = {"runs": 4, "steps": 50, "agents": AGENTS, "robot": {"port": emulator.port}} | table
        return plan_trial(table, {"task": "mover", "robot": {"low_battery": 0.3}}, "t", home / "t")

    with Emulator("create2", "pen", pace=4) as emulator:
        trial = planned(world={"tick_frames": [4, 8], "room": "corridor"})
        assert [c.world_settings["tick_s"] for c in trial.lives.conditions[:2]] == [1 / 16, 1 / 8]
        assert trial.lives.conditions[0].measure == "return" and trial.tests.edges[-1] == 10
        assert (trial.daemon.robot["low_battery"], trial.daemon.robot["leave_dock_at"]) == (
            0.3,
            0.95,
        )
        conditions = np.array([condition for condition, _ in trial.order()])
        assert {np.flatnonzero(conditions == each).mean() for each in range(4)} == {7.5}

        for table, message in [
            ({"world": {"kind": "bandit"}}, "robotd sim"),
            ({"world": {"room": ["pen", "corridor"]}}, "Keep one"),
            ({"steps": None, "episodes": 5, "task": "wall"}, "cutoff_s"),
            ({"agents": {"idle": {"kind": "robot", "behaviour": "manual"}}}, "never move"),
        ]:
            with pytest.raises(SettingsError, match=message):
                planned(**table)
    assert not (home / "t").exists()
