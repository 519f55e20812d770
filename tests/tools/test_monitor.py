import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from robotd.client import Controller, Event, Status, Tick, listening
from robotd_tools.monitor import panels
from robotd_tools.monitor.seen import Seen
from waiting import wait_until

ROBOTD = [sys.executable, "-m", "robotd_tools"]
COMPILE_S = 200


def daemons():
    """This test's own, whatever else runs on the machine."""
    return [*filter(listening, Path(os.environ["XDG_RUNTIME_DIR"]).glob("robotd/*.ctl"))]


def status():
    return Controller(f"ipc://{daemons()[0]}").request("status")


class Terminal:
    """A tmux server of its own, with one window of 80 by 24."""

    def __init__(self, socket):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", socket]
        self("new", "-d", "-x80", "-y24", "cat")

    def __call__(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True).stdout

    def start(self, *arguments):
        command = shlex.join([*ROBOTD, *map(str, arguments)])
        self("respawn-pane", "-k", f"{command}; echo exit status $?; cat")

    def shows(self, text, timeout_s=60):
        try:
            wait_until(lambda: text in self("capture-pane", "-p"), timeout_s)
        except AssertionError:
            pytest.fail(f"no {text!r} in:\n{self('capture-pane', '-p')}")

    def press(self, *keys, then):
        self("send", *keys)
        self.shows(then)


@pytest.fixture
def terminal():
    if not shutil.which("tmux"):
        pytest.skip("no tmux")
    tmux = Terminal(Path(os.environ["XDG_RUNTIME_DIR"], "tmux"))
    yield tmux
    tmux("kill-server")


@pytest.fixture
def spawn():
    started = []

    def start(*arguments, **options):
        started.append(subprocess.Popen([*ROBOTD, *map(str, arguments)], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_teaching_through_a_restart_then_playback_and_report(tmp_path, terminal, spawn):
    pub = f"--pub=ipc://{os.environ['XDG_RUNTIME_DIR']}/pub"
    run = ("run", "--world=arena", "--pace=10", f"--state-dir={tmp_path}", pub)
    terminal.start("monitor", pub)
    terminal.shows("WAITING for a daemon")
    daemon = spawn(*run)
    terminal.shows("bump_both", COMPILE_S)
    terminal.shows("RUNNING")

    terminal.press("g", then="GOOD +1, credited to 0.8 to 0.2 s before")
    wait_until(lambda: status()["presses"] == 1)
    terminal.press("k", "o", "n", "e", "Enter", then="Saved as one.")
    terminal.press("f", then="Forget everything")
    terminal.press("n", "p", then="PAUSED")
    assert (status()["state"], status()["saved"]) == ("paused", ["one"])
    terminal.press("w", then="Not done: cannot drive")
    terminal.press("B", then="Caps Lock")
    terminal.press("p", then="RUNNING")
    terminal.press("z", then="FROZEN")
    terminal.press("z", then="Thawed")
    assert not status()["frozen"]

    daemon.send_signal(signal.SIGSTOP)
    terminal.shows("STALE")
    daemon.kill()
    terminal.shows("DAEMON GONE")
    terminal.press("b", then="Not done: no daemon")
    daemon = spawn(*run)
    terminal.shows("RUNNING")
    terminal.press("b", then="BAD -1")
    terminal.press("m", str(status()["behaviours"].index("teach") + 1), then="Behaviour: teach")
    terminal.press("a", then="Driving by hand: left")
    wait_until(lambda: terminal("send", "a") or "YOU DRIVE" in terminal("capture-pane", "-p"))
    wait_until(lambda: "YOU DRIVE" not in terminal("capture-pane", "-p"))
    assert status()["shown_s"] > 0
    terminal.press("l", "o", "n", "e", "Enter", then="Loaded one.")
    terminal.press("f", "y", then="Forgotten.")
    terminal.press("q", then="exit status 0")
    terminal.start("monitor", f"--ctl=ipc://{daemons()[0]}")
    terminal.shows("RUNNING")
    daemon.terminate()
    terminal.shows("DAEMON GONE")
    daemon.wait()

    terminal.start("monitor", tmp_path)
    terminal.shows(" LOG ")
    terminal.press("p", then="HELD")
    terminal.press(*"j" * 200, then="END OF LOG")

    assert spawn("report", tmp_path).wait() == 0
    night = json.loads((tmp_path / "summary.json").read_text())
    assert [stop["state"] for stop in night["stops"]] == ["paused", "daemon gone", "daemon stopped"]
    assert (night["praise"], night["blame"]) == (1, 1)


def test_the_demo_without_a_terminal(tmp_path, spawn):
    options = ("--steps=600", "--pace=30", "--behaviour=explore", f"--state-dir={tmp_path}")
    demo = spawn("demo", *options, stdout=subprocess.PIPE, text=True)
    last = demo.communicate()[0].splitlines()[-1]
    assert demo.returncode == 0
    assert "explore" in last and "bump_left" in last and "bumps per metre" in last
    assert not daemons()

    assert spawn("report", tmp_path).wait() == 0
    night = json.loads((tmp_path / "summary.json").read_text())
    assert night["bumps"] > 0 and night["distance_m"] > 1
    assert (tmp_path / "figures/predictions.svg").exists()


def test_the_demo_in_a_terminal(terminal):
    terminal.start("demo")
    terminal.shows("RUNNING", COMPILE_S)
    terminal.shows("Room")
    terminal.press("t", then="3×")
    wait_until(lambda: status()["ticks"] > 10)
    terminal.press("C-c", then="exit status 0")
    assert not daemons()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP])
def test_the_demo_leaves_no_daemon(tmp_path, spawn, monkeypatch, ending):
    monkeypatch.setenv("TMPDIR", os.environ["XDG_RUNTIME_DIR"])
    demo = spawn("demo", stdout=subprocess.PIPE, text=True)
    assert any("RUNNING" in line for line in demo.stdout) and daemons()
    demo.send_signal(ending)
    wait_until(lambda: not daemons())


def test_the_demo_passes_on_a_bad_setting(spawn):
    demo = spawn("demo", "--set=agent.behavior=teach", stderr=subprocess.PIPE, text=True)
    assert "Did you mean behaviour?" in demo.communicate()[1]
    assert demo.returncode


def rolling(ticks, bump_every):
    """A robot that goes 20 mm a tick, and whose prediction rises to each bump."""
    seen = Seen()
    seen.take(Status(0, 0, "running", 0, {"tick_s": 0.1, "actions": ["forward"]}))
    for n in range(1, ticks + 1):
        sensors = {"bump_left": n % bump_every == 0, "forward_mm": 20}
        predictions = {"bump_left": ((n - 1) % bump_every + 1) / bump_every}
        seen.take(Tick(n, 0, n, 0, 0, 0.0, False, sensors, predictions, {}))
    return seen


def text(lines):
    return ["".join(piece for piece, _ in line) for line in lines]


def test_a_prediction_is_drawn_over_its_bump_and_a_press_over_its_stretch():
    seen = rolling(20, bump_every=16)
    seen.take(Event(0, 0, "press", "", {"value": 1, "credited_s": [0.2, 0.8]}))
    lines = panels.traces(seen, 22, 3)
    assert text(lines) == [
        "bump_left      ▁▂▄▆╻  ",
        "0.25        ▃▅▇█████▃▅",
        "action      ↑↑↑↑↑↑↑↑↑+",
    ]
    assert ("↑↑↑↑", "bold reverse green") in lines[-1]


def test_a_continuous_action_is_shown_as_its_outputs():
    seen = Seen()
    spec = {"tick_s": 0.1, "actions": ["stop"], "outputs": {"left": [-9, 9], "right": [-9, 9]}}
    seen.take(Status(0, 0, "running", 0, spec))
    outputs = {"left": -9.0, "right": 9.0}
    seen.take(Tick(1, 0, 1, 0, 0, 0.0, False, {}, {}, {}, outputs, outputs, continuous=True))
    left, right, _ = text(panels.actions(seen, 27, 5))
    assert ("left" in left, left.count("━")) == (True, 0)
    assert ("right" in right, right.count("━")) == (True, 10)


def test_a_long_watch_keeps_true_rates_in_bounded_memory():
    seen = rolling(50_000, bump_every=25)
    assert panels.learning_curves(seen, 30)["bumps per metre"] == pytest.approx([2] * 30, abs=0.05)
    assert len(seen.history) <= 2000
