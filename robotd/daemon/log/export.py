"""A log in formats that other tools open."""

import csv
import functools
import io
import math
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, TextIO

from mcap.writer import Writer
from pydantic_core import to_json

from robotd.client import Map
from robotd.daemon.log import messages_of, records
from robotd.daemon.log.clock import Clock
from robotd.daemon.log.records import Note, Part, Tick
from robotd.files import csv_text
from robotd.learn.spec import CUT

_COLUMNS = ("time", "ticks", "cut", "action", "reward", "next_action")
_LAST_COLUMNS = ("action_name", "state", "behaviour", "battery", "battery_v")
_PREFIXES = ("", "prediction.", "value.", "output.", "next_output.", "task.")
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
# Foxglove takes one `type` for a field, and no null. In draft 7 a `$ref` overrides the `type`
# beside it, so a field that may be null has both, and suits Foxglove and validators alike.
_DRAFT_7 = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "definitions": {
        f"{kind}_or_null": {"type": [kind, "null"]}
        for kind in ("boolean", "number", "string", "array", "object")
    },
}


def write_csv(path: Path, file: TextIO) -> int:
    """A row for each tick. A column that only some parts have is blank in the others."""
    found = list(
        dict.fromkeys(c for _, part in records.parts(path, limit=0) for c in _columns(part.header))
    )
    titles = [csv_text(prefix + name) for prefix, name in found]
    titles = [*_COLUMNS, *(f"sensor.{t}" if t in _COLUMNS else t for t in titles)]
    file.write(_row(*titles, *(f"status.{t}" if t in titles else t for t in _LAST_COLUMNS)))
    rows = 0
    for part in Clock.of(path).parts(path):
        own = _columns(part.header)
        places = [own.index(column) if column in own else len(own) for column in found]
        pick = itemgetter(*range(len(_COLUMNS)), *(len(_COLUMNS) + place for place in places))
        spec = part.header.spec
        no_values = [None] * len(spec.actions)
        names: dict[int | None, str] = dict(enumerate(map(csv_text, spec.actions)))
        for t, status in _ticks_with_status(part):
            action, next_action = spec.nearest_named(t.applied), spec.nearest_named(t.ordered)
            first = t.time, t.ticks, int(t.flow == CUT), action, t.earned, next_action
            answers = *t.predictions, *(t.values or no_values)
            outputs = *spec.vector(t.applied), *spec.vector(t.ordered)
            resetting = [int(t.resetting)] * (t.task_reward is not None)
            cells = pick((*first, *t.signals, *answers, *outputs, *resetting, None))
            file.write(f"{_numbers(cells)},{_row(names.get(action), *status)}")
            rows += 1
    return rows


@functools.lru_cache(typed=True)  # a row's last cells seldom change
def _row(*cells: object) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()


def _numbers(cells: Sequence[float | None]) -> str:
    """The JSON writer prints the same shortest digits as `csv`, in a fifth of the time."""
    text = to_json(cells, inf_nan_mode="constants")[1:-1].decode()
    return text.replace("null", "").replace("NaN", "nan").replace("Infinity", "inf")


def _columns(header: records.Header) -> list[tuple[str, str]]:
    names: tuple[Sequence[str], ...] = (
        header.signal_names,
        header.prediction_names,
        header.spec.actions,
    )
    names += header.output_names, header.output_names
    names += (["resetting"] * bool(header.agent.get("task")),)
    return [(prefix, name) for prefix, each in zip(_PREFIXES, names, strict=True) for name in each]


def _ticks_with_status(part: Part) -> Iterator[tuple[Tick, tuple[object, ...]]]:
    """Each tick, with the state, the behaviour, and the battery's charge and voltage."""
    statuses = (r.fields for r in part.records if isinstance(r, Note) and r.topic == "status")
    first = next(statuses, {})  # a tick or two may come before it
    state, battery = first.get("state"), first.get("battery") or {}
    behaviour = part.header.behaviour
    for record in part.records:
        if isinstance(record, Tick):
            charge, volts = battery.get("charge"), battery.get("volts")
            yield record, (state, behaviour and csv_text(behaviour), charge, volts)
        elif record.topic == "status":
            state, battery = record.fields.get("state"), record.fields.get("battery") or {}
        elif record.fields.get("kind") == "state":
            state = record.fields["state"]
        elif record.fields.get("kind") == "behaviour":
            behaviour = record.fields["name"]


def write_mcap(path: Path, file: BinaryIO) -> int:
    """Every message as JSON, with a schema, which is what Foxglove and PlotJuggler ask for."""
    schemas: dict[str, Map] = {}
    clock = Clock(_declare_part(part, schemas) for _, part in records.parts(path))
    writer = Writer(file)
    writer.start(library="robotd")
    channels: dict[str, int] = {}
    for topic, schema in schemas.items():
        data = to_json(_DRAFT_7 | schema)
        number = writer.register_schema(f"robotd.{topic}", "jsonschema", data)
        channels[topic] = writer.register_channel(topic, "json", number)
    rows = 0
    for part in clock.parts(path):
        for topic, message in _mcap_messages(part):
            if topic in channels:  # a running daemon may have logged its first tick meanwhile
                time_ns, seq = round(message["time"] * 1e9), message["seq"] % (1 << 32)
                data = to_json(message, inf_nan_mode="null")
                writer.add_message(channels[topic], time_ns, data, time_ns, seq)
                rows += topic == "tick"
    writer.finish()  # type: ignore[no-untyped-call]
    return rows


def _mcap_messages(part: Part) -> Iterator[tuple[str, Map]]:
    for topic, message in messages_of(part):
        if "vectors" in message:  # Foxglove takes no list of lists
            named = dict(zip(message["actions"], message["vectors"], strict=False))
            message = message | {"vectors": named}
        yield topic, message


def _declare_part(part: Part, schemas: dict[str, Map]) -> Part:
    """Widen each topic's schema to fit the part's messages. Ticks of one shape count once."""
    samples: dict[object, Tick | Note] = {}
    for index, record in enumerate(part.records):
        shape: object = index
        if isinstance(record, Tick):
            total = sum(record.signals) + sum(record.predictions) + sum(record.values)
            if math.isfinite(total + record.earned):
                shape = len(record.predictions), len(record.values), type(record.applied)
        samples[shape] = record
    for topic, message in _mcap_messages(part._replace(records=[*samples.values()])):
        _declare(message, schemas.setdefault(topic, {}))
    return part


def _declare(value: object, schema: Map) -> None:
    """Widen `schema` to fit `value`. What is only ever null or empty is declared as text."""
    if isinstance(value, dict):
        schema["type"], fields = "object", schema.setdefault("properties", {})
        for key, each in value.items():
            _declare(each, fields.setdefault(key, {"type": "string"}))
    elif isinstance(value, list):
        schema["type"], items = "array", schema.setdefault("items", {"type": "string"})
        for each in value:
            _declare(each, items)
    elif value is not None:
        schema["type"] = _JSON_TYPES.get(type(value), "string")
    is_null = value is None or (isinstance(value, float) and not math.isfinite(value))
    if is_null or "$ref" in schema:
        schema["$ref"] = f"#/definitions/{schema['type']}_or_null"
