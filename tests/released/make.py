"""Make 0.1.tar.xz: state folders and results as robotd 0.1 (commit e0162f4) wrote them.

Run it with that version installed: python make.py CHECKOUT_OF_0.1
"""

import os
import signal
import sys
import tarfile
import tempfile
import time
from pathlib import Path

checkout = Path(sys.argv[1]).resolve()
sys.path.insert(0, str(checkout / "tests"))

from daemons import Daemon, robotd  # noqa: E402
from robotd_sim.emulator import Emulator  # noqa: E402

QUESTIONS = """agent.questions=[
    {name="room_ahead", cumulant="forward_mm", horizon_s=3, until="bump_any", action="forward"},
    {name="glare", cumulant="light_left", horizon_s=1}]"""
SETS = 'agent.question_sets=[{cumulants=["turn_deg"], horizons_s=[0.5, 2]}]'


def daemon_in(name, *flags):
    Path(name).mkdir()
    return Daemon(Path(name).resolve(), *flags, "--set", "tail_s=100")


def run_until(daemon, ticks):
    while daemon.status()["ticks"] < ticks:
        time.sleep(0.005)


def create2():
    """Four minutes of `auto` with questions, a checkpoint, then more ticks, a pause and a kill."""
    flags = "--set", QUESTIONS, "--set", SETS
    with Emulator(pace=20) as robot, daemon_in("create2", "--port", robot.port, *flags) as daemon:
        run_until(daemon, 2600)
        daemon.request("save")
        run_until(daemon, 2900)
        daemon.request("pause")
        time.sleep(0.5)


def taught():
    """The scripted teacher's "spin left", saved as `spin`."""
    teacher = 'world.teacher.lessons=[["spin-left", 45]]'
    flags = "--world", "arena", "--pace", 30, "--behaviour", "teach", "--set", teacher
    with daemon_in("taught", *flags) as daemon:
        run_until(daemon, 700)
        daemon.request("save", name="spin")
        daemon.stop()


def line():
    """A line robot that was left in `manual`."""
    with Emulator("line", pace=20) as robot:
        flags = "--port", robot.port, "--robot", "line"
        with daemon_in("line", *flags) as daemon:
            run_until(daemon, 500)
            daemon.request("behaviour", name="manual")
            daemon.stop()


def others():
    own = "--world", "own_classes:Corridor", "--set", "agent.kind=own_classes:TableQ"
    for name, flags in (("sarsa", ("--world", "mountain-car")), ("own", own)):
        with daemon_in(name, *flags, "--pace", 50) as daemon:
            run_until(daemon, 300)
            daemon.request("save")
            run_until(daemon, 400)
            daemon.stop(signal.SIGKILL)


def results():
    for name, steps in (("bandits", 50), ("mountain-car", 2000), ("bumps", 300)):
        flags = "--runs", 3, "--set", f"steps={steps}", "--set", "points=10"
        done = robotd("sim", name, *flags, "--out", f"results/{name}")
        assert done.returncode == 0, done.stderr


archive = Path(__file__).resolve().with_name("0.1.tar.xz")
with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "w:xz") as tar:
    os.chdir(folder)
    os.environ["XDG_RUNTIME_DIR"] = folder
    os.environ["PYTHONPATH"] = f"{os.environ.get('PYTHONPATH', '')}:{checkout / 'examples'}"
    for make in (create2, taught, line, others, results):
        make()
    for state in sorted(Path().glob("*/state")):
        tar.add(state, state.parent.name)
    tar.add("results")
