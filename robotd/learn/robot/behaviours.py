"""How each behaviour picks an action from what the learners say."""

from typing import NamedTuple

from robotd.body.senses import BACK, FORWARD, LEFT, RIGHT, STOP
from robotd.learn.arrays import Floats, Indices, Scalars, Singles
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform
from robotd.learn.robot.driver import allowed
from robotd.learn.robot.lessons import Lessons
from robotd.learn.robot.pupil import TEACHER_GONE_S, follow
from robotd.learn.robot.questions import ANY_SOON, LEFT_SOON, RIGHT_SOON

BEHAVIOURS = ("auto", "explore", "learn", "pavlov", "teach", "manual")
AUTO, EXPLORE, LEARN, PAVLOV, TEACH, MANUAL = range(6)

_HALF_TURN_S = 2.5
_LONG_TURNS = 0.15  # the share of turns that go on for a random while, to learn and to roam


class Habits(NamedTuple):
    tick_s: float
    explore_s: float
    probe_every_s: float
    back_off_s: float
    flinch: float  # pavlov turns when the prediction of any bump passes this
    human_weight: float
    now: Scalars
    pupil: Scalars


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
    now.acting = _auto(habits, lessons, hit) if now.behaviour == AUTO else now.behaviour
    now.hold_s -= habits.tick_s
    if now.acting == MANUAL:
        return STOP
    if now.acting == TEACH:
        for action in range(len(values)):
            values[action] = lessons.wanted[action]
        return follow(habits.pupil, lessons, bumped, applied, rng)
    if hit:
        now.back_s, now.hold_s = habits.back_off_s, 0.0
    if now.back_s > 0:
        now.back_s -= habits.tick_s
        return BACK
    if now.acting == EXPLORE:
        return _explore(habits, side, applied, rng)

    if now.acting == PAVLOV:
        side = side if bumped else predictions[LEFT_SOON] - predictions[RIGHT_SOON]
        _flinch(habits.flinch, predictions[ANY_SOON], side, applied, values)
    else:
        for action in range(len(values)):
            values[action] += habits.human_weight * lessons.wanted[action]
    return _steer(habits, lessons.wanted, choices, values, applied, rng)


@inner
def _flinch(threshold: float, soon: float, side: float, applied: int, values: Floats) -> None:
    """A fixed response in the form of values: go on while no bump is near, or else turn away."""
    for action in range(len(values)):
        values[action] = -10.0
    values[FORWARD] = 10 * (threshold * (0.6 if applied in (LEFT, RIGHT) else 1.0) - soon)
    values[RIGHT] = 1e-3 * side
    values[LEFT] = -values[RIGHT]


@inner
def _steer(
    habits: Habits, wanted: Floats, choices: Indices, values: Floats, applied: int, rng: Rng
) -> int:
    """The best action, except where that would keep the robot in a rut."""
    now, turning = habits.now[0], applied in (LEFT, RIGHT)
    unbidden = turning and wanted[applied] < 0.5
    now.turned_s = max(now.turned_s + (1 if unbidden else -3) * habits.tick_s, 0.0)
    if now.hold_s > 0 and applied in (FORWARD, LEFT, RIGHT):
        return applied
    best = _best(values, choices, applied, now.bumped)
    # Where every way looks bad, the least bad is tried in the end. A false fear is unlearned so.
    impatience = max(now.turned_s / _HALF_TURN_S - 1.5, 0.0) ** 3
    if best != FORWARD and not now.bumped and values[FORWARD] + impatience > values[best]:
        now.hold_s, now.turned_s = _HALF_TURN_S / 2, 0.0
        return FORWARD
    if best in (LEFT, RIGHT) and not turning and uniform(rng) < _LONG_TURNS:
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
def _auto(habits: Habits, lessons: Lessons, hit: bool) -> int:
    """Explore first, since a good driver starves the predictions of bumps. Later, roll into a
    wall now and then to keep them true. A teacher is answered at once."""
    now = habits.now[0]
    if lessons.now[0].silence_s < TEACHER_GONE_S:
        return LEARN
    now.unprobed_s = 0.0 if hit else now.unprobed_s + habits.tick_s
    if now.explored_s < habits.explore_s:
        now.explored_s += habits.tick_s
        return EXPLORE
    return EXPLORE if now.unprobed_s > habits.probe_every_s else LEARN


@inner
def _explore(habits: Habits, side: float, applied: int, rng: Rng) -> int:
    """Go until a bump, then turn away until the bumper is free, and a random angle more."""
    now = habits.now[0]
    if not (now.bumped or applied == BACK):
        return applied if now.hold_s > 0 and applied in (LEFT, RIGHT) else FORWARD
    if habits.back_off_s:
        # Small turns meet the same wall again, which is the one thing a blind robot can foresee.
        now.hold_s = uniform(rng) ** 2 * _HALF_TURN_S
    else:
        now.hold_s = (0.1 + 0.6 * uniform(rng)) * _HALF_TURN_S
    if applied in (LEFT, RIGHT):
        return applied
    return RIGHT if side > 0 or (side == 0 and uniform(rng) < 0.5) else LEFT
