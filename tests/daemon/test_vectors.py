"""Actions as vectors of outputs, from the agent to the wheels, the log and the wire."""

import csv
from pathlib import Path

import numpy as np
import pytest

import robotd_sim
from daemons import Daemon, live, logged, robotd, stepped, watching
from robotd.client import Refused
from robotd.daemon.life import Life
from robotd.daemon.log.replay import reproduce, same_arrays
from robotd_sim.conformance import check_agent
from robotd_sim.emulator import Emulator
from waiting import wait_until

WANDERER = {"kind": "own_classes:Wanderer"}
PENDULUM = {"kind": "gym:Pendulum-v1"}


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")


def test_a_drive_by_wheels_is_limited_logged_and_exported(home):
    with Emulator(pace=2) as emulator:
        with Daemon(home, "--port", emulator.port, "--behaviour", "manual") as daemon:
            daemon.until_state("running")

            def driven(wheels, to):
                daemon.request("drive", wheels=wheels)
                last = [(*tick["outputs"].values(),) for tick in logged(daemon.state, "tick")[-1:]]
                return emulator.wheels == to and last == [to]

            wait_until(lambda: driven([100, 600], to=(50, 300)))
            emulator.robot.jammed = True
            wait_until(lambda: driven([120, 200], to=(-40, 40)))
            with pytest.raises(Refused, match="for each output: left, right"):
                daemon.request("drive", wheels=[1])
            with watching(emulator) as commands:
                wait_until(lambda: robotd("ctl", "drive", "-20", "20") and (-20, 20) in commands)
            daemon.stop()
        rows = list(csv.DictReader(robotd("export", daemon.state).stdout.splitlines()))
    assert ("-40.0", "200.0") in {(r["output.left"], r["next_output.right"]) for r in rows}
    assert not reproduce(daemon.state).differences


@pytest.mark.parametrize(
    ("world", "agent"),
    [
        ({"kind": "arena"}, WANDERER),
        ({"kind": "arena"}, {"kind": "robot", "behaviour": "learn", "controller": WANDERER}),
        (PENDULUM, WANDERER),
    ],
)
def test_the_daemon_the_runner_and_replay_agree_on_continuous_actions(world, agent, tmp_path):
    for steps in [300] if world is PENDULUM else [130, 170]:
        with stepped(tmp_path / "state", world, agent) as daemon:
            live(daemon, steps)
    life = daemon.life
    experiment = {"runs": 1, "steps": 300, "world": world, "agents": {"a": agent}}
    robotd_sim.run(experiment, tmp_path / "results", workers=1)
    twin = Life(life.settings, life.spec, life.seed)
    twin.agent = robotd_sim.repeat(tmp_path / "results", 0)[1]
    assert same_arrays(life, twin)
    replayed = reproduce(tmp_path / "state")
    assert replayed.ticks == 300 and not replayed.differences
    assert len({str(tick["outputs"]) for tick in logged(tmp_path / "state", "tick")}) > 100


class Diverges:
    def __init__(self, spec, seed):
        self.speed = np.ones(2)

    def tick(self, signals, reward, applied, flow):
        self.speed *= 1e5
        return self.speed


def test_a_vector_that_diverges_never_steers(tmp_path):
    with stepped(tmp_path, agent={"kind": f"{__name__}:Diverges"}) as daemon:
        live(daemon, 50)
        assert daemon.status()["state"] == "paused"
    assert max(tick["next_outputs"]["left"] for tick in logged(tmp_path, "tick")) < 1e12


def test_a_continuous_world_takes_continuous_agents_and_discrete_ones():
    assert "mean" in check_agent(WANDERER, PENDULUM)
    assert "weights" in check_agent({"kind": "sarsa"}, PENDULUM)
