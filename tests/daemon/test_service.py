"""The systemd unit, its installer, and the daemon's side of the notify protocol."""

import os
import re
import shutil
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from daemons import Daemon, robotd
from robotd.agent.kinds import agent_settings
from robotd.daemon.settings import DaemonSettings
from robotd.robots.settings import SerialSettings
from robotd.settings import check

SYSTEMD = Path(__file__).parents[2] / "systemd"


def install(root):
    done = robotd("install", env=os.environ | {"DESTDIR": str(root)})
    assert done.returncode == 0, done.stderr
    return root / "etc" / "systemd" / "system" / "robotd.service"


def test_installing_again_keeps_the_users_settings(tmp_path):
    unit = install(tmp_path)
    settings = tmp_path / "etc" / "robotd" / "robotd.toml"
    settings.write_text("seed = 1")
    install(tmp_path)
    assert settings.read_text() == "seed = 1"
    path = re.search('PATH=(.*)"', Path(f"{unit}.d", "python.conf").read_text())[1]
    assert shutil.which("robotd", path=path)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = install(tmp_path)
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and "robotd" not in verified.stderr
    score = ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit]
    assert subprocess.run(score, capture_output=True).returncode == 0


def test_the_settings_file_shows_the_true_defaults():
    def settings(text):
        daemon = check(DaemonSettings, tomllib.loads(text))
        robot, agent = check(SerialSettings, daemon.robot), daemon.agent | {"kind": "robot"}
        return daemon.model_dump(exclude={"robot", "agent"}), robot, agent_settings(agent)

    text = (SYSTEMD / "robotd.toml").read_text()
    uncommented = re.sub("(?m)^# ", "", text)
    assert uncommented != text and settings(uncommented) == settings(text)


def test_the_daemon_tells_systemd_that_it_is_ready_alive_and_stopping(tmp_path_factory):
    folder = tmp_path_factory.mktemp("n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(60)
        environment = os.environ | {"NOTIFY_SOCKET": str(folder / "notify")}
        with Daemon(folder, "--world", "bandit", env=environment) as daemon:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
            daemon.process.terminate()
            assert set(iter(lambda: systemd.recv(99), b"STOPPING=1")) <= {b"WATCHDOG=1"}
            assert daemon.process.wait(60) == 0
