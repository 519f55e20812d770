"""Frames never wait for learning. The agent here takes as long as a file tells it to."""

import os
import signal
import time
from pathlib import Path

import pytest

from daemons import Daemon, logged, robotd
from robot_rig import daemon_rig
from robot_time import in_robot_time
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


def agent(gate):
    return {"kind": f"{__name__}:Gated", "gate": str(gate)}


@pytest.fixture
def gated(home):
    """A daemon whose agent has just got stuck in a tick, and what lets it finish."""
    gate = home / "gate"

    def let_go():
        gate.unlink()
        wait_until(lambda: r.daemon.between_ticks() or not r.daemon.agent_thread.busy)
        r.patience_s = None

    with (
        in_robot_time() as emulator,
        daemon_rig(home, emulator, agent=agent(gate), robot={"tick_frames": 40}) as r,
    ):
        r.until_ticks(1)
        gate.touch()
        r.patience_s = 0
        r.until(lambda: r.daemon.agent_thread.busy)
        yield r, let_go


def ticks_once_logged(r, more):
    r.until_ticks(more)
    r.daemon.finish()
    return logged(r.daemon.store.folder, "tick")


def test_a_bump_stops_the_wheels_while_the_agent_is_still_in_its_tick(gated):
    r, let_go = gated
    assert r.commands(1) == [(200, 200)]
    r.robot.jammed = True
    assert r.commands(2) == [(200, 200), (0, 0)]
    let_go()
    (bump,) = [tick for tick in ticks_once_logged(r, 2) if tick["sensors"]["bump"]]
    assert (bump["action"], bump["cut"]) == (0, False)


def test_the_robot_stands_for_a_late_agent_and_the_step_still_counts(gated):
    r, let_go = gated
    assert r.commands(240) == [(200, 200)] * 40 + [(0, 0)] * 200
    assert r.state == "running"
    let_go()
    (late,) = [tick for tick in ticks_once_logged(r, 3) if tick["waited_s"]]
    assert late["waited_s"] > 3 and not late["cut"]
    status = r.daemon.status()
    assert (status["link"]["reconnects"], status["timing"]["late_ticks"]) == (0, 1)


def test_an_agent_that_hangs_blocks_neither_frames_nor_requests_nor_sigterm(home):
    gate, here = home / "gate", Path(__file__).parent
    paths = [here, here.parent / "support", *os.environ.get("PYTHONPATH", "").split(":")]
    environment = os.environ | {"PYTHONPATH": ":".join(map(str, filter(None, paths)))}
    flags = [f"--set=agent.{key}={value}" for key, value in agent(gate).items()]
    with (
        Emulator(pace=4) as emulator,
        Daemon(home, "--port", emulator.port, *flags, env=environment) as daemon,
    ):
        daemon.until_ticks(1)
        gate.touch()
        wait_until(Path(f"{gate}.reached").exists)
        frames = daemon.status()["link"]["frames"]
        wait_until(lambda: daemon.status()["link"]["frames"] > frames + 100)
        wait_until(lambda: emulator.wheels == (0, 0))
        assert daemon.stop(signal.SIGTERM) == 0
    assert "Wrote" in robotd("export", daemon.state, "--out", daemon.state / "t.csv").stdout
