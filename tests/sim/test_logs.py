"""Reading tables, serial captures and ROS exports as numbers. Every file here is made up."""

import numpy as np
import pytest

from robotd.errors import UserError
from robotd_sim.logs.log import Log

ROWS = [(300 - 40 * (i % 8) + i % 5, 7.5 - i / 4, int(i % 8 == 7)) for i in range(32)]
NAMES = ["range", "volts", "bump"]
HEADER = "range,volts,bump\n"


def lines(form="{0},{1},{2}\n", rows=ROWS):
    return "".join(form.format(*row, i=i) for i, row in enumerate(rows))


def with_line(line, form="{0},{1},{2}\n"):
    return lines(form, ROWS[:10]) + line + lines(form, ROWS[10:])


@pytest.fixture
def read(tmp_path):
    def run(content, names=NAMES):
        path = tmp_path / "log.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        log = Log(path, names)
        places = [log.find(name) for name in names]
        rows = np.vstack([*log.batches(list(range(len(log.names))))])[:, places]
        log.require_numbers(places)
        return rows, "\n".join(log.notes())

    return run


CLEAN = {
    "semicolons": "\ufeffRANGE;Volts;Bump\r\n" + lines("{0};{1};{2}\r\n").replace(".", ","),
    "quoted decimal commas": HEADER + lines('"{0}","{1}","{2}"\n').replace(".", ","),
    "aligned": "# range volts bump\n" + lines("{0:5} {1:6} {2}\n"),
    "trailing separator": HEADER + lines("{0},{1},{2},\n") + ",,,\n",
    "no last newline": HEADER + lines().strip(),
    "typography": HEADER + lines().replace("-", "−").replace("7", "\uff17"),
    "text first": "mode,range,volts,bump\n" + lines("go,{0},{1},{2}\n"),
    "date first": "when,range,volts,bump\n" + lines("2024-01-02 10:00:{i:02},{0},{1},{2}\n"),
    "a cell of two lines": "range,volts,bump,note\n" + lines('{0},{1},{2},"a,\nb"\n'),
    "optional last cell": "range,volts,bump,note\n" + with_line("").replace("1\n", "1,ouch\n"),
    "IDE": "09:15:02.010 -> " + HEADER + lines("09:15:03.100 -> {0},{1},{2}\n"),
    "Tera Term": "[2024-01-02 10:00:00.123] " + HEADER + lines("[10:00:01.5] {0},{1},{2}\n"),
    "stamp and tab": "10:00:00\t" + HEADER + lines("10:00:01\t{0},{1},{2}\n"),
    "a stamp that the header names": "ms range volts bump\n" + lines("[{i}00] {0} {1} {2}\n"),
    "a named stamp, set apart": "time," + HEADER + lines("09:15:03.100 -> {0},{1},{2}\n"),
    "a remark": lines("range: {0}, volts: {1}, bump: {2}\n").replace("p: 1", "p: 1 BUMP!"),
    "remarks all round": lines("range: {0} mm, bump: {2} clear, volts: {1}\n")
    .replace("1 clear,", "1 hit!")
    .replace("range: 2", "Near! range: 2")
    .replace("4 mm", "4 mm (far)"),
    "two units": lines("range: {0} cm / {i}.5 in, volts: {1}, bump: {2}\n"),
    "NULs and noise": b"\0\xff\0" + (HEADER + with_line("\0\0\n\0" + HEADER)).encode(),
    "header after a reset": with_line(HEADER),
    "colours": HEADER + lines("\x1b[0;32m{0},{1},{2}\x1b[0m\n"),
    "printed bytes": "b'range,volts,bump\\r\\n'\n" + lines("b'{0},{1},{2}\\r\\n'\n"),
    "tuples": HEADER + lines("({0}, {1}, {2})\n"),
    "units": HEADER + lines("{0} mm, {1}V, {2}\n"),
    "plotter": lines("range:{0},volts:{1},bump:{2}\n"),
    "labels and units": lines("09:15:03.100 -> Range: {0}mm, Volts: {1}V, Bump: {2}\n"),
    "a label a line": lines("range = {0} cm\nvolts = {1}\nbump = {2}\n\n"),
    "words for colons": lines("range {0} volts {1}\nBump is {2}\n"),
    "unknown units": lines("range: {0} ticks volts: {1} ticks\nbump: {2} on a scale\n"),
    "word values": lines("{i}00 state:go || range:{0} || mode: far volts:{1}, bump:{2}\n"),
    "switch words": lines("range:{0},volts:{1},bump:{2}\n")
    .replace("p:0", "p:OFF")
    .replace("p:1", "p:ON"),
    "JSON": lines('{{"id": "a", "range": {0}, "volts": {1}, "bump": {2}}}\n'),
    "names as a heading": lines("range, volts, bump: {0}, {1}, {2}\n"),
    "logger": lines("[INFO] [17.{i}] [node]: range={0} volts={1}\nI (1{i}) io: bump={2}\n"),
    "rostopic": "%time,field.frame_id,field.range,field.volts,field.bump\n"
    + lines("17471513{i:02}000000000,odom,{0},{1},{2}\n"),
}


@pytest.mark.parametrize("kind", CLEAN)
def test_these_give_the_rows_and_no_note(read, kind):
    rows, notes = read(CLEAN[kind])
    np.testing.assert_array_equal(rows, ROWS)
    assert notes == ""


LABELS = "range:{0},volts:{1},bump:{2}\n"
SKIPPING = {
    "banner": ("Gain setting 0.25\nrange, volts, bump\n" + lines("{0}, {1}, {2}\n"), 1),
    "banner of the same width": ("Rover, v2, ready\n" + HEADER + lines(), 1),
    "banner of numbers": ("2024,5,1\n" + HEADER + lines(), 1),
    "banner, with spaces": ("Log of run\nrange volts bump\n" + lines("{0} {1} {2}\n"), 1),
    "long start-up": ("load:0x3fff0018,len:4\nboot\n" * 2 + "ok\n" * 90 + HEADER + lines(), 1),
    "row of units": (HEADER + "mm,V,-\n" + lines(), 2),
    "row of one unit": (HEADER + "mm,mm,mm\n" + lines(), 2),
    "message": (HEADER + with_line("turning left\n"), 12),
    "message of the same width": (HEADER + with_line("battery low, 6, volts\n"), 12),
    "message from a digit": (HEADER + with_line("6 volts, low, stopping\n"), 12),
    "message from a spreadsheet": (HEADER + with_line(",turning left,\n"), 12),
    "stray quote": (HEADER + with_line('"oops\n'), 12),
    "labelled messages": (HEADER + lines("{0},{1},{2}\nbump: {2}\n"), 3),
    "joined": (HEADER + with_line("21,4301,7.5,0\n"), 12),
    "cut": (HEADER + with_line("7.5,0\n"), 12),
    "cut first": (HEADER + ".5,0\n" + lines(), 2),
    "cut last": (HEADER + lines() + "30", 34),
    "cut after a separator": (HEADER + lines() + "30,7.5,", 34),
    "cut in the last number": ("bump,volts,range\n" + lines("{2},{1},{0}\n") + "0,7.5,3", 34),
    "cut, then saved by a spreadsheet": (HEADER + lines() + "30,,\n", 34),
    "totals": (HEADER + lines() + "Total,100,4\n", 34),
    "labels, banner": ("Gain: 0.25\n" + lines(LABELS), 1),
    "labels, cut first": ("nge:3,volts:1,bump:0\n" + lines(LABELS), 1),
    "labels, cut last": (lines(LABELS) + "range:30", 33),
    "labels, joined": (with_line("range:3,volts:1range:4,volts:2,bump:0\n", LABELS), 11),
}


@pytest.mark.parametrize("kind", SKIPPING)
def test_other_lines_are_skipped_and_named_in_one_note(read, kind):
    content, first = SKIPPING[kind]
    rows, notes = read(content)
    np.testing.assert_array_equal(rows, ROWS)
    assert notes.startswith("read 32 rows, and skipped") and "\n" not in notes
    assert f"line {first}: " in notes


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Rover v2, built Jan 5, ok\n" + lines(), ["1", "2", "3"]),
        (lines("11,{i},sonar,{0},{1},{2}\n"), ["4", "5", "6"]),
        (lines("gyro:\t{0}\t{1}\nio: {2}\n"), ["gyro.1", "gyro.2", "io"]),
        (lines("Mag: x= {0} |\ty= {1}\nRot: x= {2} |\ty= 0\n"), ["Mag.x", "Mag.y", "Rot.x"]),
        (lines("Acc X: {0}, Y: {1}\nRot X: 0, Y: {2} rad/s\n"), ["Acc X", "Acc Y", "Rot Y"]),
        (lines("t: {0} *C\nt: {1} *F\nb: {2}\n"), ["t (*c)", "t (*f)", "b"]),
        (lines("[{i}00] {0} {1} {2}\n"), ["2", "3", "4"]),
        (lines("d: {0} cm\nd: {1} in\nb: {2}\n"), ["d (cm)", "d (in)", "b"]),
        (
            "linear,x,y,angular,x,y\n" + lines(",{0},{1},,{2},0\n"),
            ["linear.x", "linear.y", "angular.x"],
        ),
        (
            "seq,ranges,bump\n" + lines('{i},"[{0}, inf, {1}]",{2}\n'),
            ["ranges[0]", "ranges[2]", "bump"],
        ),
    ],
    ids=range(10),
)
def test_columns_without_a_plain_name_get_one(read, content, names):
    np.testing.assert_array_equal(read(content, names)[0], ROWS)


@pytest.mark.parametrize(
    "content",
    [
        "time,topic,value\n" + "".join(lines(f"{{i}},/{n},{{{i}}}\n") for i, n in enumerate(NAMES)),
        "Sensor;Value;Time\n" + lines("range;{0};{i}\nvolts;{1};{i}\nbump;{2};{i}\n"),
        "stamp,topic,range,volts,bump\n"
        + lines("2024-01-02T10:00:{i:02}Z,/a,{0},{1},\n2024-01-02T10:00:{i:02}Z,/b,,,{2}\n"),
    ],
    ids=range(3),
)
def test_each_topic_becomes_a_column(read, content):
    rows, notes = read(content)
    np.testing.assert_array_equal(rows, ROWS)
    assert "says which signal each row is of" in notes


def test_a_single_topic_stays_a_plain_table(read):
    rows, notes = read("topic,value\n" + lines("/sonar,{0}\n"), ["value"])
    assert (rows[:, 0].tolist(), notes) == ([row[0] for row in ROWS], "")


def test_tagged_lines_are_not_joined_as_one_signal(read):
    rows = read(lines("IR,{0},{1}\nSW,{2},0\n"), ["IR.2", "SW.2"])[0]
    np.testing.assert_array_equal(np.c_[rows[::2, 0], rows[1::2, 1]], np.array(ROWS)[:, ::2])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("__time," + HEADER + lines("{i}.0,{0},{1},\n{i}.2,,,{2}\n"), "steps are uneven: __time"),
        ("ms," + HEADER + lines("{i}00,{0},{1},{2}\n") * 2, "-3.1e+03 at row 33"),
        (HEADER + with_line("ERR,7.5,0\n"), "1 of the cells in column range"),
        (HEADER + with_line("#DIV/0!,7.5,0\n"), "The first is '#DIV/0!'"),
        ("pair," + HEADER + lines("[1 2],{0},{1},{2}\n"), "column pair was left out"),
        (lines("range: {0}\nvolts: {1}\nbump: {2}\n---\n"), "is YAML, read by its keys"),
    ],
    ids=range(6),
)
def test_a_note_tells_of(read, content, words):
    assert words in read(content)[1]


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        ("\n\0\n", "a", "is empty"),
        ((HEADER + lines()).encode("utf-16"), "bump", "not UTF-8"),
        (HEADER, "bump", "no rows of numbers"),
        (lines("header:\n  frame_id: a\nrange: {0}\n---\n"), "range", "(?s)is YAML.*--csv"),
        ("time,topic,value\n" + lines("{i},/a,{0}\n{i},/b,{2}\n"), "value", "(?s)/a, /b.*topic"),
        ("topic,value\n" + lines("/a,{0}\n") + lines("/b,{2}\n"), "/b", "grouped by topic"),
        ("range,bump\n" + lines(), "bump", "names 2 columns, but the rows have 3"),
        (HEADER + with_line("volts,range,bump\n"), "bump", "line 12 .* in another order"),
        ("a\tb\n1,305\t0\n266\t1\n", "a", "1,305 beside 266, so its comma"),
        ("a;b\n1.305;0\n266;1\n", "a", "1.305 beside 266, so its point"),
        ("a;b\n1.305;0,5\n266;1\n", "a", "1.305 beside 266, so its point"),
        ("a,b\n" + "1,2\n" * 400 + "1,2,3\n" * 500, "a", "do not have the 2 cells"),
        ('a,b\n1,"[1, 2]"\n', "b", r"such as b\[0\]"),
        ("1," * 3000 + "\n", "1", "2,000 columns"),
    ],
    ids=range(14),
)
def test_a_refusal_names_its_cause(read, content, name, words):
    with pytest.raises(UserError, match=words):
        read(content, [name])


def test_a_wrong_name_among_hundreds_gets_a_short_answer(read):
    header = ",".join(f"field.pose.covariance{i}" for i in range(700))
    with pytest.raises(UserError, match=r"and 6\d\d more") as error:
        read(f"{header}\n{'0,' * 699}0\n", ["bump"])
    assert len(str(error.value)) < 600


def test_a_clock_and_a_tab_before_a_decimal_comma(read):
    rows = read("time\trange\n" + lines("12:00:{i:02}\t{0},5\n"), ["range"])[0]
    assert rows[:, 0].tolist() == [row[0] + 0.5 for row in ROWS]


@pytest.mark.parametrize(("line", "row"), [("ERR,1", [np.nan, 1]), ("ERR,ERR", [np.nan] * 2)])
def test_a_failed_read_is_a_blank_cell(read, line, row):
    rows = read("range,bump\n" + with_line(f"{line}\n", "{0},{2}\n"), ["range", "bump"])[0]
    np.testing.assert_array_equal(rows[10], row)


@pytest.mark.parametrize(
    ("header", "form", "names"),
    [
        ("time,what,x\n", "{i},a,{0}\n{i},b,{1}\n", ["a", "b"]),
        ("time,side,x\n", "{i}.0,a,{0}\n{i}.5,b,{1}\n", ["a", "b"]),
        ("time,port,x\n", "{i},0,{0}\n{i},1,{1}\n", ["port 0", "port 1"]),
        ("sensor,x\n", "a,{0}\n" + "b,{1}\n" * 4, ["a", "b"]),
        ("", "ENC,{0}\n" + "IMU,{1}\n" * 4, ["ENC", "IMU"]),
        ("", "id:0 x:{0}\nid:1 x:{1}\n", ["id 0", "id 1"]),
    ],
)
def test_signals_that_share_a_column_are_separated(read, header, form, names):
    content = header + lines(form)
    ranges, volts = read(content, names)[0].T
    assert ranges[np.isfinite(ranges)].tolist() == [row[0] for row in ROWS]
    assert {*volts[np.isfinite(volts)]} == {row[1] for row in ROWS}
    with pytest.raises(UserError, match="says which signal"):
        read(content, ["x" if header or ":" in form else "2"])


@pytest.mark.parametrize("kind", ["actions", "events", "names"])
def test_other_text_columns_separate_nothing(read, kind):
    picks = np.random.default_rng(0).integers(20, size=400)
    header, keys = {
        "actions": ("time,action,x,y", [f"arm{pick}" for pick in picks]),
        "events": ("time,state,x,y", ["hit" if pick == 19 else "go" for pick in picks]),
        "names": ("time,name,x,value", ["first"] * 200 + ["second"] * 200),
    }[kind]
    rows = [f"{i // 3},{keys[i]},{pick**9},{pick**8}" for i, pick in enumerate(picks.tolist())]
    assert read("\n".join([header, *rows, ""]), ["x"])[0][:, 0].tolist() == (picks**9).tolist()


@pytest.mark.parametrize(("end", "rows"), [("3", 32), ("30", 32), ("305", 33), ("30\n", 33)])
def test_a_labelled_capture_that_stops_in_a_number_loses_that_line(read, end, rows):
    found, notes = read(lines("bump:{2},volts:{1},range:{0}\n") + f"bump:0,volts:7.5,range:{end}")
    assert len(found) == rows
    assert ("cut or joined (line 33" in notes) == (rows == 32)
