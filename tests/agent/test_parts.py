"""The robot agent's parts: replacing them, and keeping them through changes."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from daemons import live, logged, stepped
from lives import Life
from robotd.agent.predictions import PredictionsPart
from robotd.body.signals import LEFT, STOP
from robotd.daemon.log.convert import convert
from robotd.daemon.log.replay import reproduce
from robotd.errors import SettingsError
from robotd.learn.features import Features
from robotd.learn.spec import CUT, GOES_ON, Signal, Step
from robotd.learn.tiles import Group, encode

EXPLORE = {"kind": "robot", "behaviour": "explore"}
SPIN_LEFT = {"teacher": {"lessons": [("spin-left", 45)]}}


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")


def said(folder):
    return " ".join(event["text"] for event in logged(folder, "event"))


def answers_for(daemon, ticks):
    """The predictions of any bump, for the signals of logged `ticks`, each after a cut."""
    life, answers = daemon.life.as_marked(), []
    for tick in ticks:
        signals = [tick["sensors"].get(name, 0.5) for name in life.spec.signal_names]
        life.agent.tick(signals, 0.0, 0, CUT)
        answers.append(life.agent.state.predictions[3])
    return np.array(answers)


@pytest.mark.parametrize(
    "part",
    [
        {"controller": {"kind": "sarsa", "tiles": 3}},
        {"controller": {"kind": "own_classes:TableQ"}, "controller_inputs": ["lights"]},
        {"predictor": {"kind": "own_classes:OneStepTD"}, "replay": 0},
    ],
)
def test_the_rest_works_around_a_replaced_part(part, tmp_path):
    for _ in range(2):
        with stepped(tmp_path, agent=EXPLORE | part) as daemon:
            live(daemon, 1200)
            daemon.set_behaviour("learn")
            live(daemon, 100)
            daemon.set_behaviour("manual")
            live(daemon, 3)
            last = daemon.status()["verified"]["bump_any"]
            daemon.set_behaviour("explore")
    ticks = logged(tmp_path, "tick")
    assert ticks[-1]["action"] == STOP and any(ticks[-1]["values"].values())
    assert last["explained"] > 0.1 and "Not carried" not in said(tmp_path)
    assert not reproduce(tmp_path).differences


def test_a_teacher_overrules_a_library_controller():
    life = Life(0, {"teacher": {"lessons": [("spin-left", 150)]}}, controller={"kind": "random"})
    life.agent.set_behaviour("teach")
    life.go(2.5)
    life.agent.set_behaviour("learn")
    assert (life.go(0.2)["action"] == LEFT).mean() > 0.9


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"controller": {"kind": "sarza"}}, "Did you mean sarsa"),
        ({"controller": {"kind": "sarsa", "alfa": 1}}, "agent.controller.alfa"),
        ({"controller_inputs": ["prediction.bump"]}, "Did you mean prediction.bump_"),
        ({"inputs": ["lihgts"]}, "Did you mean lights"),
    ],
)
def test_a_bad_part_is_explained(keys, message):
    with pytest.raises(SettingsError, match=message):
        Life(0, **keys)


def test_weights_and_stored_features_follow_their_meaning():
    x, y = Signal("x", 0, 1), Signal("y", 0, 1)
    old = Features([x], [Group(("x",), 3, 4), Group((), 1, 1)], {})
    new = Features([y, x], [Group(("y",), 2, 2), Group((), 2, 1), Group(("x",), 3, 4)], {})
    weights, carried = np.random.default_rng(0).normal(size=old.absent), np.ones(new.absent + 1)
    new.carry_weights(old, weights, carried)
    was, now, stored = np.zeros(4, np.int32), np.zeros(7, np.int32), np.zeros(7, np.int32)
    for value in (0.0, 0.37, 1.0):
        encode(old.tiles, np.array([value]), was)
        encode(new.tiles, np.array([0.9, value]), now)
        new.carry_active(old, was, stored)
        assert carried[now].sum() == carried[stored].sum() == pytest.approx(weights[was].sum())


@pytest.fixture
def explored(tmp_path):
    """A state folder, some of its ticks, and the predictions for those."""
    with stepped(tmp_path, agent=EXPLORE) as daemon:
        live(daemon, 3000)
    ticks = logged(tmp_path, "tick")[::15]
    return tmp_path, ticks, answers_for(daemon, ticks)


def test_new_signals_and_actions_lose_nothing(explored):
    folder, ticks, before = explored
    agent = EXPLORE | {"inputs": ["lights", "noise"]}
    world = {"kind": "arena", "actions": {"veer": (100, 250)}}
    with stepped(folder, world, agent, signals={"noise": (0, 1)}) as daemon:
        assert answers_for(daemon, ticks) == pytest.approx(before, abs=0.1)
        assert daemon.life.agent.parts["controller"].state.weights[:3].any(1).all()
    assert "Not carried" not in said(folder) and "learned again" not in said(folder)


@pytest.mark.parametrize("change", [{"tick_frames": 5}, {"ranges": {"light_left": (0, 2000)}}])
def test_what_changes_its_meaning_is_learned_again_from_the_log(explored, change):
    folder, ticks, before = explored
    with stepped(folder, {"kind": "arena"} | change, EXPLORE) as daemon:
        assert np.corrcoef(answers_for(daemon, ticks), before)[0, 1] > 0.9
        assert daemon.life.ticks == 3000
    assert "learned again" in said(folder)


def test_a_part_of_another_version_is_not_read_under_its_old_weights(explored, monkeypatch):
    folder, ticks, before = explored
    with zipfile.ZipFile(max(folder.rglob("*.npz"))) as checkpoint:
        assert json.loads(checkpoint.read("header.json"))["parts"]["predictions."].startswith("1-")
    monkeypatch.setattr(PredictionsPart, "version", 2)
    with stepped(folder, agent=EXPLORE) as daemon:
        assert np.corrcoef(answers_for(daemon, ticks), before)[0, 1] > 0.9
    assert "no place for: predictions" in said(folder) and "learned again" in said(folder)


def test_a_library_agent_learns_a_new_signal_from_the_log(tmp_path):
    car = {"kind": "mountain-car"}
    with stepped(tmp_path, car) as daemon:
        live(daemon, 2000)
    with stepped(tmp_path, car, signals={"lamp": (0, 1)}) as daemon:
        daemon.life.agent.tick([-0.5, 0, 0], 0.0, 0, CUT)
        assert daemon.life.agent.state.values.max() < -10


@pytest.mark.parametrize(
    "change",
    [
        {"tick_frames": 12},
        {"tick_frames": 3},
        {"actions": {"veer": (100, 250)}},
        {"ranges": {"light_left": (0, 99)}},
    ],
)
def test_a_lesson_outlasts_a_change_without_the_log(change):
    taught = Life(0, SPIN_LEFT, behaviour="teach")
    taught.go(1)
    life = Life(1, change, behaviour="teach")
    life.agent.inherit(taught.agent)
    assert (life.go(1)["action"] == LEFT).mean() > 0.9


@pytest.mark.parametrize("tick_frames", [2, 4, 12])
def test_resampled_ticks_keep_the_travel_the_bumps_and_their_cost(tick_frames):
    logged_spec, wanted = (Life(0, {"tick_frames": n}).world.spec for n in (6, tick_frames))
    steps, names = [], logged_spec.signal_names
    for tick in range(25):
        values = {
            "forward_mm": 18.0 * (0 < tick < 9),
            "bump": tick == 9,
            "bump_left": 9 <= tick < 12,
        }
        reward, action = 0.01 * values["forward_mm"] - 2 * values["bump"], LEFT * (tick > 9)
        signals = [float(values.get(name, 0)) for name in names]
        steps.append(Step(signals, reward, action, GOES_ON if tick else CUT, action))
    new = list(convert(steps, logged_spec, wanted))
    columns = dict(zip(names, np.transpose([step.signals for step in new]), strict=True))
    assert len(new) == 24 * 6 // tick_frames + 1
    assert columns["forward_mm"].sum() == pytest.approx(8 * 18)
    assert sum(step.reward for step in new) == pytest.approx(8 * 0.18 - 2)
    bump = new[columns["bump_left"].argmax()]
    assert (bump.applied, bump.reward < -1, columns["bump"].sum()) == (0, True, 1)
