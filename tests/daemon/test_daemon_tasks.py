"""A task in the daemon: one reward everywhere, freezing, restarts, edits and holds."""

import csv

import pytest

from daemons import Daemon, logged, robotd, standing, until_moving
from robot_rig import daemon_rig
from robot_time import in_robot_time
from robotd.daemon.log import checkpoint
from robotd.daemon.log.replay import reproduce
from robotd_sim.emulator import Emulator
from waiting import wait_until


def run(home, steps, *flags):
    arena = "--world", "arena", "--pace", 0, "--steps", steps
    done = robotd("run", *Daemon(home).flags, *arena, *flags, cwd=home)
    assert done.returncode == 0, done.stderr
    return done.stderr


def latest(home):
    return checkpoint.read_arrays(max(home.glob("state/log/*/*.npz")))


def saved(daemon, name):
    daemon.request("save", name=name)
    arrays = checkpoint.read_arrays(daemon.state / "saved" / f"{name}.npz")
    return [arrays[f"controller.{net}.weights"].tobytes() for net in ("actor", "critic")]


def test_a_task_on_a_robot_is_logged_frozen_restarted_and_replayed(home):
    flags = "--task", "mover", "--set", "task.cutoff_s=5"
    with (
        Emulator(room="pen", pace=8) as emulator,
        Daemon(home, "--port", emulator.port, *flags) as daemon,
    ):
        daemon.until_ticks(300)
        assert robotd("ctl", "freeze", "--ctl", daemon.ctl).returncode == 0
        wait_until(lambda: daemon.status()["task"]["test"]["episodes"])
        frozen = saved(daemon, "a")
        assert daemon.restart().first_status["frozen"]
        daemon.until_ticks(100)
        assert saved(daemon, "b") == frozen
        daemon.request("thaw")
        daemon.until_ticks(20)
        assert saved(daemon, "c") != frozen
        daemon.stop()
    ticks = [tick for tick in logged(daemon.state, "tick") if not tick["cut"]]
    expected = [0.15 * tick["sensors"]["forward_mm"] for tick in ticks]
    assert [tick["reward"] for tick in ticks] == pytest.approx(expected)
    assert max(abs(speed) for tick in ticks for speed in tick["outputs"].values()) <= 150
    rows = csv.DictReader(robotd("export", daemon.state).stdout.splitlines())
    assert sum(float(row["reward"]) for row in rows) == pytest.approx(sum(expected))
    assert not reproduce(daemon.state).differences


def test_a_bad_reward_is_refused_before_anything_moves(home):
    with Emulator() as emulator, standing(emulator, 10):
        flags = "--port", emulator.port, "--set", "task.reward=forward_mm - bmup"
        done = robotd("run", *Daemon(home).flags, *flags)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "character 14" in done.stderr and "mean bump?" in done.stderr


def test_a_nan_holds_the_robot_across_a_restart(home):
    with (
        Emulator(room="pen", pace=8) as emulator,
        Daemon(home, "--port", emulator.port, "--set", "task.reward=sqrt(-bump)") as daemon,
    ):
        until_moving(emulator)
        daemon.until_state("paused")
        with standing(emulator):
            daemon.restart()
        assert "task.reward gave NaN with bump = 1" in daemon.status()["holds"]["paused"]


def test_an_edited_reward_is_learned_from_the_log_and_undoing_it_loses_nothing(home):
    def turned(reward, steps):
        said = run(home, steps, "--set", f"task.reward={reward}")
        ticks = logged(home / "state", "tick")[-40:]
        return said, sum(tick["sensors"]["turn_deg"] for tick in ticks) / 40

    assert turned("turn_deg", 900)[1] > 3
    said, turn_deg = turned("-turn_deg", 60)
    assert "learned again" in said and turn_deg < -3
    said, turn_deg = turned("turn_deg", 60)
    assert "brought back" in said and turn_deg > 3


def test_what_the_arena_taught_is_carried_on_with_on_a_robot(home, capsys):
    run(home, 900, "--set", "task.reward=turn_deg")
    with in_robot_time() as emulator, daemon_rig(home, emulator, task={"reward": "turn_deg"}) as r:
        assert r.daemon.life.ticks >= 900 and "Not carried" not in capsys.readouterr().err
        r.daemon.frozen = True
        r.until_ticks(30)
        left, right = emulator.wheels
        assert left < 0 < right


def test_docking_through_the_port_is_an_event_and_never_a_hold(home):
    run(home, 7000, "--task", "dock")
    with in_robot_time(room="random-dock") as emulator:
        emulator.robot.dock_trips_safe, emulator.robot.safe_holds_s = True, 0.2
        with daemon_rig(home, emulator, task="dock") as r:
            r.daemon.frozen = True
            for _ in range(600):  # seconds
                r.run(64)
                assert not r.holds
                if r.daemon.status()["task"]["test"]["successes"] >= 2:
                    return
    pytest.fail("it did not dock twice")


def test_editing_or_removing_a_function_is_an_edit_of_the_reward(home):
    def mean_reward(code, steps, reward="mine:reward"):
        mine = home / "mine.py"
        mine.write_text(f"def reward(signals):\n    return {code}\n") if code else mine.unlink()
        said = run(home, steps, "--set", f"task.reward={reward}")
        return said, latest(home)["controller.experience.counts"]["reward_mean"][0]

    mean_reward("1", 100)
    assert "settings changed" not in mean_reward("1  # a comment", 1)[0]
    said, mean = mean_reward("20", 1)
    assert "learned again" in said and mean == 20
    said, mean = mean_reward("1.0 / 4", 1)
    assert mean == 0.25
    assert "brought back" in mean_reward("20", 1)[0]
    assert mean_reward(None, 1, reward="3")[1] == 3
    assert not reproduce(home / "state").differences


def test_a_frozen_test_outlasts_a_detour_through_another_task(home):
    flags = "--task", "mover", "--set", "task.cutoff_s=2"
    with Daemon(home, "--world", "arena", "--pace", 50, *flags) as daemon:
        daemon.until_ticks(200)
        daemon.request("freeze")
        wait_until(lambda: daemon.status()["task"]["test"]["episodes"] > 2)
        daemon.stop()
    before = latest(home)
    run(home, 50, "--task", "wall", "--set", "world.room=random-pen")
    run(home, 1, *flags, "--set", "task.name=renamed")
    after = latest(home)
    for name in ("controller.actor.weights", "task.progress.stretches"):
        assert (before[name] == after[name]).all()
    assert after["task.progress.test"][2] == before["task.progress.test"][2]
    with Daemon(home, "--world", "arena", "--pace", 50, "--task", "wall") as daemon:
        daemon.request("thaw")
        daemon.until_ticks(20)
        daemon.request("freeze")
        wait_until(lambda: daemon.status()["task"]["test"]["seconds"])
        daemon.stop()
    run(home, 1, *flags)  # it has learned since, so this is another test
    assert latest(home)["task.progress.test"][0] < 1
    run(home, 1, *flags, "--set", "task.success=1")
    assert not latest(home)["task.progress.stretches"].any()


def test_a_task_learned_by_replay_can_be_loaded(home):
    run(home, 100)
    out = home / "state" / "saved" / "slow.npz"
    out.parent.mkdir(exist_ok=True)
    flags = "--task", "wall", "--set", "task.speed_mm_s=150"
    assert robotd("replay", home / "state", *flags, "--out", out).returncode == 0
    with Daemon(home, "--world", "arena", "--behaviour", "teach", *flags) as daemon:
        assert daemon.request("load", name="slow")["lost"] == []
        assert not checkpoint.read_arrays(out)["task.progress.stretches"].any()
        assert "does not drive in teach" in daemon.said()
    assert robotd("replay", home / "state", "--set", "task.speed_mm_s=99").returncode == 0


def test_a_function_that_raised_replays_after_it_is_mended(home):
    (home / "bad.py").write_text("def reward(s):\n    return 1 / (1 - s['bump'])\n")
    flags = "--world", "arena", "--pace", 50, "--set", "task.reward=bad:reward"
    with Daemon(home, *flags, cwd=home) as daemon:
        daemon.until_state("paused")
        daemon.stop()
    (home / "bad.py").write_text("import sys\nsys.exit()\n")
    assert "identical" in robotd("replay", home / "state", cwd=home).stdout


def test_an_edit_learns_from_a_life_that_was_forgotten_and_loaded_again(home):
    run(home, 900, "--task", "wall")
    with Daemon(home, "--world", "arena", "--pace", 10, "--task", "wall") as daemon:
        backup = daemon.request("forget")["backup"]
        daemon.until_ticks(5)
        daemon.request("load", name=backup)
        daemon.stop()
    run(home, 1, "--task", "roam")
    assert latest(home)["controller.experience.counts"]["transitions"] > 900
