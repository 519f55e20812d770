"""Tasks in the arena: their settings, episodes, resets and faults, and that they are learned."""

import math

import numpy as np
import pytest

import robotd_sim
from docks import face_dock
from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import doing
from robotd.daemon.settings import DaemonSettings
from robotd.errors import SettingsError
from robotd.learn.spec import GOES_ON
from robotd.settings import check
from robotd_sim.runner.experiment import plan
from task_lives import REFEREE, TaskLife, along_wall, flipping, spins_rightly

AHEAD = [150.0, 150.0]


def ahead(signals):
    return AHEAD


def task(given):
    return check(DaemonSettings, {"task": given}).task


def test_a_task_is_a_name_a_file_or_a_table(tmp_path):
    (tmp_path / "mine.toml").write_text('[task]\nlike = "dock"\ncutoff_s = 9\n')
    (tmp_path / "bare.toml").write_text('reward = "bump"\n')
    mine = task(str(tmp_path / "mine.toml"))
    assert (mine.reward, mine.cutoff_s) == (task("Dock").reward, 9)
    assert task({"like": str(tmp_path / "bare.toml"), "speed_mm_s": 99}).name == "bare"


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("wal", "no task 'wal'.*wall"),
        ({"reward": " "}, "empty"),
        ({"reward": "bump", "success": "bump"}, "need episodes"),
        ({"reward": "bump", "ends": "bump", "reset": [[-900, 0, 1]]}, "within ±"),
        ({"reward": "reward + 1"}, "no signal 'reward'"),
        ({"reward": "bump", "ends": "bmup"}, "task.ends, at character 1.*bump"),
        ({"reward": "math:pi"}, "not a function"),
    ],
)
def test_a_bad_task_is_refused(given, said):
    with pytest.raises(SettingsError, match=said):
        TaskLife(task(given), 0)


def test_a_setting_that_a_task_would_ignore_is_refused():
    with pytest.raises(SettingsError, match=r"Set agent\.controller\.gamma"):
        TaskLife("wall", 0, agent={"gamma": 0.5})


def test_a_taught_lesson_does_not_overrule_a_task():
    world = {"teacher": {"lessons": [["spin-left", 120]]}}
    life = TaskLife({"reward": "-turn_deg"}, 0, world, {"behaviour": "teach"})
    assert life.go(2)[0]["turn_deg"][-200:].mean() > 3
    life.agent.set_behaviour("auto")
    assert life.go(2)[0]["turn_deg"][-200:].mean() < 0


def test_an_episode_has_its_own_ticks_rewards_and_a_reset_has_none():
    ticks, episodes = TaskLife("mover", 0, agent=REFEREE).go(episodes=4, policy=ahead)
    playing = ticks["in_reset"] == 0
    assert sum(e["return"] for e in episodes) == pytest.approx(ticks["reward"][playing].sum())
    assert ticks["reward"] == pytest.approx(0.15 * ticks["forward_mm"])
    assert sum(e["seconds"] for e in episodes) == pytest.approx(playing.sum() * 6 / 64)
    assert [(e["ended"], e["success"]) for e in episodes] == [(True, False)] * 4
    assert set(ticks["left_mm_s"][~playing]) <= {-100, 0} and not playing.all()


def test_a_cut_off_is_no_ending():
    life = TaskLife({"like": "mover", "cutoff_s": 3}, 0, agent=REFEREE)
    _, episodes = life.go(episodes=2, policy=lambda signals: [-50.0, 50.0])
    assert [(e["ended"], e["success"], e["seconds"]) for e in episodes] == [(False, True, 3)] * 2


def test_an_ending_that_lasts_counts_once():
    life = TaskLife({"reward": "1", "ends": "turn_deg > 1"}, 0, agent=REFEREE)
    assert len(life.go(0.2, policy=lambda signals: [-99.0, 99.0])[1]) == 1


@pytest.mark.parametrize("seed", range(2))
def test_scatter_starts_each_episode_well_away_from_the_dock(seed):
    """Or it gives up, after six straight runs. The robot is then put in front of the dock."""
    life, away_mm, given_up = TaskLife("dock", seed, agent=REFEREE), [], 0
    dock, pose, part = life.physics.dock, life.physics.now[0], life.agent.task
    for _ in range(40):
        for _ in range(3):  # for the wheels to come to rest
            life.step([0.0, 0.0])
        face_dock(life.physics)
        while not (episode := life.step([60.0, 60.0]).episode):
            pass
        while part.resetting:
            life.step()
        assert not life.signals[life.spec.signal_names.index("docked")]
        if part.state.reset.now["legs"] == 6:
            given_up += 1
        elif episode["success"]:
            away_mm.append(math.dist((pose["x_mm"], pose["y_mm"]), (dock.x_mm, dock.y_mm)))
    assert len(away_mm) >= 30 and min(away_mm) > 300 and given_up <= 4


def until_fault(life):
    for _ in range(2000):
        life.step(AHEAD)
        if fault := life.agent.fault():
            assert life.spec.vector(life.action) == pytest.approx([0, 0])
            return str(fault)
    return "no fault"


def by_hand(signals):
    return signals["forward_mm"] / 100 - 2 * signals["bump"] - signals["prediction.bump_any"]


def broken(signals):
    return math.log(-signals["bump"] + 1)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"reward": "sqrt(-bump)"}, "task.reward gave NaN with bump = 1"),
        ({"reward": "1 / (1 - bump)"}, "task.reward gave inf"),
        ({"reward": "1", "ends": "sqrt(-bump)"}, "task.ends gave NaN"),
        ({"reward": "1", "ends": "1", "reset": [[-50, 50, 1]]}, "still holds after 3 resets"),
        ({"reward": f"{__name__}:broken"}, "raised ValueError"),
    ],
)
def test_a_fault_stops_the_wheels_and_says_why(given, said):
    assert said in until_fault(TaskLife(given, 0, {"room": "pen"}, REFEREE))


def test_a_function_is_lived_as_the_same_expression_is():
    rewards = f"{__name__}:by_hand", "forward_mm / 100 - 2 * bump - prediction.bump_any"
    one, other = (TaskLife({"reward": reward}, 0).go(0.7)[0] for reward in rewards)
    assert all((one[name] == other[name]).all() for name in one)


def test_it_learns_to_spin_as_a_lamp_says():
    life = TaskLife({"reward": "lamp * turn_deg"}, 1, {"room": "random"}, lamp=flipping(1))
    life.go(5)
    with life.frozen():
        assert spins_rightly(life.go(1)[0]) > 0.9


def test_it_learns_to_follow_a_wall_and_goes_on_predicting_bumps(tmp_path):
    (tmp_path / "empty.toml").write_text("size = [3500, 3000]")
    life = TaskLife("wall", 1, {"room": str(tmp_path / "empty.toml")})
    life.go(5)
    with life.frozen():
        assert along_wall(life.go(2)[0]) > 0.7
    assert life.agent.core.predictions.replay.weights.any()


def test_an_experiment_scores_the_tasks_own_reward(tmp_path):
    world = {"kind": "arena", "task": {"reward": "3", "cutoff_s": 3, "success": "1"}}
    agents = {"learner": {"kind": "actor-critic"}, "chance": {"kind": "random"}}
    results = robotd_sim.run({"runs": 1, "steps": 99, "world": world, "agents": agents}, tmp_path)
    for condition in range(2):
        runs = results.read(condition)
        assert runs.table["auc"] == 96
        assert list(runs.episodes["return"][:2]) == [96, 96]


def test_a_frozen_random_controller_stays_random():
    life = TaskLife({"reward": "forward_mm"}, 0, agent=REFEREE)
    life.go(0.5)
    with life.frozen():
        ticks, _ = life.go(0.2)
    assert all(0.1 < np.mean(ticks["left_mm_s"] == speed) < 0.4 for speed in (200, 150, -150))


def test_a_controllers_key_under_agent_is_pointed_to_its_place():
    with pytest.raises(
        SettingsError, match=r"agent\.noise\. Did you mean agent\.controller\.noise"
    ):
        agent_settings(doing(task("wall"), {"noise": 0.1}))


def test_scatter_does_not_stand_long_on_the_dock_if_it_may_not_reverse():
    life = TaskLife("dock", 0, agent=REFEREE)
    signals, standing = list(life.signals), [0.0, 0.0]
    signals[life.spec.signal_names.index("docked")] = 1.0
    asked, reverses = life.agent.tick(signals, 0.0, AHEAD, GOES_ON), 0
    while sum(asked) < 0:
        asked, reverses = life.agent.tick(signals, 0.0, standing, GOES_ON, asked), reverses + 1
    assert 0 < reverses * life.spec.tick_s < 1.5
    assert asked[0] == -asked[1] != 0


def test_an_edit_to_what_a_controller_or_a_reward_imports_makes_another_experiment(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "paying.py").write_text("import rates\ndef pay(signals): return rates.PAY")
    (tmp_path / "rates.py").write_text("PAY = 1")
    (tmp_path / "acting.py").write_text(
        "class Still:\n  def __init__(self, spec, seed): pass\n  def tick(self, *step): return 4"
    )
    experiment = {
        "steps": 1,
        "world": {"kind": "arena", "task": {"reward": "paying:pay"}},
        "agents": {"a": {"kind": "acting:Still"}},
    }
    digests = {plan(experiment, "x", tmp_path).sources}
    for name in ("rates.py", "acting.py"):
        (tmp_path / name).write_text((tmp_path / name).read_text() + " + 0")
        digests.add(plan(experiment, "x", tmp_path).sources)
    assert len(digests) == 3
