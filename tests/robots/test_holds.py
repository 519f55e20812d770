"""A hold lasts until `resume`, and nothing moves that nobody would expect. All from outside."""

import contextlib
import math
import os
import signal
import subprocess

import msgpack
import pytest
import zmq

from daemons import Daemon, logged, robotd, standing, until_moving, wait_frames, watching
from robot_rig import daemon_rig
from robot_time import in_robot_time
from robotd.body.description import MM_PER_COUNT
from robotd.client import Refused
from robotd.robots import oi
from robotd_sim.emulator import Emulator
from waiting import wait_until

SARSA = "--set", "agent.kind=sarsa"


@pytest.fixture
def emulator(home):
    with Emulator(room="pen", pace=6, link=home / "port") as emulator:
        yield emulator


@pytest.fixture
def daemon(home, emulator):
    """Not yet started."""
    daemon = Daemon(home, "--port", emulator.port)
    yield daemon
    daemon.stop(signal.SIGKILL)


def stop(*flags, **environment):
    return robotd("stop", *flags, env=os.environ | environment)


def resumes(daemon, emulator):
    daemon.request("resume")
    until_moving(emulator)


def reversed_mm(emulator):
    return -sum(emulator.robot.counts) / 2 * MM_PER_COUNT


def test_a_stop_of_a_hung_daemon_outlasts_its_kill(daemon, emulator):
    daemon.start()
    until_moving(emulator)
    daemon.process.send_signal(signal.SIGSTOP)
    assert stop("--port", emulator.port).returncode == 0
    with standing(emulator):
        daemon.restart()
    assert "robotd stop" in daemon.said()
    resumes(daemon, emulator)
    daemon.restart()
    until_moving(emulator)


@pytest.mark.parametrize("by_port", [True, False])
def test_a_stop_during_start_up_holds(daemon, emulator, by_port):
    with standing(emulator):
        daemon.launch()
        stop(*["--port", emulator.port] * by_port)
        wait_until(lambda: "Running from" in daemon.said())
    resumes(daemon, emulator)


@pytest.mark.parametrize("by_port", [True, False])
def test_a_stop_between_two_lives_outlasts_a_replug(daemon, emulator, by_port):
    daemon.start().stop(signal.SIGKILL)
    stop(*["--port", emulator.port] * by_port)
    emulator.unplug()
    emulator.plug()
    with standing(emulator):
        daemon.start()
    resumes(daemon, emulator)


def test_another_users_stop_holds_whatever_the_state_folder(home):
    with Emulator(pace=6) as emulator:
        stop("--port", emulator.port, XDG_STATE_HOME=str(home / "theirs"))
        for name in ("a", "b"):
            (home / name).mkdir()
            with standing(emulator, 0), Daemon(home / name, "--port", emulator.port):
                wait_frames(emulator, 150)


def test_a_stop_does_not_pass_to_the_next_emulator(home):
    with Emulator(pace=6) as first, Daemon(home, "--port", first.port) as daemon:
        stop("--port", first.port)
        daemon.until_state("paused")
    with Emulator(pace=6) as second, Daemon(home, "--port", second.port):
        until_moving(second)


def test_a_pause_is_never_stale(daemon, emulator):
    with zmq.Context.instance().socket(zmq.REQ) as early, standing(emulator):
        early.linger, early.rcvtimeo = 0, 60_000
        early.connect(daemon.ctl)
        early.send(msgpack.packb({"cmd": "pause"}))
        daemon.start()
        assert msgpack.unpackb(early.recv())["ok"]


@pytest.mark.parametrize("result", ["signal", "exit-code"])
def test_the_units_own_stop_halts_and_is_no_hold(daemon, emulator, result):
    daemon.start()
    until_moving(emulator)
    stop("--port", emulator.port, SERVICE_RESULT=result)  # as when the port is another daemon's
    daemon.until_ticks(10)
    daemon.stop()
    with emulator.lock:
        emulator.robot.receive(bytes([oi.Op.SAFE, oi.Op.DRIVE_DIRECT, 0, 99, 0, 99]))
    stop("--port", emulator.port, SERVICE_RESULT=result)
    wait_until(lambda: emulator.wheels == (0, 0))
    daemon.start()
    until_moving(emulator)


@pytest.mark.parametrize(
    ("state", "fault", "mended"),
    [("stuck", {"stalled": True}, {"stalled": False}), ("parked", {"dock_mm": 30}, {"dock_mm": 0})],
)
def test_giving_up_outlasts_a_restart(daemon, emulator, state, fault, mended):
    vars(emulator.robot).update(fault)
    emulator.pace = 20
    daemon.start().until_state("docked" if state == "parked" else state)
    daemon.stop(signal.SIGKILL)
    vars(emulator.robot).update(mended)
    with standing(emulator):
        assert daemon.start().first_status["state"] == state
    resumes(daemon, emulator)


def test_manual_outlasts_a_start_with_another_agent(daemon, emulator):
    daemon.start().request("behaviour", name="manual")
    with standing(emulator):
        daemon.restart(*SARSA)
        wait_frames(emulator, 150)
        daemon.restart().request("resume")
    assert daemon.status()["behaviour"] == "manual"


@pytest.mark.parametrize("cmd", [{"cmd": "pause"}, {"cmd": "behaviour", "name": "manual"}])
def test_a_hold_that_cannot_be_saved_is_not_called_ok(home, emulator, small_disk, cmd):
    disk = small_disk("size=20m,nr_inodes=64")
    with Daemon(home, "--port", emulator.port, "--state-dir", disk) as daemon:
        subprocess.run("touch filler-{1..64}", cwd=disk, shell=True, executable="bash")
        with pytest.raises(Refused, match="could not be saved"):
            daemon.request(**cmd)
        with standing(emulator):
            daemon.stop(signal.SIGKILL)
            for filler in disk.glob("filler-*"):
                filler.unlink()
            daemon.start()


def test_a_resume_while_unplugged_does_not_leave_the_dock(daemon, emulator):
    emulator.robot.dock_mm = 30
    daemon.start()
    with standing(emulator):
        emulator.unplug()
        daemon.until_state("connecting")
        daemon.request("resume")
        emulator.plug()
        wait_until(lambda: daemon.status()["state"] != "connecting")
    resumes(daemon, emulator)


def test_five_crashes_within_a_minute_make_a_hold(daemon, emulator):
    daemon.start()
    for _ in range(4):
        assert daemon.restart().first_status["state"] != "paused"
    assert "crashed 5 times" in daemon.restart().first_status["reason"]
    with standing(emulator):
        pass
    resumes(daemon, emulator)
    assert daemon.restart().first_status["state"] != "paused"


def test_manual_starts_no_manoeuvre(daemon, emulator):
    robot = emulator.robot
    with standing(emulator):
        daemon.start("--behaviour", "manual", "--set", "robot.leave_dock_at=0.5")
        for fault, state in (
            ({"cliff_mm": 1}, "cliff"),
            ({"cliff_mm": 0, "charge_mah": 100}, "parked"),
            ({"dock_mm": 30, "charge_mah": 2600}, "docked"),
        ):
            vars(robot).update(fault)
            daemon.until_state(state)
            wait_frames(emulator, 150)


def test_restarts_at_a_cliff_share_one_retreat(home):
    with in_robot_time(room="pen") as emulator:
        emulator.robot.cliff_mm = math.inf
        for _ in range(3):
            with contextlib.suppress(KeyboardInterrupt), daemon_rig(home, emulator) as r:
                r.run(300)
                raise KeyboardInterrupt  # it skips the clean exit, as a kill does
    assert 20 < reversed_mm(emulator) <= 100


def test_a_held_robot_does_not_run_its_battery_flat(daemon, emulator):
    daemon.start().request("pause")
    with standing(emulator):
        emulator.robot.charge_mah = 300
        wait_until(lambda: emulator.robot.mode == oi.PASSIVE)
    wait_until(lambda: any("battery is low" in e["text"] for e in logged(daemon.state, "event")))


def test_an_action_is_logged_as_applied_only_if_it_was_sent(home):
    """In bursts of two ticks and more, the first action chosen can never reach the robot."""
    in_force = []  # for each frame, by the light readings that it carried

    def frame():
        sent = live()
        in_force.append((tuple(emulator.physics.readings), emulator.wheels))
        return sent

    with in_robot_time(room="pen", pace=3) as emulator:
        emulator.burst, live, emulator.robot.frame = 14, emulator.robot.frame, frame
        with daemon_rig(home, emulator, agent={"kind": "random"}) as r:
            r.until_ticks(100)
    speeds = [(200, 200), (-150, 150), (150, -150)]
    ticks = [t for t in logged(home / "state", "tick") if t["action"] < 3 and not t["cut"]]
    readings = [lights for lights, _ in in_force]
    for tick in ticks:
        last = readings.index(tuple(v for name, v in tick["sensors"].items() if "light" in name))
        # The command may take a few frames to arrive.
        near = [wheels for _, wheels in in_force[max(last - 6, 0) : last + 5]]
        assert any(math.dist(wheels, speeds[tick["action"]]) < 10 for wheels in near)
    assert len(ticks) > 30


def test_a_stopped_emulators_name_can_be_used_again(home):
    with Emulator(link=home / "port") as first:
        stop("--port", first.port)
    with Emulator(link=home / "port", pace=6) as second, Daemon(home, "--port", second.port):
        with watching(second) as commands:
            wait_until(lambda: commands - {(0, 0)})
        assert second.robot.mode == oi.SAFE


def test_resuming_another_robot_in_the_same_folder_releases_only_that_one(daemon, emulator, home):
    emulator.robot.dock_mm = 30
    daemon.start().stop()
    emulator.robot.dock_mm = 0
    with Emulator(pace=6) as other:
        resumes(daemon.start("--port", other.port), other)
        daemon.stop()
    with standing(emulator):
        daemon.start()


def test_a_units_stop_with_no_port_holds_nothing(daemon, emulator):
    daemon.start().stop()
    stop(SERVICE_RESULT="exit-code")
    daemon.start()
    until_moving(emulator)


def test_leaving_manual_at_a_cliff_backs_away_from_it(daemon, emulator):
    emulator.robot.cliff_mm = 5
    daemon.start("--behaviour", "manual").until_state("cliff")
    daemon.request("behaviour", name="explore")
    daemon.until_state("running")
