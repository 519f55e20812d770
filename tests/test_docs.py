"""The manual's examples run as written, and do what it says.

`text` blocks are not run, since they need a person, root or another host.
"""

import contextlib
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import example_effects
from robot_rig import daemon_rig
from robot_time import in_robot_time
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
def test_python_runs(text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(text, names := {"__name__": "__main__"})
    example_effects.check_python(text, names, capsys.readouterr().out)


def answers(process):
    assert process.poll() is None
    with contextlib.suppress(NoDaemon):
        status = Controller().request("status")
        return status["pid"] == process.pid and status["ticks"] > 20


@pytest.mark.parametrize("page", [p for p in PAGES if blocks("sh", p)], ids=lambda page: page.stem)
def test_commands_run(page, home, monkeypatch):
    """In the page's order, with an emulator for the robot. A daemon runs until the next starts."""
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    Path("log.csv").write_text("bump_left,bump_right\n" + "0,1\n1,0\n0,0\n" * 100)
    script, emulator = "".join(blocks("sh", page)), None
    if "state/robotd/robot" in script and "robotd run" not in script:
        with in_robot_time() as earlier, daemon_rig(home, earlier) as r:
            r.until_ticks(100)
        Path(".local/state/robotd").mkdir(parents=True)
        Path("state").rename(".local/state/robotd/robot")
    with contextlib.ExitStack() as running:
        for command in filter(None, map(str.strip, re.sub("#.*", "", script).splitlines())):
            if starts_daemon := command.startswith("robotd run"):
                running.close()
            if "--port" in command and not command.startswith("robotd stop"):
                robot = "line" if "--robot line" in command else "create2"
                emulator = running.enter_context(Emulator(robot))
            command = re.sub(r"/dev/tty\w+", emulator.port if emulator else "", command)
            if starts_daemon:
                line, said = f"exec {command} --pub ipc://{home}/pub", ""
                daemon = running.enter_context(subprocess.Popen(line, shell=True))
                running.callback(daemon.terminate)
                wait_until(lambda: answers(daemon), 200)  # noqa: B023
            else:
                said = subprocess.check_output(command, shell=True, text=True)
            example_effects.check_command(command, said, emulator)
