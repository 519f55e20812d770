"""The table of named signals: the world's, those derived from them, and the predictions.

Every learner and question says by name which of them it reads.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotd.body.description import LIGHTS, SENSORS
from robotd.body.signals import LEADING
from robotd.errors import SettingsError
from robotd.learn.agent import Transition
from robotd.learn.arrays import Floats, Indices, constant
from robotd.learn.jit import inner, kernel
from robotd.learn.spec import APPLIED, ASKED, CUT, Signal, Spec
from robotd.settings import suggest

# A level is logarithmic above 1/400 of its sensor's range, which is a light sensor's noise.
_STEPS_IN_RANGE = 400
_TOP = math.log1p(_STEPS_IN_RANGE)
_TREND_S = 0.65  # the time over which a level is compared with its past
_LOOMING_TRENDS = 3  # a level is carried on by this many of its trends, which is about 2 s ahead
_ROLLING_MM_S = 85
_SWITCH_BEARING_DEG = 50  # what closes one bump switch lies about this far to its side
_FAR_MM = 1e6

# A derived signal's name has a dot, which a sensor's cannot.
_DERIVED = (
    Signal("reward", -1, 1),
    Signal("bump_any", 0, 1),
    Signal("last_bump.side", -1, 1),  # left is +1
    Signal("last_bump.heading_deg", -180, 180),  # the net turn since
    Signal("last_bump.turned_deg", 0, 180),  # away from what it hit
    Signal("last_bump.moved_mm", -100, 400),
    Signal("lights.total", 0, _TOP - 1),
    Signal("lights.brightest", 0, _TOP),
    Signal("lights.bearing", -1, 1),
    Signal("lights.looming", 0, 9),  # the brightest level to come
    Signal("lights.looming_bearing", -1, 1),
    Signal("lights.closing", 0, 6),
    Signal("ahead.nearness", 0, 1),  # these three are worked out once the predictions are made
    Signal("ahead.side", -1, 1),
    Signal("action.turning", -1, 1),
    Signal("safety.refused", -1, 1),  # it held back a move forward (+1) or a reverse (-1)
)
REWARD, BUMP_ANY, LAST_SIDE, _HEADING, _TURNED, _MOVED = range(6)
_TOTAL, _BRIGHTEST, BEARING, _LOOMING, _LOOMING_BEARING, _CLOSING = range(6, 12)
NEARNESS, SIDE, TURNING, REFUSED = range(12, 16)
# Of each input. Only a light has the last two: its level against all, and against its neighbour.
_OF_AN_INPUT = (("level", 0, _TOP), ("trend", -1, 1.5), ("share", -3, 1.8), ("edge", -2.5, 2.5))
_LEVEL, _TREND, _SHARE, _EDGE = range(4)


class Places(NamedTuple):
    """Where the signals that every wheeled robot has stand in the table."""

    bump_left: int
    bump_right: int
    forward_mm: int
    turn_deg: int
    human_reward: int
    human_age_s: int


class Table(NamedTuple):
    values: Floats
    derived: Floats  # these three are views of `values`
    of_inputs: Floats  # [input, (level, trend, share, edge)]
    predictions: Floats
    places: Places
    inputs: Indices  # the places of the signals that features are made from, the lights first
    lights: int  # how many of those are lights
    ranges: Floats  # [input, (low, high)]
    usual: Floats  # each input's recent level
    tick_s: float


class Names:
    """What the table holds. `inputs` default to the lights, or without any to all sensors."""

    def __init__(self, spec: Spec, inputs: Sequence[str] | None) -> None:
        if not {*LEADING} <= {*spec.signals}:
            raise SettingsError(
                'the "robot" agent needs a wheeled robot or the arena as its world.'
            )
        self.spec, fan = spec, spec.groups.get(LIGHTS, ())
        if inputs is None:
            inputs = fan or spec.groups.get(SENSORS, ())
        self.signals = [*spec.signals]
        chosen = self.find(inputs, "inputs")
        whole_fan = len(fan) > 1 and {*fan} <= {signal.name for signal in chosen}
        self.lights = self.find(fan, LIGHTS) if whole_fan else []
        self.others = [signal for signal in chosen if signal not in self.lights]
        self.signals += _DERIVED
        # The signals that each derived one depends on, and whose ranges give it its meaning.
        self.sources = {s.name: self.lights for s in _DERIVED if s.name.startswith("lights.")}
        for signal in (*self.lights, *self.others):
            for part, low, high in _OF_AN_INPUT:
                self.signals.append(Signal(name := f"{signal.name}.{part}", low, high))
                self.sources[name] = [signal] if part in ("level", "trend") else self.lights

    def find(self, names: Sequence[str], setting: str) -> list[Signal]:
        return find(self.spec, self.signals, names, setting)

    def places(self, signals: Sequence[Signal]) -> Indices:
        return constant([self.signals.index(signal) for signal in signals], np.int32)

    def new_table(self, predictions: int) -> Table:
        """Once the named `predictions` have been added to `signals`."""
        inputs, values = [*self.lights, *self.others], np.zeros(len(self.signals))
        sizes = len(self.spec.signals), len(_DERIVED), len(_OF_AN_INPUT) * len(inputs)
        _, derived, of_inputs, predicted = np.split(values, np.cumsum(sizes))
        assert len(predicted) == predictions
        return Table(
            values,
            derived,
            of_inputs.reshape(-1, len(_OF_AN_INPUT)),
            predicted,
            Places(*map(self.spec.signal_names.index, Places._fields)),
            self.places(inputs),
            len(self.lights),
            constant(np.reshape([(signal.low, signal.high) for signal in inputs], (-1, 2))),
            np.zeros(len(inputs)),
            self.spec.tick_s,
        )


def find(spec: Spec, signals: Sequence[Signal], names: Sequence[str], setting: str) -> list[Signal]:
    """Those of `signals` that `names` stand for, where a name may be a group's."""
    by_name = {signal.name: signal for signal in reversed(signals)}
    for name in {*spec.expand(names)} - {*by_name}:
        hint = suggest(name, [*spec.groups, *by_name])
        raise SettingsError(f"{setting}: there is no signal {name!r}. {hint}")
    return [by_name[name] for name in spec.expand(names)]


def bare_table(spec: Spec) -> Table:
    """For a robot without wheels: its signals, and then the reward. All the rest stays 0."""
    count = len(spec.signals)
    values, nowhere = np.zeros(count + len(_DERIVED)), count + BUMP_ANY
    return Table(
        values,
        values[count:],
        np.zeros((0, len(_OF_AN_INPUT))),
        np.zeros(0),
        Places(*[nowhere] * len(Places._fields)),
        constant([], np.int32),
        0,
        constant(np.zeros((0, 2))),
        np.zeros(0),
        spec.tick_s,
    )


@kernel
def derive(table: Table, transition: Transition) -> None:
    """Fill all of the table but the reward, and what rests on the predictions."""
    signals, cut = transition.signals, transition.flow == CUT
    for place in range(len(signals)):
        table.values[place] = signals[place]
    derived, places = table.derived, table.places
    left, right = signals[places.bump_left], signals[places.bump_right]
    derived[BUMP_ANY] = max(left, right)
    asked, applied = transition.outputs[ASKED], transition.outputs[APPLIED]
    wanted_mm_s = (asked[0] + asked[1]) / 2
    refused = not cut and applied[0] + applied[1] == 0 and abs(wanted_mm_s) >= 1
    derived[REFUSED] = math.copysign(1.0, wanted_mm_s) if refused else 0.0
    if derived[BUMP_ANY]:
        derived[LAST_SIDE] = left - right
        derived[_HEADING] = derived[_MOVED] = 0.0
    else:
        derived[_HEADING] += signals[places.turn_deg]
        derived[_MOVED] = _FAR_MM if cut else derived[_MOVED] + signals[places.forward_mm]
    away_deg = derived[_HEADING] - _SWITCH_BEARING_DEG * derived[LAST_SIDE]
    derived[_TURNED] = abs((away_deg + 180) % 360 - 180)

    rolling = not cut and signals[places.forward_mm] > _ROLLING_MM_S * table.tick_s
    for i in range(len(table.inputs)):
        level = math.log1p(_steps(table, i))
        if not rolling:  # a trend is of what lies ahead, which turning would confuse
            table.usual[i] = level
        table.of_inputs[i, _LEVEL], table.of_inputs[i, _TREND] = level, level - table.usual[i]
        table.usual[i] += min(table.tick_s / _TREND_S, 1.0) * table.of_inputs[i, _TREND]
    if table.lights:
        _sum_up_lights(table)


@inner
def _steps(table: Table, i: int) -> float:
    low, high, value = table.ranges[i, 0], table.ranges[i, 1], table.values[table.inputs[i]]
    return float(min((value - low) / (high - low), 1.0) * _STEPS_IN_RANGE) if value > low else 0.0


@inner
def _sum_up_lights(table: Table) -> None:
    """A dark wall nearby is as bright as a pale one further off, but it brightens faster. Ratios
    between the lights give its bearing, whatever its colour."""
    derived, each, count = table.derived, table.of_inputs, table.lights
    derived[_BRIGHTEST] = derived[_LOOMING] = derived[_CLOSING] = 0.0
    light = light_moment = loom = loom_moment = 0.0
    for i in range(count):
        level, trend, steps = each[i, _LEVEL], each[i, _TREND], _steps(table, i)
        looming = level + _LOOMING_TRENDS * trend
        derived[_BRIGHTEST] = max(derived[_BRIGHTEST], level)
        derived[_LOOMING] = max(derived[_LOOMING], looming)
        derived[_CLOSING] = max(derived[_CLOSING], level * trend)
        place = 2 * i / (count - 1) - 1
        light, light_moment = light + steps, light_moment + steps * place
        loom, loom_moment = loom + math.exp(looming), loom_moment + math.exp(looming) * place
    derived[_TOTAL] = math.log1p(light / count)
    derived[BEARING], derived[_LOOMING_BEARING] = light_moment / (light + 0.5), loom_moment / loom
    for i in range(count):
        each[i, _SHARE] = each[i, _LEVEL] - derived[_TOTAL]
        each[i, _EDGE] = each[i, _LEVEL] - each[min(i + 1, count - 1), _LEVEL]
