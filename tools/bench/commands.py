"""Whole commands from a warm start, after one untimed run. Other sections time the rest."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from robotd_sim.emulator import Emulator
from table import row

ROBOTD = Path(sys.executable).with_name("robotd")


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([ROBOTD, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def show(what, *arguments, target="", times=9):
    seconds(*arguments)
    row(what, f"{statistics.median(seconds(*arguments) for _ in range(times)):.2f} s", target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_RUNTIME_DIR"] = folder
        show("`--help`", "--help", target="0.3 s")
        with Emulator("create2") as emulator:
            show("`stop --port`", "stop", "--port", emulator.port, target="0.3 s")
            show(
                "`doctor`, where a Create has answered", "doctor", "--port", emulator.port, times=3
            )
        for what, flags in (("`doctor --robot create2`", ["--robot=create2"]), ("`doctor`", [])):
            with Emulator("create2") as emulator:
                took_s = seconds("doctor", "--port", emulator.port, *flags)
            row(f"{what}, on a cable just plugged in", f"{took_s:.2f} s")
        run = [ROBOTD, "run", "--world=arena", f"--pub=ipc://{folder}/pub"]
        with subprocess.Popen([*run, "--state-dir=live"], stderr=subprocess.DEVNULL) as daemon:
            while subprocess.run([ROBOTD, "ctl", "status"], capture_output=True).returncode:
                assert daemon.poll() is None
            show("`ctl status`", "ctl", "status", target="0.3 s")
            daemon.terminate()
        for name, ticks in (("a minute", 640), ("8 hours", 307_200)):
            flags = [f"--state-dir={ticks}", f"--steps={ticks}", "--pace=0"]
            subprocess.run([*run, *flags], check=True, capture_output=True)
            show(f"`replay` of {name}", "replay", ticks, times=1)
            show(f"`export` of {name} as CSV", "export", ticks, "--out=log.csv", times=1)
            show(f"`export` of {name} as MCAP", "export", ticks, "--out=log.mcap", times=1)
            show(f"`report` on {name}", "report", ticks, times=1)
