"""Signals that other programs send."""

import threading
from contextlib import contextmanager, suppress

import pytest

from daemons import Daemon, live, logged, robotd, standing, stepped, until_moving
from robotd.client import Refused
from robotd_sim.emulator import Emulator
from waiting import wait_until

SIGNALS = "--set", "signals={lamp=[0, 1], noise=[-5, 5]}"
LIT = "--set", 'agent.questions=[{name="lit", cumulant="lamp", horizon_s=0.01}]'


@contextmanager
def sending(daemon, **values):
    done = threading.Event()

    def send():
        while not done.wait(0.05):
            with suppress(Refused):
                daemon.request("signal", values=values)

    (thread := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_the_robot_drives_only_while_every_signal_is_fresh(home):
    with Emulator(pace=8) as emulator:
        daemon = Daemon(home, "--port", emulator.port, *SIGNALS, *LIT)
        with standing(emulator, 0), daemon, sending(daemon, lamp=0.7):
            wait_until(lambda: daemon.status()["reason"] == "no recent value of noise")
            assert (daemon.status()["state"], daemon.status()["ticks"]) == ("waiting", 0)
        with daemon:
            with sending(daemon, lamp=0.7, noise=2):
                until_moving(emulator)
                daemon.until_ticks(20)
            daemon.until_state("waiting")
            with standing(emulator):
                assert daemon.stop() == 0
    last = logged(daemon.state, "tick")[-1]
    assert (last["sensors"]["lamp"], last["sensors"]["noise"]) == (0.7, 2)
    assert "came out identical" in robotd("replay", daemon.state).stdout


def test_an_outside_signal_can_be_predicted(home):
    agent = {"kind": "robot", "questions": [{"name": "lit", "cumulant": "lamp", "horizon_s": 0.01}]}
    with stepped(home, agent=agent, signals={"lamp": (0, 1), "noise": (-5, 5)}) as daemon:
        while daemon.steps < 200:
            daemon.outside.take({"lamp": 0.7, "noise": 2})
            daemon.between_ticks()
            live(daemon, 1)
    assert logged(home, "tick")[-1]["predictions"]["lit"] == pytest.approx(0.7, abs=0.15)


def test_ctl_sends_signals_and_bad_ones_are_refused_whole(home):
    with Daemon(home, "--world", "arena", *SIGNALS) as daemon:
        for words, message in (
            (["lamp=1", "noise=1", "lmap=1"], "Did you mean lamp?"),
            (["lamp=nan", "noise=1"], "finite numbers"),
            (["lamp"], "finite numbers"),
        ):
            assert message in robotd("ctl", "signal", *words).stderr
        assert not daemon.status()["ticks"]
        assert robotd("ctl", "signal", "lamp=1e12", "noise=-0.5").returncode == 0
        (tick, *_) = wait_until(lambda: logged(daemon.state, "tick"))
    assert (tick["sensors"]["lamp"], tick["sensors"]["noise"]) == (1, -0.5)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("{turn_deg=[0, 1]}", "name is taken"),
        ("{bump_any=[0, 1]}", "name is taken"),
        ("{a=[1, 1]}", "low under high"),
    ],
)
def test_a_bad_declaration_is_explained(home, table, message):
    done = robotd(
        "run", "--world", "arena", "--set", f"signals={table}", "--pub", f"ipc://{home}/p"
    )
    assert (done.returncode, message in done.stderr) == (2, True)
