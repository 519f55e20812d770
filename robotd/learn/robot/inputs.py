"""What a bump robot makes of its signals and its recent past, and how each learner tiles that."""

import math
from typing import NamedTuple

import numpy as np

from robotd.body.senses import BUMP_LEFT, BUMP_RIGHT, FORWARD_MM, OWN, TURN_DEG
from robotd.learn.arrays import Floats, constant
from robotd.learn.jit import inner
from robotd.learn.spec import Signal, Spec
from robotd.learn.tiles import Group

# Levels are logarithmic above 1/400 of a sensor's range, which is a light sensor's noise.
_STEPS_IN_RANGE = 400
_TOP = math.log1p(_STEPS_IN_RANGE)
_TREND_S = 0.65
_ROLLING_MM_S = 85

_WHOLE_ROBOT = (
    Signal("reward", -1, 1),
    Signal("bump_any", 0, 1),
    Signal("last bump", -1, 1),  # left is +1
    Signal("heading", -180, 180),  # since the last bump
    Signal("turned since", 0, 180),  # away from what it hit
    Signal("moved since", -100, 400),
    Signal("bump soon", 0, 1),  # the prediction, once made
    Signal("total", 0, _TOP - 1),
    Signal("brightest", 0, _TOP),
    Signal("bearing", -1, 1),
    Signal("looming", 0, 9),
    Signal("looming bearing", -1, 1),
    Signal("closing", 0, 6),
)
REWARD, BUMP_ANY, LAST_BUMP, HEADING, TURNED, MOVED, BUMP_SOON = range(7)
TOTAL, BRIGHTEST, BEARING, LOOMING, LOOMING_BEARING, CLOSING, EACH = range(7, 14)
_EACH_SENSOR = (("level", 0, _TOP), ("trend", -1, 1.5), ("share", -3, 1.8), ("edge", -2.5, 2.5))
LEVEL, TREND, SHARE, EDGE = range(4)


class Inputs(NamedTuple):
    """`values` is the signals, then _WHOLE_ROBOT, then _EACH_SENSOR for each own sensor."""

    values: Floats
    ranges: Floats  # [own sensor, (low, high)]
    usual: Floats  # each own sensor's recent level
    tick_s: float


def new_inputs(spec: Spec) -> tuple[Inputs, tuple[Signal, ...]]:
    own = spec.signals[OWN:]
    each = [Signal(f"{s.name} {part}", low, high) for s in own for part, low, high in _EACH_SENSOR]
    described = (*spec.signals, *_WHOLE_ROBOT, *each)
    ranges = constant(np.reshape([(signal.low, signal.high) for signal in own], (-1, 2)))
    return Inputs(np.zeros(len(described)), ranges, np.zeros(len(own)), spec.tick_s), described


def has_light_bumper(spec: Spec) -> bool:
    """Whether the robot's own sensors are a fan of reflected light, listed from left to right."""
    own = spec.signals[OWN:]
    return len(own) >= 3 and all(signal.log for signal in own)


def bump_groups(spec: Spec) -> list[Group]:
    """Few, wide tiles: five minutes bring only some forty bumps to learn from."""
    own = spec.signal_names[OWN:]
    if has_light_bumper(spec):
        singles = [f"{name} share" for name in own] + [f"{name} edge" for name in own[:-1]]
        doubles: list[tuple[str, ...]] = [
            ("total",),
            ("bearing",),
            ("looming bearing",),
            ("looming",),
        ]
        doubles += [("looming", "looming bearing"), ("looming", "closing")]
        return [
            *(Group((name,), 6, 3) for name in singles),
            *(Group(names, 12, 3) for names in doubles),
            Group(("brightest",), 12, 6),
            Group(("looming", "turn_deg"), 8, 3),
        ]
    past = ("last bump", "turned since", "moved since")
    groups = [Group(past, 16, 3), Group(past[1:], 12, 4), Group(past[:1], 4, 2)]
    for name in own:
        level, trend = f"{name} level", f"{name} trend"
        groups += [Group((name,), 8, 8), Group((level,), 8, 8), Group((level, trend), 8, 5)]
    return groups


def signal_groups(spec: Spec) -> list[Group]:
    """What users' own questions see besides: every signal, finely."""
    return [Group((name,), 4, 8) for name in spec.signal_names]


def teaching_groups(spec: Spec) -> list[Group]:
    """Nearly half of the features are always on, so a lesson holds everywhere until refined."""
    own = spec.signal_names[OWN:]
    groups = [Group((f"{name} level",), 1, 3) for name in own]
    groups += [Group(("bump_any",), 1, 1), Group(("bump soon",), 4, 3)]
    if has_light_bumper(spec):
        groups += [Group((name,), 4, 2) for name in ("brightest", "total", "looming")]
    else:
        groups += [Group((name,), 8, 6) for name in own]
    always = Group((), sum(group.tilings for group in groups), 1)
    return [*groups, always, Group(("turn_deg",), 4, 2)]


@inner
def derive(inputs: Inputs, signals: Floats, reward: float, cut: bool) -> None:
    for signal in range(len(signals)):
        inputs.values[signal] = signals[signal]
    made = inputs.values[len(signals) :]
    made[REWARD] = reward
    made[BUMP_ANY] = max(signals[BUMP_LEFT], signals[BUMP_RIGHT])
    if made[BUMP_ANY]:
        made[LAST_BUMP] = signals[BUMP_LEFT] - signals[BUMP_RIGHT]
        made[HEADING] = made[MOVED] = 0.0
    else:
        made[HEADING] += signals[TURN_DEG]
        made[MOVED] += signals[FORWARD_MM]
    # What closes one switch lies about 50° to that side.
    made[TURNED] = abs((made[HEADING] - 50 * made[LAST_BUMP] + 180) % 360 - 180)
    if cut and not made[BUMP_ANY]:
        made[MOVED] = 1e6
    if len(inputs.usual):
        rolling = not cut and signals[FORWARD_MM] > _ROLLING_MM_S * inputs.tick_s
        _see(inputs, signals[OWN:], rolling, made)


@inner
def _see(inputs: Inputs, sensors: Floats, rolling: bool, made: Floats) -> None:
    """A dark wall nearby is as bright as a pale one further off, but it brightens faster, and
    ratios between sensors give its bearing whatever its colour."""
    count, each = len(sensors), made[EACH:]
    made[BRIGHTEST] = made[LOOMING] = made[CLOSING] = 0.0
    light = light_moment = loom = loom_moment = 0.0
    for i in range(count):
        low, high = inputs.ranges[i, 0], inputs.ranges[i, 1]
        steps = min(max((sensors[i] - low) / (high - low), 0.0), 1.0) * _STEPS_IN_RANGE
        level = math.log1p(steps)
        if not rolling:
            inputs.usual[i] = level
        trend = level - inputs.usual[i]
        inputs.usual[i] += min(inputs.tick_s / _TREND_S, 1.0) * trend
        each[4 * i + LEVEL], each[4 * i + TREND] = level, trend
        looming = level + 3 * trend
        made[BRIGHTEST] = max(made[BRIGHTEST], level)
        made[LOOMING] = max(made[LOOMING], looming)
        made[CLOSING] = max(made[CLOSING], level * trend)
        place = 2 * i / max(count - 1, 1) - 1
        light, light_moment = light + steps, light_moment + steps * place
        loom, loom_moment = loom + math.exp(looming), loom_moment + math.exp(looming) * place
    made[TOTAL] = math.log1p(light / count)
    made[BEARING], made[LOOMING_BEARING] = light_moment / (light + 0.5), loom_moment / loom
    for i in range(count):
        each[4 * i + SHARE] = each[4 * i + LEVEL] - made[TOTAL]
        each[4 * i + EDGE] = each[4 * i + LEVEL] - each[4 * min(i + 1, count - 1) + LEVEL]
