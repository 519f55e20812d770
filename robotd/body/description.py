"""What a robot is: its frame rate, geometry, sensors and outputs. Importing this loads no NumPy."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from robotd.errors import SettingsError, listed
from robotd.learn.spec import Signal, Spec

MAX_SPEED_MM_S = 300  # of any wheel, whatever the robot can do
LEAST_TOP_SPEED_MM_S = 20
SLOWEST_HZ, FASTEST_HZ = 10, 200
NARROWEST_MM, WIDEST_MM = 20, 2000  # of a wheel base
MAX_LIGHT = 4095  # a Create's readings of reflected light have 12 bits
WHEELS = ("left", "right")
WHEELLESS = {"wheels": 0.0}  # the `Spec.constants` of a robot that has only other outputs
# A fan of sensors of reflected light, listed from left to right.
LIGHTS = "lights"
# All of a robot's own sensors, which is a group that every robot has.
SENSORS = "sensors"
# The dock's contacts and receivers. They are not among SENSORS, so no feature reads them unasked.
DOCK = "dock"

# A frame's dock bits: the contacts, and then the omni receiver's three. The left receiver's are
# RECEIVER_BITS higher, and the right one's as much again.
DOCKED, RED, GREEN, FIELD = 1, 2, 4, 8
RECEIVER_BITS = 3
# The signal of each bit.
DOCK_NAMES = (
    "docked",
    *(
        f"dock_{on}_{code}"
        for on in ("omni", "left", "right")
        for code in ("red", "green", "field")
    ),
)


class Output(NamedTuple):
    """Something besides the wheels that a robot drives, such as a servo."""

    name: str
    low: float
    high: float
    rate_per_s: float  # the most that it may change
    rest: float


class Description(NamedTuple):
    """`sensors` are those besides the two bump switches. A group names some of them, in order."""

    sensors: tuple[Signal, ...] = ()
    groups: Mapping[str, tuple[str, ...]] = {}
    frame_hz: float = 64.0
    wheel_base_mm: float = 235.0
    top_speed_mm_s: int = MAX_SPEED_MM_S
    senses_dock: bool = False
    other_outputs: tuple[Output, ...] = ()
    has_wheels: bool = True

    def frames(self, seconds: float) -> int:
        return max(round(seconds * self.frame_hz), 1)

    def slowed_to(self, speed_mm_s: int | None) -> Description:
        """A task's speed becomes the robot's top speed, so that safety keeps every driver to it."""
        return self._replace(top_speed_mm_s=min(self.top_speed_mm_s, speed_mm_s or MAX_SPEED_MM_S))


def members(group: str, entries: Sequence[str], sensors: Sequence[Signal]) -> tuple[str, ...]:
    """The sensors that a group lists, where `first..last` stands for a run of them."""
    names, found = [sensor.name for sensor in sensors], []
    for entry in entries:
        first, _, last = entry.partition("..")
        for name in {first, last or first} - {*names}:
            known = listed(names) or "none"
            raise SettingsError(f"group {group} lists {name!r}, but the sensors are: {known}.")
        start, end = names.index(first), names.index(last or first)
        found += names[start : end + 1] if start <= end else names[end : start + 1][::-1]
    if group == SENSORS or group in names:
        raise SettingsError(f"the name {group} is taken. Give the group another.")
    return tuple(dict.fromkeys(found))


_SIDES = ("left", "front_left", "center_left", "center_right", "front_right", "right")
# Reflected light falls with the square of the distance, so it is tiled on a log scale.
_LIGHTS = tuple(Signal(f"light_{side}", 0, MAX_LIGHT, log=True) for side in _SIDES)

MM_PER_COUNT = 0.44456  # of a Create 2's encoders

CREATE2 = Description(_LIGHTS, {LIGHTS: tuple(light.name for light in _LIGHTS)}, senses_dock=True)
CREATE1 = Description(
    (Signal("wall_signal", 0, MAX_LIGHT, log=True),), wheel_base_mm=258.0, senses_dock=True
)


def sensor_names(spec: Spec) -> set[str]:
    return {*spec.groups.get(SENSORS, ())}


def is_wheelless(spec: Spec) -> bool:
    return spec.constants == WHEELLESS


def another_robot(one: Spec, other: Spec) -> bool:
    """Whether both have sensors, and none in common."""
    ours, theirs = sensor_names(one), sensor_names(other)
    return bool(ours and theirs and ours.isdisjoint(theirs))
