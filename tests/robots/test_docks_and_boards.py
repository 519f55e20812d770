"""Batteries, docks, boards and clocks, as their owners have reported them."""

import os

import pytest
from mcap.reader import make_reader

from daemons import Daemon, logged, patched, robotd, standing, until_moving, wait_frames
from robot_rig import rig
from robot_time import in_robot_time
from robotd.body.signals import BACK
from robotd.robots import doctor, oi, stop
from robotd.robots.line import Line
from robotd_sim.emulator import Emulator
from waiting import wait_until


def staged(kind="create2", pace=6, **robot):
    emulator = Emulator(kind, "pen", pace=pace)
    vars(emulator.robot).update(robot)
    return emulator


def test_a_flat_battery_does_not_read_as_full(home):
    flat = {"dock_mm": 30, "charges": False, "charge_mah": 0, "wraps_when_flat": True}
    with in_robot_time(room="pen") as emulator:
        vars(emulator.robot).update(flat)
        found = doctor.examine(emulator.port, None, None, home, None)
        assert (False, "battery", "0%") in [(ok, topic, text[:2]) for ok, topic, text in found]
    with staged(**flat) as emulator:
        flags = "--port", emulator.port, "--set", "robot.leave_dock_at=0.5"
        with Daemon(home, *flags) as daemon:
            with standing(emulator, 300):
                assert daemon.status()["battery"]["charge"] == 0
            daemon.until_state("docked")


def test_a_dock_on_which_safe_will_not_hold_is_tried_three_times(home):
    flags = "--set", "robot.leave_dock_at=0.5"
    with staged(dock_mm=30, dock_trips_safe=True) as emulator:
        with Daemon(home, "--port", emulator.port, *flags) as daemon:
            wait_until(lambda: "would not hold on this dock" in daemon.said())
            links = 1 + daemon.status()["link"]["reconnects"]  # each has its own tries
            wait_frames(emulator, 2)
            tries = emulator.robot.heard[oi.Op.SAFE]
            daemon.restart()
            wait_frames(emulator, 300)
        assert 3 <= emulator.robot.heard[oi.Op.SAFE] == tries <= 3 * links
        assert emulator.robot.mode == oi.PASSIVE


@pytest.mark.parametrize("command", ["stop", "doctor"])
def test_a_mega_gets_nothing_until_it_has_spoken(home, command):
    with in_robot_time("line", "pen") as emulator:
        heard, receive = [], emulator.robot.receive
        emulator.robot.receive = lambda data: heard.append(emulator.frames) or receive(data)
        emulator.damage = lambda frame: frame * bool(heard)  # a board that waits to be spoken to
        if command == "stop":
            stop.stop_and_hold(Line(), emulator.port, Line.baud, guessed=False)
        else:
            found = doctor.examine(emulator.port, "line", None, home, None)
            assert all(ok is not False for ok, _, _ in found)
        emulator.step()
    assert heard[0] * emulator.physics.frame_s >= 2


def test_nothing_ends_a_docked_robots_charging(home):
    with staged("create1", dock_mm=30, safe_ends_charging=True, charge_mah=1000) as emulator:
        flags = "--robot", "create1", "--port", emulator.port
        robotd("stop", *flags)
        robotd("doctor", *flags)
        with Daemon(home, *flags) as daemon:
            robotd("stop", *flags)
            daemon.restart().stop()
            wait_frames(emulator, 30)
            assert not emulator.robot.heard[oi.Op.SAFE]
            emulator.robot.charges = False
            daemon.start()
            wait_until(lambda: "is not charging" in daemon.said())


def test_a_stop_halts_a_robot_that_is_cleaning():
    with staged() as emulator:
        emulator.robot.receive(bytes([oi.Op.START, oi.Op.CLEAN]))
        until_moving(emulator)
        robotd("stop", "--port", emulator.port)
        wait_until(lambda: not emulator.robot.self_driving)


def test_a_robot_that_listens_briefly_after_a_pulse_is_woken(home):
    """A pseudo-terminal has no RTS wire, so a named pipe stands in for it."""
    os.mkfifo(home / "rts")
    wire = os.open(home / "rts", os.O_RDWR | os.O_NONBLOCK)
    code = f"""
import serial
def set_rts(port, level):
    open({str(home / "rts")!r}, "wb", 0).write(b".")
serial.Serial.rts = property(lambda port: True, set_rts)
"""

    def feel_pulses():
        try:
            os.read(wire, 99)
        except BlockingIOError:
            return
        emulator.robot.pulse()

    with staged(dock_mm=30) as emulator:
        emulator.each_frame = feel_pulses
        with Daemon(home, "--port", emulator.port, env=patched(home, code)) as daemon:
            emulator.robot.sleep()
            daemon.until_state("connecting")
            wait_until(lambda: daemon.status()["state"] == "docked")
    os.close(wire)


def test_a_slow_board_keeps_the_limit_in_real_millimetres_and_is_told_of():
    frame_hz, backed_mm = 29, 0.0
    with rig("line", emulation={"pace": frame_hz / 64}) as r:
        r.action = BACK
        for _ in range(6 * frame_hz):
            backed_mm -= sum(r.commands(1)[0]) / 2 / frame_hz
        assert "29 frames a second" in r.said
    assert 50 < backed_mm <= 100


def test_a_frame_rate_that_is_set_too_low_is_told_of():
    with rig("line", emulation={"pace": 1}, frame_hz=20) as r:
        r.until(lambda: "Correct robot.frame_hz" in r.said)


def test_a_caster_sensor_that_dies_does_not_keep_the_robot_stuck():
    with rig(robot={"stasis": 0}) as r:
        readings = iter([1])
        r.emulator.each_frame = lambda: setattr(r.robot, "stasis", next(readings, 0))
        r.run(600)
        assert "freeing" not in r.states

        readings = iter([1] * 64)  # now it is trusted, and its death looks just like slip
        r.until_state("stuck")
        r.resume()
        r.run(1800)
        assert r.states.count("stuck") == 1


def test_a_clock_that_steps_back_changes_no_order(home):
    slow = "import time\nclock = time.time\ntime.time = lambda: clock() - 1800"
    flags = "run", "--world", "arena", "--pace", 0, "--steps", 20, "--pub", f"ipc://{home}/pub"
    for environment in (None, patched(home, slow)):
        assert robotd(*flags, "--state-dir", home / "s", env=environment).returncode == 0
    assert "-1 day" not in robotd("report", home / "s", "--out", home / "report").stdout
    robotd("export", home / "s", "--out", home / "night.mcap")
    with (home / "night.mcap").open("rb") as file:
        order = [message.data for _, _, message in make_reader(file).iter_messages("tick")]
    ages = [int(data.partition(b'"ticks":')[2].partition(b",")[0]) for data in order]
    assert ages == [tick["ticks"] for tick in logged(home / "s", "tick")]


def test_the_dock_is_sought_from_passive(home):
    with staged(charge_mah=2000, finds_dock_s=1) as emulator:
        modes, receive = [], emulator.robot.receive

        def hear(data):
            modes.extend([emulator.robot.mode] * (data[-1] == oi.Op.SEEK_DOCK))
            return receive(data)

        emulator.robot.receive = hear
        with Daemon(home, "--port", emulator.port) as daemon:
            until_moving(emulator)
            emulator.robot.charge_mah = 100
            wait_until(lambda: modes)
            assert modes[0] == oi.PASSIVE
            daemon.until_state("docked")


def test_a_service_with_the_wrong_robot_falls_silent(home):
    with staged("create1") as emulator:
        failed = robotd("run", "--port", emulator.port, "--pub", f"ipc://{home}/pub")
        heard = []
        emulator.robot.baud = 115200  # so that what is sent can be seen
        emulator.robot.receive = lambda data: heard.append(data) or b""
        robotd("stop", "--port", emulator.port, env=os.environ | {"SERVICE_RESULT": "exit-code"})
        wait_frames(emulator, 10)
    assert not heard
    assert failed.returncode == 2  # which the unit does not restart after
