import math
import os
import signal

import pytest

from places import HUMAN_REWARD, own_sensors
from robot_rig import rig
from robotd.body.description import MM_PER_COUNT
from robotd.body.signals import FORWARD, STOP
from robotd.errors import UserError
from robotd.learn.spec import CUT, GOES_ON
from robotd.robots import oi
from robotd.robots.kinds import DRIVERS
from robotd_sim.emulator.faults import stage_at_random

CREATES = ["create2", "create1"]


@pytest.mark.parametrize("kind", DRIVERS)
def test_forward_is_cut_on_the_frame_of_a_bump_and_pushing_earns_nothing(kind):
    with rig(kind) as r:
        r.action = FORWARD
        r.until(lambda: r.robot.bump_left or r.robot.bump_right)
        assert set(r.commands(120)) == {(0, 0)}
        assert r.steps[0].flow == CUT
        assert max(step.reward for step in r.steps) > 0
        [bump] = [step for step in r.steps if step.reward < 0]
        assert (bump.applied, bump.flow) == (FORWARD, GOES_ON)
        assert {(step.applied, step.reward) for step in r.steps[-10:]} == {(STOP, 0)}


def test_nothing_moves_or_ticks_while_paused():
    with rig() as r:
        r.pause()
        assert (r.state, set(r.commands(200)), r.steps) == ("paused", {(0, 0)}, [])
        with pytest.raises(UserError, match="paused"):
            r.world.press(1.0)
        r.resume()
        r.until_driving()
        r.pause()
        assert r.commands(1) == [(0, 0)]


@pytest.mark.parametrize("kind", CREATES)
def test_a_lifted_robot_waits_until_it_has_been_set_down(kind):
    with rig(kind) as r:
        r.until_driving()
        r.robot.lifted = True
        assert set(r.commands(100)) == {(0, 0)}
        assert (r.state, r.robot.mode) == ("lifted", oi.PASSIVE)
        r.robot.lifted, r.steps = False, []
        assert set(r.commands(50)) == {(0, 0)}
        r.until_driving()
        assert r.steps[0].flow == CUT


@pytest.mark.parametrize("kind", CREATES)
def test_it_backs_away_from_a_cliff_and_turns(kind):
    with rig(kind) as r:
        r.until_driving()
        r.run(20)
        r.robot.cliff_mm, heading = 1.0, r.robot.physics.now[0]["heading"]
        r.until_state("cliff")
        r.until_driving()
        assert r.robot.cliff_mm <= 0
        assert abs(r.robot.physics.now[0]["heading"] - heading) > 1.5


def test_a_cliff_that_stays_gets_one_short_retreat():
    with rig() as r:
        r.until_driving()
        r.robot.cliff_mm = math.inf
        r.until_state("cliff")
        start = r.robot.counts[0]
        assert set(r.commands(1000)) == {(0, 0), (-100, -100)}
        assert 50 < (start - r.robot.counts[0]) * MM_PER_COUNT <= 100
        assert r.robot.mode == oi.PASSIVE


@pytest.mark.parametrize(
    ("kind", "fault"), [("create2", "stalled"), ("create1", "stalled"), ("line", "jammed")]
)
def test_it_tries_to_get_free_and_then_says_it_is_stuck(kind, fault):
    with rig(kind) as r:
        r.until_driving()
        setattr(r.robot, fault, True)
        r.until_state("stuck")
        assert r.states.count("freeing") == 3
        setattr(r.robot, fault, False)
        assert set(r.commands(200)) == {(0, 0)}
        r.resume()
        r.until_driving()


def test_slipping_wheels_earn_nothing():
    with rig() as r:
        r.until(lambda: r.robot.packets[58] == 1)
        r.run(2)
        r.robot.slipping = True
        r.until_state("freeing")
        assert [step.reward for step in r.steps[-5:]] == [0] * 5


@pytest.mark.parametrize("stasis", [0, 2, 3])
def test_a_caster_that_does_not_work_raises_no_alarm(stasis):
    with rig(robot={"stasis": stasis}) as r:
        r.until(lambda: r.world.status()["distance_m"] > 3)
        assert "freeing" not in r.states


def test_a_bumper_pressed_on_a_standing_robot_starts_no_manoeuvre():
    with rig(robot={"jammed": True}) as r:
        r.action = STOP
        assert set(r.commands(1000)) == {(0, 0)}


@pytest.mark.parametrize("kind", CREATES)
def test_a_low_battery_saves_docks_charges_and_waits_for_resume(kind):
    with rig(kind, robot={"charge_mah": 300, "finds_dock_s": 2}) as r:
        r.until_state("docked")
        assert [event["state"] for event in r.world.events if event.get("save")] == ["docking"]
        r.until(lambda: r.world.status()["battery"]["charging"])
        r.robot.charge_mah = 2696
        assert set(r.commands(500)) == {(0, 0)}
        r.resume()
        r.until_driving()
        assert r.robot.dock_mm <= 0


def test_it_leaves_the_dock_by_itself_only_if_set_and_charged():
    with rig(robot={"dock_mm": 30, "charge_mah": 2000}, leave_dock_at=0.9) as r:
        assert set(r.commands(200)) == {(0, 0)}
        r.robot.charge_mah = 2600
        r.until_driving()


def test_a_robot_that_cannot_leave_its_dock_tries_once():
    with rig(robot={"dock_mm": math.inf}, leave_dock_at=0.9) as r:
        r.until(lambda: "could not back off" in r.said)
        assert set(r.commands(500)) == {(0, 0)}


def test_the_search_for_the_dock_times_out():
    with rig(robot={"charge_mah": 300}, dock_timeout_s=3) as r:
        r.until(lambda: r.robot.self_driving)
        r.until_state("parked")
        assert set(r.commands(100)) == {(0, 0)}
        assert r.robot.mode == oi.PASSIVE


def test_a_pause_stops_a_robot_that_is_docking():
    with rig(robot={"charge_mah": 300}) as r:
        r.until(lambda: r.robot.self_driving)
        r.pause()
        assert set(r.commands(100)) == {(0, 0)}


def test_a_button_pressed_on_the_dock_does_not_launch_the_robot():
    with rig(robot={"dock_mm": 30}) as r:
        r.run(100)
        r.robot.buttons = 2
        r.until(lambda: r.robot.self_driving)
        r.robot.buttons = 0
        r.run(8)
        assert set(r.commands(100)) == {(0, 0)}
        assert "did not order" in r.said


def test_a_robot_that_loses_its_charger_stays_put():
    with rig(robot={"dock_mm": 30}) as r:
        r.robot.dock_mm = 0
        r.until_state("parked")
        assert set(r.commands(300)) == {(0, 0)}


def test_a_robot_left_driving_is_stopped_by_the_handshake():
    with rig(robot={"mode": oi.FULL, "wheels": (300, 300)}) as r:
        r.emulator.step()
        assert (r.emulator.wheels, r.robot.mode) == ((0, 0), oi.SAFE)


def test_it_carries_on_after_losing_safe_mode():
    with rig() as r:
        r.until_driving()
        r.robot.mode = oi.PASSIVE
        r.run(2)
        assert (r.state, r.emulator.wheels) == ("connecting", (0, 0))
        r.until_driving()


@pytest.mark.parametrize(
    ("kind", "button", "value", "colour"),
    [("create2", 2, 1, 0), ("create2", 4, -1, 255), ("create1", 1, 1, 0), ("create1", 4, -1, 255)],
)
def test_a_button_is_one_reward_and_is_answered(kind, button, value, colour):
    with rig(kind) as r:
        r.until_driving()
        r.robot.buttons = button
        r.run(30)
        assert [s.signals[HUMAN_REWARD] for s in r.steps if s.signals[HUMAN_REWARD]] == [value]
        assert (r.robot.leds, r.robot.heard[oi.Op.PLAY]) == (bytes([0, colour, 255]), 1)


def test_a_backlog_is_one_cut():
    with rig() as r:
        r.until_driving()
        r.steps.clear()
        for _ in range(40):
            r.emulator.step()
        r.run()
        assert [step.flow for step in r.steps] == [CUT]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_it_does_not_drive_without_a_live_guard(how):
    with rig(emulation={"real_guard": True}) as r:
        r.until_driving()
        guard = r.world.link.guard.process
        os.kill(guard.pid, how)
        r.until(lambda: "guard died" in r.said)
        assert r.commands(1) == [(0, 0)]
        r.until_driving()
        assert r.world.link.guard.process.poll() is None
        assert guard.poll() is not None


@pytest.mark.parametrize("kind", DRIVERS)
def test_a_soak_of_random_faults(kind, tmp_path):
    with rig(kind, tmp_path / "port", dock_timeout_s=20, leave_dock_at=0.5) as r:
        staged, sent = [], set()
        stage_at_random(r.emulator, 1, seed=1, announce=staged.append)
        while len(staged) < 24 or len(r.steps) < 200:
            r.run()
            sent.add(tuple(r.robot.physics.readings))
            if r.state in ("stuck", "parked"):
                r.resume()
        assert {own_sensors(step, r.world.spec) for step in r.steps} <= sent
        assert not {7, 132, 134, 135, 136} & set(getattr(r.robot, "heard", ()))
