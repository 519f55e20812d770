"""Where a wheeled robot's signals stand in a step's array."""

from robotd.body.signals import LEADING

_NAMES = [signal.name for signal in LEADING]
BUMP_LEFT, BUMP_RIGHT = _NAMES.index("bump_left"), _NAMES.index("bump_right")
FORWARD_MM, TURN_DEG = _NAMES.index("forward_mm"), _NAMES.index("turn_deg")
HUMAN_REWARD, HUMAN_AGE_S = _NAMES.index("human_reward"), _NAMES.index("human_age_s")


def own_sensors(step, spec):
    return tuple(step.signals[len(LEADING) :][: len(spec.groups["sensors"])])
