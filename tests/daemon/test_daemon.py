"""The daemon as a process, on the emulator's pseudo-terminal and in simulated worlds."""

import asyncio
import itertools
import json
import os
import runpy
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import msgpack
import pytest
import zmq

from daemons import Daemon, heavy_imports, logged, robotd
from robotd.client import Controller, Gap, NoDaemon, Questions, Refused, Subscriber, Tick, typed
from robotd.daemon.keys import make_key
from robotd.daemon.log.replay import reproduce
from robotd.errors import UserError
from robotd_sim.emulator import Emulator
from waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def folder():
    """Short enough for a socket's path."""
    return Path(os.environ["XDG_RUNTIME_DIR"])


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    folder = tmp_path_factory.mktemp("d")
    sets = "agent.question_sets=[{horizons_s=[1, 2]}]"
    environment = os.environ | {"XDG_RUNTIME_DIR": str(folder)}
    with Daemon(folder, "--world", "arena", "--pace", 10, "--set", sets, env=environment) as daemon:
        yield daemon


def plain_socket(endpoint):
    line = zmq.Context.instance().socket(zmq.REQ)
    line.linger, line.rcvtimeo = 0, 60_000
    line.connect(endpoint)
    return line


def next_tick(subscriber, condition=lambda tick: True):
    return next(filter(condition, subscriber.ticks()))


def test_a_robot_drives_learns_and_stays_paused_through_a_kill(folder):
    with (
        Emulator(pace=4) as emulator,
        Daemon(folder, "--port", emulator.port) as daemon,
        daemon.subscribe("tick") as subscriber,
    ):
        tick = next_tick(subscriber, lambda tick: tick.ticks > 30)
        assert {"bump_left", "light_right"} <= set(tick.sensors)
        assert 0 <= tick.predictions["bump_both"] <= 1
        assert daemon.request("pause")["state"] == "paused"
        ticks = daemon.until_logged()
        daemon.stop(signal.SIGKILL)

        with plain_socket(daemon.ctl) as late:
            late.send(msgpack.packb({"cmd": "resume"}))
            status = daemon.start().first_status
            assert "not running" in msgpack.unpackb(late.recv())["error"]
        assert (status["state"], status["ticks"]) == ("paused", ticks)
        assert emulator.wheels == (0, 0)

        daemon.request("resume")
        wait_until(lambda: emulator.wheels != (0, 0) and daemon.status()["ticks"] > ticks)
        assert robotd("stop", "--port", emulator.port).returncode == 0
        wait_until((daemon.state / "paused").exists)
        assert daemon.stop() == 0
    replayed = reproduce(daemon.state)
    assert replayed.ticks > ticks
    assert replayed.checkpoints and not replayed.differences and not replayed.skipped


def test_the_log_holds_what_was_published(arena):
    with arena.subscribe("tick") as subscriber:
        tick = next_tick(subscriber)
    found = wait_until(lambda: [t for t in logged(arena.state, "tick") if t["seq"] == tick.seq])
    assert typed("tick", found[0]) == tick


def test_a_drive_overrides_the_agent_and_expires(arena):
    arena.request("behaviour", name="manual")
    names = arena.status()["actions"]
    with arena.subscribe("tick") as subscriber:
        next_tick(subscriber)
        arena.request("drive", action="left")
        next_tick(subscriber, lambda tick: names[tick.action] == "left")
        next_tick(subscriber, lambda tick: names[tick.action] == "stop")
    arena.request("behaviour", name="auto")


def test_ctl_finds_the_daemon_and_a_press_is_acknowledged(arena, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(arena.state.parent))
    assert json.loads(robotd("ctl", "reward", "-1").stdout)["credited_s"] == [0.2, 0.8]
    wait_until(lambda: any(event.get("value") == -1 for event in logged(arena.state, "event")))
    refused = robotd("ctl", "reward", "nan")
    assert refused.returncode == 1
    assert "finite number" in refused.stderr


def test_ctl_loads_nothing_heavy():
    assert "no daemon is running" in robotd("ctl", "status").stderr
    assert heavy_imports("ctl", "status") <= {"pydantic"}


def test_sockets_are_for_the_owner_and_group(arena):
    for endpoint in (arena.ctl, arena.status()["ctl"]):
        assert stat.S_IMODE(Path(endpoint.removeprefix("ipc://")).stat().st_mode) == 0o660


def test_a_question_set_has_its_own_topic(arena):
    with arena.subscribe("questions") as subscriber:
        message = next(m for m in subscriber if isinstance(m, Questions) and m.names)
    assert len(message.names) == len(message.predictions) > 10


def test_requests_sent_to_a_frozen_daemon_are_not_carried_out(arena):
    arena.process.send_signal(signal.SIGSTOP)
    with plain_socket(arena.ctl) as late:
        late.send(msgpack.packb({"cmd": "forget"}))
        with pytest.raises(NoDaemon):
            Controller(arena.ctl, timeout_s=2.1).request("behaviour", name="pavlov")
        arena.process.send_signal(signal.SIGCONT)
        assert not msgpack.unpackb(late.recv())["ok"]
    assert arena.status()["behaviour"] != "pavlov"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--state-dir", "{state}"], "another daemon is using the state folder"),
        (["--pub", "{pub}"], "already in use"),
        (["--ctl", "ipc://{errors}"], "already in use"),
        (["--ctl", "tcp://127.0.0.1:*"], "robotd keys"),
        (["--set", "agent.alhpa=1"], "Did you mean alpha?"),
        (["--set", "log_cap=1"], "Did you mean log_cap_mb?"),
        (["--port", "/dev/null"], "both a robot and a simulated world"),
    ],
)
def test_a_second_daemon_is_refused_and_harms_nothing(arena, flags, message):
    flags = [flag.format(**vars(arena)) for flag in flags]
    refused = robotd("run", "--world", "arena", "--steps", 1, *flags)
    assert message in refused.stderr
    assert refused.returncode and "Traceback" not in refused.stderr
    assert arena.errors.is_file() and arena.status()["ok"]


def test_it_never_simulates_by_surprise():
    refused = robotd("run")
    assert refused.returncode == 2
    assert "--port" in refused.stderr


def test_over_tcp_only_allowed_keys_get_in(folder):
    with socket.socket() as one, socket.socket() as other:
        for each in (one, other):
            each.bind(("127.0.0.1", 0))
        ctl, pub = (f"tcp://127.0.0.1:{each.getsockname()[1]}" for each in (one, other))
    key, revoked = make_key(folder / "keys", "laptop"), make_key(folder / "keys", "lost")
    (folder / "keys" / "allowed" / "lost.key").unlink()
    with pytest.raises(UserError, match="already has a key"):
        make_key(folder / "keys", "laptop")
    sets = ["--set", f"keys={folder}/keys", "--set", "encrypt_pub=true"]
    daemon = Daemon(folder, "--world", "arena", "--ctl", ctl, "--pub", pub, *sets)
    daemon.request = Controller(ctl, key).request
    with daemon, Subscriber(pub) as stranger, Subscriber(pub, key=key) as friend:
        for wrong in (None, revoked):
            with pytest.raises(NoDaemon):
                Controller(ctl, wrong, timeout_s=0.3).request("pause")
        assert Controller().request("status")["state"] == "running"
        assert next_tick(friend)
        assert stranger.receive(0) is None


def test_the_subscriber_reports_gaps_and_restarts(folder):
    with zmq.Context.instance().socket(zmq.XPUB) as daemon:
        daemon.bind(f"ipc://{folder}/pub")
        with Subscriber(f"ipc://{folder}/pub", ("tick",)) as subscriber:
            daemon.recv()
            for started, seq in ((1, 5), (1, 6), (1, 9), (2, 10)):
                fields = {"v": 1, "started": started, "seq": seq}
                daemon.send_multipart([b"tick", msgpack.packb(fields)])
            seen = [m.seq if isinstance(m, Tick) else m for m in itertools.islice(subscriber, 6)]
    assert seen == [5, 6, Gap("tick", 2), 9, Gap("tick", None), 10]


def test_the_client_works_under_asyncio(arena):
    async def watch():
        with pytest.raises(Refused, match="Did you mean pause"):
            await Controller(arena.ctl).ask("paws")
        with arena.subscribe("tick") as subscriber:
            messages = aiter(subscriber)
            return [await anext(messages) for _ in range(3)]

    first, _, third = asyncio.run(watch())
    assert third.seq == first.seq + 2


def first_line(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        line = process.stdout.readline()
        process.kill()
    return line


def test_the_python_example(arena):
    assert "bump_left" in first_line([sys.executable, EXAMPLES / "subscriber.py", arena.pub])


def test_the_c_example(arena, tmp_path):
    query = ["pkg-config", "--cflags", "--libs", "libzmq", "msgpack"]
    flags = shutil.which("pkg-config") and subprocess.run(query, capture_output=True).stdout
    if not flags:
        pytest.skip("needs pkg-config, libzmq3-dev and libmsgpack-dev")
    program = tmp_path / "subscriber"
    subprocess.run(["cc", EXAMPLES / "subscriber.c", "-o", program, *flags.split()], check=True)
    assert "bump_left" in first_line([program, arena.pub])


def test_the_live_plot(arena, monkeypatch):
    import matplotlib.pyplot as plt

    def close_once_drawn(seconds):
        if all(len(axis.lines[0].get_xdata()) > 3 for axis in axes()):
            drawn.extend(axis.get_ylabel() for axis in axes())
            plt.close()

    plt.switch_backend("agg")
    axes, drawn = lambda: plt.gcf().axes, []
    monkeypatch.setattr(plt, "pause", close_once_drawn)
    monkeypatch.setattr(sys, "argv", ["live_plot.py", arena.pub])
    runpy.run_path(str(EXAMPLES / "live_plot.py"), run_name="__main__")
    assert drawn == ["bump_left", "bump_right", "bump_both"]
