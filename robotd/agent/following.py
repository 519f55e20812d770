"""The script of `teach`: do what is surely wanted, or else hold a trial until it is judged."""

import math

from robotd.agent.choices import available
from robotd.body.signals import FORWARD, LEFT, RIGHT, STOP
from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.control import policy
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform
from robotd.learn.teach.model import TeacherModel, is_taught
from robotd.learn.teach.presses import LATE_S, TEACHER_GONE_S
from robotd.learn.teach.verdicts import LULL_GAPS, only_praises

_HOLD_S = 2.5  # long enough for a person to see an action and judge it
_SURE = 0.6  # the chance of being wanted at which an action needs no trial
_BLAMED = 0.4  # a trial ends once its chance is under this share of the best action's
# In a lull it offers the other two of forward, left and right, which are the first three actions.
_MOVES = RIGHT + 1
_OFFERS = _MOVES - 1
_PRAISED_HOLD_S = 2 * _HOLD_S  # for which an offer is kept up after each surprising praise


def new_following() -> Scalars:
    return scalars(trial=FORWARD, trial_s=0.0, turn_s=0.0, offer=FORWARD, offer_s=-LATE_S, offers=0)


@inner
def follow(
    following: Scalars,
    teacher: TeacherModel,
    bumped: bool,
    barred_s: Floats,
    applied: int,
    rng: Rng,
) -> int:
    state, wanted = following[0], teacher.wanted
    state.trial_s -= teacher.tick_s
    state.turn_s -= teacher.tick_s
    # A turn that has just begun does not flip, or the robot could dither on a border for ever.
    last = applied if state.turn_s > 0 else FORWARD
    best = -1
    for action in range(len(wanted)):
        if (
            action != STOP
            and available(action, last, bumped, barred_s)
            and (best < 0 or wanted[action] > wanted[best])
        ):
            best = action
    # Standing is never the next best thing, since it would leave the robot stuck at a wall.
    best = STOP if wanted[STOP] == policy.best(wanted)[0] else best
    if _offering(following, teacher, best) and available(state.offer, FORWARD, bumped, barred_s):
        return int(state.offer)
    if wanted[best] > _SURE or (is_taught(teacher) and teacher.state[0].silence_s > TEACHER_GONE_S):
        if best != applied and best in (LEFT, RIGHT):
            state.turn_s = _HOLD_S
        state.trial_s = 0.0
        return best
    blamed = wanted[state.trial] < _BLAMED * wanted[best]
    if state.trial_s <= 0 or blamed or not available(state.trial, last, bumped, barred_s):
        state.trial, state.trial_s = _draw(wanted, last, bumped, barred_s, rng), _HOLD_S
    return int(state.trial)


@inner
def _offering(following: Scalars, teacher: TeacherModel, best: int) -> bool:
    """Whether to take `state.offer` in place of the `best` action.

    When a teacher who never blames falls silent, their mind may have changed. So the robot tries
    each other action once, and keeps one up for as long as praise for it surprises the model.
    """
    state, heard = following[0], teacher.state[0]
    state.offer_s -= teacher.tick_s
    if heard.silence_s == 0:
        taken_up = heard.surprised and only_praises(teacher) and state.offer_s > -LATE_S
        state.offer_s = _PRAISED_HOLD_S if taken_up else -LATE_S
        state.offers = _OFFERS
    lull = heard.silence_s > LULL_GAPS * heard.gap_s and only_praises(teacher) and not heard.rows
    # Offers are LATE_S apart, so that a late press cannot be credited to the next one.
    if lull and state.offers and state.offer_s <= -LATE_S:
        state.offer = (state.offer + 1) % _MOVES
        if state.offer == best:
            state.offer = (state.offer + 1) % _MOVES
        state.offer_s, state.offers = _HOLD_S, state.offers - 1
    return bool(state.offer_s > 0)


@inner
def _draw(wanted: Floats, last: int, bumped: bool, barred_s: Floats, rng: Rng) -> int:
    """An action, with odds that go as the square of its chance of being wanted.

    Each draws an exponential wait at that rate, and the shortest wins.
    """
    drawn, soonest = LEFT, math.inf
    for action in range(len(wanted)):
        wait = -math.log(1 - uniform(rng)) / wanted[action] ** 2
        if available(action, last, bumped, barred_s) and wait < soonest:
            drawn, soonest = action, wait
    return drawn
