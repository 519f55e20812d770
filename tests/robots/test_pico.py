"""firmware/pico/main.py under MicroPython, on a pseudo-terminal. Only `machine` is mocked."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import termios
import tty
from pathlib import Path

import pytest

from daemons import Daemon, logged
from robotd.robots.line import Line, encode
from waiting import wait_until

pytestmark = pytest.mark.skipif(not shutil.which("micropython"), reason="needs micropython")
TESTS = Path(__file__).parents[1]
FIRMWARE = TESTS.parent / "firmware" / "pico" / "main.py"
STILL, HALF, FULL = (0, 0), 32767, 65535


class Pico:
    def __init__(self, folder, host, process):
        self.folder, self.host, self.process = folder, host, process

    def changes(self):
        return [tuple(map(int, line.split())) for line in (self.folder / "duties").open()]

    def motors(self):
        """Signed duties, left and right."""
        duties = dict.fromkeys(range(8, 12), 0) | {pin: duty for pin, duty, _ in self.changes()}
        return duties[8] - duties[9], duties[10] - duties[11]

    def drive(self):
        """Until it has been seen to move, however slowly this test runs."""
        command = Line().drive(900, -200)
        wait_until(lambda: os.write(self.host, command) and self.motors() == (FULL, -HALF))


@contextlib.contextmanager
def running(folder, firmware=FIRMWARE):
    (folder / "duties").touch()
    board, host = os.openpty()
    tty.setraw(host)
    environment = os.environ | {"PICO": str(folder), "MICROPYPATH": str(TESTS / "support" / "pico")}
    command = ["micropython", firmware]
    with subprocess.Popen(command, stdin=board, stdout=board, env=environment) as process:
        try:
            yield Pico(folder, host, process), board
        finally:
            process.kill()
            os.close(board)
            os.close(host)


def with_the_suggested_sensor(folder):
    edited = folder / "main.py"
    edited.write_text(re.sub(r"# (SENSORS = .*)\nSENSORS = \[\]", r"\1", FIRMWARE.read_text()))
    return edited


def test_it_states_itself_obeys_the_daemon_and_reports_its_switches(home):
    with running(home, with_the_suggested_sensor(home)) as (pico, _):
        flags = "--robot", "line", "--port", os.ttyname(pico.host), "--behaviour", "explore"
        with Daemon(home, *flags) as daemon:
            wait_until(lambda: pico.motors() == (HALF, HALF))
            (home / "2").touch()
            wait_until(lambda: pico.motors()[0] > 0 > pico.motors()[1])  # away from the left
            status = daemon.status()
            assert (status["bumps"], status["tick_s"]) == (1, 0.1)
            daemon.stop()
        wait_until(lambda: pico.motors() == STILL)
    sensors = logged(daemon.state, "tick")[-1]["sensors"]
    assert (sensors["bump_left"], sensors["bump_right"], sensors["light"]) == (1, 0, 12345)


def test_the_motors_time_out_even_while_the_program_waits_to_write(home):
    with running(home) as (pico, board):
        pico.drive()
        termios.tcflow(board, termios.TCOOFF)  # as when the host stops reading
        wait_until(lambda: pico.motors() == STILL)
        started_ms, stopped_ms = [ms for pin, _, ms in pico.changes() if pin == 8][-2:]
    assert stopped_ms - started_ms > 200


def test_noise_and_broken_lines_move_nothing(home):
    with running(home) as (pico, _):
        wait_until(pico.changes)
        good = Line().drive(200, 200)
        wrong = [good.replace(b"2", b"3", 1), good[:-3] + b"\n", b"\xff\xfe*\x80\n", b"9" * 300]
        wrong += map(encode, ["D 200", "D 200 x", "D 1 2 3", "F 200 200", ""])
        os.write(pico.host, b"".join(wrong) + encode("H").replace(b"\n", b"\r\n"))
        driver = Line()
        (frame, *_) = wait_until(lambda: driver.read(os.read(pico.host, 4096)))
        assert (driver.frame_hz, driver.wheel_base_mm, driver.bad_frames) == (50, 120, 0)
        assert not frame.bump_left and {duty for _, duty, _ in pico.changes()} == {0}


@pytest.mark.parametrize("end", ["ctrl-c", "error"])
def test_the_motors_stop_when_the_program_ends(home, end):
    with running(home, with_the_suggested_sensor(home)) as (pico, _):
        pico.drive()
        (home / "26").touch() if end == "error" else pico.process.send_signal(signal.SIGINT)
        assert pico.process.wait(60)
        assert pico.motors() == STILL
