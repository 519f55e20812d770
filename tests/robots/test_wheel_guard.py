"""The real daemon in a process of its own, and what becomes of the wheels when it is lost."""

import fcntl
import os
import shutil
import signal
import subprocess
import tty
from contextlib import contextmanager
from pathlib import Path

import pytest

from daemons import ROBOTD, heavy_imports
from robotd.client import Controller, NoDaemon
from robotd.robots import oi
from robotd.robots.create import Create2
from robotd.robots.guard import halt
from robotd.robots.line import Line
from robotd.robots.port import open_port
from robotd_sim.emulator import Emulator
from waiting import wait_until

FORWARD = (200, 200)


@contextmanager
def daemon(port, folder, *options):
    flags = ["--port", port, "--state-dir", folder / "state", "--pub", f"ipc://{folder}/pub"]
    with subprocess.Popen([*ROBOTD, "run", "--behaviour", "explore", *flags, *options]) as process:
        try:
            yield process
        finally:
            process.kill()


def status():
    try:
        return Controller().request("status")
    except NoDaemon:
        return {}


def at_rest(emulator):
    return emulator.wheels == (0, 0) and emulator.robot.mode == oi.PASSIVE


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_an_exit_leaves_the_robot_still_and_able_to_charge(how, tmp_path):
    with Emulator() as emulator, daemon(emulator.port, tmp_path) as process:
        wait_until(lambda: emulator.wheels == FORWARD, 200)
        process.send_signal(how)
        assert process.wait() == 0
        wait_until(lambda: at_rest(emulator))


def test_the_guard_stops_a_docking_robot_on_a_replugged_port(tmp_path):
    with Emulator(link=tmp_path / "port") as emulator, daemon(emulator.port, tmp_path) as process:
        wait_until(lambda: emulator.wheels == FORWARD, 200)
        emulator.unplug()
        emulator.plug()
        emulator.robot.charge_mah, emulator.robot.finds_dock_s = 100, 1e6
        wait_until(lambda: emulator.robot.self_driving)
        process.kill()
        wait_until(lambda: at_rest(emulator) and not emulator.robot.self_driving)


def test_a_frozen_daemon_is_stopped_for_and_obeys_a_stop_that_it_slept_through(tmp_path):
    with Emulator() as emulator, daemon(emulator.port, tmp_path) as process:
        wait_until(lambda: emulator.wheels == FORWARD, 200)
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: at_rest(emulator))
        subprocess.run([*ROBOTD, "stop", "--port", emulator.port], check=True)
        commands = set()
        emulator.each_frame = lambda: commands.add(emulator.wheels)
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: status().get("state") == "paused" and emulator.robot.mode == oi.SAFE)
        assert status()["link"]["reconnects"] >= 1
        assert commands == {(0, 0)}
        Controller().request("resume")
        wait_until(lambda: emulator.wheels != (0, 0))
        subprocess.run([*ROBOTD, "stop"], check=True)
        wait_until(lambda: emulator.wheels == (0, 0) and status()["state"] == "paused")


def test_a_robot_with_no_host_drives_on_until_it_is_told_to_stop(tmp_path):
    with Emulator("create1") as emulator:
        with open_port(emulator.port, 57600) as port:
            port.write(bytes([128, 131, 145, 0, 200, 0, 200]))
            wait_until(lambda: emulator.wheels == FORWARD)
        later = emulator.frames + 32
        wait_until(lambda: emulator.frames > later)
        assert emulator.wheels == FORWARD
        config = tmp_path / "robotd.toml"
        config.write_text(f'[robot]\nkind = "create1"\nport = "{emulator.port}"')
        assert heavy_imports("stop", "--config", config) <= {"pydantic"}
        wait_until(lambda: at_rest(emulator))


def test_the_usual_stops_load_nothing_heavy():
    with Emulator() as emulator:
        assert not heavy_imports("stop", "--port", emulator.port)
    assert not heavy_imports("stop")


@pytest.mark.parametrize("half", [[145], [145, 1], [145, 0, 200, 255], [140, 0, 16], [148, 24, 7]])
def test_a_stop_works_after_a_half_sent_command(half):
    robot, driver = Emulator().robot, Create2()
    robot.receive(bytes([128, 131, 145, 0, 200, 0, 200, *half]))
    reader, writer = os.pipe()
    halt(writer, driver.brake(), driver.release())
    robot.receive(os.read(reader, 1000))
    os.close(reader)
    os.close(writer)
    assert (robot.wheels, robot.mode) == ((0, 0), oi.PASSIVE)


@pytest.mark.skipif(
    not (shutil.which("avr-gcc") and Path("/usr/include/simavr").exists()),
    reason="needs gcc-avr, avr-libc, arduino-core-avr and libsimavr-dev",
)
def test_the_compiled_sketch_obeys_the_daemon_and_stops_without_it(tmp_path):
    firmware = Path(__file__).parents[2] / "firmware"
    subprocess.run(["make", "-C", firmware, f"OUT={tmp_path}", tmp_path / "bench"], check=True)
    board_end, host_end = os.openpty()
    tty.setraw(host_end)
    bench = [tmp_path / "bench", tmp_path / "bump_robot.elf", str(board_end)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(bench, pass_fds=[board_end], bufsize=0, **pipes) as board:
        changes = (line.split()[1:] for line in board.stdout if line.startswith(b"motors"))
        motors = (tuple(map(int, change)) for change in changes)
        with daemon(os.ttyname(host_end), tmp_path, "--robot", "line"):
            next(change for change in motors if change[:2] == (127, 127))
            board.stdin.write(b"1")
            next(change for change in motors if change[0] == -change[1] != 0)
            assert status()["bumps"] == 1
        fcntl.flock(host_end, fcntl.LOCK_EX)  # waits for the guard to have its last word
        os.write(host_end, Line().drive(400, -200))
        next(change for change in motors if change[:2] == (255, -127))
        silent_ms = next(change[2] for change in motors if change[:2] == (0, 0))
    os.close(board_end)
    os.close(host_end)
    assert 200 < silent_ms <= 300  # by the chip's own clock
