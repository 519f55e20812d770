"""`robotd trial` as a process, on an emulator, with troubles staged in the middle."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from daemons import ROBOTD, standing
from robotd.client import Controller, NoDaemon
from robotd_sim.emulator.create import CAPACITY_MAH
from waiting import wait_until


class Trial:
    def __init__(self, folder, emulator, text):
        self.emulator, self.out, self.errors = emulator, Path(folder, "out"), Path(folder, "errors")
        Path(folder, "trial.toml").write_text(text)
        ctl = f"ipc://{folder}/ctl"
        self.command = [*ROBOTD, "trial", f"{folder}/trial.toml", "--port", emulator.port]
        self.command += ["--out", self.out, "--pub", f"ipc://{folder}/pub", "--ctl", ctl]
        self.request = Controller(ctl).request

    def __enter__(self):
        with self.errors.open("a") as errors:
            self.process = subprocess.Popen(self.command, stdout=errors, stderr=errors)
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def until(self, condition, timeout_s=200):
        """The first status that meets it."""

        def met():
            assert self.process.poll() is None, self.errors.read_text()
            with contextlib.suppress(NoDaemon):
                return condition(status := self.request("status")) and status

        return wait_until(met, timeout_s)

    def until_life(self, number, ticks, timeout_s=200):
        def is_there(status):
            begun = len([*self.out.glob("lives/*")]) >= number
            newest = max(self.out.glob("lives/*"), key=lambda path: path.stat().st_mtime_ns)
            mine = status["state_dir"] == str(newest)
            return begun and mine and status["ticks"] >= ticks and status["state"] == "running"

        return self.until(is_there, timeout_s)

    def kill_daemon(self):
        os.kill(pid := self.until(bool)["pid"], signal.SIGKILL)
        self.until(lambda status: status["pid"] != pid)

    def kill_and_run_again(self):
        self.__exit__()
        with standing(self.emulator, 30):
            pass
        self.__enter__()

    def drain_and_charge(self):
        robot = self.emulator.robot
        robot.finds_dock_s, robot.charge_mah = 1.0, 0.1 * CAPACITY_MAH
        self.until(lambda status: status["state"] == "docked")
        with standing(self.emulator, 60):
            pass
        robot.charge_mah = 0.96 * CAPACITY_MAH

    def finish(self, timeout_s=200):
        assert self.process.wait(timeout_s) == 0, self.errors.read_text()
