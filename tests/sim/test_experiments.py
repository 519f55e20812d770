import csv
import json
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

import robotd_sim
from robotd.agent.kinds import agent_settings
from robotd.errors import SettingsError, UserError
from robotd.learn.spec import CUT
from robotd.settings import read_toml
from robotd_sim.runner.experiment import plan
from robotd_sim.runner.results import join, row_settings
from robotd_sim.runner.seeds import run_seeds
from robotd_sim.runner.shipped import experiment_path, shipped
from robotd_sim.worlds.kinds import world_settings
from robotd_sim.worlds.stream import advance, new_stream
from waiting import wait_until

ROBOTD = [sys.executable, "-m", "robotd_tools"]
CAR = {
    "runs": 6,
    "steps": 3000,
    "world": {"kind": "mountain-car", "cutoff": 700},
    "agents": {"sarsa": {"kind": "sarsa", "lambda": [0.5, 0.9]}},
}
BANDIT = {"runs": 5, "steps": 50, "world": {"kind": "bandit"}, "agents": {"a": {"kind": "ucb"}}}


def run(experiment, folder, workers=1, **keys):
    return robotd_sim.run(experiment, folder, workers=workers, **keys)


def rows(folder):
    return list(csv.DictReader((folder / "runs.csv").read_text().splitlines()))


def contents(folder):
    results = robotd_sim.load(folder)
    parts = (results.read(index) for index in range(len(results.conditions)))
    return rows(folder), [array.tolist() for runs in parts for array in runs]


def by_hand(settings):
    """Each step's reward, and whether it was an episode's last, a tick at a time from Python."""
    world = world_settings(settings["world"]).build(settings["world_seed"])
    agent = agent_settings(settings["agent"]).build(world.spec, settings["agent_seed"])
    life, action, steps = new_stream(world), 0, []
    while len(steps) < settings["steps"]:
        reward, applied, flow = advance(life, action)
        action = agent.tick(world.state.signals, reward, applied, flow, action)
        steps += [(reward, life.now[0].over)] * (flow != CUT)
    return np.array(steps).T


def test_a_step_is_scored_by_the_return_of_its_episode(tmp_path):
    runs = run(CAR, tmp_path).read(1)
    _, last = by_hand(row_settings(tmp_path, 6))
    lengths = np.diff([-1, *np.flatnonzero(last)])
    tail = 3000 - lengths.sum()
    scores = -np.repeat([*lengths, max(tail, lengths[-1])], [*lengths, tail])
    assert list(runs.episodes[runs.episodes["run"] == 0]["length"]) == list(lengths)
    assert runs.curves[0, 0] == pytest.approx(scores.reshape(100, 30).mean(axis=1))
    row = rows(tmp_path)[6]
    assert (row["agent"], row["run"], row["lambda"]) == ("sarsa", "0", "0.9")
    assert float(row["auc"]) == pytest.approx(scores.mean())
    assert float(row["auc_final"]) == pytest.approx(scores[2700:].mean())
    assert (int(row["episodes"]), int(row["cutoffs"])) == (len(lengths), sum(lengths == 700))
    assert 0 < int(row["cutoffs"]) < int(row["episodes"])


def test_a_batch_of_bandit_runs_equals_runs_built_one_by_one(tmp_path):
    runs = run(BANDIT | {"points": 10}, tmp_path).read(0)
    for row in range(5):
        rewards, _ = by_hand(row_settings(tmp_path, row))
        assert runs.curves[row, 0] == pytest.approx(rewards.reshape(10, 5).mean(axis=1))
        assert runs.means[row, 0] == pytest.approx([rewards.mean(), rewards[45:].mean()])


def test_a_stuck_agent_is_not_flattered(tmp_path):
    stuck = CAR | {"world": {"kind": "mountain-car"}, "steps": 90}
    assert set(run(stuck, tmp_path).read(0).table["auc"]) == {-90}


def test_a_budget_in_episodes(tmp_path):
    runs = run(CAR | {"steps": None, "episodes": 7}, tmp_path).read(0)
    assert set(runs.table["episodes"]) == {7}
    assert (runs.curves.ravel() == runs.episodes["return"]).all()
    assert runs.table["steps"].sum() == runs.episodes["length"].sum()


def test_diverged_and_endless_runs_are_counted_and_kept(tmp_path):
    agents = {"a": {"kind": "sarsa", "alpha": [0.5, 50], "lambda": 0.9, "epsilon": 0}}
    run(CAR | {"agents": agents}, tmp_path / "a")
    assert [row["diverged"] for row in rows(tmp_path / "a")] == ["0"] * 6 + ["1"] * 6
    endless = {"agents": agents, "world": {"kind": "mountain-car"}, "steps": None, "episodes": 99}
    table = run(CAR | endless, tmp_path / "b", runs=1).read(1).table
    assert table["diverged"] == 1 and table["auc"] < -900_000


def test_the_four_ways_of_controlling_seeds(tmp_path):
    agent = {"kind": "random", "seeds": ["both", "world", "agent", "none"]}
    run(BANDIT | {"agents": {"a": agent, "b": agent}, "seed": 3}, tmp_path)
    table = rows(tmp_path)
    for a, b in zip(table[:20], table[20:], strict=True):
        assert (a["world_seed"] == b["world_seed"]) == (a["seeds"] in ("both", "world"))
        assert (a["agent_seed"] == b["agent_seed"]) == (a["seeds"] in ("both", "agent"))
        assert (a["auc"] == b["auc"]) == (a["seeds"] == "both")
    assert (int(table[0]["world_seed"]), int(table[0]["agent_seed"])) == run_seeds(3)
    assert len({row[key] for row in table[:5] for key in ("world_seed", "agent_seed")}) == 10


def test_workers_shards_and_added_runs_change_nothing(tmp_path):
    run(CAR, tmp_path / "whole")
    run(CAR, tmp_path / "workers", workers=3)
    for shard in (3, 1, 2):
        run(CAR, tmp_path / "shards", shard=(shard, 3))
        assert len(rows(tmp_path / "shards")) == {3: 4, 1: 8, 2: 12}[shard]
    run(CAR, tmp_path / "added", runs=4)
    told = []
    run(CAR, tmp_path / "added", progress=lambda *counts: told.append(counts))
    assert told[-1] == (4, 4)
    run(CAR, tmp_path / "added", runs=2)
    for other in ("workers", "shards", "added"):
        assert contents(tmp_path / other) == contents(tmp_path / "whole")
        assert {path.name for path in (tmp_path / other / "data").iterdir()} == {"0.npz", "1.npz"}


@pytest.mark.parametrize("change", ["seed=1", "steps=51", "agents.a.c=1", "world.arms=3"])
def test_another_experiment_is_never_mixed_in(tmp_path, change):
    run(BANDIT, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(UserError, match="holds another experiment"):
        run(BANDIT, tmp_path, sets=[change])
    assert contents(tmp_path) == before


def test_foreign_newer_and_damaged_folders_are_refused(tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        run(BANDIT, tmp_path)
    out = run(BANDIT, tmp_path / "out").folder
    (out / "data" / "0.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(UserError, match=r"0\.npz is damaged"):
        run(BANDIT, out)
    (out / "experiment.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="newer robotd"):
        robotd_sim.load(out)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    run(BANDIT | {"agents": {"=1+1": {"kind": "greedy", "initial": [-1, 1]}}}, tmp_path)
    assert [rows(tmp_path)[0][key] for key in ("agent", "initial")] == ["'=1+1", "-1"]


def test_lists_sweep_unless_the_setting_takes_one(tmp_path):
    world = {"kind": "gym:MountainCar-v0", "low": [-2, -1], "high": [[1, 1], [2, 2]]}
    agents = {"a": {"kind": ["greedy", "sarsa"], "worlds": ["gym"]}, "b": {"kind": "ucb"}}
    experiment = {
        "steps": 1,
        "worlds": {"gym": world, "arms": {"kind": "bandit"}},
        "agents": agents,
    }
    assert [c.label for c in plan(experiment, "", tmp_path).conditions] == [
        *(f"a kind={k} world.high={h}" for h in world["high"] for k in ("greedy", "sarsa")),
        *(f"b world.high={high}" for high in world["high"]),
        "b",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"agents": {"a": {"kind": "ucb", **{key: [*range(999)] for key in "abcd"}}}},
            "996,005,996,001",
        ),
        ({"runs": 10**6, "steps": 1000}, "800 MB"),
        ({"episodes": 5}, "either `steps` or `episodes`"),
        ({"steps": None, "episodes": 5}, "bandit has no episodes"),
        ({"measure": "optimum"}, "Did you mean optimal"),
        ({"agents": {"a": {"kind": "ucb", "c": []}}}, "one or more values"),
        ({"agents": {"a": {"kind": "sarsa", "lamda": [0, 1]}}}, "Did you mean lambda"),
        ({"agents": {"a": {"kind": "ucb", "seeds": "all"}}}, r"agents\.a\.seeds"),
        ({"agents": {"a": {"kind": "network-mellowmax"}}}, r"agents\.a: a network needs signals"),
    ],
)
def test_bad_experiments_are_refused_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(SettingsError, match=message):
        run(BANDIT | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", shipped())
def test_shipped_experiments_are_valid(tmp_path, name):
    assert plan(read_toml(experiment_path(name)), name, tmp_path).conditions


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_experiment_leaves_no_worker_and_resumes(tmp_path, stop):
    arguments = ["sim", "mountain-car", "--out", tmp_path, "--set", "steps=20000"]
    with psutil.Popen([*ROBOTD, *arguments, "--runs", "100000"], stderr=subprocess.PIPE) as sim:
        wait_until(lambda: list(tmp_path.glob("data/*/*.npz")), 200)
        workers = sim.children()
        sim.send_signal(stop)
        assert b"Traceback" not in sim.communicate()[1]
    wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    held = robotd_sim.load(tmp_path).read(0).table["run"]
    wanted, told = int(held.max()) + 5, []
    run(
        "mountain-car",
        tmp_path,
        runs=wanted,
        sets=["steps=20000"],
        progress=lambda *c: told.append(c),
    )
    assert told[0] == (0, wanted - len(held))
    assert [int(row["run"]) for row in rows(tmp_path)] == list(range(wanted))


def test_the_commands_list_show_run_and_repeat(tmp_path):
    def robotd(*arguments):
        return subprocess.check_output([*ROBOTD, *arguments], cwd=tmp_path, text=True)

    assert "bandits-drifting" in robotd("sim", "--list")
    (tmp_path / "mine.toml").write_text(robotd("sim", "bandits-drifting", "--show"))
    assert "constant-step" in robotd("sim", "mine.toml", "--runs", "3")
    assert "The same" in robotd("repeat", "results/mine", "4")


def test_a_dask_cluster_survives_the_death_of_a_worker(tmp_path):
    dask = [sys.executable, "-m", "dask"]
    found, loopback = tmp_path / "scheduler.json", ["--host", "127.0.0.1", "--no-dashboard"]
    shared = [*loopback, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", found]
    worker = ["worker", *shared, "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
    commands = (["scheduler", *shared, "--port", "0"], worker, worker)
    processes = [subprocess.Popen([*dask, *c], stderr=subprocess.DEVNULL) for c in commands]
    try:
        from distributed import Client

        with Client(scheduler_file=str(found), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address

        def kill_a_worker(done, total):
            if done:
                processes[1].kill()

        run(CAR, tmp_path / "dask", runs=40, scheduler=address, progress=kill_a_worker)
        assert processes[1].wait(60) == -signal.SIGKILL
    finally:
        for process in processes:
            process.kill()
            process.wait()
    run(CAR, tmp_path / "here", runs=40)
    assert contents(tmp_path / "dask") == contents(tmp_path / "here")


def test_a_run_done_twice_counts_once(tmp_path):
    whole = run(CAR, tmp_path / "whole").read(0)
    parts = [run(CAR, tmp_path / str(n), shard=(1, n)).read(0) for n in (2, 3)]
    assert [array.tolist() for array in join([*parts, whole])] == [a.tolist() for a in whole]
