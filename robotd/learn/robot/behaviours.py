"""How each behaviour picks an action from what the learners say."""

from typing import NamedTuple

from robotd.body.senses import BACK, FORWARD, LEFT, RIGHT, STOP
from robotd.learn.arrays import Floats, Indices, Scalars, Singles
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, below, uniform
from robotd.learn.robot.driver import available
from robotd.learn.robot.lessons import Lessons, trust
from robotd.learn.robot.pupil import TEACHER_GONE_S, follow
from robotd.learn.robot.questions import ANY_SOON, LEFT_SOON, RIGHT_SOON

BEHAVIOURS = ("auto", "explore", "learn", "pavlov", "teach", "manual")
AUTO, EXPLORE, LEARN, PAVLOV, TEACH, MANUAL = range(6)

_HALF_TURN_S = 2.5
_LONG_TURNS = 0.15  # the share of turns that go on for a random while, to learn and to roam
_TAUGHT = 0.2  # the trusted chance of being wanted, above which a long turn is no rut
_BARRED_S = 1.5  # of other actions, before one that safety refused is asked for again
_ADDED = STOP + 1  # the first of the actions that a user added
_TRIAL_S = 1.0  # the longest that an added action is held, to learn its value
# The mean time between such trials grows by a step with each, from the first figure to the last.
_FIRST_GAP_S, _GAP_STEP_S, _LAST_GAP_S = 2.0, 0.2, 30.0


class Habits(NamedTuple):
    tick_s: float
    explore_s: float
    probe_every_s: float
    back_off_s: float
    flinch: float  # pavlov turns when the prediction of any bump passes this
    human_weight: float
    barred_s: Floats  # [action], how long until it may be asked for again
    now: Scalars
    pupil: Scalars


@inner
def committed(habits: Habits) -> bool:
    """Whether the robot will now go forward until it bumps, whatever it sees."""
    return bool(habits.now[0].acting == EXPLORE)


@inner
def note_outcome(habits: Habits, asked: int, applied: int, advanced: bool) -> None:
    """Take in what became of the last action. Both are -1 after a cut.

    A refused action leaves `last` as it was, so a turn or a back-off goes on from where it stood.
    """
    now = habits.now[0]
    now.advanced = advanced
    if applied == STOP and asked != STOP:
        now.back_s = now.hold_s = 0.0
        # The bumper itself tells when forward is refused, and the turns are the way out.
        if asked not in (FORWARD, LEFT, RIGHT):
            habits.barred_s[asked] = _BARRED_S
        return
    now.last = applied
    for action in range(len(habits.barred_s)):
        habits.barred_s[action] = max(habits.barred_s[action] - habits.tick_s, 0.0)


@inner
def choose(
    habits: Habits,
    lessons: Lessons,
    predictions: Singles,
    choices: Indices,
    values: Floats,
    side: float,
    bumped: bool,
    rng: Rng,
) -> int:
    """`values` come from the controller, and leave as those that the action was chosen by.

    `side` is that of the last bump, +1 for left.
    """
    now = habits.now[0]
    hit, last = bumped and not now.bumped, now.last
    now.bumped = bumped
    now.acting = _auto(habits, lessons, hit) if now.behaviour == AUTO else now.behaviour
    now.hold_s -= habits.tick_s
    if now.acting == MANUAL:
        return STOP
    if now.acting == TEACH:
        for action in range(len(values)):
            values[action] = lessons.wanted[action]
        return follow(habits.pupil, lessons, bumped, habits.barred_s, last, rng)
    if hit:
        now.back_s, now.hold_s = habits.back_off_s, 0.0
    if now.back_s > 0:
        now.back_s, now.last = now.back_s - habits.tick_s, BACK
        return BACK
    trial = _trial(habits, last, rng) if now.behaviour in (AUTO, LEARN) else -1
    if trial >= 0:
        return trial
    if now.acting == EXPLORE:
        return _explore(habits, side, last, rng)

    trusted = trust(lessons)
    if now.acting == PAVLOV:
        side = side if bumped else predictions[LEFT_SOON] - predictions[RIGHT_SOON]
        _flinch(habits.flinch, predictions[ANY_SOON], side, last, values)
    else:
        for action in range(len(values)):
            values[action] += habits.human_weight * trusted * lessons.wanted[action]
    taught = last >= 0 and trusted * lessons.wanted[last] > _TAUGHT
    return _steer(habits, taught, choices, values, last, rng)


@inner
def _trial(habits: Habits, last: int, rng: Rng) -> int:
    """Now and then an added action, whose value is learned in no other way. Otherwise -1."""
    now, added = habits.now[0], len(habits.barred_s) - _ADDED
    if not added or now.bumped:
        return -1
    if last >= _ADDED and now.hold_s > 0:
        return last
    gap_s = min(_FIRST_GAP_S + _GAP_STEP_S * now.trials / added, _LAST_GAP_S)
    if now.hold_s > 0 or last == BACK or uniform(rng) > habits.tick_s / gap_s:
        return -1
    now.trials, now.hold_s = now.trials + 1, uniform(rng) * _TRIAL_S
    return _ADDED + below(rng, added)


@inner
def _flinch(threshold: float, soon: float, side: float, last: int, values: Floats) -> None:
    """A fixed response in the form of values: go on while no bump is near, or else turn away."""
    for action in range(len(values)):
        values[action] = -10.0
    values[FORWARD] = 10 * (threshold * (0.6 if last in (LEFT, RIGHT) else 1.0) - soon)
    values[RIGHT] = 1e-3 * side
    values[LEFT] = -values[RIGHT]


@inner
def _steer(
    habits: Habits, taught: bool, choices: Indices, values: Floats, last: int, rng: Rng
) -> int:
    """The best action, except where that would keep the robot in a rut.

    `taught` is whether a teacher wants the last action.
    """
    now, turning = habits.now[0], last in (LEFT, RIGHT)
    unbidden = (turning or (last >= _ADDED and not now.advanced)) and not taught
    now.turned_s = max(now.turned_s + (1 if unbidden else -3) * habits.tick_s, 0.0)
    if now.hold_s > 0 and last in (FORWARD, LEFT, RIGHT):
        return last
    best = _best(values, choices, last, now.bumped, habits.barred_s)
    # Where every way looks bad, the least bad is tried in the end. A false fear is unlearned so.
    impatience = max(now.turned_s / _HALF_TURN_S - 1.5, 0.0) ** 3
    if best != FORWARD and not now.bumped and values[FORWARD] + impatience > values[best]:
        now.hold_s, now.turned_s = _HALF_TURN_S / 2, 0.0
        return FORWARD
    if best in (LEFT, RIGHT) and not turning and uniform(rng) < _LONG_TURNS:
        now.hold_s = uniform(rng) * _HALF_TURN_S * 0.6
    return best


@inner
def _best(values: Floats, choices: Indices, last: int, bumped: bool, barred_s: Floats) -> int:
    best = -1
    for action in choices:
        if available(action, last, bumped, barred_s) and (
            best < 0 or values[action] > values[best]
        ):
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
def _explore(habits: Habits, side: float, last: int, rng: Rng) -> int:
    """Go until a bump, then turn away until the bumper is free, and a random angle more."""
    now = habits.now[0]
    if not (now.bumped or last == BACK):
        return last if now.hold_s > 0 and last in (LEFT, RIGHT) else FORWARD
    if habits.back_off_s:
        # Small turns meet the same wall again, which is the one thing a blind robot can foresee.
        now.hold_s = uniform(rng) ** 2 * _HALF_TURN_S
    else:
        now.hold_s = (0.1 + 0.6 * uniform(rng)) * _HALF_TURN_S
    if last in (LEFT, RIGHT):
        return last
    return RIGHT if side > 0 or (side == 0 and uniform(rng) < 0.5) else LEFT
