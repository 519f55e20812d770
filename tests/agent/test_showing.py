import numpy as np
import pytest

from lives import Life
from robotd.body.signals import LEFT, RIGHT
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
