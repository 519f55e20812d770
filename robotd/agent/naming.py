"""Which named action a pair of wheel speeds stands for."""

import math

from robotd.body.signals import FORWARD, STOP
from robotd.learn.agent import Transition
from robotd.learn.arrays import Floats
from robotd.learn.jit import inner
from robotd.learn.spec import APPLIED, ASKED, CUT, VECTOR

# A vector counts as a named action if each wheel is within this share of that action's speed.
NEAR_SHARE = 0.15
_STANDING_SHARE = 0.25  # of `forward`'s speed. Slower driving counts as `stop`.
_SPEED_WEIGHT = 0.01  # against direction: just enough to choose between actions that go one way


@inner
def named(vectors: Floats, transition: Transition) -> tuple[int, int]:
    """The named actions that were asked for and applied, or -1: after a cut, or if none is near."""
    if transition.flow == CUT:
        return -1, -1
    asked, applied, outputs = transition.asked, transition.applied, transition.outputs
    return (
        _near(vectors, outputs[ASKED]) if asked == VECTOR else asked,
        _near(vectors, outputs[APPLIED]) if applied == VECTOR else applied,
    )


@inner
def most_like(vectors: Floats, wheels: Floats) -> int:
    """The named action that goes most nearly the same way as `wheels`, at any speed."""
    speed = math.hypot(wheels[0], wheels[1])
    if not speed >= _STANDING_SHARE * math.hypot(vectors[FORWARD, 0], vectors[FORWARD, 1]):
        return STOP
    best, least = STOP, math.inf
    for action in range(len(vectors)):
        left, right = vectors[action, 0], vectors[action, 1]
        own = math.hypot(left, right)
        if own > 0:
            gap = math.hypot(wheels[0] / speed - left / own, wheels[1] / speed - right / own)
            gap += _SPEED_WEIGHT * abs(math.log(speed / own))
            if gap < least:
                best, least = action, gap
    return best


@inner
def _near(vectors: Floats, wheels: Floats) -> int:
    for action in range(len(vectors)):
        left, right = vectors[action, 0], vectors[action, 1]
        gap = max(abs(wheels[0] - left), abs(wheels[1] - right))
        if gap <= NEAR_SHARE * max(abs(left), abs(right)):
            return action
    return -1
