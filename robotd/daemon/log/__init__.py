"""The state folder: records, checkpoints, migration, recovery, replay and export."""

from collections.abc import Iterator
from pathlib import Path

from robotd.client import WIRE_VERSION, Map
from robotd.daemon.log.records import Part, Tick, parts


def messages(path: Path) -> Iterator[tuple[str, Map]]:
    """The logged ticks, statuses and events, as they were published."""
    for _, part in parts(Path(path)):
        yield from messages_of(part)


def messages_of(part: Part) -> Iterator[tuple[str, Map]]:
    for record in part.records:
        if isinstance(record, Tick):
            stamp = {"v": WIRE_VERSION, "seq": record.seq, "time": record.time}
            yield "tick", stamp | {"started": part.header.started} | record.fields(part.header)
        elif record.topic != "request":
            yield record
