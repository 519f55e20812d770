import json
from pathlib import Path

import numpy as np
import pytest

import robotd_sim
from daemons import logged, robotd

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("world", "agent"),
    [
        ({"kind": "gym:MountainCar-v0"}, {"kind": "sarsa", "lambda": 0.9}),
        ({"kind": "own_classes:Corridor", "cutoff": 20}, {"kind": "own_classes:TableQ"}),
        ({"kind": "baird", "form": "control"}, {"kind": "linear-q", "alpha": 0.01}),
    ],
    ids=["gym", "own", "baird"],
)
def test_the_daemon_takes_the_actions_of_a_run(tmp_path, monkeypatch, world, agent):
    monkeypatch.syspath_prepend(EXAMPLES)
    experiment = {"runs": 2, "steps": 450, "world": world, "agents": {"a": agent}, "seeds": "none"}
    robotd_sim.run(experiment, tmp_path / "out", workers=1)
    sets = [f"--set=state_dir={json.dumps(str(tmp_path / 'state'))}", "--set=pub=tcp://127.0.0.1:*"]
    watched = robotd("repeat", tmp_path / "out", 1, "--watch", "--pace=0", *sets, cwd=EXAMPLES)
    assert watched.returncode == 0, watched.stderr
    ticks = logged(tmp_path / "state", "tick")
    runs, twin = robotd_sim.repeat(tmp_path / "out", 1)
    assert sum(tick["cut"] for tick in ticks) - 1 == runs.table["episodes"][0]
    last = np.float32(list(ticks[-1]["values"].values()))
    assert list(last) == list(np.float32(twin.state.values))
