"""The scripts that pick an action in each behaviour, from what the learners say. None learns."""

import math
from typing import NamedTuple

import numpy as np

from robotd.agent.choices import available
from robotd.agent.following import follow, new_following
from robotd.agent.questions import ANY_SOON, LEFT_SOON, RIGHT_SOON
from robotd.agent.settings import RobotSettings
from robotd.body.description import is_wheelless
from robotd.body.signals import BACK, FORWARD, LEFT, RIGHT, STOP
from robotd.learn.arrays import Floats, Scalars, Singles, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, below, uniform
from robotd.learn.spec import Spec
from robotd.learn.teach.model import TeacherModel, trust
from robotd.learn.teach.presses import TEACHER_GONE_S

BEHAVIOURS = ("auto", "explore", "learn", "pavlov", "teach", "manual")
AUTO, EXPLORE, LEARN, PAVLOV, TEACH, MANUAL = range(6)

_EXPLORE_S = 120.0
# A robot without a fan of lights learns more slowly, and cannot see which way is clear. So it
# explores for longer, and backs off before it turns.
_UNLIT_EXPLORE_S, _UNLIT_BACK_OFF_S = 210.0, 0.8
_LONG_TURNS = 0.15  # the share of turns that go on for a random while, to learn and to roam
_BUMPS_KEPT = 30  # in the running mean of the side on which they come
_TAUGHT = 0.2  # the trusted chance of being wanted, above which a long turn is no rut
_OBEYED = 0.5  # the trusted chance at which a lesson overrules a user's choice of controller
_FLINCH_GOES_ON = 0.6  # a flinch ends under this share of the prediction that starts one
_BARRED_S = 1.5  # of other actions, before one that safety refused is asked for again
_ADDED = STOP + 1  # the first of the actions that a user added
_TRIAL_S = 1.0  # the longest that an added action is held, to learn its value
# The mean time between such trials grows by a step with each, from the first figure to the last.
_FIRST_GAP_S, _GAP_STEP_S, _LAST_GAP_S = 2.0, 0.2, 30.0


class Scripts(NamedTuple):
    tick_s: float
    half_turn_s: float
    steers: bool  # by the controller's values, or else the controller's own action stands
    has_task: bool  # if not, a well-taught lesson overrules such an action
    explore_s: float
    probe_every_s: float
    back_off_s: float
    flinch: float  # pavlov turns when the prediction of any bump passes this
    human_weight: float
    barred_s: Floats  # [action], how long until it may be asked for again
    state: Scalars
    following: Scalars


def new_scripts(settings: RobotSettings, spec: Spec, has_lights: bool) -> Scripts:
    explore_s = _EXPLORE_S if has_lights else _UNLIT_EXPLORE_S
    explore_s = explore_s if settings.explore_s is None else settings.explore_s
    back_off_s = 0.0 if has_lights or settings.task else _UNLIT_BACK_OFF_S
    half_turn_s = math.inf
    if not is_wheelless(spec):
        left_mm_s, right_mm_s, *_ = spec.vectors[LEFT]
        half_turn_s = math.pi * spec.constants["wheel_base_mm"] / max(right_mm_s - left_mm_s, 1)
    behaviour = BEHAVIOURS.index(settings.behaviour)
    state = scalars(
        behaviour=behaviour,
        acting=behaviour,  # the one that `auto` is in
        frozen=False,
        in_reset=False,  # of a task
        bumped=False,
        last=-1,  # the last action that safety allowed, or -1 after a cut
        advanced=False,  # the last tick took the robot forward
        trials=0,  # of added actions
        explored_s=0.0,
        unprobed_s=0.0,  # since the last bump
        turned_s=0.0,  # lately, without getting anywhere
        # Positive if bumps come on the brighter side. A board's sensors may be listed from the
        # right, or read higher for a wall that is further away.
        bumps_where_bright=0.0,
        hold_s=0.0,  # how long the last action is still to be kept up
        back_s=0.0,
    )
    return Scripts(
        spec.tick_s,
        half_turn_s,
        not settings.controller,
        bool(settings.task),
        # A task has a script of its own for exploring.
        0.0 if settings.task else explore_s,
        math.inf if settings.task else settings.probe_every_s,
        back_off_s if settings.back_off_s is None else settings.back_off_s,
        settings.flinch,
        settings.human_weight,
        np.zeros(len(spec.actions)),
        state,
        new_following(),
    )


def phase(scripts: Scripts) -> str:
    state = scripts.state[0]
    if state.acting == AUTO:  # it has not acted yet
        return BEHAVIOURS[state.behaviour]
    explored = state.behaviour == AUTO and state.explored_s >= scripts.explore_s
    explored &= scripts.probe_every_s < math.inf
    return "probe" if explored and state.acting == EXPLORE else BEHAVIOURS[state.acting]


@inner
def is_exploring(scripts: Scripts) -> bool:
    """Whether the robot will go forward until it bumps, whatever it sees."""
    return bool(scripts.state[0].acting == EXPLORE)


@inner
def heeds_driving(scripts: Scripts) -> bool:
    """Whether a person's driving shows what they want, and is not just moving the robot."""
    state = scripts.state[0]
    return not (state.frozen or state.in_reset or state.behaviour == MANUAL)


@inner
def note_outcome(scripts: Scripts, asked: int, applied: int, advanced: bool) -> None:
    """Take in what became of the last action. Both are -1 after a cut.

    A refused action leaves `last` as it was, so a turn or a back-off goes on from where it stood.
    """
    state = scripts.state[0]
    state.advanced = advanced
    if applied == STOP and asked != STOP:
        state.back_s = state.hold_s = 0.0
        # The bumper itself tells when forward is refused, and the turns are the way out.
        if asked not in (FORWARD, LEFT, RIGHT):
            scripts.barred_s[asked] = _BARRED_S
        return
    state.last = applied
    for action in range(len(scripts.barred_s)):
        scripts.barred_s[action] = max(scripts.barred_s[action] - scripts.tick_s, 0.0)


@inner
def choose(
    scripts: Scripts,
    teacher: TeacherModel,
    predictions: Singles,
    proposed: int,
    values: Floats,
    side: float,
    bright_side: float,
    bumped: bool,
    rng: Rng,
) -> int:
    """`proposed` and `values` come from the controller. `values` leave as those chosen by.

    `side` is that of the last bump, and `bright_side` that of the most light. Left is positive.
    """
    state = scripts.state[0]
    hit, last = bumped and not state.bumped, state.last
    state.bumped = bumped
    state.acting = _auto(scripts, teacher, hit) if state.behaviour == AUTO else state.behaviour
    state.hold_s -= scripts.tick_s
    if hit and not state.frozen:
        state.bumps_where_bright += (side * bright_side - state.bumps_where_bright) / _BUMPS_KEPT
    if state.acting == MANUAL:
        return STOP
    if state.acting == TEACH:
        for action in range(len(values)):
            values[action] = teacher.wanted[action]
        return follow(scripts.following, teacher, bumped, scripts.barred_s, last, rng)
    if hit:
        state.back_s, state.hold_s = scripts.back_off_s, 0.0
    if state.back_s > 0:
        state.back_s, state.last = state.back_s - scripts.tick_s, BACK
        return BACK
    trial = (
        _trial(scripts, last, rng) if scripts.steers and state.behaviour in (AUTO, LEARN) else -1
    )
    if trial >= 0:
        return trial
    if state.acting == EXPLORE:
        return _explore(scripts, side, last, rng)

    trusted = trust(teacher)
    if state.acting == PAVLOV:
        side = side if bumped else predictions[LEFT_SOON] - predictions[RIGHT_SOON]
        _flinch(scripts.flinch, predictions[ANY_SOON], side, last, values)
    elif not scripts.steers:
        for action in range(len(values)):
            if not scripts.has_task and trusted * teacher.wanted[action] > _OBEYED:
                return action
        return proposed
    else:
        if last not in (LEFT, RIGHT):
            _favour_away(side if bumped else bright_side * state.bumps_where_bright, values)
        for action in range(len(values)):
            values[action] += scripts.human_weight * trusted * teacher.wanted[action]
    taught = last >= 0 and trusted * teacher.wanted[last] > _TAUGHT
    return _steer(scripts, taught, values, last, rng)


@inner
def _trial(scripts: Scripts, last: int, rng: Rng) -> int:
    """Now and then an added action, whose value is learned in no other way. Otherwise -1."""
    state, added = scripts.state[0], len(scripts.barred_s) - _ADDED
    if not added or state.bumped or state.frozen:
        return -1
    if last >= _ADDED and state.hold_s > 0:
        return last
    gap_s = min(_FIRST_GAP_S + _GAP_STEP_S * state.trials / added, _LAST_GAP_S)
    if state.hold_s > 0 or last == BACK or uniform(rng) > scripts.tick_s / gap_s:
        return -1
    state.trials, state.hold_s = state.trials + 1, uniform(rng) * _TRIAL_S
    return _ADDED + below(rng, added)


@inner
def _favour_away(side: float, values: Floats) -> None:
    """Give the better of the two turns' values to the turn away from `side`.

    A greedy controller comes to value only the turn that it has practised. Turning always one
    way, it would circle in one corner of the room.
    """
    if side * (values[RIGHT] - values[LEFT]) < 0:
        values[LEFT], values[RIGHT] = values[RIGHT], values[LEFT]


@inner
def _flinch(threshold: float, soon: float, side: float, last: int, values: Floats) -> None:
    """A fixed response in the form of values: go on while no bump is near, or else turn away."""
    for action in range(len(values)):
        values[action] = -10.0
    values[FORWARD] = 10 * (threshold * (_FLINCH_GOES_ON if last in (LEFT, RIGHT) else 1.0) - soon)
    values[RIGHT] = 1e-3 * side
    values[LEFT] = -values[RIGHT]


@inner
def _steer(scripts: Scripts, taught: bool, values: Floats, last: int, rng: Rng) -> int:
    """The best action, except where that would keep the robot in a rut.

    `taught` is whether a teacher wants the last action.
    """
    state, turning = scripts.state[0], last in (LEFT, RIGHT)
    unbidden = (turning or (last >= _ADDED and not state.advanced)) and not taught
    state.turned_s = max(state.turned_s + (1 if unbidden else -3) * scripts.tick_s, 0.0)
    if state.hold_s > 0 and last in (FORWARD, LEFT, RIGHT):
        return last
    best = _best(values, last, state.bumped, scripts.barred_s)
    # After about a full turn, drive forward even if its value is low. Otherwise an underestimate
    # would never be corrected.
    impatience = max(state.turned_s / scripts.half_turn_s - 1.5, 0.0) ** 3
    if best != FORWARD and not state.bumped and values[FORWARD] + impatience > values[best]:
        state.hold_s, state.turned_s = scripts.half_turn_s / 2, 0.0
        return FORWARD
    if best in (LEFT, RIGHT) and not turning and uniform(rng) < _LONG_TURNS:
        state.hold_s = uniform(rng) * scripts.half_turn_s * 0.6
    return best


@inner
def _best(values: Floats, last: int, bumped: bool, barred_s: Floats) -> int:
    best = -1
    for action in range(len(values)):
        if action in (BACK, STOP):
            continue
        if available(action, last, bumped, barred_s) and (
            best < 0 or values[action] > values[best]
        ):
            best = action
    return best


@inner
def _auto(scripts: Scripts, teacher: TeacherModel, hit: bool) -> int:
    """Explore first, since a good controller leaves no bumps to learn predictions from. Later, roll
    into a wall now and then to keep them true. While a person teaches, the controller drives."""
    state = scripts.state[0]
    if state.frozen or teacher.state[0].silence_s < TEACHER_GONE_S:
        return LEARN
    state.unprobed_s = 0.0 if hit else state.unprobed_s + scripts.tick_s
    if state.explored_s < scripts.explore_s:
        state.explored_s += scripts.tick_s
        return EXPLORE
    return EXPLORE if state.unprobed_s > scripts.probe_every_s else LEARN


@inner
def _explore(scripts: Scripts, side: float, last: int, rng: Rng) -> int:
    """Go until a bump, then turn away until the bumper is free, and a random angle more."""
    state = scripts.state[0]
    if not (state.bumped or last == BACK):
        return last if state.hold_s > 0 and last in (LEFT, RIGHT) else FORWARD
    if scripts.back_off_s:
        # Small turns meet the same wall again, which is the one thing a blind robot can foresee.
        state.hold_s = uniform(rng) ** 3 * scripts.half_turn_s
    else:
        state.hold_s = (0.1 + 0.6 * uniform(rng)) * scripts.half_turn_s
    if last in (LEFT, RIGHT):
        return last
    return RIGHT if side > 0 or (side == 0 and uniform(rng) < 0.5) else LEFT
