import signal
import struct
import subprocess
import sys

import pycreate2
import pyroombaadapter
import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from robotd.errors import UserError
from robotd.robots import oi
from robotd_sim.emulator import Emulator
from robotd_sim.emulator.terminal import ROBOTS
from waiting import wait_until


def test_pycreate2_drives_it_and_reads_its_sensors():
    with Emulator(room="pen", pace=10) as emulator:
        bot = pycreate2.Create2(emulator.port)
        bot.sleep_timer = 0
        bot.start()
        bot.safe()
        bot.drive_direct(200, 200)
        wait_until(lambda: any(bot.get_sensors().bumps_wheeldrops[:2]))
        bot.drive_direct(100, -100)
        sensors = bot.get_sensors()
        assert (sensors.open_interface_mode, sensors.battery_capacity) == (oi.SAFE, 2696)
        assert (sensors.velocity_right, sensors.velocity_left) == (100, -100)
        assert sensors.encoder_counts_left > 100
        assert emulator.wheels == (-100, 100)
        bot = None  # its destructor lets go of the robot
        wait_until(lambda: emulator.robot.mode == oi.OFF)


def test_pyroombaadapter_drives_it_and_reads_its_sensors():
    with Emulator(room="pen", pace=2) as emulator:
        bot = pyroombaadapter.PyRoombaAdapter(emulator.port)
        bot.move(0.2, 0)
        wait_until(lambda: min(bot.request_encoder_counts()) > 100)
        assert bot.request_distance() > 40
        bot.move(0, 1.0)
        wait_until(lambda: bot.request_angle() > 0.03)
        assert (bot.request_oi_mode(), bot.request_capacity()) == (oi.SAFE, 2696)
        bot.data_stream_start(["OI Mode", "Battery Capacity"])
        assert bot.data_stream_read() == [oi.SAFE, 2696]
        bot = None  # its destructor lets go of the robot
        wait_until(lambda: emulator.robot.mode == oi.PASSIVE)


def test_modes_decide_what_is_obeyed():
    robot, forward = Emulator().robot, bytes([145, 0, 100, 0, 100])
    assert robot.receive(bytes([131, 142, 35]) + forward) == b""
    assert robot.receive(bytes([128, 142, 35]) + forward) == bytes([oi.PASSIVE])
    assert robot.wheels == (0, 0)
    robot.receive(bytes([131]) + forward[:3])
    assert robot.wheels == (0, 0)
    robot.receive(forward[3:])
    assert robot.wheels == (100, 100)
    robot.receive(struct.pack(">Bhh", 137, -200, 500))
    assert robot.wheels == (-153, -247)


def test_a_create_2_sleeps_after_five_minutes_in_passive_says_so_and_is_woken():
    with Emulator(room="pen", pace=0) as emulator, serial.Serial(emulator.port, 115200) as port:
        robot, said = emulator.robot, []
        emulator.on_sleep = said.append
        robot.receive(bytes([128]))
        while not said:
            emulator.step()
        assert (emulator.frames // 64, robot.mode) == (300, oi.OFF)
        port.write(bytes([128]))
        wait_until(lambda: emulator.step() or robot.mode == oi.PASSIVE)
        robot.sleep()
        emulator.step()
        emulator.wake()
        emulator.step()
        assert said == [True, False] * 2


def test_a_stream_carries_groups_and_can_be_paused():
    robot = Emulator("create1").robot
    robot.receive(bytes([128, 148, 1, 6]))
    frame = robot.frame()
    assert (frame[:3], len(frame), sum(frame) % 256) == (bytes([19, 53, 6]), 56, 0)
    robot.receive(bytes([150, 0]))
    assert robot.frame() == b""
    robot.receive(bytes([150, 1]))
    assert len(robot.frame()) == 56


@pytest.mark.parametrize("kind", ROBOTS)
@given(commands=st.lists(st.binary(max_size=6), max_size=30), opcodes=st.randoms())
def test_no_bytes_crash_it(kind, commands, opcodes):
    robot = Emulator(kind, "pen").robot
    for data in commands:
        robot.receive(bytes([128, 131, opcodes.randint(128, 173)]) + data)
        assert isinstance(robot.frame(), bytes)


def test_a_link_never_replaces_a_file(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(UserError, match="exists"), Emulator(link=tmp_path / "notes"):
        pass
    assert (tmp_path / "notes").read_text() == "mine"


def test_the_command_serves_its_port_until_it_is_ended(tmp_path):
    link = tmp_path / "robot"
    command = [sys.executable, "-m", "robotd_tools", "emulate", "--link", link, "--faults", "1e6"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == f"{link}\n"
            process.send_signal(signal.SIGUSR1)
            with serial.Serial(str(link), 115200, timeout=60) as port:
                port.write(bytes([128, 142, 35]))
                assert port.read(1) == bytes([oi.PASSIVE])
        finally:
            process.send_signal(signal.SIGTERM)
    assert (process.returncode, link.is_symlink()) == (0, False)
