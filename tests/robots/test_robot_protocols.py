import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotd.errors import SettingsError
from robotd.robots import oi
from robotd.robots.create import Create1, Create2
from robotd.robots.kinds import DRIVERS, new_driver
from robotd.robots.line import Line, Lines, encode
from robotd_sim.emulator import Emulator


@pytest.fixture
def vectors(real_data):
    return json.loads((real_data / "oi-vectors.json").read_text())["vectors"]


def by_id(decoded):
    return {int(key): value for key, value in decoded.items()}


def test_real_frames_decode_or_are_rejected_as_stated(vectors):
    streams = [vector for vector in vectors if vector["kind"].startswith("stream")]
    assert len(streams) == 9
    texts = b"".join(bytes(vector["bytes"]) for vector in vectors if vector["kind"] == "text")
    for vector in streams:
        decoded = vector["decoded"]
        frames = [by_id(one) for one in (decoded if isinstance(decoded, list) else [decoded])]
        expected = frames if vector["checksum_verifies"] else []
        assert oi.Stream(list(frames[0])).read(bytes(vector["bytes"])) == expected
        stream = oi.Stream(list(frames[0]))
        dribbled = [stream.read(bytes([byte])) for byte in texts + bytes(vector["bytes"])]
        assert [frame for found in dribbled for frame in found] == expected


def test_real_replies_fit_the_packet_table_and_the_emulators_sizes(vectors):
    robot = Emulator().robot
    robot.receive(bytes([128]))
    for vector in (vector for vector in vectors if vector["kind"] == "reply"):
        decoded = by_id(vector["decoded"])
        layout = ">" + "".join(oi.FORMATS[i] for i in decoded)
        assert struct.unpack(layout, bytes(vector["bytes"])) == tuple(decoded.values())
        if vector["request"]:
            assert len(robot.receive(bytes(vector["request"]))) == len(vector["bytes"])


def test_the_emulator_takes_each_example_command_whole(vectors):
    for vector in (vector for vector in vectors if vector["kind"] == "command"):
        robot = Emulator("create1" if "create1" in vector["name"] else "create2").robot
        robot.receive(bytes([128, 131, *vector["bytes"], 128]))
        assert robot.heard == {128: 2, 131: 1, vector["bytes"][0]: 1}


def greeted(kind):
    """A driver that has shaken hands, and its robot."""
    driver, robot = new_driver(kind), Emulator(kind, "pen").robot
    driver.read(robot.receive(b"".join(driver.greeting)))
    return driver, robot


@pytest.mark.parametrize("kind", DRIVERS)
@given(junk=st.lists(st.binary(max_size=150), min_size=3, max_size=3), cut=st.integers(1, 80))
def test_frames_are_found_after_any_garbage_in_any_pieces(kind, junk, cut):
    driver, robot = greeted(kind)
    data = b"".join(noise + robot.frame()[: cut % 20] + robot.frame() for noise in junk)
    frames = [f for at in range(0, len(data), cut) for f in driver.read(data[at : at + cut])]
    assert len(frames) == 3
    assert frames[-1].sensors == tuple(robot.physics.readings)


@pytest.mark.parametrize("kind", ["create2", "create1"])
def test_a_broken_frame_is_rejected_even_when_its_checksum_holds(kind):
    driver, robot = greeted(kind)
    frame = robot.frame()
    for at in range(2, len(frame) - 1):
        for dropped in range(1, 6):
            broken = (frame[:at] + frame[at + dropped :] + frame)[: len(frame) - 1]
            if broken != frame[:-1]:
                assert driver.read(broken + bytes([-sum(broken) % 256])) == []
    assert driver.bad_frames > 100
    assert len(driver.read(frame)) == 1


def test_left_and_right_are_those_of_the_specs():
    driver, robot = greeted("create2")
    assert driver.drive(200, -100) == bytes([145, 255, 156, 0, 200])
    frame = bytearray(robot.frame())
    assert frame[2] == 7
    frame[3], frame[-1] = 1, (frame[-1] - 1) % 256
    assert driver.read(bytes(frame))[0][:2] == (False, True)


@pytest.mark.parametrize("driver", [Create2(), Create1()])
def test_no_byte_of_a_speed_is_a_dangerous_opcode(driver):
    for speed in range(-300, 301):
        data = driver.drive(speed, speed)[1:]
        assert not set(data) & {7, 129, 132, 133, 134, 135, 136, 143}
        assert abs(struct.unpack(">hh", data)[0] - speed) <= 10


@pytest.mark.parametrize("kind", ["create2", "create1"])
def test_a_lost_byte_starts_no_cleaning_and_the_next_brake_still_works(kind):
    driver, robot = greeted(kind)
    speeds = [(200, 200), (150, -150), (-120, -120), (135, 7)]
    commands = b"".join(driver.drive(*pair) + driver.acknowledge(pair[0]) for pair in speeds)
    for lost in range(len(commands)):
        robot.receive(driver.brake() + commands[:lost] + commands[lost + 1 :] + driver.brake())
        assert robot.wheels == (0, 0)
    assert not {7, 132, 134, 135, 136} & set(robot.heard)


def test_the_line_checksum_is_xmodem():
    assert encode("123456789") == b"$123456789*31C3\n"
    assert Lines().read(b"\xffboot$$123456789*31c3\r\n$123456780*31C3\n") == ["123456789"]


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (["F 0 0 0 0"], "RX wire"),
        (["S left right"], "bump_left and bump_right first"),
        (["S bump_left bump_right Range"], "name:low:high"),
        (["S bump_left bump_right range:5:5"], "name:low:high"),
        (["S bump_left bump_right range:0:9", "F 0 0 0 0"], "1 more numbers"),
        (["S bump_left bump_right range:0:9", "F 0 0 0 0 nan"], "1 more numbers"),
        (
            ["S bump_left bump_right", "S bump_left bump_right a:0:1", "F 0 0 0 0 1"],
            "other signals",
        ),
    ],
)
def test_a_board_is_told_what_it_gets_wrong(lines, complaint):
    driver, data = Line(), b"".join(map(encode, lines))
    assert driver.read(data) == []
    assert complaint in driver.explain(data)


@pytest.mark.parametrize(
    ("kind", "complaint"),
    [
        ("Create2", "Did you mean create2"),
        ("pathlib:Path", "subclass"),
        ("robotd.robots.driver:Driver", "abstract"),
        ("nowhere:Driver", "PYTHONPATH"),
    ],
)
def test_a_bad_driver_name_is_explained(kind, complaint):
    with pytest.raises(SettingsError, match=complaint):
        new_driver(kind)
