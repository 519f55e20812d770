"""The manual's examples run as written. `text` blocks need a person, root or another host."""

import contextlib
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import doing
from robotd.client import Controller, NoDaemon
from robotd.daemon.outside import Outside
from robotd.daemon.settings import DaemonSettings
from robotd.robots.settings import SerialSettings
from robotd.settings import check
from robotd_sim.emulator import Emulator
from robotd_sim.runner.experiment import plan
from robotd_sim.worlds.arena import ArenaSettings
from waiting import wait_until

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, page):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(language):
    return [pytest.param(b, id=page.stem) for page in PAGES for b in blocks(language, page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("text", examples("toml"))
def test_settings_are_valid(text, tmp_path):
    table = tomllib.loads(text)
    if "runs" in table:
        assert plan(table, "example", tmp_path).conditions
        return
    (tmp_path / "room.toml").write_text(text)
    room = str(tmp_path / "room.toml") if "size" in table else "pen"
    agents = list(table.pop("agents", {}).values())
    settings = check(DaemonSettings, {} if "size" in table else table)
    robot = check(SerialSettings, settings.robot or {})
    spec = ArenaSettings(room=room, actions=robot.actions).build(0).spec
    spec = Outside(settings.signals).added_to(spec)
    for agent in agents or [doing(settings.task, {"kind": "robot"} | settings.agent)]:
        assert agent_settings(agent).build(spec, 0).prediction_names


# The subscriber never ends, and is run with the other examples of subscribers.
@pytest.mark.parametrize("text", [p for p in examples("python") if "Subscriber" not in p.values[0]])
def test_python_runs(text, tmp_path):
    subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)


def answers(process):
    assert process.poll() is None
    with contextlib.suppress(NoDaemon):
        status = Controller().request("status")
        return status["pid"] == process.pid and status["ticks"] > 20


def test_commands_run(tmp_path, monkeypatch):
    """In the pages' order, with an emulator for the robot. A daemon runs until its page ends."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    Path("log.csv").write_text("bump_left,bump_right\n" + "0,1\n1,0\n0,0\n" * 100)
    done = set()
    for page in PAGES:
        with contextlib.ExitStack() as running:
            for line in "".join(blocks("sh", page)).splitlines():
                command = line.partition("#")[0].strip()
                if command.startswith("robotd run"):
                    running.close()
                elif command in done:
                    continue
                done.add(command)
                if "--port" in command and not command.startswith("robotd stop"):
                    robot = "line" if "--robot line" in command else "create2"
                    port = running.enter_context(Emulator(robot, pace=1)).port
                command = re.sub(r"/dev/tty\w+", lambda _: port, command)  # noqa: B023
                if not command.startswith("robotd run"):
                    subprocess.run(command, shell=True, check=True)
                    continue
                command = f"exec {command} --pub ipc://{tmp_path}/pub"
                daemon = running.enter_context(subprocess.Popen(command, shell=True))
                running.callback(daemon.terminate)
                wait_until(lambda: answers(daemon), 200)  # noqa: B023
