"""Stray presses, refused actions and divergence, seen through the robot agent's ticks."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import stray_presses as strays
from lives import Life
from places import BUMP_LEFT, HUMAN_REWARD
from robotd.body.signals import BACK, FORWARD, LEFT, RIGHT, STOP
from robotd.daemon import life as daemon_life
from robotd.learn.agent import bounded
from robotd.learn.spec import CUT, GOES_ON

SEEDS = range(2000, 2004)
VEER_LEFT, VEER_RIGHT = STOP + 1, STOP + 2
SPIN_LEFT = strays.LESSONS["spin left"]


@pytest.mark.parametrize("behaviour", ["auto", "learn"])
@pytest.mark.parametrize(
    ("presses", "at_bumps"), [([-1], True), ([1] * 6, True), ([-3] * 6, False)]
)
def test_a_few_presses_leave_the_robot_driving(behaviour, presses, at_bumps):
    for seed in SEEDS[:2]:
        assert strays.distance_kept(seed, behaviour, 0.2, presses, at_bumps) > 0.7


@pytest.mark.parametrize("name", strays.STRAYS)
@pytest.mark.parametrize("lesson", ["spin left", "avoid by light"])
def test_a_long_lesson_survives_stray_presses(lesson, name):
    for seed in SEEDS:
        assert strays.lesson_kept(seed, strays.LESSONS[lesson], strays.STRAYS[name]) > 0.8


def test_a_lesson_of_praise_alone_survives_a_late_blame():
    for seed in SEEDS:
        assert strays.followed_after(seed, SPIN_LEFT | {"bias": 1}, [(0, 30), (-1, 1)]) > 0.9


def test_a_change_of_mind_is_followed_and_can_be_undone():
    for seed in SEEDS:
        assert min(strays.change_of_mind(seed, SPIN_LEFT, "spin-right")) > 0.9


def test_with_no_change_of_mind_there_is_nothing_to_undo():
    life = Life(0, {"teacher": SPIN_LEFT}, behaviour="teach")
    life.go(3)
    life.agent.restore_lesson()
    assert life.agent.changes_of_mind == 0
    assert life.go(1)["followed"].mean() > 0.9


@pytest.mark.parametrize("behaviour", ["teach", "learn"])
def test_a_lesson_saved_by_the_first_release_is_followed(behaviour, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released" / "0.1.tar.xz") as tar:
        tar.extract("taught/saved/spin.npz", tmp_path, filter="data")
    life = Life(0)
    assert life.agent.inherit(daemon_life.Life.load(tmp_path / "taught/saved/spin.npz").agent) == []
    life.agent.set_behaviour(behaviour)
    assert (life.go(1)["action"] == LEFT).mean() > 0.8


@pytest.mark.parametrize("behaviour", ["auto", "learn"])
def test_added_actions_are_tried_and_trap_nothing(behaviour):
    for seed in SEEDS:
        life = Life(seed, strays.VEERS, behaviour=behaviour)
        ticks = life.go(10)
        assert {VEER_LEFT, VEER_RIGHT} <= set(ticks["action"][:2000])
        assert strays.longest_stand_s(life, ticks) < 10
        assert ticks["metres"][3200:].sum() > 35


def test_the_controller_learns_the_value_of_an_action_that_is_refused():
    life = Life(0, strays.VEERS, behaviour="learn")
    signals = life.world.state.signals.copy()
    for _ in range(200):
        life.agent.tick(signals, -1.0, STOP, GOES_ON, asked=VEER_LEFT)
    values = life.agent.state.values
    assert values.argmin() == VEER_LEFT
    assert values[STOP] == values[VEER_RIGHT]


@pytest.mark.parametrize("taught", [BACK, VEER_LEFT])
def test_a_pupil_turns_when_its_lesson_is_refused(taught):
    life = Life(0, strays.VEERS, behaviour="teach")
    signals = life.world.state.signals.copy()
    signals[BUMP_LEFT] = 1
    for tick in range(600):
        signals[HUMAN_REWARD] = tick % 16 == 15 and (1 if tick > 64 else -1)
        action = life.agent.tick(signals, 0.0, taught if tick > 64 else STOP, GOES_ON)
    signals[HUMAN_REWARD] = 0
    assert action == taught
    asked = []
    for _ in range(100):
        applied = action if action in (LEFT, RIGHT) else STOP
        action = life.agent.tick(signals, 0.0, applied, GOES_ON, asked=action)
        asked.append(action)
    assert np.isin(asked, (LEFT, RIGHT)).mean() > 0.3


def test_exploring_turns_away_when_backing_off_is_cut_short():
    life = Life(0, {"sensors": "none"}, behaviour="explore")
    free = life.world.state.signals.copy()
    touching = free.copy()
    touching[BUMP_LEFT] = 1
    assert life.agent.tick(touching, 0.0, FORWARD, GOES_ON) == BACK
    assert life.agent.tick(free, 0.0, BACK, GOES_ON) == BACK
    assert life.agent.tick(free, 0.0, STOP, GOES_ON, asked=BACK) == RIGHT


SPEED = {"name": "speed", "cumulant": "forward_mm", "horizon_s": 1}


@pytest.mark.parametrize(
    "settings",
    [
        {"replay": 0, "predictor": {"alpha": 3}},
        {"questions": [SPEED], "predictor": {"alpha": 3}},
        {"alpha": 1.5},
        {"alpha": 1.5, "behaviour": "pavlov"},
    ],
)
def test_divergence_is_unhealthy_while_the_numbers_are_still_small(settings):
    life = Life(0, **settings)
    state, sound = life.agent.state, life.agent.snapshot()
    for _ in range(6000):
        life.go(life.world.spec.tick_s / 60)
        if not life.agent.healthy():
            break
        assert state.predictions[:4].max() <= 1
        assert max(abs(state.predictions).max(), abs(state.values).max()) < 1e4
    assert (life.go(0.1)["action"] == STOP).all()
    assert not bounded(state.values)
    life.agent.restore(sound)
    assert life.agent.healthy()


def test_clipping_does_not_hide_huge_replayed_predictions():
    life = Life(0)
    life.agent.core.predictions.replay.weights[:] = 1e3
    life.agent.tick(life.world.state.signals, 0.0, FORWARD, CUT)
    assert not life.agent.healthy()


def test_large_rewards_are_no_divergence():
    world = {"reward": {"per_metre": 1000, "per_bump": -1000}, "tick_frames": 32}
    settings = {"question_sets": [{"horizons_s": [0.1, 8, 600]}], "gamma": 0.99}
    life, twin = Life(0, world, **settings), Life(0, world, **settings)
    life.go(30)
    twin.agent.restore(life.agent.snapshot())
    twin.go(1)
    assert life.agent.healthy()
    assert twin.agent.healthy()


@pytest.mark.parametrize("kind", strays.TILE_CODED)
def test_a_tile_coded_agent_is_not_trapped_by_refusals(kind):
    for seed in SEEDS[:2]:
        stand_s, refused, metres, _ = strays.with_actions(seed, strays.VEERS, kind=kind)
        assert stand_s < strays.TRAPPED_S and refused < 0.1 and metres > 5
