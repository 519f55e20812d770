"""What a user is told about a port or a robot that is not right."""

import os
from pathlib import Path

import pytest

from robot_rig import opened
from robot_time import in_robot_time
from robotd.errors import UserError
from robotd.robots import doctor, wiring
from robotd.robots.kinds import DRIVERS
from robotd.robots.line import Line, encode
from robotd.robots.port import open_port


def refusal(**settings):
    with pytest.raises(UserError) as error, opened(**settings):
        pass
    return str(error.value)


def examine(emulator, kind, folder, ask=None):
    found = doctor.examine(emulator.port, kind, None, folder, ask)
    return [(topic, ok, text) for ok, topic, text in found]


def test_a_port_that_is_missing_or_is_no_port(tmp_path):
    assert "there is no port" in refusal(port=str(tmp_path / "ttyUSB0"))
    (tmp_path / "notes").write_text("mine")
    assert "as a serial port" in refusal(port=str(tmp_path / "notes"))
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_port_without_permission():
    with in_robot_time() as emulator:
        Path(emulator.port).chmod(0)
        me = os.geteuid()
        os.seteuid(me or 65534)  # root may open anything
        try:
            with pytest.raises(UserError, match=r"(?s)no permission.*usermod -aG"):
                open_port(emulator.port, 115200)
        finally:
            os.seteuid(me)


def test_a_port_in_use():
    with in_robot_time() as emulator, open_port(emulator.port, 115200):
        assert "in use" in refusal(port=emulator.port)


def test_a_silent_robot_and_a_wrong_baud():
    with in_robot_time("create1") as emulator:
        assert "no valid frame at 115200 baud" in refusal(port=emulator.port)
        emulator.robot.asleep = True
        assert "Switch it on" in refusal(port=emulator.port, kind="create1")


def test_a_board_that_reboots_when_its_port_opens():
    with in_robot_time("line") as emulator:
        emulator.robot.deaf, emulator.damage = True, lambda frame: b"\xff\x00boot $*\n"

        def boot():
            if emulator.frames == 64:
                emulator.robot.deaf, emulator.damage = False, None

        emulator.each_frame = boot
        with opened(kind="line", port=emulator.port) as (world, _):
            assert "range_mm" in world.spec.signal_names


def test_a_signal_cannot_take_a_standard_name():
    with in_robot_time("line") as emulator:
        emulator.robot.names[-1] = "turn_deg:0:1"
        assert "turn_deg is taken" in refusal(kind="line", port=emulator.port)


@pytest.mark.parametrize("kind", DRIVERS)
def test_the_doctor_moves_nothing_and_notices_a_wrong_frame_rate(kind, tmp_path):
    with in_robot_time(kind, pace=0.5) as emulator:
        commands = set()
        emulator.each_frame = lambda: commands.add(emulator.wheels)
        found = examine(emulator, kind, tmp_path)
    assert [topic for topic, ok, _ in found if not ok] == ["frame rate"]
    assert commands == {(0, 0)}


class Forgetful(Line):
    def read(self, data):
        return [frame._replace(sensors=()) for frame in super().read(data)]


def test_the_doctor_checks_a_users_own_driver(tmp_path):
    with in_robot_time("line") as emulator:
        found = examine(emulator, "test_doctor:Forgetful", tmp_path)
        assert "one value for each" in refusal(kind="test_doctor:Forgetful", port=emulator.port)
    assert ("signals", False) in [finding[:2] for finding in found]


def test_the_manuals_driver_loads_from_the_current_folder_and_conforms(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "robots.md").read_text()
    (tmp_path / "my_robot.py").write_text(page.split("```python")[-1].split("```")[0])
    monkeypatch.chdir(tmp_path)
    with in_robot_time("line") as emulator:
        emulator.robot.baud, emulator.damage = 9600, lambda frame: b"\0"
        found = examine(emulator, "my_robot:OneByte", tmp_path)
    assert {"model", "signals"} <= {topic for topic, ok, _ in found if ok}
    assert ("commands", None) in [finding[:2] for finding in found]  # it echoes none


def test_the_doctor_knows_the_line_protocol_unasked(tmp_path):
    with in_robot_time("line") as emulator:
        assert "answers as line" in str(examine(emulator, None, tmp_path))


class Swapped(Line):
    def read(self, data):
        frames = super().read(data)
        return [f._replace(bump_left=f.bump_right, bump_right=f.bump_left) for f in frames]

    def drive(self, left_mm_s, right_mm_s):
        return super().drive(right_mm_s, left_mm_s)


@pytest.mark.parametrize(("kind", "sound"), [("line", True), ("test_doctor:Swapped", False)])
def test_the_wiring_test_finds_swapped_wheels_and_switches(kind, sound, tmp_path, monkeypatch):
    with in_robot_time("line", "pen") as emulator:
        seen = set()
        emulator.each_frame = lambda: seen.add(emulator.wheels)

        def press(prompt, flush):
            switches = ["1 0" if "left" in prompt else "0 1"] * 8
            emulator.damage = lambda f: encode(f"F 0 0 {switches.pop()} 9") if switches else f

        def answer(question):
            if question.startswith("Turn"):
                seen.clear()
            if question.startswith("Was"):
                return ((100, 0) if "left" in question else (0, 100)) in seen
            return True

        monkeypatch.setattr(wiring, "print", press, raising=False)
        found = examine(emulator, kind, tmp_path, answer)
    assert [ok for topic, ok, _ in found if topic in ("switches", "wheels")] == [sound] * 4
    assert found[-1][:2] == ("time-out", sound or None)


def test_the_wiring_test_finds_inverted_switches_before_moving(tmp_path):
    with in_robot_time("line") as emulator:
        emulator.robot.jammed = True
        assert "inverted" in examine(emulator, "line", tmp_path, lambda question: True)[-1][2]
