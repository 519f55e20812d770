"""The monitor's share of a core, in tmux, watching a robot in real time."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from table import row

ROBOTD = [sys.executable, "-m", "robotd_tools"]
WATCH_S = 12


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def watch(folder, columns, rows):
    def tmux(*arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/tmux{columns}", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    monitor = shlex.join(["exec", *ROBOTD, "monitor", f"--pub=ipc://{folder}/pub"])
    pid = int(tmux("new", "-dPF#{pane_pid}", f"-x{columns}", f"-y{rows}", monitor))
    try:
        deadline = time.monotonic() + 200
        while "RUNNING" not in tmux("capture-pane", "-p"):
            assert time.monotonic() < deadline, "the daemon did not start"
            time.sleep(0.2)
        time.sleep(columns / 10)  # until the traces fill the screen
        before = cpu_s(pid)
        time.sleep(WATCH_S)
        share = (cpu_s(pid) - before) / WATCH_S
    finally:
        tmux("kill-server")
    row(f"The monitor at {columns}x{rows}", f"{share:.1%} of a core", "under 10%")


with tempfile.TemporaryDirectory() as folder:
    places = [f"--state-dir={folder}", f"--pub=ipc://{folder}/pub"]
    with subprocess.Popen(
        [*ROBOTD, "run", "--world=arena", "--behaviour=explore", *places],
        stderr=subprocess.DEVNULL,
        env=os.environ | {"XDG_RUNTIME_DIR": folder},
    ) as daemon:
        try:
            watch(folder, 80, 24)
            watch(folder, 240, 60)
        finally:
            daemon.terminate()
