"""The report on a night with tasks, from logs that are written by hand."""

import json

import pytest

from robotd.daemon.log.records import Header, Note, Tick, frame, pack
from robotd.learn.spec import GOES_ON, Signal, Spec
from robotd_tools.report import page
from robotd_tools.report.night import report_night

SPEC = Spec(signals=(Signal("forward_mm", -50, 50),), actions=("forward", "stop"), tick_s=0.1)
DOCK = {"name": "dock", "reward": "docked<b", "ends": "docked", "success": "docked"}


def event(kind, **fields):
    return Note("event", {"time": 1e9, "kind": kind, "text": f"An event: {kind}.", **fields})


def ticks(count, reward, resetting=False, asked=0):
    tick = Tick(0, 1e9, 0, [10.0], 0.0, 0, GOES_ON, 0, 0, [], [], asked, 0.0, reward, resetting)
    return [tick] * count


def episode(reward, success):
    """Five seconds, and then a reset of one second, whose reward must not count."""
    ending = event("episode", success=success, **{"return": 50 * reward})
    return [*ticks(50, reward), ending, *ticks(10, 1000.0, resetting=True)]


def reported(folder, *parts):
    """Each part is a task, whether it starts frozen, and records."""
    status = Note("status", {"time": 1e9, "tick_s": 0.1, "timing": {}})
    fixed = {"seed": 0, "spec": SPEC, "ticks": 0, "behaviour": "auto", "prediction_names": ()}
    for number, (task, frozen, records) in enumerate(parts):
        header = Header(agent={"task": task}, frozen=frozen, **fixed).model_dump(mode="json")
        data = b"".join(frame(pack(record)) for record in (header, status, *records))
        (folder / f"{number:08}.log").write_bytes(data)
    page.write(report_night(folder), folder, "svg")
    return json.loads((folder / "summary.json").read_text()), (folder / "report.html").read_text()


def test_a_night_with_two_frozen_tests(tmp_path):
    learning = [record for n in range(48) for record in episode(n / 10, False)]
    first = [event("freeze"), *episode(1.0, True), *episode(0.0, False), event("thaw")]
    second = [event("freeze"), *episode(2.0, True)]
    summary, html = reported(
        tmp_path, (DOCK, False, [*learning, *first, *second]), (DOCK, True, episode(2.0, True))
    )
    (task,) = summary["tasks"]
    assert (task["robot_s"], task["episodes"]) == (pytest.approx(312), 52)
    trends = {name: curve["trend"] for name, curve in task["curves"].items()}
    assert (trends["reward a minute"], trends["return"]) == ("still rising", "still rising")
    assert task["curves"]["success"] == {"lately": 0, "trend": "level"}
    assert "minute 4.8: 0.2 min, 1 of 2 succeeded, mean return 25, reward 250 a minute" in html
    assert "minute 5.0: 0.2 min, 2 of 2 succeeded, mean return 100, reward 1000 a minute" in html
    assert "docked&lt;b" in html and "An event: episode" not in html
    assert "frozen" in (tmp_path / "figures/task-1.svg").read_text()


def test_a_change_of_settings_ends_a_frozen_test(tmp_path):
    before, after = (DOCK, True, ticks(10, 1.0)), (DOCK | {"name": "other"}, True, ticks(20, 2.0))
    (task,) = reported(tmp_path, before, before, after)[0]["tasks"]
    assert [test["from_s"] for test in task["tests"]] == pytest.approx([0, 2])


def test_tasks_are_never_pooled(tmp_path):
    parked = [event("behaviour", name="manual"), *ticks(500, 0.0, asked=1)]
    summary, html = reported(
        tmp_path,
        (None, False, ticks(100, None)),
        ({"reward": "a + b"}, False, [*ticks(100, 1.0), *parked]),
        ({"reward": "a+b", "name": "renamed"}, False, ticks(100, 1.0)),
        ({"reward": "a - b"}, False, [*ticks(100, 2.0), event("forget"), *ticks(100, 3.0)]),
        ({"reward": "a"}, True, ticks(1, 4.0)),
    )
    *learned, frozen = summary["tasks"]
    assert [task["robot_s"] for task in learned] == pytest.approx([20, 10, 10])
    rates = [task["curves"]["reward a minute"]["lately"] for task in learned]
    assert rates == pytest.approx([600, 1200, 1800])
    assert summary["reward_per_tick"] is None and not frozen["curves"]
    assert "after forgetting" in html and "frozen throughout" in html
