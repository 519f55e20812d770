"""How each behaviour picks an action from what the learners say."""

import math
from typing import NamedTuple

from robotd.body.senses import BACK, FORWARD, LEFT, RIGHT, STOP
from robotd.learn.arrays import Floats, Indices, Scalars, Singles
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform
from robotd.learn.robot.driver import allowed
from robotd.learn.robot.lessons import LONGEST_SILENCE_S, Lessons, only_praises
from robotd.learn.robot.questions import ANY_SOON, LEFT_SOON, RIGHT_SOON

BEHAVIOURS = ("auto", "explore", "learn", "pavlov", "teach", "manual")
AUTO, EXPLORE, LEARN, PAVLOV, TEACH, MANUAL = range(6)

_HALF_TURN_S = 2.5
_HOLD_S = 2.5  # long enough for a person to see an action and judge it
_SURE = 0.6
_CHECK_EVERY_S = 25.0
_CHECKING_S = 180.0


class Habits(NamedTuple):
    tick_s: float
    explore_s: float
    probe_every_s: float
    back_off_s: float
    flinch: float  # pavlov turns when the prediction of any bump passes this
    human_weight: float
    now: Scalars


@inner
def committed(habits: Habits) -> bool:
    """Whether the robot will now go forward until it bumps, whatever it sees."""
    return bool(habits.now[0].acting == EXPLORE)


@inner
def choose(
    habits: Habits,
    lessons: Lessons,
    predictions: Singles,
    choices: Indices,
    values: Floats,
    side: float,
    bumped: bool,
    applied: int,
    rng: Rng,
) -> int:
    """`values` come from the controller, and leave as those that the action was chosen by.

    `side` is that of the last bump, +1 for left.
    """
    now = habits.now[0]
    hit = bumped and not now.bumped
    now.bumped = bumped
    now.acting = _auto(habits, lessons, hit, rng) if now.behaviour == AUTO else now.behaviour
    now.hold_s -= habits.tick_s
    if now.acting == MANUAL:
        return STOP
    if now.acting == TEACH:
        for action in range(len(values)):
            values[action] = lessons.wanted[action]
        return _teach(habits, lessons, bumped, rng)
    if hit:
        now.back_s, now.hold_s = habits.back_off_s, 0.0
    if now.back_s > 0:
        now.back_s -= habits.tick_s
        return BACK
    if now.acting == EXPLORE:
        return _explore(habits, side, applied, rng)

    turning = applied in (LEFT, RIGHT)
    if now.acting == PAVLOV:
        for action in range(len(values)):
            values[action] = -1.0
        values[FORWARD] = habits.flinch * (0.6 if turning else 1.0) - predictions[ANY_SOON]
        values[RIGHT] = 1e-3 * (
            side if bumped else predictions[LEFT_SOON] - predictions[RIGHT_SOON]
        )
        values[LEFT] = -values[RIGHT]
    else:
        for action in range(len(values)):
            values[action] += habits.human_weight * (lessons.wanted[action] - 1 / len(values))
    unbidden = turning and lessons.wanted[applied] < 0.5
    now.turned_s = now.turned_s + habits.tick_s if unbidden else 0.0
    if now.hold_s > 0 and turning:
        return applied
    best = _best(values, choices, applied, bumped)
    # Where every way looks bad, the least bad is taken in the end.
    impatience = max(now.turned_s / _HALF_TURN_S - 1, 0.0) ** 3 * (
        0.1 if now.acting == PAVLOV else 1
    )
    if not bumped and values[FORWARD] + impatience > values[best]:
        best = FORWARD
    # Some turns go on for longer, so that the robot learns about them and does not keep to a rut.
    if best in (LEFT, RIGHT) and not turning and uniform(rng) < 0.15:
        now.hold_s = uniform(rng) * _HALF_TURN_S * 0.6
    return best


@inner
def _best(values: Floats, choices: Indices, last: int, bumped: bool) -> int:
    best = -1
    for action in choices:
        if allowed(action, last, bumped) and (best < 0 or values[action] > values[best]):
            best = action
    return best


@inner
def _auto(habits: Habits, lessons: Lessons, hit: bool, rng: Rng) -> int:
    """Explore first, since a good driver starves the predictions of bumps. Later, roll into a
    wall now and then to keep them true. A teacher is answered at once."""
    now = habits.now[0]
    if lessons.now[0].silence_s < LONGEST_SILENCE_S:
        return LEARN
    now.unprobed_s = 0.0 if hit else now.unprobed_s + habits.tick_s
    if now.explored_s < habits.explore_s:
        now.explored_s += habits.tick_s
        return EXPLORE
    return EXPLORE if now.unprobed_s > habits.probe_every_s else LEARN


@inner
def _explore(habits: Habits, side: float, applied: int, rng: Rng) -> int:
    """Forward until a bump, then away from it: until the bumper is free, and a random angle more."""
    now = habits.now[0]
    if not (now.bumped or applied == BACK):
        return applied if now.hold_s > 0 and applied in (LEFT, RIGHT) else FORWARD
    now.hold_s = (0.1 + uniform(rng) * (0.9 if habits.back_off_s else 0.6)) * _HALF_TURN_S
    if applied in (LEFT, RIGHT):
        return applied
    return RIGHT if side > 0 or (side == 0 and uniform(rng) < 0.5) else LEFT


@inner
def _teach(habits: Habits, lessons: Lessons, bumped: bool, rng: Rng) -> int:
    """Do what is surely wanted. Otherwise hold a trial until it is judged."""
    now, heard, wanted = habits.now[0], lessons.now[0], lessons.wanted
    best = LEFT
    for action in range(len(wanted)):
        if wanted[action] > wanted[best] and not (bumped and action == FORWARD):
            best = action
    blocked = bumped and now.trial == FORWARD
    if heard.silence_s == 0:
        now.checking, now.unchecked_s = False, 0.0
    now.unchecked_s += habits.tick_s
    if now.checking and now.hold_s > 0 and not blocked:
        return int(now.trial)
    now.checking = False

    # From a teacher who never blames, silence may mean a change of mind, so now and then the
    # robot offers something else.
    if only_praises(lessons) and heard.silence_s < _CHECKING_S and now.unchecked_s > _CHECK_EVERY_S:
        now.trial = (now.trial + 1) % 3
        now.trial = (now.trial + (now.trial == best)) % 3
        now.checking, now.unchecked_s, now.hold_s = True, 0.0, 0.7 * _HOLD_S
        return int(now.trial)
    if wanted[best] > _SURE or (
        heard.presses and heard.silence_s > 3 * _HOLD_S and not only_praises(lessons)
    ):
        now.hold_s = 0.0
        return best
    if now.hold_s <= 0 or blocked or wanted[now.trial] < 0.4 * wanted[best]:
        now.trial, now.hold_s = _draw(wanted, bumped, rng), _HOLD_S
    return int(now.trial)


@inner
def _draw(wanted: Floats, bumped: bool, rng: Rng) -> int:
    """A likely action. Backing up and standing still are seldom what a teacher is after."""
    best, soonest = LEFT, math.inf
    for action in range(1 if bumped else 0, len(wanted)):
        rate = wanted[action] ** 2 * (0.05 if action in (BACK, STOP) else 1.0)
        wait = -math.log(1 - uniform(rng)) / rate
        if wait < soonest:
            best, soonest = action, wait
    return best
