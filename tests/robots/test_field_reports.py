"""Troubles that owners of these robots have reported in public, each staged in the emulator."""

import random

import pytest
import serial

from places import BUMP_LEFT, FORWARD_MM, TURN_DEG, own_sensors
from robot_rig import opened, rig
from robot_time import in_robot_time
from robotd.body.signals import BACK, FORWARD, LEFT, STOP
from robotd.errors import UserError
from robotd.learn.spec import CUT
from robotd.robots import oi
from robotd_sim.emulator.create import FLASH_TEXT

# The report of a battery drained after exit needs the whole daemon: see test_wheel_guard.py.


def send_damaged(r, damage):
    r.emulator.damage = damage
    r.run()
    r.emulator.damage = None


def test_text_between_and_inside_frames_costs_only_the_split_frame():
    with rig() as r:
        r.action = STOP
        r.until_state("running")
        before = r.world.status()["link"]
        send_damaged(r, lambda frame: FLASH_TEXT + frame)
        send_damaged(r, lambda frame: frame[:3] + FLASH_TEXT + frame[3:])
        r.run(10)
        after = r.world.status()["link"]
        assert after["frames"] - before["frames"] == 11
        assert after["bad_frames"] - before["bad_frames"] == 1
        assert r.world.status()["bumps"] == 0


def test_light_signals_never_turn_to_nonsense_after_text():
    with rig() as r:
        r.until_driving()
        sent = set()
        for at in range(64):
            send_damaged(r, lambda frame, at=at: frame[:at] + FLASH_TEXT + frame[at:])
            sent.add(tuple(r.robot.physics.readings))
            r.run()
            sent.add(tuple(r.robot.physics.readings))
        assert {own_sensors(step, r.world.spec) for step in r.steps[-8:]} <= sent


def test_text_after_a_cliff_is_not_read_as_a_mode():
    with rig() as r:
        r.until_driving()
        r.robot.cliff_mm = 1.0
        r.emulator.damage = lambda frame: frame + FLASH_TEXT
        r.until_state("cliff")
        while r.robot.cliff_mm > 0:
            assert max(r.commands(1)[0]) <= 0
        r.until_driving()


def test_garbage_while_moving_stops_the_wheels_before_reconnecting():
    with rig() as r:
        r.until_driving()
        starts, noise = r.robot.heard[oi.Op.START], random.Random(0)
        r.emulator.damage = lambda frame: noise.randbytes(len(frame))
        r.until(lambda: r.robot.heard[oi.Op.START] > starts or r.emulator.wheels == (0, 0))
        assert r.emulator.wheels == (0, 0)
        r.emulator.damage = None
        r.until_driving()


def test_a_stream_too_large_for_the_baud_is_refused():
    with pytest.raises(UserError, match="19200 baud is too slow"), rig(baud=19200):
        pass


def test_bursts_change_no_speed_and_hide_no_bump():
    with rig() as r:
        r.action, r.emulator.burst = FORWARD, 5
        r.until_driving()
        r.run(50)
        assert [step.signals[FORWARD_MM] for step in r.steps[-3:]] == [
            pytest.approx(18.7, 0.03)
        ] * 3
        # If a tick ends later in the same burst, the next order follows the stop at once.
        heard, receive = bytearray(), r.robot.receive
        r.robot.receive = lambda data: heard.extend(data) or receive(data)
        # Bumps 31 frames apart meet every place in a burst and in a tick.
        for bumps in range(1, 31):
            heard.clear()
            r.emulator.physics.now[0].x_mm, r.emulator.physics.now[0].y_mm = 1000, 750
            r.robot.jammed = True
            r.run()
            r.robot.jammed = False
            r.run(30)
            assert bytes([oi.Op.DRIVE_DIRECT, 0, 0, 0, 0]) in heard
            assert sum(step.signals[BUMP_LEFT] for step in r.steps) == bumps


def test_the_wrong_baud_is_refused_by_name_with_no_drive_command():
    with in_robot_time("create1") as emulator:
        heard = []
        emulator.robot.receive(bytes([128, 148, 1, 7]))
        emulator.robot.baud = 115200  # so that what is sent can be seen
        emulator.robot.receive = lambda data: heard.append(data) or b""
        emulator.damage = lambda frame: bytes(byte ^ 0xA5 for byte in frame)
        with pytest.raises(UserError, match=r"(?s)no valid frame at 115200 baud.*57600"):
            opened(port=emulator.port).__enter__()
    assert oi.Op.START in b"".join(heard)
    assert not {oi.Op.SAFE, oi.Op.DRIVE_DIRECT} & set(b"".join(heard))


def test_another_list_of_packets_is_refused_as_such():
    other = {"mode": oi.PASSIVE, "stream": [7, 35, 22], "streaming": True, "deaf": True}
    with pytest.raises(UserError, match="another list of packets"), rig(robot=other):
        pass


@pytest.mark.parametrize("kind", ["create2", "line"])
def test_a_port_that_vanishes_is_reopened_and_the_robot_stopped(kind, tmp_path):
    with rig(kind, tmp_path / "port") as r:
        r.until_driving()
        r.emulator.unplug()
        r.until(lambda: "there is no port" in r.said)
        r.emulator.plug()
        r.steps.clear()
        r.until(lambda: r.emulator.wheels == (0, 0))
        assert not r.steps
        r.until_driving()
        assert r.steps[0].flow == CUT


def test_a_mode_that_reads_one_too_high_does_not_hide_the_loss_of_safe():
    with rig(robot={"mode_offset": 1}) as r:
        r.until_driving()
        r.robot.mode = oi.PASSIVE
        r.until(lambda: "not in Safe mode" in r.said)
        r.until_driving()


@pytest.mark.parametrize(
    ("start", "action"), [(32700, FORWARD), (-32700, BACK), (50, BACK), (-50, FORWARD)]
)
def test_encoders_wrap_both_ways(start, action):
    with rig(robot={"counts": [start, start]}) as r:
        r.action = action
        r.until(lambda: abs(r.robot.counts[0] - start) > 150)
        r.run(6)
        travel = [step.signals[FORWARD_MM] * (1 if action == FORWARD else -1) for step in r.steps]
        assert min(travel) >= 0
        assert max(travel) < 20
        assert sum(travel) > 60


def test_dragging_a_stopped_robot_earns_nothing():
    with rig() as r:
        r.action = STOP
        r.until_state("running")
        for count in range(0, 600, 5):
            r.robot.counts = [count, count]
            r.run()
        assert r.steps[-1].signals[FORWARD_MM] > 0
        assert {step.reward for step in r.steps} == {0}


def test_a_create_1_knows_that_it_turns_slowly():
    with rig("create1", actions={"left": (-85, 85)}) as r:
        r.action = LEFT
        r.until(lambda: len(r.steps) > 20)
        assert r.robot.packets[20] == 0
        assert r.steps[-1].signals[TURN_DEG] == pytest.approx(40 * 6 / 64, 0.1)
        assert "freeing" not in r.states


def test_wrongly_scaled_distance_and_angle_change_nothing():
    with rig(robot={"odometry_scale": (-1 / 8, 0.324)}) as r:
        r.until_driving()
        r.run(40)
        assert r.steps[-1].signals[FORWARD_MM] == pytest.approx(18.7, 0.03)


@pytest.mark.parametrize("kind", ["create2", "create1"])
@pytest.mark.parametrize("speed", [30, 300])
def test_stepped_and_capped_speeds_raise_no_stall(kind, speed):
    with rig(kind, robot={"top_speed_mm_s": 230}, actions={"forward": (speed, speed)}) as r:
        r.until(lambda: len(r.steps) > 300)
        assert "freeing" not in r.states


def test_a_robot_that_cannot_be_woken_is_waited_for():
    with rig() as r:
        r.until_driving()
        r.robot.sleep()
        r.until(lambda: "no robot answers" in r.world.status()["reason"])
        r.robot.asleep = False
        r.until_driving()


def test_a_sleeping_robot_is_woken_and_nothing_is_learned_across_the_gap(monkeypatch):
    with rig() as r:
        r.until_driving()
        # A pseudo-terminal has no RTS wire.
        wire = property(lambda port: True, lambda port, level: setattr(r.robot, "asleep", False))
        monkeypatch.setattr(serial.Serial, "rts", wire)
        r.robot.sleep()
        r.steps.clear()
        r.until_driving()
        assert r.steps[0].flow == CUT


def test_a_robot_that_streams_but_ignores_commands_is_noticed():
    with rig() as r:
        r.action = STOP
        r.until_state("running")
        r.robot.deaf, r.action = True, FORWARD
        r.until(lambda: "ignores commands" in r.said)
        noticed, losses = len(r.states), r.world.link.reconnects
        r.until(lambda: r.world.link.reconnects > losses)
        assert "running" not in r.states[noticed:]
        r.robot.deaf = False
        r.until_driving()


def test_a_long_wait_on_the_dock_starts_no_cleaning():
    with rig(robot={"dock_mm": 30}) as r:
        for _ in range(2):
            assert set(r.commands(5000)) == {(0, 0)}
            r.robot.sleep()
            r.until_state("connecting")
            r.robot.asleep = False
            r.until_state("docked")
        assert not {134, 135, 136} & set(r.robot.heard)
        assert "running" not in r.states
