"""The `teach` behaviour: do what is surely wanted, or else hold a trial until it is judged."""

import math

from robotd.body.senses import FORWARD, LEFT, RIGHT
from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform
from robotd.learn.robot.driver import allowed, available
from robotd.learn.robot.lessons import PLAUSIBLE, Lessons, only_praises

TEACHER_GONE_S = 15.0
_HOLD_S = 2.5  # long enough for a person to see an action and judge it
_SURE = 0.6
_OFFER_S = 1.8
_OFFER_EVERY_S = 25.0
_OFFERING_S = 180.0
_CONTENT_FOR_S = 2.0  # each press puts the next offer off by this


def new_pupil() -> Scalars:
    clocks = ("trial_s", "offer_s", "unoffered_s", "turn_s", "steady_s")
    return scalars(
        trial=FORWARD, offer=RIGHT, last=FORWARD, taken_up=False, **dict.fromkeys(clocks, 0.0)
    )


@inner
def follow(
    pupil: Scalars, lessons: Lessons, bumped: bool, barred_s: Floats, applied: int, rng: Rng
) -> int:
    now, heard, wanted = pupil[0], lessons.now[0], lessons.wanted
    now.trial_s -= lessons.tick_s
    now.turn_s -= lessons.tick_s
    # A turn that has just begun does not flip, or the robot could dither on a border.
    last = applied if now.turn_s > 0 else FORWARD
    gone = heard.presses > 0 and heard.silence_s > TEACHER_GONE_S
    # A needless turn that nobody blames would keep forward from ever being praised.
    wary = heard.presses >= 8 and (gone or not only_praises(lessons))
    best, sure = _favourite(wanted, last, bumped, barred_s, wary)
    if _offering(pupil, lessons, best, applied) and allowed(now.offer, FORWARD, bumped):
        return int(now.offer)
    if sure or gone:
        if best != applied and best in (LEFT, RIGHT):
            now.turn_s = _HOLD_S
        now.trial_s = 0.0
        return best
    blamed = wanted[now.trial] < 0.4 * wanted[best]
    if now.trial_s <= 0 or blamed or not available(now.trial, last, bumped, barred_s):
        now.trial, now.trial_s = _draw(wanted, last, bumped, barred_s, rng), _HOLD_S
    return int(now.trial)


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
def _offering(pupil: Scalars, lessons: Lessons, best: int, applied: int) -> bool:
    """From a teacher who never blames, silence may mean a change of mind. So now and then, the
    robot offers the next of forward, left and right."""
    now, heard = pupil[0], lessons.now[0]
    now.offer_s -= lessons.tick_s
    now.unoffered_s += lessons.tick_s
    now.steady_s = now.steady_s + lessons.tick_s if applied == now.last else 0.0
    now.last = applied
    if heard.silence_s == 0:
        # Surprising praise is for the offer, which goes on while it is praised. Praise after a
        # lull shows that the teacher is there but not content, so another offer is due.
        now.taken_up = now.offer_s > -1 and (now.taken_up or heard.surprised)
        now.taken_up &= only_praises(lessons)
        now.unoffered_s = max(now.unoffered_s - _CONTENT_FOR_S, 0.0)
        if heard.after_lull and not now.taken_up:
            now.unoffered_s = _OFFER_EVERY_S
        if now.taken_up:
            now.offer_s = 2 * _OFFER_S
        elif not only_praises(lessons):
            now.offer_s = 0.0
    due = now.unoffered_s > _OFFER_EVERY_S and heard.silence_s < _OFFERING_S
    if due and only_praises(lessons) and now.steady_s > 2 * _HOLD_S:
        now.offer = (now.offer + 1) % 3
        now.offer = (now.offer + (now.offer == best)) % 3
        now.offer_s, now.unoffered_s, now.taken_up = _OFFER_S, 0.0, False
    return bool(now.offer_s > 0)


@inner
def _draw(wanted: Floats, last: int, bumped: bool, barred_s: Floats, rng: Rng) -> int:
    """An action, with odds that go as the square of its chance of being wanted."""
    drawn, soonest = LEFT, math.inf
    for action in range(len(wanted)):
        wait = -math.log(1 - uniform(rng)) / wanted[action] ** 2
        if available(action, last, bumped, barred_s) and wait < soonest:
            drawn, soonest = action, wait
    return drawn
