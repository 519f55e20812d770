"""The state folder: records, checkpoints, migration, recovery, replay and export."""

import math
from collections.abc import Iterator
from pathlib import Path

from robotd.client import WIRE_VERSION, Map
from robotd.daemon.log.records import Tick, parts


def messages(path: Path) -> Iterator[tuple[str, Map]]:
    """The logged ticks, statuses and events, as they were published."""
    for _, part in parts(Path(path)):
        for record in part.records:
            if isinstance(record, Tick):
                stamp = {"v": WIRE_VERSION, "seq": record.seq, "time": record.time}
                yield "tick", stamp | {"started": part.header.started} | record.fields(part.header)
            elif record.topic != "request":
                yield record


def steady_messages(path: Path) -> Iterator[tuple[str, Map]]:
    """`messages`, moved later wherever the clock stepped back, so that time never does.

    A Raspberry Pi before the 5 has no clock of its own, and boots at the last time that it saved.
    """
    last, lost_s = -math.inf, 0.0
    for topic, message in messages(path):
        lost_s = max(lost_s, last - message["time"])
        last = message["time"] = max(message["time"] + lost_s, last)
        yield topic, message
