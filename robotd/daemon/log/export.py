"""A log in formats that other tools open."""

import csv
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, TextIO

from mcap.writer import Writer
from pydantic_core import to_json

from robotd.client import Map
from robotd.daemon.log import records, steady_messages
from robotd.files import csv_text
from robotd.learn.spec import CUT

_COLUMNS = ("time", "ticks", "cut", "action", "reward", "next_action")
_PREFIXES = ("", "prediction.", "value.", "output.", "next_output.", "task.")
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


def write_csv(path: Path, file: TextIO) -> int:
    """A row for each tick. A column that only some parts have is blank in the others."""
    found = list(
        dict.fromkeys(c for _, part in records.parts(path, limit=0) for c in _columns(part.header))
    )
    titles = [csv_text(prefix + name) for prefix, name in found]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*_COLUMNS, *(f"sensor.{t}" if t in _COLUMNS else t for t in titles)])
    rows = 0
    for _, part in records.parts(path):
        own = _columns(part.header)
        places = [own.index(column) if column in own else len(own) for column in found]
        pick = itemgetter(*range(len(_COLUMNS)), *(len(_COLUMNS) + place for place in places))
        spec = part.header.spec
        no_values = [None] * len(spec.actions)
        for t in part.records:
            if isinstance(t, records.Tick):
                action, next_action = spec.nearest_named(t.applied), spec.nearest_named(t.ordered)
                first = t.time, t.ticks, int(t.flow == CUT), action, t.earned, next_action
                answers = *t.predictions, *(t.values or no_values)
                outputs = *spec.vector(t.applied), *spec.vector(t.ordered)
                resetting = [int(t.resetting)] * (t.task_reward is not None)
                writer.writerow(pick((*first, *t.signals, *answers, *outputs, *resetting, None)))
                rows += 1
    return rows


def _columns(header: records.Header) -> list[tuple[str, str]]:
    names: tuple[Sequence[str], ...] = (
        header.signal_names,
        header.prediction_names,
        header.spec.actions,
    )
    names += header.output_names, header.output_names
    names += (["resetting"] * bool(header.agent.get("task")),)
    return [(prefix, name) for prefix, each in zip(_PREFIXES, names, strict=True) for name in each]


def write_mcap(path: Path, file: BinaryIO) -> int:
    """Every message as JSON, with a schema, which is what Foxglove and PlotJuggler ask for."""
    writer = Writer(file)
    writer.start(library="robotd")
    channels: dict[str, int] = {}
    rows = 0
    for topic, message in steady_messages(path):
        if topic not in channels:
            schema = writer.register_schema(
                f"robotd.{topic}", "jsonschema", to_json(_schema(message))
            )
            channels[topic] = writer.register_channel(topic, "json", schema)
        time_ns = round(message["time"] * 1e9)
        data = to_json(message, inf_nan_mode="null")
        writer.add_message(channels[topic], time_ns, data, time_ns, message["seq"] % (1 << 32))
        rows += topic == "tick"
    writer.finish()  # type: ignore[no-untyped-call]
    return rows


def _schema(value: object) -> Map:
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: _schema(each) for key, each in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "items": _schema(value[0] if value else "")}
    return {"type": _JSON_TYPES.get(type(value), "string")}
