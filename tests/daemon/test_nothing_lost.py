"""What was learned outlasts full disks, edits and mistakes."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pytest

import robotd_sim
from daemons import ROBOTD, Daemon, ask, live, logged, robotd, standing, stepped, wait_frames
from robot_rig import daemon_rig
from robot_time import in_robot_time
from robotd.agent.kinds import agent_settings
from robotd.client import Controller, NoDaemon, Refused
from robotd.daemon.life import Life
from robotd.daemon.log.convert import convert
from robotd.daemon.log.records import Tick, read_part
from robotd.daemon.log.relearn import relearn
from robotd.daemon.log.store import Store
from robotd.learn.spec import CUT
from robotd_sim.emulator import Emulator
from robotd_sim.worlds.arena import ArenaSettings
from waiting import wait_until

ROOT = Path(__file__).parents[2]
ARENA = "--world", "arena", "--pace", 0
SPEED = "--set", 'agent.questions=[{name="speed", cumulant="forward_mm", horizon_s=2}]'
# Those of the released Create 2.
QUESTIONS = """agent.questions=[
    {name="room_ahead", cumulant="forward_mm", horizon_s=3, until="bump_any", action="forward"},
    {name="glare", cumulant="light_left", horizon_s=1}]"""
SETS = 'agent.question_sets=[{cumulants=["turn_deg"], horizons_s=[0.5, 2]}]'


def run(home, *flags, steps=1, **options):
    """Live some ticks, and return those of this life and what the daemon said."""
    places = "--state-dir", home / "state", "--pub", f"ipc://{home}/pub"
    done = robotd("run", *places, "--steps", steps, *flags, **options)
    assert done.returncode == 0, done.stderr
    ticks = logged(home / "state", "tick")
    return [tick for tick in ticks if tick["started"] == ticks[-1]["started"]], done.stderr


def newest_life(home):
    return Life.load(max((home / "state" / "log").rglob("*.npz"), key=lambda path: path.name))


def test_old_log_gives_way_to_the_agent_on_a_small_disk(home, small_disk):
    disk = small_disk("size=8m")
    with Daemon(home, *ARENA, "--state-dir", disk) as daemon:
        daemon.until_ticks(40_000)  # some 10 MB of log
        assert daemon.request("save", name="lesson")["ok"]
        # Another program takes whatever is left.
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/other", "bs=4k"], capture_output=True)
        daemon.until_ticks(2000)
        wait_until(lambda: not daemon.status()["disk_error"])
        daemon.request("pause")
        daemon.state = disk
        ticks = daemon.until_logged()
        assert daemon.restart().first_status["ticks"] == ticks


def test_undoing_an_edit_brings_back_what_it_dropped(home):
    run(home, *ARENA, *SPEED, steps=500)
    for alpha in (0.004, 0.003):
        run(home, *ARENA, "--set", f"agent.alpha={alpha}", steps=5)
    after, said = run(home, *ARENA, *SPEED)
    assert "brought back" in said
    assert after[0]["ticks"] == 510
    assert after[0]["predictions"]["speed"] > 50


@pytest.mark.parametrize(
    "edit", ["agent.controller.kind=sarsa", "world.tick_frames=4", "world.sensors=none"]
)
def test_undoing_an_edit_keeps_what_was_learned_meanwhile(home, edit):
    run(home, *ARENA, steps=50)
    taught = "--set", 'world.teacher={lessons=[["spin-left",600]]}'
    run(home, *ARENA, "--set", edit, steps=1500)
    run(home, *ARENA, "--set", edit, *taught, steps=300)
    presses = newest_life(home).agent.status()["presses"]
    if edit == "world.tick_frames=4":  # with another robot in between
        run(home, *ARENA, "--set", "world.sensors=range")
    after, _ = run(home, *ARENA)
    assert after[0]["ticks"] >= 1850
    status = newest_life(home).agent.status()
    assert status["presses"] == presses > 5
    assert "sensors" in edit or status["verified"]["bump_left"]["count"] > 200


@pytest.mark.parametrize("edit", ["world.tick_frames=4", "world.sensors=none"])
def test_undoing_an_edit_does_not_undo_forget(home, edit):
    run(home, *ARENA, "--set", 'world.teacher={lessons=[["spin-left",140]]}', steps=500)
    with Daemon(home, "--world", "arena", "--set", edit) as daemon:
        assert daemon.status()["presses"]
        daemon.request("forget")
        daemon.stop()
    after, _ = run(home, *ARENA)
    assert after[0]["ticks"] < 500 and not newest_life(home).agent.status()["presses"]


def relearned(home):
    """How many ticks of 4 frames it learns from the log."""
    said = run(home, *ARENA, "--set", "world.tick_frames=4")[1]
    return int(re.search(r"from ([\d,]+) logged", said)[1].replace(",", ""))


@pytest.mark.parametrize("detour", ["agent.kind=sarsa", "world.sensors=range"])
def test_relearning_reaches_back_past_another_agent_or_robot(home, detour):
    run(home, *ARENA, steps=1000)
    run(home, *ARENA, "--set", detour, steps=50)
    assert relearned(home) > 1400


def test_relearning_leaves_out_what_a_load_discarded(home):
    with stepped(home / "state") as daemon:
        live(daemon, 200)
        assert ask(daemon, cmd="save", name="early")["ok"]
        live(daemon, 600)
        assert ask(daemon, cmd="load", name="early")["ok"]
    assert 250 < relearned(home) <= 1.5 * 201


def test_two_robots_can_share_a_folder(home):
    other = *ARENA, "--set", "world.sensors=range"
    run(home, *ARENA, steps=700)
    run(home, *other, steps=300)
    for flags, ticks in ((ARENA, 700), (other, 300)):
        first = run(home, *flags)[0][0]
        assert first["ticks"] == ticks and any(first["values"].values())


def test_save_keeps_what_it_replaces_and_load_refuses_a_misfit(home):
    with Daemon(home, *ARENA, "--set", "world.sensors=range") as daemon:
        daemon.request("save", name="other")
    with Daemon(home, "--world", "arena", "--pace", 30) as daemon:
        daemon.until_ticks(50)
        daemon.request("pause")
        daemon.request("save", name="lesson")
        status = daemon.status()
        with pytest.raises(Refused, match="nothing was loaded"):
            daemon.request("load", name="other")
        assert daemon.status()["verified"] == status["verified"]
        daemon.request("forget")
        daemon.request("load", name=daemon.request("save", name="lesson")["backup"])
        assert daemon.status()["ticks"] == status["ticks"]


COUNTER = """
import collections, random, threading
import numpy as np

Step = collections.namedtuple("Step", "reward flow")

class Layer:
    def __init__(self):
        self.weights = np.zeros(2)

class Counter:
    prediction_names = ("list", "dict", "deque", "layer", "number", "rate", "random")

    def __init__(self, spec, seed, rate=1.0):
        self.list, self.rate, self.number, self.random = [0] * SIZE, rate, 0, random.Random(seed)
        self.dict = collections.defaultdict(lambda: np.zeros(2))
        self.deque, self.layers = collections.deque(maxlen=1000), [Layer()]
        self.lock = threading.Lock()
        MORE

    def tick(self, signals, reward, applied, flow):
        self.list[-1] += 1
        self.dict[(1, "a")] += 1
        self.deque.append(Step(reward, flow))
        self.layers[0].weights += 1
        self.number += 1
        counts = self.list[-1], self.dict[(1, "a")][0], sum(s.flow < 9 for s in self.deque)
        counts += self.layers[0].weights[0], self.number
        self.predictions = np.array([*counts, self.rate, self.random.random()])
        return 0
"""


def test_a_users_agent_keeps_its_lists_and_dicts_through_edits(home):
    def lived(*flags, kind="counter:Counter", size=3, more=""):
        (home / "counter.py").write_text(COUNTER.replace("SIZE", str(size)).replace("MORE", more))
        flags = "--world", "bandit", "--pace", 0, "--set", f"agent.kind={kind}", *flags
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        ticks, said = run(home, *flags, steps=10, cwd=home, env=environment)
        return [*ticks[-1]["predictions"].values()], said

    first, said = lived()
    assert "will lose the agent's lock" in said
    second, _ = lived(more="self.added = np.zeros(3)")
    assert first[0] + 10 <= second[0] and second[:5] == [second[0]] * 5
    assert second[-1] != first[-1]
    third, _ = lived("--set", "agent.rate=2.0", more="self.added = np.zeros(3)")
    assert third[0] > second[0] and third[5] == 2
    assert "no place for" in lived("--set", "agent.rate=2.0", size=5)[1]

    (home / "counter.py").unlink()
    assert "cannot rebuild" in run(home, "--world", "bandit", cwd=home)[1]


def test_what_is_saved_in_the_demo_outlasts_it(home):
    def answers():
        try:
            return Controller().request("status")
        except NoDaemon:
            return None

    for request in ({"cmd": "save", "name": "lesson"}, {"cmd": "load", "name": "lesson"}):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        with subprocess.Popen([*ROBOTD, "demo"], **pipes) as demo:
            try:
                wait_until(answers)
                assert Controller().request(**request)["ok"]
            finally:
                demo.send_signal(signal.SIGTERM)


def test_runs_of_edited_robotd_code_are_not_reused(tmp_path):
    """In a copy of robotd, whose edit is only a comment so that nothing need compile."""
    shutil.copytree(ROOT / "robotd", tmp_path / "robotd")
    (tmp_path / "helper.py").write_text("ARM = 0")
    (tmp_path / "mine.py").write_text(
        "class A:\n"
        "    def __init__(self, spec, seed): pass\n    def tick(self, *inputs): import helper"
    )
    plan = (
        "import robotd_sim.runner.experiment as e, pathlib\n"
        "table = dict(steps=1, world=dict(kind='mine:W'), agents=dict(a=dict(kind='mine:A')))\n"
        "print(e.plan(table, '', pathlib.Path()).sources)"
    )
    with (tmp_path / "mine.py").open("a") as file:
        file.write(
            "\nfrom robotd.learn.spec import Spec\nclass W:\n"
            "    spec, reset, step = Spec((), ('a', 'b')), None, None\n"
            "    def __init__(self, seed): pass"
        )
    digests = set()
    for edited in ("", "robotd/learn/control/traces.py", "helper.py"):
        if edited:
            with (tmp_path / edited).open("a") as file:
                file.write("\n# edited\n")
        digests.add(subprocess.check_output([sys.executable, "-B", "-c", plan], cwd=tmp_path))
    assert len(digests) == 3


@pytest.fixture
def released(home):
    """State folders and results as 0.1 wrote them. released/make.py says what each holds."""
    with tarfile.open(Path(__file__).parents[1] / "released" / "0.1.tar.xz") as tar:
        tar.extractall(home / "0.1", filter="data")
    return home / "0.1"


def test_a_lesson_saved_by_0_1_is_followed(home, released):
    shutil.copytree(released / "taught" / "saved", home / "state" / "saved")
    with stepped(home / "state", behaviour="teach") as daemon:
        assert ask(daemon, cmd="load", name="spin")["lost"] == []
        live(daemon, 300)
    assert np.mean([tick["action"] == 1 for tick in logged(home / "state", "tick")[-200:]]) > 0.9


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("sarsa", ["--world", "mountain-car"]),
        ("own", ["--world", "own_classes:Corridor", "--set", "agent.kind=own_classes:TableQ"]),
    ],
)
def test_an_agent_of_0_1_carries_on_from_its_last_tick(home, released, name, flags):
    last = logged((released / name).rename(home / "state"), "tick")[-1]
    ticks, said = run(home, *flags, "--pace", 0, steps=30, cwd=ROOT / "examples")
    assert re.search(rf"from tick {last['ticks']},", said) and "Not carried" not in said
    assert min(min(tick["values"].values()) for tick in ticks) < -1


def test_a_robot_of_0_1_keeps_its_pause_its_age_and_its_answers(home, released, capsys):
    old = logged((released / "create2").rename(home / "state"), "tick")
    settings = tomllib.loads(f"{QUESTIONS}\n{SETS}")
    with in_robot_time() as emulator, daemon_rig(home, emulator, **settings) as r:
        r.run(10)
        status = r.daemon.status()
        assert (status["state"], status["ticks"]) == ("paused", old[-1]["ticks"])
        assert status["verified"]["glare"]["count"] > 2000
        r.daemon.resume()
        r.until_ticks(600)
        status = r.daemon.status()
    assert "Not carried" not in capsys.readouterr().err
    assert status["bumps"] < 3 and status["distance_m"] > 5
    assert list(home.glob("state/saved/before-upgrade-*"))


def test_the_answers_of_0_1_are_kept_for_every_question(released):
    """The ticks that follow its checkpoint are answered as 0.1 answered them."""
    checkpoint = max((released / "create2").rglob("*.npz"))
    old, spec = Life.load(checkpoint), ArenaSettings(room="random-dock").build(0).spec
    life = old.successor(old.settings, spec, old.seed)
    assert life.inherit(old) == [] and life is not old
    ticks = [r for r in read_part(checkpoint.with_suffix(".log")).records if isinstance(r, Tick)]
    answers, steps = [], convert([tick.step for tick in ticks], old.spec, spec)
    for tick, step in enumerate(steps):
        life.tick(step if tick else step._replace(flow=CUT))
        answers.append(life.answers()[0])
    then = np.array([tick.predictions for tick in ticks])
    assert (np.abs(answers - then).mean(0) < 0.35 * then.std(0)).all()


def test_another_agent_of_0_1_goes_on_without_the_signals_that_a_create_has_gained(released):
    then = Life.load(max((released / "create2").rglob("*.npz"))).spec
    old = Life(agent_settings({"kind": "sarsa"}), then, 0)
    old.from_format_1 = True
    life = old.successor(old.settings, ArenaSettings(room="random-dock").build(0).spec, 0)
    assert life.inherit(old) == []
    assert life.view.groups.keys() == then.groups.keys()


def test_a_log_from_before_the_dock_signals_is_learned_again(released):
    spec = ArenaSettings(room="random-dock").build(0).spec
    life = Life(agent_settings({"kind": "sarsa"}), spec, 0)
    with contextlib.closing(Store(released / "create2", 1e9, 1)) as store:
        assert relearn(life, store, spec) > 2500


def test_a_task_learns_of_the_bumps_in_a_released_log(released):
    flags = "--set", "task.reward=bump", "--set", "agent.controller.updates=1"
    done = robotd("replay", released / "create2", *flags, "--out", released / "a.npz")
    assert done.returncode == 0, done.stderr
    assert 0 < np.load(released / "a.npz")["controller.experience.counts"]["reward_mean"] < 0.1


def test_a_class_that_cannot_be_imported_for_one_start_loses_nothing(home, released):
    last = logged((released / "own").rename(home / "state"), "tick")[-1]
    assert "cannot rebuild" in run(home, "--world", "bandit", cwd=home)[1]
    own = "--world", "own_classes:Corridor", "--set", "agent.kind=own_classes:TableQ"
    assert f"from tick {last['ticks']}," in run(home, *own, cwd=ROOT / "examples")[1]


NESTED = """
import numpy as np

class Net:
    def __init__(self, bins, rate):
        self.rate, self.rows = rate, {"a": np.zeros(bins)}

class Nested:
    prediction_names, shared = ("count", "rate", "total"), {}

    def __init__(self, spec, seed, bins=4, rate=1.0):
        self.net, self.bins, self.total = Net(bins, rate), bins, np.array([0])

    def tick(self, signals, reward, applied, flow):
        self.net.rows["a"][self.bins - 1] += 1
        self.total, self.shared[flow] = self.total + 0.5, 1
        self.predictions = np.array([self.net.rows["a"].sum(), self.net.rate, *self.total])
        return 0
"""


def test_settings_reach_a_users_nested_objects(home):
    (home / "nested.py").write_text(NESTED)
    flags = "--world", "bandit", "--pace", 0, "--set", "agent.kind=nested:Nested"
    assert "will lose the agent's shared" in run(home, *flags, steps=10, cwd=home)[1]
    ticks, _ = run(home, *flags, "--set", "agent.rate=0.5", cwd=home)
    assert ticks[0]["predictions"] == {"count": 12, "rate": 0.5, "total": 6}
    assert "learned again" in run(home, *flags, "--set", "agent.bins=9", cwd=home)[1]


def test_saving_one_name_again_and_again_keeps_a_few_backups(home):
    with Daemon(home, "--world", "bandit") as daemon:
        backups = [daemon.request("save", name="best")["backup"] for _ in range(9)]
        assert daemon.status()["saved"] == sorted([*backups[-5:], "best"])


def test_manual_in_0_1_holds_another_agent(home, released):
    (released / "line").rename(home / "state")
    with Emulator("line", pace=6) as emulator, standing(emulator, 0):
        with Daemon(home, "--robot", "line", "--port", emulator.port, "--set", "agent.kind=sarsa"):
            wait_frames(emulator, 150)
        assert emulator.frames > 150


def test_logs_and_results_of_0_1_are_read(home, released):
    log, ticks = released / "create2", len(logged(released / "create2", "tick"))
    assert len(robotd("export", log).stdout.splitlines()) == ticks + 1 > 2900
    assert "Trained on 2,9" in robotd("replay", log, "--set", "agent.replay=8").stdout
    for folder in (log, released / "results" / "bumps"):
        assert robotd("report", folder, "--out", home / folder.name).returncode == 0
    for name in ("bandits", "mountain-car"):
        assert len(robotd_sim.load(released / "results" / name).read(0).table) == 3
