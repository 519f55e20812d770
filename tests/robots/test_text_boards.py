"""Text boards on pseudo-terminals: the doctor, safety, and outputs other than wheels."""

import math
import re
import signal
import tomllib

import numpy as np
import pytest

from daemons import Daemon, logged, robotd, wait_frames
from robot_rig import PACE, daemon_rig, opened, rig
from robot_time import in_robot_time
from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import TaskSettings, doing
from robotd.body.signals import FORWARD
from robotd.daemon.life import Life
from robotd.daemon.log import records
from robotd.daemon.log.replay import retrain
from robotd.errors import SettingsError, UserError
from robotd.learn.spec import CUT, GOES_ON
from robotd.robots import doctor, stop
from robotd.robots.findings import SETTINGS
from robotd.robots.outputs import Outputs
from robotd.robots.port import PortInUse, open_port
from robotd.robots.settings import SerialSettings
from robotd_sim.emulator import Emulator
from text_boards import ARM, ARM_FILE, RANGERS
from waiting import wait_until

WITH_SERVO = RANGERS | {"command": "{left} {right}\n{servo}\n", "outputs": ARM["outputs"]}
STEP_DEG = 120 / 20


def overhear(emulator):
    """The list of all that the board is sent."""
    heard, receive = [], emulator.robot.receive
    emulator.robot.receive = lambda data: heard.append(data) or receive(data)
    return heard


def examine(emulator, folder, table=None, ask=None):
    kind = table and "text"
    found = doctor.examine(emulator.port, kind, None, folder, ask, table or {})
    return {topic: (ok, text) for ok, topic, text in found}


def test_the_doctor_finds_an_unknown_boards_baud_and_sends_it_nothing(tmp_path):
    with in_robot_time("text", "pen") as emulator:
        emulator.robot.baud, heard = 9600, overhear(emulator)
        found = examine(emulator, tmp_path)
        table = tomllib.loads(found[SETTINGS][1])["robot"]
        assert (table["baud"], len(table["columns"])) == (9600, 3)
        assert (found["commands"][0], found["time-out"][0]) == (None, None)
        assert not heard
        with opened(**table) as (world, _):
            assert "front_cm" in world.spec.signal_names
            assert "must stop its motors by itself" in world.events[0]["text"]


def test_a_text_board_is_not_greeted_as_a_create():
    with in_robot_time("text", "pen") as emulator:
        heard = overhear(emulator)
        with pytest.raises(SettingsError, match="robotd doctor"), opened(port=emulator.port):
            pass
        emulator.step()
    assert not heard


@pytest.mark.parametrize("command", ["run", "stop", "doctor"])
def test_a_board_that_is_slow_to_boot_is_sent_nothing_to_read(command, tmp_path):
    with in_robot_time("text", "pen") as emulator:
        heard, port = overhear(emulator), emulator.port
        emulator.damage = lambda line: line * (len(heard) > 2)
        if command == "doctor":
            assert "--robot text" in examine(emulator, tmp_path)["robot"][1]
        elif command == "stop":
            with pytest.raises(UserError, match="prints lines of numbers"):
                stop.stop_and_hold(stop.driver_to_stop(None, {}), port, 115200, guessed=True)
        else:
            with pytest.raises(UserError, match="prints lines of numbers"), opened(port=port):
                pass
    assert not re.search(rb"[-+.\w\r\n]", b"".join(heard))


def test_the_doctor_refuses_a_missing_folder_at_once(tmp_path):
    assert "folder is missing" in robotd("doctor", "--out", tmp_path / "no" / "x.toml").stderr


@pytest.mark.parametrize(("answer", "ok"), [(b"Got: ", True), (b"", False)])
def test_the_wiring_test_finds_an_echo(answer, ok, tmp_path):
    table = {"frame_hz": 20, "columns": {"a": [0, 99], "b": [0, 99]}, "command": RANGERS["command"]}
    with in_robot_time("text", "pen") as emulator:
        emulator.damage = lambda line: b"50 60\n"
        emulator.robot.receive = lambda data: answer + data
        found = examine(emulator, tmp_path, table, ask=lambda question: "time-out" not in question)
    assert (found["echo"][0], "answers commands" in found["echo"][1]) == (ok, True)


def test_the_wiring_test_passes_an_arm_whose_target_drifts_and_warns_of_the_jump(tmp_path):
    with in_robot_time("arm", "pen") as emulator:
        emulator.each_frame = lambda: setattr(emulator.robot, "target_deg", emulator.frames % 180)
        asked = []
        found = examine(emulator, tmp_path, ARM, lambda question: not asked.append(question))
    assert found["time-out"][0], found
    assert "servo will JUMP from 117 to 90" in asked[-2]


def test_a_board_that_cannot_be_read_is_quoted_with_no_word_of_a_create():
    with in_robot_time("text", "pen") as emulator:
        emulator.damage = lambda line: b"12.5,nan,33.0\r\n"
        with pytest.raises(UserError) as error, opened(**RANGERS, port=emulator.port):
            pass
    assert "'12.5,nan,33.0' has no number for front_cm" in str(error.value)
    assert "Create" not in str(error.value)


@pytest.mark.parametrize("timeout_s", [0.25, math.inf])
def test_the_wiring_test_finds_a_board_with_no_time_out(timeout_s, tmp_path):
    table = RANGERS | {"bump_left": None, "bump_right": None}
    with in_robot_time("text", "pen") as emulator:
        emulator.robot.timeout_s = timeout_s
        found = examine(emulator, tmp_path, table, ask=lambda question: True)
        emulator.step()
        assert emulator.wheels == (0, 0)
    assert found["time-out"][0] is (timeout_s < 1), found


def test_a_computed_bump_cuts_forward_motion_and_travel_follows_the_command():
    with rig(**RANGERS) as r:
        r.action, r.robot.timeout_s = FORWARD, math.inf
        r.until_driving()
        r.until(lambda: r.world.status()["bumps"])
        r.run()
        assert r.emulator.wheels == (0, 0)
        assert 30 < min(r.emulator.physics.readings) < 100
        forward_mm = [
            step.signals[r.world.spec.signal_names.index("forward_mm")] for step in r.steps
        ]
        assert (np.median(forward_mm), r.world.spec.tick_s) == (20, 0.1)


def test_an_output_keeps_to_its_range_and_rate_and_eases_to_rest():
    with rig(emulated="arm", robot={"timeout_s": math.inf}, **ARM) as r:
        r.action, sent = [1e9], [90]
        r.until(lambda: sent.append(r.robot.servo_deg) or sent[-1] == 180)
        r.action = [-50.0]
        r.until(lambda: sent.append(r.robot.servo_deg) or sent[-1] == 0)
        r.run(2)
        assert (r.steps[-1].asked, r.steps[-1].applied, r.steps[-1].signals[-1]) == ([-50], [0], 0)
        r.pause()
        r.until(lambda: sent.append(r.robot.servo_deg) or sent[-1] == 90)
        assert np.median(abs(np.diff(sent))) == STEP_DEG

        r.resume()
        r.until(lambda: r.robot.servo_deg == 0)
        heard = overhear(r.emulator)
    assert len({*heard}) > 3
    assert r.robot.servo_deg == 90


def test_behind_a_bridge_fast_lines_do_not_speed_an_output_up(monkeypatch):
    monkeypatch.setattr("robotd_sim.emulator.terminal.set_label", lambda *_: None)
    slow = ARM | {"outputs": {"servo": ARM["outputs"]["servo"] | {"rate_per_s": 10}}}
    with rig(emulated="arm", **slow) as r:
        r.action, began = [180.0], r.emulator.frames
        r.until(lambda: r.robot.servo_deg >= 94)
        assert (r.emulator.frames - began) / (PACE * ARM["frame_hz"]) > 0.2
        r.world.link.lose("the test is over")


def locked(port):
    try:
        return open_port(port, 115200).close()
    except PortInUse:
        return True


def spec_of(table):
    settings = SerialSettings(**table)
    robot = settings.amend(settings.driver().description)
    return Outputs(robot, settings.spec(robot), False).spec


def agent_for(table, agent=None, **task):
    return agent_settings(doing(TaskSettings(**task), agent or {})).build(spec_of(table), 0)


def test_wheels_and_a_servo_share_an_action():
    with rig(**WITH_SERVO) as r:
        heard, r.action = overhear(r.emulator), [-300.0, -300.0, 120.0]
        r.until(lambda: r.steps and r.steps[-1].applied == [-120, -120, 120])
        r.action = FORWARD
        r.until(lambda: heard[-1].endswith(b"200 200\n90\n"))
    agent = agent_for(WITH_SERVO, reward="servo.sent", cutoff_s=0.2, reset=[[50, -50, 0.1]])
    actions = [agent.tick(r.steps[-1].signals, 0, [0.0, 0.0, 90.0], GOES_ON) for _ in range(4)]
    assert [50, -50, 90] in actions


def test_an_arms_task_has_episodes_and_resets():
    agent = agent_for(ARM, reward="angle", ends="angle > 100", reset=[[10, 0.2]])
    actions, outcomes = [], []
    for angle, flow in zip([50, 60, 110, 50, 20], [CUT, *[GOES_ON] * 4], strict=True):
        actions.append(agent.tick([0, 0, angle, 0, 0], 0, [90.0], flow))
        outcomes.append(agent.outcome())
    assert actions[2:4] == [[10], [10]] != actions[3:]
    assert outcomes[2].episode["return"] == 170
    assert [outcome.in_reset for outcome in outcomes] == [False] * 3 + [True] * 2


def test_a_freeze_at_an_ending_with_no_reset_is_no_fault():
    agent = agent_for(ARM, reward="angle", ends="angle > 100")
    for flow in (CUT, GOES_ON, GOES_ON):
        agent.tick([0, 0, 110, 0, 0], 0, [90.0], flow)
    agent.freeze(True)
    agent.begin_test()
    agent.tick([0, 0, 110, 0, 0], 0, [90.0], GOES_ON)
    assert not agent.fault()


@pytest.mark.parametrize(
    ("agent", "task", "said"),
    [
        ({}, {"reward": "forward_mm"}, "no signal 'forward_mm'"),
        ({}, {"cutoff_s": 5, "reset": "scatter"}, "needs wheels"),
        ({}, {"cutoff_s": 5, "reset": [[0, 0, 1]]}, r"\[servo, seconds\]"),
        ({}, {"cutoff_s": 5, "reset": [[200, 1]]}, "from 0 to 180"),
        ({"behaviour": "pavlov"}, {}, "needs wheels"),
        ({"flinch": 0.5}, {}, "agent.flinch is for a robot with wheels"),
    ],
)
def test_what_needs_wheels_is_refused_on_an_arm(agent, task, said):
    with pytest.raises(SettingsError, match=said):
        agent_for(ARM, agent, **task)


def test_an_arm_learns_to_reach(home):
    with (
        in_robot_time("arm", "pen") as emulator,
        daemon_rig(home, emulator, **tomllib.loads(ARM_FILE)) as r,
    ):
        r.until_ticks(900)
        r.daemon.frozen = True
        r.until_ticks(200)
    errors = [-tick["reward"] for tick in logged(home / "state", "tick")]
    assert np.median(errors[-160:]) < 15 < np.median(errors[:200])


def test_an_arm_is_put_at_rest_by_the_guard_and_by_a_stop(home):
    (config := home / "arm.toml").write_text(ARM_FILE)
    with Emulator("arm", "pen", pace=4) as emulator:
        arm, flags = emulator.robot, ("--config", config, "--port", emulator.port)
        arm.timeout_s = math.inf
        with Daemon(home, *flags) as daemon:
            daemon.until_ticks(20)
            wait_until(lambda: daemon.request("drive", wheels=[170]) and arm.servo_deg == 170)
            daemon.stop(signal.SIGKILL)
            wait_until(lambda: arm.servo_deg == 90)

        wait_until(lambda: not locked(emulator.port))  # the guard has sent its last
        arm.servo_deg, heard = 10, overhear(emulator)
        assert "--config" in robotd("stop", "--port", emulator.port).stderr
        wait_frames(emulator, 5)
        assert not heard
        config.write_text(
            re.sub('kind = "text"|rate_per_s = 120,', "", ARM_FILE).replace("= 20", "= 'x'")
        )
        assert robotd("stop", *flags).returncode == 0
        wait_until(lambda: arm.servo_deg == 90)


@pytest.mark.parametrize("board", [ARM, WITH_SERVO], ids=["arm", "wheels and servo"])
def test_training_on_a_log_slows_only_the_wheels_to_the_tasks_speed(board, tmp_path):
    spec = agent_for(board, reward="1").spec
    slower = agent_settings(doing(TaskSettings(reward="1", speed_mm_s=100), {}))
    header = Life(slower, spec, 0).header().model_dump()
    (tmp_path / "00000001.log").write_bytes(records.frame(records.pack(header)))
    *wheels, servo = retrain(tmp_path, slower, None).life.spec.outputs
    assert servo == spec.outputs[-1]
    assert [wheel.high for wheel in wheels] == [100] * len(wheels)


def test_a_tasks_usual_lean_fits_the_outputs_and_a_users_own_stands():
    two_servos = ARM | {
        "command": "{servo} {wrist}\n",
        "outputs": ARM["outputs"] | {"wrist": ARM["outputs"]["servo"]},
    }
    for board, given, lean in (
        (RANGERS, {}, [0.8, 0.8]),
        (WITH_SERVO, {}, [0.8, 0.8, 0]),
        (two_servos, {}, []),
        (two_servos, {"lean": [0.8, 0.8]}, [0.8, 0.8]),
    ):
        spec = agent_for(board, reward="1").spec
        table = doing(TaskSettings(reward="1"), {"controller": given})
        assert agent_settings(table).build(spec, 0).parts["controller"].state.lean.tolist() == lean
