"""How each of the robot's learners tiles the table's signals."""

import itertools

from robotd.agent.table import Names
from robotd.body.signals import LEADING, TRAILING
from robotd.learn.tiles import Group

# The default controller reads only these, which sum up the sensors. So it learns from a minute of
# driving, and what it has learned holds whatever the sensors are.
CONTROLLER_INPUTS = ("ahead.nearness", "ahead.side", "action.turning", "bump_any")
CONTROLLER_GROUPS = (
    Group(("ahead.nearness",), 4, 5),
    Group(("ahead.nearness", "action.turning"), 4, 4),
    Group(("ahead.nearness", "ahead.side", "action.turning"), 4, 3),
    Group(("bump_any", "action.turning"), 2, 2),
)
_TILINGS, _MOST_INPUTS_AT_THAT = 8, 32  # with more inputs, as from a lidar, each has fewer


def raw_inputs(names: Names) -> list[str]:
    """What a task's controller reads: all that the robot senses around it, or is sent.

    Its own motion is left out. That follows its actions so closely that a critic would credit the
    one for the other.
    """
    unread = {signal.name for signal in (*LEADING, *TRAILING)} - {"bump_left", "bump_right"}
    return [name for name in names.spec.signal_names if name not in unread]


def bump_groups(names: Names) -> list[Group]:
    """Few, wide tiles: five minutes bring only some forty bumps to learn from."""
    lights = [signal.name for signal in names.lights]
    if lights:
        ratios = [f"{name}.share" for name in lights] + [f"{name}.edge" for name in lights[:-1]]
        wholes = [("total",), ("bearing",), ("looming_bearing",), ("looming",)]
        pairs = [("looming", "looming_bearing"), ("looming", "closing")]
        groups = [
            *(Group((name,), 6, 3) for name in ratios),
            *(Group(tuple(f"lights.{n}" for n in each), 12, 3) for each in (*wholes, *pairs)),
            Group(("lights.brightest",), 12, 6),
            Group(("lights.looming", "turn_deg"), 8, 3),
        ]
    else:  # without a fan of lights, the recent past says where the last wall is
        past = ("last_bump.side", "last_bump.turned_deg", "last_bump.moved_mm")
        groups = [Group(past, 16, 3), Group(past[1:], 12, 4), Group(past[:1], 4, 2)]
    tilings = _tilings(names)
    for name, *_ in names.others:
        level, trend = f"{name}.level", f"{name}.trend"
        groups += [Group((name,), tilings, 8), Group((level,), tilings, 8)]
        groups.append(Group((level, trend), tilings, 5))
    return groups


def signal_groups(names: Names) -> list[Group]:
    """What users' own questions see besides: every signal of the world, finely."""
    return [Group((name,), 4, 8) for name in names.spec.signal_names]


def teaching_groups(names: Names) -> list[Group]:
    """Nearly half of the features are always on, so a lesson holds everywhere until refined."""
    groups = [Group((f"{signal.name}.level",), 1, 3) for signal in (*names.lights, *names.others)]
    groups += [Group(("bump_any",), 1, 1), Group(("prediction.bump_any",), 4, 3)]
    if names.lights:
        groups += [Group((f"lights.{name}",), 4, 2) for name in ("brightest", "total", "looming")]
    groups += [Group((signal.name,), _tilings(names), 6) for signal in names.others]
    always = Group((), sum(group.tilings for group in groups), 1)
    return [*groups, always, Group(("turn_deg",), 4, 2)]


def fine_teaching_groups(names: Names) -> list[Group]:
    """These place a lesson's borders. Neighbouring lights together give a wall's slant."""
    if not names.lights:
        return []
    levels = [f"{light.name}.level" for light in names.lights]
    groups = [Group((level,), 2, 4) for level in levels]
    groups += [Group(pair, 2, 2) for pair in itertools.pairwise(levels)]
    return [*groups, Group(("lights.brightest",), 6, 4), Group(("bump_any",), 2, 1)]


def _tilings(names: Names) -> int:
    return max(min(_TILINGS, _TILINGS * _MOST_INPUTS_AT_THAT // max(len(names.others), 1)), 1)
