"""Robots as descriptions: other frame rates, wheel bases and sensors."""

import math

import numpy as np
import pytest

from lives import Life, bumps_per_metre
from robot_rig import opened, rig
from robotd.body.signals import BACK, LEFT
from robotd.errors import UserError
from robotd.robots.line import Line, encode
from robotd_sim.emulator import Emulator

FAN = "S bump_left bump_right a:0:9:log b:0:9:log c:0:9:log"


def described(line):
    driver = Line()
    frames = driver.read(encode(line) + encode("F 100 100 0 0 1 2 3"))
    return driver, frames


def test_a_board_that_states_nothing_is_taken_for_nothing_special():
    driver, (frame,) = described(FAN)
    assert driver.description[1:] == ({}, 64, 235, 300, False, (), True)
    assert frame.left_mm == 100 / 64


def test_a_board_states_its_rate_geometry_and_groups():
    driver, (frame,) = described(f"{FAN} frame_hz=20 wheel_base_mm=98.5 lights=c..a ends=a,c")
    assert driver.description[1:4] == ({"lights": ("c", "b", "a"), "ends": ("a", "c")}, 20, 98.5)
    assert frame.left_mm == 5


@pytest.mark.parametrize(
    ("word", "message"),
    [("frame_hz=5", "from 10 to 200"), ("lights=a,d", "lists 'd'"), ("rate=20", "frame_hz")],
)
def test_a_bad_statement_is_explained(word, message):
    driver, frames = described(f"{FAN} {word}")
    assert not frames and message in driver.explain(b"")


def test_settings_amend_what_a_board_states():
    amended = {"wheel_base_mm": 90, "top_speed_mm_s": 100, "ranges": {"range_mm": (0, 500)}}
    with Emulator("line", frame_hz=20, wheel_base_mm=100) as emulator:
        with opened(kind="line", port=emulator.port, **amended) as (world, _):
            spec = world.spec
        with pytest.raises(UserError, match="Did you mean range_mm"):
            opened(kind="line", port=emulator.port, ranges={"range": (0, 1)}).__enter__()
    assert (spec.tick_s, spec.constants["wheel_base_mm"], spec.vectors[0]) == (0.1, 90, (100, 100))
    assert spec.signals[spec.signal_names.index("range_mm")].high == 500


@pytest.mark.parametrize("frame_hz", [20, 100])
def test_limits_and_signals_are_in_real_millimetres_and_degrees(frame_hz):
    with rig("line", emulation={"frame_hz": frame_hz, "wheel_base_mm": 100}) as r:
        pose = r.emulator.physics.now[0]
        pose.x_mm, pose.y_mm, pose.heading, r.action = 1000, 750, 0, BACK
        r.until(lambda: len(r.steps) > 30)
        assert 50 < 1000 - pose.x_mm <= 100
        r.steps.clear()
        r.action = LEFT
        r.until(lambda: len(r.steps) > 30)
        turned_deg = sum(
            step.signals[r.world.spec.signal_names.index("turn_deg")] for step in r.steps
        )
        assert turned_deg == pytest.approx(math.degrees(pose.heading), rel=0.12)


@pytest.mark.parametrize(
    "world",
    [
        {"sensors": "range", "frame_hz": 20, "wheel_base_mm": 100},
        {"sensors": "range", "frame_hz": 100, "wheel_base_mm": 100},
        {"sensors": "lidar"},
    ],
)
def test_other_robots_learn_to_avoid(world):
    seeds = [2000] if world["sensors"] == "lidar" else [2000, 2001, 2002]
    lives = [Life(seed, world).go(10) for seed in seeds]
    early, late = np.median([[*map(bumps_per_metre, np.array_split(t, 3)[::2])] for t in lives], 0)
    assert late < early / 2
