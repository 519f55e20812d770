import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from daemons import logged, patched, standing, until_moving, wait_frames
from robotd.body.description import MM_PER_COUNT
from robotd.client import Controller, local_daemons
from robotd.daemon.log.replay import reproduce
from robotd.errors import SettingsError, UserError
from robotd_sim.emulator import Emulator
from robotd_sim.emulator.create import CAPACITY_MAH
from text_boards import ARM
from waiting import wait_until

ROBOT, ARENA = "robotd.gym:robotd/Robot-v0", "robotd_sim.gym:robotd/Arena-v0"
SPIN = [-0.8, 0.8]
# A pause in a busy machine would pass for a lost link, and interrupt an episode. These tests count
# episodes, so their daemons wait it out. tests/robots has the tests of what is switched off here.
PATIENT = """
from robotd.robots import guard, link, serial_robot
link.SILENCE_S = serial_robot._MOST_BACKLOG_S = 60
beat = guard.Guard.beat
guard.Guard.beat = lambda *arguments: beat(*arguments) or True
guard.Guard.hold, guard.Guard.overdue = lambda *arguments: None, False
"""


@pytest.fixture(autouse=True)
def patient_daemons(home, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", patched(home, PATIENT)["PYTHONPATH"])
    monkeypatch.syspath_prepend(home)  # an environment hands its own path to its daemon


@pytest.fixture
def emulator(home):
    with Emulator("create2", "pen", pace=4, link=home / "port") as emulator:
        yield emulator


def make(emulator, home, **more):
    keywords = {"task": "mover", "state_dir": home / "gym", "pub": f"ipc://{home}/pub"} | more
    return gymnasium.make(ROBOT, port=emulator.port, **keywords)


def until_over(env, action):
    """The last step, and the episode's return."""
    total = 0.0
    while True:
        _, reward, terminated, truncated, info = env.step(action)
        total += reward
        if terminated or truncated:
            return terminated, info, total


def test_a_step_covers_just_the_frames_of_its_action(emulator, home):
    with make(emulator, home) as env, ThreadPoolExecutor(1) as script:
        env.reset()
        emulator.pace = 0
        for speed, thinking_frames in zip(range(100, 10, -10), [9, 0, 1, 3, 5, 6, 20, 0, 2]):  # noqa: B905
            wheels = (speed, -speed) if speed % 20 else (-speed, speed)
            for _ in range(thinking_frames):
                emulator.step()
            if thinking_frames >= 6:
                wait_until(lambda: emulator.wheels == (0, 0))
            stepping = script.submit(env.step, np.divide(wheels, 150))
            wait_until(lambda: emulator.wheels == wheels)  # noqa: B023
            before = np.array(emulator.robot.counts)
            for _ in range(6):
                emulator.step()
            left_mm, right_mm = (emulator.robot.counts - before) * MM_PER_COUNT
            info = stepping.result()[-1]
            signals = info["signals"]
            assert (signals["left_mm_s"], signals["right_mm_s"]) == wheels
            assert signals["turn_deg"] == pytest.approx(
                math.degrees((right_mm - left_mm) / 235), abs=0.22
            )
            assert info["applied"] * 150 == pytest.approx(wheels)
            assert info["late"] == (thinking_frames >= 6)
            assert speed == 100 or info["waited_s"] == thinking_frames / 64


def test_episodes_end_and_are_interrupted_and_the_log_replays(emulator, home):
    robot = emulator.robot
    robot.finds_dock_s = 0.5

    def interrupted_by(cause, state):
        env.step(SPIN)
        cause()
        terminated, info, _ = until_over(env, SPIN)
        assert not terminated and info["interrupted"].startswith(state)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(SPIN)
        return script.submit(env.reset)

    def waits_for(cure, resetting):
        with standing(emulator, 40):
            pass
        assert not resetting.done()
        cure()
        resetting.result()

    with make(emulator, home) as env, ThreadPoolExecutor(1) as script:
        request = Controller(env.unwrapped.ctl).request
        env.reset()
        terminated, bumped, total = until_over(env, [1, 1])
        assert terminated and bumped["signals"]["bump"] and bumped["is_success"] is False
        with standing(emulator, 40):  # the task's reset waits to be asked for
            pass
        assert env.reset()[1]["signals"]["left_mm_s"] <= 0 and not robot.bump_left

        resetting = interrupted_by(lambda: setattr(robot, "lifted", True), "lifted")
        waits_for(lambda: setattr(robot, "lifted", False), resetting)
        resetting = interrupted_by(emulator.unplug, "connecting")
        emulator.plug()
        resetting.result()
        resetting = interrupted_by(lambda: request("pause"), "paused")
        waits_for(lambda: request("resume"), resetting)
        interrupted_by(lambda: request("drive", action="right"), "a person").result()
        resetting = interrupted_by(lambda: setattr(robot, "charge_mah", 200), "docking")
        wait_until(lambda: request("status")["state"] == "docked")
        waits_for(lambda: setattr(robot, "charge_mah", 0.96 * CAPACITY_MAH), resetting)
        assert not robot.on_dock
        env.step([-0.5, 0.5])

    events = logged(home / "gym", "event")
    assert [event["return"] for event in events if event["kind"] == "episode"] == [total]
    assert sum(event["kind"] == "abandon" for event in events) == 5
    before, last = logged(home / "gym", "tick")[-2:]
    assert before["next_outputs"] == last["outputs"] == {"left": -75, "right": 75}
    replayed = reproduce(home / "gym")
    assert replayed.ticks > 40 and not replayed.differences


@pytest.mark.filterwarnings("error")
def test_the_robot_passes_check_env_and_has_the_arenas_spaces(emulator, home):
    (home / "task.toml").write_text('reward = "turn_deg"\ncutoff_s = 0.5')
    keywords = {"task": home / "task.toml", "continuous": False}
    with make(emulator, home, **keywords) as env:
        check_env(env.unwrapped)
        arena = gymnasium.make(ARENA, **keywords)
        assert arena.observation_space == env.observation_space
        assert arena.observation_space.shape == (26,) and arena.action_space == env.action_space
        assert arena.unwrapped.inputs == env.unwrapped.inputs
        for each in (env, arena):
            each.reset()
            steps = [each.step(each.unwrapped.actions.index("left")) for _ in range(6)]
            assert [step[3] for step in steps] == [False] * 5 + [True]
            assert steps[-1][1] > 5 and steps[-1][4]["applied"] == 1

        with make(emulator, home, **keywords) as other, pytest.warns(match="take turns"):
            env.reset()
            other.reset()
            assert "another" in env.step(0)[-1]["interrupted"]
        env.reset()
        with pytest.raises(UserError, match=r"its close\(\) first"):
            make(emulator, home)
    assert not local_daemons()


def test_it_leaves_the_dock_only_while_a_reset_waits(emulator, home):
    robot = emulator.robot
    robot.finds_dock_s, robot.charge_mah = 0.5, 0.1 * CAPACITY_MAH
    with make(emulator, home) as env:
        request = Controller(env.unwrapped.ctl).request
        wait_until(lambda: request("status")["state"] == "docked")
        robot.charge_mah = 0.97 * CAPACITY_MAH
        with standing(emulator, 100):
            pass
    with make(emulator, home) as env:
        with standing(emulator, 100):
            pass
        env.reset()
        assert not robot.on_dock


def test_a_faulty_reward_raises_and_leaves_no_hold(emulator, home):
    with make(emulator, home, task={"reward": "1 / (left_mm_s - 250)"}) as env:
        for _ in range(2):
            env.reset()
            with pytest.raises(UserError, match="left_mm_s = 250"):
                env.step([1, -1])
        assert not Controller(env.unwrapped.ctl).request("status")["holds"]
    assert not reproduce(home / "gym").differences
    with (
        make(emulator, home, task={"reward": "1 / bump"}) as env,
        pytest.raises(UserError, match="bump = 0"),
    ):
        env.reset()


@pytest.mark.parametrize("on_robot", [True, False])
def test_a_reset_leaves_the_robot_at_rest(emulator, home, on_robot):
    with make(emulator, home) if on_robot else gymnasium.make(ARENA, task="mover") as env:
        env.reset(seed=0)
        assert until_over(env, [1, 1])[0]
        env.reset()
        assert env.step([0, 0])[1] == 0
        until_over(env, [1, 1])
        env.reset()
        assert env.step([0.4, -0.4])[-1]["applied"] == pytest.approx([0.4, -0.4])


SCRIPT = """
import os, sys, time, gymnasium
env = gymnasium.make(sys.argv[1], port=sys.argv[2], pub=sys.argv[3], task="mover")
if not os.fork():
    try:
        env.reset()
    except Exception as error:
        print(os.getpid(), error, flush=True)
    time.sleep(100)
env.reset()
try:
    while True:
        env.step([-1, 1])
except KeyboardInterrupt:
    input()
env.reset()
print(env.step([0.4, 0.8])[-1]["signals"]["left_mm_s"], flush=True)
while True:
    env.step([1, -1])
"""


def test_ctrl_c_loses_no_order_and_a_kill_ends_the_daemon(emulator, home):
    command = [sys.executable, "-c", SCRIPT, ROBOT, emulator.port, f"ipc://{home}/pub"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        child, error = script.stdout.readline().split(maxsplit=1)
        try:
            assert b"not a fork" in error
            until_moving(emulator)
            wait_frames(emulator, 9)
            script.send_signal(signal.SIGINT)
            with standing(emulator, 40):
                pass
            os.write(script.stdin.fileno(), b"\n")
            assert float(script.stdout.readline()) == 60
            wait_until(lambda: emulator.wheels == (150, -150))
            script.kill()
            wait_until(lambda: not local_daemons())
            assert emulator.wheels == (0, 0)
        finally:
            script.kill()
            os.kill(int(child), signal.SIGKILL)
    assert logged(home / "state" / "robotd" / "gym", "event")[-1]["kind"] == "exit"


@pytest.mark.parametrize("on_robot", [True, False])
def test_a_reset_turns_the_robot_off_a_wall(emulator, home, on_robot):
    task = {"reward": "1", "ends": "bump"}
    with make(emulator, home, task=task) if on_robot else gymnasium.make(ARENA, task=task) as env:
        env.reset(seed=0)
        assert until_over(env, [1, 1])[0]
        signals = env.reset()[1]["signals"]
        assert not signals["bump_left"] + signals["bump_right"]
        terminated, _, steps = until_over(env, [1, 1])
        assert terminated and steps > 3
    if on_robot:  # the turn is part of no episode
        assert [e["return"] for e in logged(home / "gym", "event") if "return" in e][-1] == steps


def test_bad_settings_are_explained(emulator, home):
    with pytest.raises(SettingsError, match="Did you mean state_dir"):
        make(emulator, home, statedir="x")
    with pytest.raises(SettingsError, match="module:name"):
        make(emulator, home, task={"reward": len})
    with pytest.raises(SettingsError, match="takes no `steps`"):
        make(emulator, home, steps=5)
    with pytest.raises(SettingsError, match="inputs is empty"):
        gymnasium.make(ARENA, task="wall", inputs=[])
    with pytest.raises(SettingsError, match="Did you mean lights"):
        gymnasium.make(ARENA, task="wall", inputs=["light"])
    with pytest.raises(SettingsError, match="forward_mm"):
        gymnasium.make(ARENA, task={"reward": "forward"})


def test_an_arm_has_only_continuous_actions(home):
    with Emulator("arm") as arm:
        keywords = {"robot": ARM, "task": {"reward": "-abs(angle - target)"}}
        with pytest.raises(SettingsError, match="no named action"):
            make(arm, home, continuous=False, **keywords)
        with make(arm, home, **keywords) as env:
            env.reset()
            assert env.step([1])[-1]["signals"]["servo.sent"] > 90


def test_with_no_task_the_arena_has_no_dock_and_takes_any_whole_number():
    env = gymnasium.make(ARENA, room="pen")
    assert env.reset(seed=0)[0].shape == (16,)
    assert [env.step(each)[-1]["applied"] for each in (1.0, True, np.float32([2]))] == [1, 1, 2]
    with pytest.raises(UserError, match="an index"):
        env.step(1.5)


@pytest.mark.filterwarnings("error")
def test_the_arena_runs_a_tasks_episodes_and_resets():
    env = gymnasium.make(ARENA, task="mover")
    check_env(env.unwrapped)
    env.reset(seed=0)
    for bad in ([math.nan, 0], 1, "left", [0, 0, 0]):
        with pytest.raises(UserError, match="left, right"):
            env.unwrapped.step(bad)
    terminated, info, first = until_over(env, [5, 5])
    assert terminated and info["applied"].tolist() == [1, 1]
    assert not env.reset()[1]["signals"]["bump_left"]
    # The reset backs off for some 80 mm, and a millimetre pays 0.15.
    assert 6 < until_over(env, [1, 1])[2] < 13 < first

    env.reset()
    env.step(SPIN)
    env.reset()  # the steps before this count towards no episode
    ends = [env.step(SPIN)[2:4] for _ in range(960)]
    assert ends == [(False, False)] * 959 + [(False, True)]

    broken = gymnasium.make(ARENA, task={"reward": "1 / bump"})
    with pytest.raises(UserError, match="bump = 0"):
        broken.reset()


def test_a_second_environment_with_other_keywords_is_told_of_the_first(emulator, home):
    with make(emulator, home), pytest.raises(UserError, match=r"is using.*\n.*another environment"):
        make(emulator, home, task="roam")
