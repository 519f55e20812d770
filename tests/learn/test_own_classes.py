import itertools
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import robotd_sim
from robotd.errors import UserError
from robotd.learn.spec import Signal, Spec
from robotd_sim.conformance import check_agent, check_world

EXAMPLES = Path(__file__).parents[2] / "examples"


class Agent:
    """Each `fault` breaks one rule."""

    def __init__(self, spec, seed, fault=""):
        self.fault, self.values = fault, np.zeros(len(spec.actions))
        self.seen, self.counter = np.zeros(0), itertools.count()

    def tick(self, signals, reward, applied, flow):
        self.values[:] = {"forgets": next(self.counter), "nan": np.nan}.get(self.fault, 0)
        self.seen = np.append(self.seen, [1] * (self.fault == "grows"))
        return {"unseeded": random.randrange(3), "range": 3, "none": None}.get(self.fault, 0)


class World:
    def __init__(self, seed, fault=""):
        self.fault = fault
        self.spec = Spec((Signal("x", 0, np.inf if fault == "bounds" else 1),), ("a", "b"))

    def reset(self):
        return {"unseeded": [random.random()], "size": [0, 0], "nan": [np.nan]}.get(self.fault, [0])

    def step(self, action):
        return ([0], 0) if self.fault == "short" else ([0], action, False)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fault": "unseeded"}, "chose differently"),
        ({"fault": "range"}, "returned 3"),
        ({"fault": "none"}, "returned None"),
        ({"fault": "nan"}, "not finite"),
        ({"fault": "grows"}, "changed name or shape"),
        ({"fault": "forgets"}, "would forget"),
        ({"fualt": ""}, "unexpected keyword argument 'fualt'"),
        ({"kind": "nowhere:Agent"}, "cannot load"),
    ],
)
def test_the_check_finds_an_agents_faults(keys, message):
    with pytest.raises(UserError, match=message):
        check_agent({"kind": f"{__name__}:Agent"} | keys)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("unseeded", "went differently"),
        ("size", "spec names 1"),
        ("nan", "not finite"),
        ("short", "must return"),
        ("bounds", "finite bounds"),
    ],
)
def test_the_check_finds_a_worlds_faults(fault, message):
    with pytest.raises(UserError, match=message):
        check_world({"kind": f"{__name__}:World", "fault": fault})


def test_the_examples_conform_from_their_own_folder():
    classes = ["--agent", "own_classes:TableQ", "--world", "own_classes:Corridor"]
    command = [sys.executable, "-B", "-m", "robotd_tools", "check", *classes]
    assert subprocess.check_output(command, cwd=EXAMPLES, text=True).count("conforms") == 2


def test_own_classes_run_in_experiments_beside_compiled_ones(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    experiment = {
        "runs": 1,
        "steps": 2000,
        "worlds": {
            "corridor": {"kind": "own_classes:Corridor", "length": [4, 8]},
            "continuing": {"kind": f"{__name__}:World"},
            "car": {"kind": "mountain-car", "cutoff": 50},
        },
        "agents": {"own": {"kind": "own_classes:TableQ"}, "sarsa": {"kind": "sarsa"}},
    }
    results = robotd_sim.run(experiment, tmp_path, workers=1)
    short, long, continuing, car = np.reshape(
        [results.read(index).table["auc_final"] for index in range(8)], (2, 4)
    ).T
    assert all(short > -7) and all(long > -14) and all(long < -8)
    assert continuing[1] > 0.9
    assert all(car == -50)


def test_runs_of_an_edited_class_are_not_mixed_with_older_ones(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = (EXAMPLES / "own_classes.py").read_text()
    agents = {"a": {"kind": "edited:TableQ", "epsilon": np.inf}}
    experiment = {"runs": 1, "steps": 9, "world": {"kind": "edited:Corridor"}, "agents": agents}
    (tmp_path / "edited.py").write_text(source)
    robotd_sim.run(experiment, tmp_path / "out")
    (tmp_path / "edited.py").write_text(source.replace("0.5", "0.25"))
    with pytest.raises(UserError, match="other code"):
        robotd_sim.run(experiment, tmp_path / "out", runs=2)
