"""Lives with presses that were not meant as a lesson, and with actions that safety may refuse."""

import copy
import functools
import json

import numpy as np

from lives import Life
from robotd.learn.arrays import copy_arrays, named_arrays

VEERS = {"actions": {"veer_left": (100, 250), "veer_right": (250, 100)}}
TILE_CODED = ("sarsa", "q-learning", "expected-sarsa", "n-step-sarsa", "qrc")
LESSONS = {
    "spin left": {"lessons": [("spin-left", 180)]},
    "spin right": {"lessons": [("spin-right", 180)]},
    "avoid by light": {"lessons": [("avoid", 180)], "near_by": "light"},
    "avoid by distance": {"lessons": [("avoid", 180)]},
}
# Each gives (the press, the seconds until the next). A held key repeats three times in a tick.
STRAYS = {
    "six blames, 1 to 3 s apart": lambda rng: [(-1, rng.uniform(1, 3)) for _ in range(6)],
    "six of any sign, 1 to 10 s apart": lambda rng: [
        (rng.choice([-1, 1]), rng.uniform(1, 10)) for _ in range(6)
    ],
    "six blames in a second": lambda rng: [(-1, 0.2)] * 6,
    "`b` held for half a second": lambda rng: [(-3, 0.1)] * 5,
}
TRAPPED_S = 30


def wait_for_bump(life):
    """Live until 0.3 s after the next bump, or for a minute if none comes."""
    for _ in range(300):
        if life.go(0.2 / 60)["bumps"].any():
            break
    life.go(0.2 / 60)


def distance_after(seed, behaviour, start_min, presses, at_bumps):
    """Metres in the five minutes that begin five minutes after the last press."""
    life, rng = Life(seed, behaviour=behaviour), np.random.default_rng(seed)
    life.go(start_min)
    for press in presses:
        if at_bumps:
            wait_for_bump(life)
        else:
            life.go(rng.uniform(1, 10) / 60)
        life.press(press)
    life.go(5)
    return life.go(5)["metres"].sum()


def distance_kept(seed, behaviour, start_min, presses, at_bumps):
    unpressed = _unpressed_distance(seed, behaviour, start_min)
    return distance_after(seed, behaviour, start_min, presses, at_bumps) / unpressed


@functools.cache
def _unpressed_distance(seed, behaviour, start_min):
    return distance_after(seed, behaviour, start_min, [], False)


@functools.lru_cache(maxsize=8)
def _taught(seed, teacher_json):
    """A life at the end of its lesson, and copies of its arrays to go back to."""
    life = Life(seed, {"teacher": json.loads(teacher_json)}, behaviour="teach")
    life.go(3 + np.random.default_rng(seed).uniform(1, 30) / 60)
    world = {name: array.copy() for name, array in named_arrays(life.world.state).items()}
    return life, world, life.agent.snapshot()


def followed_after(seed, teacher, strays):
    """The share of two minutes in which a lesson is followed, from 20 s after the strays."""
    taught, world, agent = _taught(seed, json.dumps(teacher))
    life = copy.copy(taught)  # it shares the arrays, but not the next action
    copy_arrays(world, named_arrays(life.world.state))
    life.agent.restore(agent)
    for press, gap_s in strays:
        life.press(press)
        life.go(gap_s / 60)
    life.go(20 / 60)
    return np.nanmean(life.go(2)["followed"])


def lesson_kept(seed, teacher, strays):
    presses = strays(np.random.default_rng(seed))
    unpressed = followed_after(seed, teacher, [(0, gap_s) for _, gap_s in presses])
    return followed_after(seed, teacher, presses) / unpressed


def change_of_mind(seed, teacher, new):
    """How often a new lesson is followed after 60 s of it, and the old one by the backup."""
    lessons = [*teacher["lessons"], (new, 60)]
    life = Life(seed, {"teacher": teacher | {"lessons": lessons}}, behaviour="teach")
    life.go(3)
    changes, backup = life.agent.changes_of_mind, None
    for _ in range(60):
        life.go(1 / 60)
        if backup is None and life.agent.changes_of_mind > changes:
            backup = life.agent.snapshot()
    new_share = np.nanmean(life.go(2)["followed"])
    if backup is None:
        return new_share, 0.0
    scorer = teacher | {"lessons": [(teacher["lessons"][0][0], 0.01)]}  # it never presses
    twin = Life(seed, {"teacher": scorer}, behaviour="teach")
    twin.agent.restore(backup)
    twin.agent.restore_lesson()
    return new_share, np.nanmean(twin.go(5)["followed"])


def longest_stand_s(life, ticks):
    """The longest time for which the robot touched a wall and moved less than 50 mm."""
    longest, start = 0, 0
    places = ticks["x"] + 1j * ticks["y"]
    for t, touching in enumerate(ticks["touching"].tolist()):
        if not touching or abs(places[t] - places[start]) > 50:
            start = t
        longest = max(longest, t - start)
    return longest * life.world.spec.tick_s


def with_actions(seed, world, **agent):
    """The longest stand in ten minutes. Of the last five: the share refused, metres and reward."""
    life = Life(seed, world, **agent)
    ticks = life.go(10)
    late = ticks[len(ticks) // 2 :]
    refused = (late["asked"] != late["action"]).mean()
    return longest_stand_s(life, ticks), refused, late["metres"].sum(), late["reward"].sum()
