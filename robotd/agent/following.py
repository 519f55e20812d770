"""The script of `teach`: do what is surely wanted, or else hold a trial until it is judged."""

import math

from robotd.agent.choices import allowed, available
from robotd.body.signals import FORWARD, LEFT, RIGHT
from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform
from robotd.learn.teach.model import PLAUSIBLE, TeacherModel, only_praises

TEACHER_GONE_S = 15.0
_HOLD_S = 2.5  # long enough for a person to see an action and judge it
_SURE = 0.6  # the chance of being wanted at which an action needs no trial
_BLAMED = 0.4  # a trial ends once its chance is under this share of the best action's
_WARY_PRESSES = 8
# An offer is a brief other action, shown to a teacher who only praises: this long, this often, and
# for this long after the last press.
_OFFER_S, _OFFER_EVERY_S, _OFFERING_S = 1.8, 25.0, 180.0
_CONTENT_FOR_S = 2.0  # each press puts the next offer off by this


def new_following() -> Scalars:
    clocks = ("trial_s", "offer_s", "unoffered_s", "turn_s", "steady_s")
    return scalars(
        trial=FORWARD, offer=RIGHT, last=FORWARD, taken_up=False, **dict.fromkeys(clocks, 0.0)
    )


@inner
def follow(
    following: Scalars,
    teacher: TeacherModel,
    bumped: bool,
    barred_s: Floats,
    applied: int,
    rng: Rng,
) -> int:
    state, heard, wanted = following[0], teacher.state[0], teacher.wanted
    state.trial_s -= teacher.tick_s
    state.turn_s -= teacher.tick_s
    # A turn that has just begun does not flip, or the robot could dither on a border.
    last = applied if state.turn_s > 0 else FORWARD
    gone = heard.presses > 0 and heard.silence_s > TEACHER_GONE_S
    # A needless turn that nobody blames would keep forward from ever being praised.
    wary = heard.presses >= _WARY_PRESSES and (gone or not only_praises(teacher))
    best, sure = _favourite(wanted, last, bumped, barred_s, wary)
    if _offering(following, teacher, best, applied) and allowed(state.offer, FORWARD, bumped):
        return int(state.offer)
    if sure or gone:
        if best != applied and best in (LEFT, RIGHT):
            state.turn_s = _HOLD_S
        state.trial_s = 0.0
        return best
    blamed = wanted[state.trial] < _BLAMED * wanted[best]
    if state.trial_s <= 0 or blamed or not available(state.trial, last, bumped, barred_s):
        state.trial, state.trial_s = _draw(wanted, last, bumped, barred_s, rng), _HOLD_S
    return int(state.trial)


@inner
def _favourite(
    wanted: Floats, last: int, bumped: bool, barred_s: Floats, wary: bool
) -> tuple[int, bool]:
    """The action to take, and whether that is sure."""
    other = -1
    for action in range(LEFT, len(wanted)):
        if available(action, last, bumped, barred_s) and (
            other < 0 or wanted[action] > wanted[other]
        ):
            other = action
    if bumped or wanted[FORWARD] <= wanted[other]:
        return other, wanted[other] > _SURE
    # Torn between going on and one other action, a wary robot errs on the side that hits nothing.
    sure = wanted[FORWARD] > _SURE
    return other if sure and wanted[other] > PLAUSIBLE and wary else FORWARD, sure


@inner
def _offering(following: Scalars, teacher: TeacherModel, best: int, applied: int) -> bool:
    """From a teacher who never blames, silence may mean a change of mind. So now and then, the
    robot offers the next of forward, left and right."""
    state, heard = following[0], teacher.state[0]
    state.offer_s -= teacher.tick_s
    state.unoffered_s += teacher.tick_s
    state.steady_s = state.steady_s + teacher.tick_s if applied == state.last else 0.0
    state.last = applied
    if heard.silence_s == 0:
        # Surprising praise is for the offer, which goes on while it is praised. Praise after a
        # lull shows that the teacher is there but not content, so another offer is due.
        state.taken_up = state.offer_s > -1 and (state.taken_up or heard.surprised)
        state.taken_up &= only_praises(teacher)
        state.unoffered_s = max(state.unoffered_s - _CONTENT_FOR_S, 0.0)
        if heard.after_lull and not state.taken_up:
            state.unoffered_s = _OFFER_EVERY_S
        if state.taken_up:
            state.offer_s = 2 * _OFFER_S
        elif not only_praises(teacher):
            state.offer_s = 0.0
    due = state.unoffered_s > _OFFER_EVERY_S and heard.silence_s < _OFFERING_S
    if due and only_praises(teacher) and state.steady_s > 2 * _HOLD_S:
        state.offer = (state.offer + 1) % 3
        state.offer = (state.offer + (state.offer == best)) % 3
        state.offer_s, state.unoffered_s, state.taken_up = _OFFER_S, 0.0, False
    return bool(state.offer_s > 0)


@inner
def _draw(wanted: Floats, last: int, bumped: bool, barred_s: Floats, rng: Rng) -> int:
    """An action, with odds that go as the square of its chance of being wanted."""
    drawn, soonest = LEFT, math.inf
    for action in range(len(wanted)):
        wait = -math.log(1 - uniform(rng)) / wanted[action] ** 2
        if available(action, last, bumped, barred_s) and wait < soonest:
            drawn, soonest = action, wait
    return drawn
