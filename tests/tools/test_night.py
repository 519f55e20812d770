"""A night's gaps and clock steps, in its report and its export, from logs written by hand."""

import csv
import io
import json

import pytest
from mcap.reader import make_reader

from robotd.daemon.log.export import write_csv, write_mcap
from robotd.daemon.log.records import Header, Note, Tick, frame, pack
from robotd.learn.spec import CUT, GOES_ON, Signal, Spec
from robotd_tools.report import page
from robotd_tools.report.night import report_night

SIGNALS = Signal("forward_mm", -50, 50), Signal("state", 0, 1)
SPEC = Spec(signals=SIGNALS, actions=("=forward", "stop"), tick_s=1.0)
START = 1.8e9


def night(folder, steps=(), uptime=True, unplugged=()):
    """It drives for 100 s, waits for 300, and drives for 100. After 600 s off, it drives again.

    Each of `steps` is a second of the night, and how far the clock then steps.
    """
    folder.mkdir()
    for number, (began, seconds) in enumerate([(0, 500), (1100, 100)]):
        records = []

        def stamp(second, began=began):
            time = START + second + sum(by for at, by in steps if at <= second)
            return {"seq": 0, "time": time} | ({"uptime_s": second - began} if uptime else {})

        def event(second, kind, records=records, **fields):
            records.append(Note("event", stamp(second) | {"kind": kind, "text": kind, **fields}))

        event(began, "start")
        for second in range(began, began + seconds):
            state = "paused" if 100 <= second < 400 else "running"
            if second in (100, 400):
                event(second, "state", state=state, reason="asked")
            if second == 450:
                event(second, "behaviour", name="teach")
            if second % 50 == 0:
                battery = {"charge": 1 - second / 2000, "volts": 15.0}
                status = {"state": state, "tick_s": 1.0, "timing": {}, "battery": battery}
                status |= {"state": "connecting"} if second in unplugged else {}
                error = {"disk_error": "full" if second == 450 else None}
                records.append(Note("status", stamp(second) | status | error))
            if state == "running":
                flow = CUT if second in (0, 400, 1100) else GOES_ON
                time = stamp(second)["time"]
                records.append(Tick(0, time, second, [9.0, 0.5], 1.0, 0, flow, 0, 0, [], [], 0))
        event(began + seconds - 1, "exit")
        fixed = {"agent": {}, "seed": 0, "spec": SPEC, "ticks": 0, "prediction_names": ()}
        header = Header(behaviour="auto", started=began, **fixed).model_dump(mode="json")
        data = b"".join(frame(pack(record)) for record in (header, *records))
        (folder / f"{number:08}.log").write_bytes(data)
    return folder


def exported(folder):
    write_csv(folder, text := io.StringIO())
    return list(csv.DictReader(text.getvalue().splitlines()))


@pytest.mark.parametrize(
    ("steps", "uptime", "start"),
    [
        ([(30, 7200)], True, 7200),
        ([(30, -7200)], True, -7200),
        ([(230, 7200)], True, 7200),
        ([(230, -20), (470, 5)], True, -15),
        ([(1130, -7200)], True, 0),
        ([(30, 7200)], False, 7200),
        ([(470, -7200)], False, -7200),
    ],
)
def test_a_clock_that_steps_changes_no_duration_or_order(tmp_path, steps, uptime, start):
    rows = exported(folder := night(tmp_path / "log", steps, uptime))
    assert [float(row["time"]) - START - start for row in rows] == [
        int(row["ticks"]) for row in rows
    ]
    summary = report_night(folder).summary
    assert [stop["seconds"] for stop in summary["stops"]] == [300, 601, None]
    assert summary["clock_steps_s"] == [by for _, by in steps]


def test_gaps_are_drawn_as_gaps(tmp_path):
    page.write(report_night(night(tmp_path / "log", (), False, (200, 250))), tmp_path, "svg")
    breaks = {}
    for row in csv.DictReader((tmp_path / "figures/night.csv").read_text().splitlines()):
        if not row["value"]:
            breaks.setdefault(row["panel"], []).append(float(row["time"]) - START)
    assert breaks["reward per tick"] == [249.5, 799.5]
    assert breaks["battery (%)"] == [200, 799.5]


def test_the_csv_has_the_status_of_each_tick(tmp_path):
    rows = {int(row["ticks"]): row for row in exported(night(tmp_path / "log"))}
    names = "action_name", "state", "status.state", "behaviour", "battery", "battery_v"
    assert [rows[0][name] for name in names] == [
        "'=forward",
        "0.5",
        "running",
        "auto",
        "1.0",
        "15.0",
    ]
    assert [rows[second]["behaviour"] for second in (449, 450)] == ["auto", "teach"]
    assert rows[499]["battery"] == "0.775"


def test_mcap_schemas_declare_every_field(tmp_path):
    write_mcap(night(tmp_path / "log"), file := io.BytesIO())
    file.seek(0)
    kinds = {str: "string", bool: "boolean", int: "number", float: "number", dict: "object"}

    def check(value, schema):
        if value is None:
            assert schema["$ref"] == f"#/definitions/{schema['type']}_or_null"
        else:
            assert schema["type"] == kinds[type(value)]
        for key, each in value.items() if isinstance(value, dict) else ():
            check(each, schema["properties"][key])

    topics = set()
    for schema, channel, message in make_reader(file).iter_messages():
        check(json.loads(message.data), json.loads(schema.data))
        topics.add(channel.topic)
    assert topics == {"tick", "status", "event"}
