import numpy as np
import pytest

from lives import Life
from robotd.body.signals import FORWARD, LEFT, RIGHT, STOP
from robotd.errors import SettingsError
from robotd.learn.spec import GOES_ON
from task_lives import TaskLife
from teachers import shares, taught


def drive(life, action, ticks):
    for _ in range(ticks):
        life.drive(action)


def test_a_rule_that_was_driven_is_followed_in_the_open_and_near_walls():
    lives = [taught(seed, [["avoid", 90]], by="driving") for seed in range(3)]
    assert (np.median([shares(life.go(2)) for life in lives], axis=0) > 0.85).all()


def test_new_driving_prevails_over_old():
    life = Life(0, behaviour="teach")
    for action, ticks in ((LEFT, 100), (RIGHT, 400)):
        drive(life, action, ticks)
        assert (life.go(0.2)["asked"] == action).mean() > 0.9


@pytest.mark.parametrize(
    ("behaviour", "frozen", "kept"),
    [
        ("teach", False, True),
        ("teach", True, False),
        ("manual", False, False),
        ("auto", False, False),
    ],
)
def test_driving_is_a_lesson_only_in_teach(behaviour, frozen, kept):
    life = Life(0, behaviour=behaviour)
    life.agent.freeze(frozen)
    drive(life, LEFT, 50)
    assert life.agent.status()["keeps_driving"] == kept
    assert (life.agent.core.teacher.state[0].shown_s > 0) == kept


def test_a_robot_that_cannot_go_forward_turns_and_does_not_stand():
    life = Life(0, behaviour="teach")
    free = life.world.state.signals.copy()
    for action in ([FORWARD] * 8 + [STOP] * 2) * 60:
        life.agent.tick(free, 0.0, action, GOES_ON, driven=True)
    touching, action = free.copy(), FORWARD
    touching[life.world.spec.signal_names.index("bump_left")] = 1
    asked = [action := life.agent.tick(touching, 0.0, action, GOES_ON) for _ in range(300)]
    assert STOP not in asked


@pytest.mark.parametrize("by", ["pressing", "driving"])
def test_a_task_with_no_reward_is_learned_from_its_teacher(by):
    life = TaskLife({"name": "mine"}, 0, {"teacher": {"lessons": [["spin-right", 120]], "by": by}})
    life.go(2.3)
    assert life.go(0.2)[0]["turn_deg"].mean() < -3


@pytest.mark.parametrize(("lesson", "sign"), [("spin-left", 1), ("spin-right", -1)])
def test_presses_choose_between_two_ways_to_earn_a_reward(lesson, sign):
    life = TaskLife({"reward": "abs(turn_deg)"}, 0, {"teacher": {"lessons": [[lesson, 100]]}})
    life.go(1.8)
    assert sign * life.go(0.2)[0]["turn_deg"].mean() > 3


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("folow-right", "no lesson 'folow-right'.*follow-right"),
        ("left if brihgtest > 1 else right", "brihgtest.*brightest"),
        ("brightest > 150", "names no action"),
        (["60", "70 +"], "teacher.lessons"),
    ],
)
def test_a_bad_lesson_is_refused(rule, said):
    with pytest.raises(SettingsError, match=said):
        Life(0, {"teacher": {"lessons": [[rule, 10]]}})


def test_helping_a_robot_back_to_its_start_shows_nothing():
    life = TaskLife({"reward": "forward_mm", "cutoff_s": 1, "reset": [[-50, 50, 5]]}, 0)
    life.go(episodes=1)
    for _ in range(20):
        life.step([100.0, -100.0], driven=True)
    assert life.agent.status().items() >= {"keeps_driving": False, "shown_s": 0}.items()


def test_a_stray_key_does_not_end_the_exploring_of_a_task_with_no_reward():
    life = TaskLife({"name": "mine"}, 0)
    life.go(0.6)
    for _ in range(6):
        life.step([200.0, 200.0], driven=True)
    assert life.go(0.3)[0]["left_mm_s"][-50:].std() > 10
