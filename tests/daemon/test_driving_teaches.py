import types

import pytest

from daemons import Daemon, live, logged, stepped
from robotd.agent.task.settings import doing
from robotd.body.signals import LEFT, RIGHT
from robotd.daemon import lesson_backups
from robotd.daemon.life import Life
from robotd.daemon.log.replay import reproduce
from robotd.daemon.settings import DaemonSettings
from robotd.settings import check
from robotd_tools.report import page
from robotd_tools.report.night import report_night
from waiting import wait_until


def test_driving_in_teach_is_kept_and_the_lesson_before_it_is_saved(home):
    with Daemon(home, "--world", "arena", "--pace", 10) as daemon:
        daemon.request("behaviour", name="teach")
        daemon.until_ticks(daemon.status()["ticks"] + 20)
        daemon.request("reward", value=1)
        wait_until(lambda: daemon.status()["presses"] == 1)
        wait_until(
            lambda: daemon.request("drive", action="left") and daemon.status()["shown_s"] > 10
        )
        daemon.request("release")
        wait_until(lambda: daemon.status()["saved"])
        assert [name[:15] for name in daemon.status()["saved"]] == ["before-driving-"]
        wait_until(lambda: not logged(daemon.state, "tick")[-1]["driven"])
    assert [e["name"][:15] for e in logged(daemon.state, "event") if e["kind"] == "save"] == [
        "before-driving-"
    ]
    assert any(tick["driven"] for tick in logged(daemon.state, "tick"))


@pytest.mark.parametrize("task", [None, {"name": "with no reward"}])
def test_driving_replays_exactly_and_is_reported(home, task):
    teacher = {"lessons": [["spin-left", 10]], "by": "driving"}
    world = {"kind": "arena", "teacher": teacher}
    agent = doing(check(DaemonSettings, {"task": task}).task, {}) if task else None
    with stepped(home, world, agent, behaviour="auto" if task else "teach") as daemon:
        live(daemon, 200)
        assert 9 < daemon.status()["shown_s"] < 11
    replayed = reproduce(home)
    assert replayed.ticks == 200 and not replayed.differences
    page.write(report_night(home), home, "svg")
    assert "nan" not in (home / "summary.json").read_text().lower()


def test_a_lesson_that_was_just_driven_is_saved_before_the_next_takeover(home, monkeypatch):
    clock = types.SimpleNamespace(monotonic=lambda: daemon.steps * daemon.life.spec.tick_s)
    monkeypatch.setattr(lesson_backups, "time", clock)
    with stepped(home, behaviour="teach") as daemon:
        for action, ticks in ((LEFT, 250), (RIGHT, 800)):
            for _ in range(ticks):
                daemon.override.take(action)
                live(daemon, 1)
            daemon.override.release()
            live(daemon, 20)
        assert daemon.life.agent.core.teacher.wanted.argmax() == RIGHT
    [backup] = (home / "saved").glob("before-driving-*")
    assert Life.load(backup).agent.core.teacher.wanted.argmax() == LEFT
