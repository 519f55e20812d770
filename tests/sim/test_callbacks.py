"""The compiled loop, calling a world and an agent that are written in Python."""

import sys

import pytest

import robotd_sim
from robotd.errors import UserError
from robotd.learn.spec import CUT, ENDED, GOES_ON, Signal, Spec
from robotd_sim.runner.play import Job, play
from robotd_sim.runner.results import Condition, blank_runs

TOLD = []
REWARD = float("2.5")


class Steps:
    spec = Spec((Signal("place", 0, 2),), ("stay", "go"), episodic=True)

    def __init__(self, seed, fails=False):
        self.fails = fails

    def reset(self):
        self.place = 0
        return [0]

    def step(self, action):
        if self.fails:
            raise KeyboardInterrupt("in the world")
        self.place += action
        return [self.place], REWARD, self.place == 2


class Goes:
    def __init__(self, spec, seed, fails=False):
        self.fails = fails

    def tick(self, signals, reward, action, flow):
        TOLD.append((*signals, reward, action, flow))
        return 1 // (not self.fails)


class Exits(Goes):
    def tick(self, *_):
        sys.exit(0)


def live(steps, world_fails=False, agent_fails=False):
    TOLD.clear()
    condition = Condition(**dict.fromkeys(Condition._fields))._replace(
        world_settings={"kind": "test_callbacks:Steps", "fails": world_fails},
        agent_settings={"kind": "test_callbacks:Goes", "fails": agent_fails},
        measures=("return",),
        measure="return",
    )
    return play(Job(condition, "steps", [0, steps], blank_runs(1, 1, 1).table))[0]


def test_each_is_told_what_the_other_did_and_nothing_leaks():
    references = sys.getrefcount(REWARD)
    assert live(1000).table["auc"] == 5
    assert TOLD[:4] == [(0, 0, 0, CUT), (1, 2.5, 1, GOES_ON), (2, 2.5, 1, ENDED), (0, 0, 0, CUT)]
    assert sys.getrefcount(REWARD) == references


def test_what_either_raises_ends_the_run_and_keeps_its_traceback():
    with pytest.raises(KeyboardInterrupt, match="in the world"):
        live(10, world_fails=True)
    assert len(TOLD) == 1
    with pytest.raises(ZeroDivisionError) as error:
        live(10, agent_fails=True)
    assert error.traceback[-1].name == "tick"


def test_an_agent_that_exits_is_not_a_finished_experiment(tmp_path):
    world, agent = {"kind": "test_callbacks:Steps"}, {"kind": "test_callbacks:Exits"}
    with pytest.raises(UserError, match=r"sys\.exit\(0\)"):
        robotd_sim.run({"runs": 1, "steps": 5, "world": world, "agents": {"a": agent}}, tmp_path)
