"""Long tables, with a row for each topic and time, turned into a column for each topic."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robotd.errors import UserError
from robotd_sim.logs.clock import time_columns
from robotd_sim.logs.delimited import Delimited
from robotd_sim.logs.layout import is_word
from robotd_sim.tables import CHUNK_CELLS, MAX_COLUMNS, numbers

_TOPICS = ("topic", "topic_name", "topic name", "topicname")
# These say which signal a row is of only beside a column for the value.
_KEYS = ("name", "sensor", "signal", "channel", "series", "field", "key", "variable", "path", "tag")
_VALUES = ("value", "data", "reading")


def topic_column(table: Delimited) -> int | None:
    names = [name.casefold().strip("_%") for name in table.names]
    has_value = any(name in _VALUES for name in names)
    for place, cells in enumerate(zip(*table.sample, strict=True)):
        keyed = names[place].split("_")[0] in _KEYS or all(cell[:1] == "/" for cell in cells)
        if names[place] in _TOPICS or (has_value and keyed and all(map(is_word, cells))):
            return place
    # A board may print kinds of line in turn, as `IMU,1,2,3` and `ENC,4,5,6`.
    tags = [cells[0] for cells in table.sample]
    turns = sum(map(str.__ne__, tags, tags[1:]))
    tagged = all(map(is_word, tags)) and turns > 0.9 * len(tags) > 4 * len({*tags})
    return 0 if tagged and not table.has_header else None


class Topics:
    """A row for each time. It holds all the numbers, since exports come sorted by topic."""

    def __init__(self, path: Path, table: Delimited, column: int) -> None:
        self.column_name = table.names[column]
        clocks = [place for place in time_columns(table.names) if place != column]
        fields = [place for place in range(len(table.names)) if place not in (column, *clocks)]
        topics: dict[str, int] = {}
        parts = []
        for frame in table.frames():
            codes, found = pd.factorize(frame[column].fillna("").astype(str).str.strip())
            known = np.array([topics.setdefault(topic, len(topics)) for topic in found], int)
            times = _times(frame[clocks[0]]) if clocks else np.full(len(frame), np.nan)
            parts.append(
                np.column_stack([known[codes], times, *(numbers(frame[p]) for p in fields)])
            )
        rows = np.vstack(parts)
        codes, times, values = rows[:, 0].astype(int), rows[:, 1], rows[:, 2:]
        if timed := bool(np.isfinite(times).any()):
            times = pd.Series(times).ffill().bfill().to_numpy()
        elif np.count_nonzero(np.diff(codes)) < len(topics):
            raise UserError(
                f"{path} has its rows grouped by {self.column_name}, and no column of times to "
                "line them up by. Export it with the times."
            )
        else:
            times = np.arange(len(rows), dtype=float)
        # A clock may be too coarse to tell a topic's messages apart.
        repeats = pd.Series(codes).groupby([codes, times]).cumcount().to_numpy()
        steps = pd.Series(codes).groupby([times, repeats]).ngroup().to_numpy()
        self._times = np.empty(steps.max() + 1)
        self._times[steps] = times
        order = np.argsort(steps, kind="stable")
        row, field = np.nonzero(np.isfinite(values[order]))
        row = order[row]
        pairs, signals = np.unique(codes[row] * len(fields) + field, return_inverse=True)
        if len(pairs) > MAX_COLUMNS:
            raise UserError(f"{path} has over {MAX_COLUMNS:,} signals in {self.column_name}.")
        self._cells = steps[row], signals, values[row, field]
        spelled, alone = list(topics), len({*(pairs % len(fields))}) == 1
        self.names = [
            spelled[topic] + f".{table.names[fields[place]]}" * (not alone)
            for topic, place in zip(*np.divmod(pairs, len(fields)), strict=True)
        ] + [table.names[place] for place in clocks[:timed]]
        self._timed = timed

    def frames(self) -> Iterator[Any]:
        steps, signals, values = self._cells
        size = CHUNK_CELLS // len(self.names)
        for start in range(0, len(self._times), size):
            times = self._times[start : start + size]
            rows = np.full((len(times), len(self.names)), np.nan)
            cells = slice(*np.searchsorted(steps, [start, start + size]))
            rows[steps[cells] - start, signals[cells]] = values[cells]
            if self._timed:
                rows[:, -1] = times
            yield pd.DataFrame(rows)


def has_several(table: Delimited, column: int) -> bool:
    first = None
    for frame in table.frames():
        topics = frame[column].dropna().astype(str).str.strip()
        first = first or next(iter(topics), None)
        if (topics != first).any():
            return True
    return False


def _times(cells: Any) -> Any:
    if np.isfinite(times := numbers(cells)).any():
        return times
    dates = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
