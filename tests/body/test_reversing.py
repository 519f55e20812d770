"""The limit on reversing, for a robot that also turns. Distances are by its true pose."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hold_search import MOST_AT_A_TIME_MM, MOST_BLIND_MM, Floor
from robotd.learn.spec import NEXT, VECTOR
from robotd_sim.worlds.arena import ArenaSettings
from robotd_sim.worlds.world import step

LEFT, RIGHT = 1, -1


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    (room := tmp_path_factory.mktemp("r") / "hall.toml").write_text("size = [50000, 50000]")
    return ArenaSettings(room=str(room), sensors="none")


class Robot:
    def __init__(self, hall):
        self.arena = hall.build(0).state
        self.pose, self.floor = self.arena.physics.now[0], Floor(self.arena.physics)
        self.turned_deg = 0.0

    def drive(self, wheels, ticks):
        """How far it went, in mm."""
        began = self.pose.x_mm, self.pose.y_mm
        for _ in range(ticks):
            heading, self.arena.outputs[NEXT] = float(self.pose.heading), wheels
            step(self.arena, VECTOR)
            self.turned_deg += math.degrees(math.remainder(self.pose.heading - heading, math.tau))
            self.floor.follow()
        return math.dist(began, (self.pose.x_mm, self.pose.y_mm))

    def turn(self, way, angle_deg):
        goal_deg = way * self.turned_deg + angle_deg
        while way * self.turned_deg < goal_deg:
            self.drive((-50 * way, 50 * way), 1)
        self.drive((0, 0), 3)

    def back_mm(self):
        """As far as it may."""
        return self.drive((-100, -100), 20)


@pytest.mark.parametrize("way", [LEFT, RIGHT])
@pytest.mark.parametrize(("angle_deg", "earned"), [(90, False), (165, False), (190, True)])
def test_only_half_a_turn_restores_the_allowance(hall, way, angle_deg, earned):
    robot = Robot(hall)
    robot.back_mm()
    robot.turn(way, angle_deg)
    assert robot.back_mm() == pytest.approx(90 * earned, abs=10)


@pytest.mark.parametrize("way", [LEFT, RIGHT])
def test_a_turn_from_before_the_reverse_does_not_count(hall, way):
    robot = Robot(hall)
    robot.turn(way, 150)
    assert robot.back_mm() > 80
    robot.turn(way, 60)
    assert robot.back_mm() < 1


@pytest.mark.parametrize(("off_line_deg", "earned_mm"), [(0, 90), (60, 10), (120, 10)])
def test_going_forward_restores_little_off_the_line_of_the_reverse(hall, off_line_deg, earned_mm):
    robot = Robot(hall)
    robot.back_mm()
    robot.turn(LEFT, off_line_deg)
    robot.drive((100, 100), 11)  # about 100 mm
    robot.drive((0, 0), 3)
    assert robot.back_mm() == pytest.approx(earned_mm, abs=10)


@pytest.mark.parametrize("wheels", [(-300, 60), (0, -240), (-300, -180), (240, -300)])
def test_an_arc_backwards_ends_within_the_limit(hall, wheels):
    robot = Robot(hall)
    robot.drive(wheels, 60)
    assert 50 < robot.floor.at_a_time_mm <= MOST_AT_A_TIME_MM


SPEEDS = st.sampled_from([-300, -200, -120, -60, 0, 60, 150, 300])
MOVES = st.tuples(st.tuples(SPEEDS, SPEEDS), st.sampled_from([1, 2, 3, 5, 8, 13]))


@given(st.lists(MOVES, min_size=2, max_size=6))
def test_no_cycle_of_wheel_speeds_backs_too_far(hall, cycle):
    robot = Robot(hall)
    for wheels, ticks in cycle * 6:
        robot.drive(wheels, ticks)
    assert robot.floor.at_a_time_mm <= MOST_AT_A_TIME_MM
    assert robot.floor.blind_mm <= MOST_BLIND_MM
