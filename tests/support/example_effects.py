"""What each of the manual's examples must have done. A new kind of example needs a check here."""

import csv
import json
import os
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader

import robotd_sim
from daemons import logged, until_moving
from robotd.client import Controller
from robotd.daemon.life import Life
from waiting import wait_until

EXPERIMENTS = Path(robotd_sim.__file__).parent / "experiments"
FIRST_BYTES = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<"}


def check_command(command, said, emulator):
    """`command` has exited well and printed `said`, or is a daemon that now answers."""
    _, name, *words = map(os.path.expanduser, shlex.split(command))
    after = dict(zip(words, [*words[1:], None], strict=True))  # each flag's value
    COMMANDS[name](words, after, said, emulator)


def status():
    return Controller().request("status")


def shipped(name):
    return tomllib.loads((EXPERIMENTS / f"{name}.toml").read_text())


def is_picture(path):
    return Path(path).read_bytes().startswith(FIRST_BYTES[Path(path).suffix[1:]])


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def doctor(words, after, said, emulator):
    passed = {line.split()[1] for line in said.splitlines() if line.startswith("ok")}
    assert {"model", "frame"} <= passed and emulator.port in said
    assert emulator.robot.counts == pytest.approx([0, 0])


def run(words, after, said, emulator):
    if "--port" in after:
        until_moving(emulator)
    assert status()["world"] == after.get("--world", after.get("--robot", "create2"))
    assert (status().get("task") or {}).get("name") == after.get("--task")
    assert status()["state_dir"].endswith(after.get("--state-dir", ""))


def stop(words, after, said, emulator):
    wait_until(lambda: emulator.wheels == (0, 0) and status()["state"] == "paused")


def ctl(words, after, said, emulator):
    def in_log(topic, found):
        return any(map(found, logged(status()["state_dir"], topic)))

    def drove(tick):
        if len(words) == 2:
            return tick["driven"] and status()["actions"][tick["action"]] == words[1]
        return tick["driven"] and [*tick["outputs"].values()] == [*map(float, words[1:])]

    effects = {
        "status": lambda: json.loads(said)["pid"] == status()["pid"],
        "pause": lambda: status()["state"] == "paused",
        "resume": lambda: status()["state"] == "running",
        "reward": lambda: in_log("event", lambda event: event.get("value") == float(words[1])),
        "drive": lambda: in_log("tick", drove),
        "freeze": lambda: status()["frozen"],
        "thaw": lambda: not status()["frozen"],
        "behaviour": lambda: status()["behaviour"] == words[1],
        "save": lambda: words[1] in status()["saved"],
        "forget": lambda: not status()["presses"],  # the page has pressed before it saved
        "load": lambda: status()["presses"],
    }
    wait_until(effects[words[0]])


def sim(words, after, said, emulator):
    if "--list" in after:
        assert all(path.stem in said for path in EXPERIMENTS.glob("*.toml"))
    elif "--show" in after:
        assert tomllib.loads(Path(after[">"]).read_text()) == shipped(words[0])
    else:
        results, table = robotd_sim.load(after["--out"]), shipped(words[0])
        counts = [len(results.read(index).table) for index in range(len(results.conditions))]
        assert counts == [table["runs"]] * len(table["agents"])


def report(words, after, said, emulator):
    folder = Path(after.get("--out", words[0]))
    page, summary = (folder / "report.html").read_text(), (folder / "summary.json").read_text()
    figures = list(folder.glob(f"figures/*.{after.get('--figures', 'svg')}"))
    assert figures and all(map(is_picture, figures)) and json.loads(summary)
    assert after.get("--rename", "").partition("=")[2] in summary
    assert after.get("--ylabel", "") in page


def replay(words, after, said, emulator):
    ticks = logged(words[0], "tick")[-1]["ticks"]
    if "--set" not in after:
        assert "came out identical" in said and ticks
        return
    life, (key, value) = Life.load(Path(after["--out"])), after["--set"].split("=")
    assert (life.ticks, str(getattr(life.settings, key.removeprefix("agent.")))) == (ticks, value)


def export(words, after, said, emulator):
    if after["--out"].endswith(".csv"):
        ticks = rows(after["--out"])
    else:
        with Path(after["--out"]).open("rb") as file:
            ticks = [json.loads(each.data) for *_, each in make_reader(file).iter_messages("tick")]
    assert [int(tick["ticks"]) for tick in ticks] == [t["ticks"] for t in logged(words[0], "tick")]


def learn(words, after, said, emulator):
    """The table's columns are 1 in every third row."""
    table = rows(after["--out"])
    assert len(table) == len(rows(words[0])) and is_picture(after["--plot"])
    for name in after["--predict"].split(","):
        late = np.mean([float(row[f"{name}@{after['--gamma']}"]) for row in table[-30:]])
        assert late == pytest.approx(1 / 3 / (1 - float(after["--gamma"])), rel=0.1)


COMMANDS = {f.__name__: f for f in (doctor, run, stop, ctl, sim, report, replay, export, learn)}


def check_python(text, names, said):
    """`text` has run, left these global `names`, and printed `said`."""
    if "robotd_sim.run(" in text:
        assert len(names["runs"].table) == 10 and names["agent"].arrays()["weights"].any()
        assert float(said.split()[0]) == pytest.approx(names["runs"].table["auc"].mean())
    elif "gymnasium.make(" in text:
        assert said.count("over, with") > 1
    elif "robotd.Horde(" in text:
        assert names["predictions"] == pytest.approx([1, 10], abs=0.1)
    elif "Emulator(" in text:
        assert said.startswith("/dev/pts/") and said.endswith("(0, 0)\n")
    elif "(Driver)" in text:
        driver = names["OneByte"]()
        assert driver.drive(64, -128) == b"D\x40\x00\x80\xff"
        assert [frame[:4] for frame in driver.read(b"\x01")] == [(True, False, 1, -2)]
    else:
        assert names["reward"]({"forward_mm": 50, "bump": 1}) == -1.5
