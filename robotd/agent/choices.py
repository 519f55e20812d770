"""Which actions the scripts may pick next."""

from robotd.body.signals import FORWARD, LEFT, RIGHT
from robotd.learn.arrays import Floats
from robotd.learn.jit import inline


@inline
def allowed(action: int, last: int, bumped: bool) -> bool:
    """A turn never flips into the opposite one, so the robot cannot dither in a corner."""
    flips = (action == LEFT and last == RIGHT) or (action == RIGHT and last == LEFT)
    return not (flips or (bumped and action == FORWARD))


@inline
def available(action: int, last: int, bumped: bool, barred_s: Floats) -> bool:
    """Whether `action` is allowed, and safety has not just refused it."""
    return allowed(action, last, bumped) and bool(barred_s[action] <= 0)
