"""The signals and actions that every wheeled robot has, and the settings that amend a robot."""

from collections import Counter
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, field_validator

from robotd.body.description import (
    DOCK,
    DOCK_NAMES,
    FASTEST_HZ,
    LEAST_TOP_SPEED_MM_S,
    MAX_SPEED_MM_S,
    NARROWEST_MM,
    SENSORS,
    SLOWEST_HZ,
    WHEELS,
    WIDEST_MM,
    Description,
    members,
)
from robotd.errors import SettingsError
from robotd.learn.spec import Signal, Spec
from robotd.settings import Settings, suggest

USUAL_TICK_S = 6 / 64  # six of a Create's frames

# Left and right wheel speeds in mm/s. A user's own actions follow these.
ACTIONS = {
    "forward": (200, 200),
    "left": (-150, 150),
    "right": (150, -150),
    "back": (-100, -100),
    "stop": (0, 0),
}
FORWARD, LEFT, RIGHT, BACK, STOP = range(5)

# These come before the robot's own sensors,
LEADING = (
    Signal("bump_left", 0, 1),
    Signal("bump_right", 0, 1),
    Signal("bump_both", 0, 1),
    Signal("forward_mm", -30, 30),
    Signal("turn_deg", -15, 15),
    Signal("human_reward", -1, 1),
    Signal("human_age_s", 0, 0.1),
)
# and these after them.
TRAILING = (
    Signal("bump", 0, 1),
    Signal("left_mm_s", -MAX_SPEED_MM_S, MAX_SPEED_MM_S),
    Signal("right_mm_s", -MAX_SPEED_MM_S, MAX_SPEED_MM_S),
)
PRESSES = ("human_reward", "human_age_s")  # of all those, a robot without wheels has only these
# A robot that senses a dock has these last.
DOCK_SIGNALS = tuple(Signal(name, 0, 1) for name in DOCK_NAMES)
DERIVED = ("reward", "bump_any")  # by the robot agent, so no other signal may take these names


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] < bounds[1]:
        raise ValueError("a range is [low, high], with low under high.")
    return bounds


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
SignalName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,31}$")]
_Speed = Annotated[int, Field(ge=-MAX_SPEED_MM_S, le=MAX_SPEED_MM_S)]
_ActionName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,23}$")]


class RewardSettings(Settings):
    per_metre: float = Field(10.0, ge=-1e3, le=1e3)
    per_bump: float = Field(-2.0, ge=-1e3, le=1e3)


class DescriptionSettings(Settings):
    """Each amends what the robot says of itself."""

    frame_hz: float | None = Field(None, ge=SLOWEST_HZ, le=FASTEST_HZ)
    wheel_base_mm: float | None = Field(None, ge=NARROWEST_MM, le=WIDEST_MM)
    top_speed_mm_s: int | None = Field(None, ge=LEAST_TOP_SPEED_MM_S, le=MAX_SPEED_MM_S)
    groups: dict[SignalName, list[str]] = Field({}, max_length=64)
    ranges: dict[str, Range] = Field({})

    def amend(self, robot: Description) -> Description:
        names = [sensor.name for sensor in robot.sensors]
        for name in self.ranges.keys() - names:
            raise SettingsError(f"ranges: there is no sensor {name!r}. {suggest(name, names)}")
        sensors = tuple(
            Signal(name, *self.ranges.get(name, (low, high)), log)
            for name, low, high, log in robot.sensors
        )
        listed = {**robot.groups, **self.groups}
        return robot._replace(
            sensors=sensors,
            groups={name: members(name, each, sensors) for name, each in listed.items() if each},
            frame_hz=self.frame_hz or robot.frame_hz,
            wheel_base_mm=self.wheel_base_mm or robot.wheel_base_mm,
            top_speed_mm_s=self.top_speed_mm_s or min(robot.top_speed_mm_s, MAX_SPEED_MM_S),
        )


class BodySettings(DescriptionSettings):
    """`actions` changes the standard actions' wheel speeds, or adds more."""

    actions: dict[_ActionName, tuple[_Speed, _Speed]] = Field({}, max_length=16)
    reward: RewardSettings = RewardSettings()
    tick_frames: int | None = Field(None, ge=1, le=100)

    @field_validator("actions")
    @classmethod
    def _keep_meanings(cls, actions: dict[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
        for name, usual in ACTIONS.items():
            if tuple(np.sign(actions.get(name, usual))) != tuple(np.sign(usual)):
                raise ValueError(f"the wheels of {name} must turn the same ways as {list(usual)}.")
        return actions

    def spec(self, robot: Description) -> Spec:
        """What an agent is told of `robot`, which is already amended."""
        dock = DOCK_SIGNALS if robot.senses_dock else ()
        signals, top = (*LEADING, *robot.sensors, *TRAILING, *dock), robot.top_speed_mm_s
        groups = {SENSORS: tuple(sensor.name for sensor in robot.sensors), **robot.groups}
        if dock:  # a user's own group of that name comes first
            groups.setdefault(DOCK, DOCK_NAMES)
        names = [*(signal.name for signal in signals), *robot.groups, *DERIVED]
        for name, count in Counter(names).items():
            if count > 1:
                raise SettingsError(f"the signal name {name} is taken. Have the robot use another.")
        actions = ACTIONS | self.actions
        vectors = tuple(_slowed(wheels, top) for wheels in actions.values())
        return Spec(
            signals,
            tuple(actions),
            (self.tick_frames or robot.frames(USUAL_TICK_S)) / robot.frame_hz,
            outputs=tuple(Signal(side, -float(top), float(top)) for side in WHEELS),
            vectors=vectors,
            groups=groups,
            constants={"wheel_base_mm": robot.wheel_base_mm},
        )


def _slowed(wheels: tuple[int, int], top_mm_s: int) -> tuple[float, ...]:
    """An action that is too fast for the robot keeps its arc."""
    fastest_mm_s = max(*map(abs, wheels), top_mm_s)
    return tuple(float(int(speed * top_mm_s / fastest_mm_s)) for speed in wheels)
