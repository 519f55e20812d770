"""Frames never wait for learning. The agent here takes as long as a file tells it to."""

import os
import signal
import time
from pathlib import Path

import pytest

from daemons import Daemon, logged, robotd, wait_frames
from robotd_sim.emulator import Emulator
from waiting import wait_until


class Gated:
    """It goes forward, but finishes no tick while the file `gate` exists."""

    def __init__(self, spec, seed, gate):
        self.gate = gate

    def tick(self, signals, reward, applied, flow):
        while Path(self.gate).exists():
            Path(f"{self.gate}.reached").touch()
            time.sleep(0.001)
        return 0


@pytest.fixture
def gated(home):
    """A daemon whose agent is stuck in a tick, and its emulator, whose clock is stopped there."""
    gate, here = home / "gate", str(Path(__file__).parent)
    paths = [here, str(Path(here).parent / "support"), *os.environ.get("PYTHONPATH", "").split(":")]
    environment = os.environ | {"PYTHONPATH": ":".join(filter(None, paths))}
    agent = f'agent={{kind="{__name__}:Gated", gate="{gate}"}}'
    with Emulator(pace=0.5) as emulator:
        flags = "--port", emulator.port, "--set", agent, "--set", "robot.tick_frames=40"
        with Daemon(home, *flags, env=environment) as daemon:
            daemon.until_ticks(1)
            gate.touch()
            wait_until(Path(f"{gate}.reached").exists)
            yield daemon, emulator, gate


def test_a_bump_stops_the_wheels_while_the_agent_is_still_in_its_tick(gated):
    daemon, emulator, gate = gated
    assert emulator.wheels == (200, 200)
    bumped_at, emulator.robot.jammed = emulator.frames, True
    wait_until(lambda: emulator.wheels == (0, 0))
    assert emulator.frames - bumped_at < 20  # well before it would stand for the agent
    gate.unlink()
    daemon.until_ticks(2)
    daemon.stop()
    (bump,) = [tick for tick in logged(daemon.state, "tick") if tick["sensors"]["bump"]]
    assert (bump["action"], bump["cut"]) == (0, False)


def test_the_robot_stands_for_a_late_agent_and_the_step_still_counts(gated):
    daemon, emulator, gate = gated
    emulator.pace = 4
    wait_until(lambda: emulator.wheels == (0, 0))
    wait_frames(emulator, 200)
    assert daemon.status()["state"] == "running"
    gate.unlink()
    daemon.until_ticks(3)
    status = daemon.status()
    assert (status["link"]["reconnects"], status["timing"]["late_ticks"]) == (0, 1)
    daemon.stop()
    (late,) = [tick for tick in logged(daemon.state, "tick") if tick["waited_s"]]
    assert late["waited_s"] > 3 and not late["cut"]


def test_an_agent_that_hangs_does_not_block_sigterm(gated):
    daemon, emulator, _ = gated
    assert daemon.stop(signal.SIGTERM) == 0
    wait_until(lambda: emulator.wheels == (0, 0))
    assert "Wrote" in robotd("export", daemon.state, "--out", daemon.state / "t.csv").stdout
