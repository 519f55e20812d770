"""What a text board prints and is sent, with no port."""

import math
import tomllib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotd.errors import SettingsError
from robotd.robots import echoes
from robotd.robots.columns import prints_numbers
from robotd.robots.findings import SETTINGS
from robotd.robots.listening import Heard
from robotd.robots.settings import SerialSettings
from robotd.robots.text_doctor import examine_described, examine_unknown
from robotd.robots.text_line import read_header, read_line
from robotd.settings import check
from text_boards import RANGERS

SERVO = {"servo": {"range": [0, 180], "rate_per_s": 120, "rest": 90}}


def driver(**changes):
    return check(SerialSettings, RANGERS | changes, "robot").driver()


@pytest.mark.parametrize(
    ("line", "values", "labels"),
    [
        ("12.5,80.1,33.0\r", (12.5, 80.1, 33), ()),
        ("1\t-2\t+3e2\t", (1, -2, 300), ()),
        (" 1  .5 ; 2. ", (1, 0.5, 2), ()),
        ("(1, 2)", (1, 2), ()),
        ("12 cm, 80cm", (12, 80), ()),
        ("Ranges: 12, 80", (12, 80), ()),
        ("\0\0" + "09:15:03.000 -> 308,468", (308, 468), ()),
        ("flags:0xBD range:0x10", (189, 16), ("flags", "range")),
        ("inf,-inf", (math.inf, -math.inf), ()),
        ("range:303,bump:0", (303, 0), ("range", "bump")),
        ("Range: 305mm, Battery: 7.90V", (305, 7.9), ("Range", "Battery")),
        ("L = 12 cm | R = 13 cm", (12, 13), ("L", "R")),
        ("a: 1 m: 2 Far left (cm): 3", (1, 2, 3), ("a", "m", "Far left (cm)")),
        ("x: 1 cm V: 2 s1: 3", (1, 2, 3), ("x", "V", "s1")),
        ('{"left": 12, "right": 13}', (12, 13), ("left", "right")),
    ],
)
def test_a_line_of_numbers_is_read(line, values, labels):
    assert read_line(line)[:2] == (values, labels)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "Rover v2, built Jan 5",
        "Gain setting 0.25",
        "3 errors",
        "info",
        "12,,33",
        "12.5.80.1",
        "12,5;80,1",
        "range:303,bu",
        "range:303,bump:0range:264,bump:0",
        "range:303,range:264",
        "bat:   min 0  sec 0  mV 16000  mA 1200",
        "1," * 5000,
    ],
    ids=lambda line: line[:20],
)
def test_any_other_line_is_not(line):
    assert read_line(line) is None


def test_a_header_is_told_from_a_banner():
    assert read_header("09:15:02.010 -> range, light, bump") == ("range", "light", "bump")
    assert read_header("rover ready") == read_header("nan,inf") == read_header("1,2") == ()


def test_a_robots_banner_is_no_text_board():
    assert not prints_numbers(b"Booting\r\nrevision: 2\r\nflash version: 10\r\ncrc passed: 1\r\n")
    assert prints_numbers(b"ar:3\nfar:4\nfar:5\nfa")


def test_values_clip_switches_are_computed_and_bad_lines_make_no_frame():
    board = driver()
    data = b"2.5,80,33\n300,inf,7.5\r\nnan,1,1\n1,ovf,1\n1,2\nlow battery\n-1,50,50\n50,50,5"
    frames = [frame for byte in data for frame in board.read(bytes([byte]))]
    assert [(*frame[:2], frame.sensors) for frame in frames] == [
        (False, True, (200, 200, 7.5)),
        (True, False, (0, 50, 50)),
    ]
    assert board.bad_frames == 4
    assert "'nan,1,1' has no number for left_cm" in board.cautions[-1]
    board.lose_place()
    assert not board.read(b"0\n")


def test_a_fast_boards_switch_does_not_flicker():
    frames = driver(frame_hz=100).read(b"\n" + b"7.9,50,50\n8.1,50,50\n" * 2 + b"9,50,50\n" * 5)
    assert [frame.bump_left for frame in frames] == [True] * 7 + [False] * 2


def test_labelled_values_go_by_name_and_may_span_lines():
    board = driver(columns={"far": [0, 9], "bump": [0, 1]}, bump_left=None, bump_right=None)
    frames = board.read(b"\nBump:1,ms:nan,Far:3\nfar:4\nvolts:7\nbump:0\n")
    assert [(*frame[:2], frame.sensors) for frame in frames] == [(1, 1, (3,)), (0, 0, (4,))]
    assert not board.read(b"near:3,bump:0\n")
    assert "label far" in board.explain(b"\nnear:3,bump:0\n")


@given(st.lists(st.binary(max_size=9) | st.sampled_from([b"\n", b",", b"1e999", b"nan", b"5"])))
def test_no_bytes_crash_it(pieces):
    board = driver()
    frames = board.read(b"".join(pieces) + b"\n1,2,3\n")
    assert frames[-1].sensors == (1, 2, 3)
    assert all(0 <= value <= 200 for frame in frames for value in frame.sensors)


@pytest.fixture
def converse(monkeypatch):
    """Each turn takes a frame's time: any command goes out, and then the board's lines come."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(echoes, "time", clock)

    def turns(board, *pairs):
        frames = board.read(b"\n")
        for command, lines in pairs:
            board.sent(command.encode())
            clock.now += 1 / board.frame_hz
            frames += board.read(f"{lines}\n".encode())
        return frames

    return turns


NO_RANGERS = {"bump_left": None, "bump_right": None}
SWITCHES = NO_RANGERS | {"columns": {"bump_left": [0, 1], "bump_right": [0, 1]}}
ONE_SERVO = NO_RANGERS | {"columns": {"angle": [0, 180]}, "command": "{servo}\n", "outputs": SERVO}


@pytest.mark.parametrize("frame_hz", [10, 200])
@pytest.mark.parametrize(
    ("pressed", "answer"),
    [
        ("1,1", "{0} {0}"),
        ("1 1", "Got: {0} {0}"),
        ("1 1", "PWM: 0 0"),
        ("1 1", "{0} {0}"),
        ("bump_left:1,bump_right:1", "bump_left:{0},bump_right:{0}"),
    ],
)
def test_an_echo_opens_no_switch_and_is_no_frame(pressed, answer, frame_hz, converse):
    board, speeds = driver(**SWITCHES, frame_hz=frame_hz), [0, 0, 200, 0, 200, 200, 0]
    turns = [(f"{speed} {speed}\n", f"{answer.format(speed)}\n{pressed}") for speed in speeds]
    silent = [("0 0\n", answer.format(0))] * 5
    frames = converse(board, ("", pressed), *turns, *silent)
    assert [frame[:2] for frame in frames] == [(True, True)] * 8
    assert "answers commands" in board.cautions[-1]


def test_switches_may_truly_read_as_the_command(converse):
    board, stand = driver(**SWITCHES, frame_hz=10), "0 0\n"
    turns = [("", "0 0"), *[(stand, "0 0")] * 9, *[(stand, "1 1")] * 9, (stand, "0 0"), ("", "0 0")]
    closed = [frame.bump_left for frame in converse(board, *turns)]
    assert (closed, board.echoes.example) == ([False] * 10 + [True] * 9 + [False], "")


@pytest.mark.parametrize("frame_hz", [10, 20])
def test_a_switch_that_bounces_and_reads_as_the_command_closes_a_line_late(frame_hz, converse):
    board, bounce = driver(**SWITCHES, frame_hz=frame_hz), ["1,1"] + ["0,0"] * 15
    converse(board, ("", "0,0"), *(("1 1\n", line) for line in bounce * 4))
    frames = converse(board, *[("1 1\n", "1,1")] * 10)
    assert [frame.bump_left for frame in frames] == [True] * 9


def test_a_servo_may_report_its_command_but_an_echo_is_found_out(converse):
    angles = range(90, 180, 3)
    frames = converse(driver(**ONE_SERVO), ("", "87"), *((f"{a}\n", a) for a in angles))
    assert [frame.sensors[0] for frame in frames] == [87, *angles]
    frames = converse(driver(**ONE_SERVO), ("", "20"), *((f"{a}\n", f"{a}\n20") for a in angles))
    assert {frame.sensors[0] for frame in frames[-20:]} == {20}


@pytest.mark.parametrize(
    ("field", "ends", "sent"),
    [
        ("s:.1f", [-1.57, 1.57], b"-1.5 1.5 "),
        ("s", [10.4, 169.6], b"11 169 "),
        ("1000 - s * 10:x", [0.04, 9.96], b"3e7 385 "),
        ("s:.0%", [0.004, 0.996], b"1% 99% "),
        ("s:.2g", [104, 996], b"1.1e+02 9.9e+02 "),
        ("s * 1.1:.1f", [-3, 3], b"-3.3 3.3 "),
    ],
)
def test_rounding_keeps_to_the_range(field, ends, sent):
    outputs = {"s": {"range": ends, "rate_per_s": 1, "rest": ends[0]}}
    board = driver(**NO_RANGERS, command=f"{{{field}}} ", outputs=outputs)
    assert board.brake() + board.drive_all((0, 0), ends[1:]) == sent


def test_a_command_is_scaled_and_formatted():
    board = driver(command="{{{90 - left * 0.3:03d},{right / 1000:.2f},{right > 0:d}}}")
    assert board.drive(100, 250) == b"{060,0.25,1}"
    assert board.brake() == board.release() == b"{090,0.00,0}"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"command": None}, "command is missing"),
        ({"frame_hz": None}, "frame_hz is missing"),
        ({"columns": {"ms": "ignore"}}, "columns is missing"),
        ({"columns": {"ms": [5, 1]}}, r"columns.ms: give \[low, high\]"),
        ({"command": "{left}\n"}, "never sends right"),
        ({"command": "{lft} {right}\n"}, "Did you mean left"),
        ({"command": "{left} {right}"}, "run into the next"),
        ({"command": r"{left} {right}\n"}, "double quotes"),
        ({"command": "{left} {right\n"}, "brace"),
        ({"command": "{left:s} {right}\n"}, "no format"),
        ({"command": "{sqrt(left)} {right}\n"}, "not always a number"),
        ({"command": "{left / 1000} {right}\n"}, "decimals"),
        ({"bump_left": "lft_cm < 8"}, "robot.bump_left.*left_cm"),
        ({"kind": "line"}, "describes a text board"),
        ({"outputs": SERVO}, "never sends servo"),
        ({"outputs": {"left": SERVO["servo"]}}, "are the wheels"),
        ({"outputs": {"servo": SERVO["servo"] | {"rest": 181}}}, "within the range"),
        ({"outputs": SERVO, "command": "{servo}\n"}, "drives none"),
        (
            {"outputs": SERVO, "command": "{left} {right} {servo}\n", "baud": 1200},
            "needs 2800 baud",
        ),
    ],
)
def test_bad_settings_are_refused(changes, said):
    with pytest.raises(SettingsError, match=said):
        driver(**changes)


def heard(lines, rate_hz=20, opening=()):
    timed = [(at / rate_hz, line) for at, line in enumerate(lines)]
    return Heard(115200, "\n".join(lines).encode(), [*opening], timed, False)


def guessed(*arguments, **more):
    found = {
        topic: (ok, text) for ok, topic, text in examine_unknown("p", heard(*arguments, **more))
    }
    return found, tomllib.loads(found[SETTINGS][1])["robot"]


@pytest.mark.parametrize(
    ("line", "opening", "columns", "bump_left"),
    [
        ("{ms},1250,801", [], ["column_1", "left_mm", "right_mm"], "left_mm < 80"),
        ("0.55 1 1", [], ["front_m", "bump_left", "bump_right"], "not bump_left"),
        ("R: 9 cm, L: 700 cm, Volts: 7", [], ["r", "l", "volts"], "l < 8"),
        ("305,419,0", ["v2", "Range, light, bump"], ["range", "light", "bump"], "bump"),
        ("50,0,33", [], ["left_cm", "front_cm", "right_cm"], "0 < left_cm < 8 or 0 < front_cm < 8"),
        ("left:-1,right:40", [], ["left", "right"], "0 < left < 8"),
        ("left: 20.4 in, right: 5 in", [], ["left", "right"], "left < 3.1"),
        ("sonar:30,reward:1", [], ["sonar", "reward"], "sonar < 8"),
    ],
)
def test_guessed_settings_fit_the_board_as_they_are(line, opening, columns, bump_left):
    lines = [line.format(ms=50 * at) for at in range(40)]
    table = guessed(lines, opening=opening)[1]
    assert ([*table["columns"]], table["bump_left"], table["frame_hz"]) == (columns, bump_left, 20)
    settings = check(SerialSettings, table)
    settings.spec(settings.amend(settings.driver().description))
    found = examine_described("p", 115200, settings.driver(), heard(lines))
    assert {topic for ok, topic, _ in found if ok} == {"model", "frame rate", "lines", "switches"}


@pytest.mark.parametrize("between", ["-----", "Sensors"])
def test_what_parts_frames_is_no_fault(between):
    assert guessed(["Left: 50", "Right: 40", between] * 20, rate_hz=60)[0]["lines"][0]


def test_slow_words_are_a_boards_unless_a_create_is_charging():
    assert heard(["Left 50 Right 30", "Left 5 Right 31"] * 2, rate_hz=1).is_text_board
    charging = ["bat:   min 0  sec 0  mV 16000  mA 1200", "Flash CRC successful: 0x0 (0x0)"]
    assert not heard(charging * 4, rate_hz=1).is_text_board


def test_the_doctor_quotes_a_nan_and_sends_no_wheel_speeds_to_an_arm():
    found, table = guessed(["angle:90,load:nan"] * 10, rate_hz=5)
    assert (found["lines"][0], found["frame rate"][0]) == (False, False)
    assert "'angle:90,load:nan'" in found["lines"][1]
    assert (table["columns"]["load"], table.get("command")) == ("ignore", None)
