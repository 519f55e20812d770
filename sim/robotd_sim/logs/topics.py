"""Long tables, with a row for each topic and time, turned into a column for each topic."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robotd.errors import UserError
from robotd_sim.logs.clock import time_columns
from robotd_sim.logs.delimited import Delimited
from robotd_sim.logs.labelled import Labelled
from robotd_sim.logs.layout import is_word
from robotd_sim.tables import CHUNK_CELLS, MAX_COLUMNS, numbers

_TOPICS = ("topic", "topic_name", "topic name", "topicname")
# These may say which signal a row is of, as the cells will show.
_KEY = re.compile(
    r"^(?:name|sensor|signal|channel|series|field|key|variable|metric|path|tag)(?:_|$)"
    r"|(?:^|[_ ])id$"
)
_VALUES = ("value", "data", "reading")
_MOST_KEYS, _FEWEST_TURNS = 50, 4
_ALTERNATING = 0.9  # of the rows, whose key is the one that usually follows the key above
_SHARING = 0.1  # of the rows, whose time is that of the row above
_JUMP = 2.0  # times a column's mean change among the rows of one key


def topic_column(table: Delimited | Labelled, wanted: set[str]) -> int | None:
    """The column that says which signal each row is of, by its name or by how the rows behave.

    A column of modes or actions looks much the same, so it takes two signs to tell.
    """
    names = [name.casefold().strip("_%") for name in table.names]
    columns, clocks = [*zip(*table.sample, strict=True)], time_columns(table.names)
    # To ask for another of its columns is to take the table as it stands.
    has_value = any(name in _VALUES for name in names) and wanted.isdisjoint({*names} - {*_VALUES})
    for place, keys in enumerate(columns):
        if names[place] in _TOPICS:
            return place
        is_text = all(map(is_word, keys))
        if place in clocks or not (is_text or all(map(str.isdecimal, keys))):
            continue
        named = bool(_KEY.search(names[place])) or all(key[:1] == "/" for key in keys)
        if is_text and named and has_value:
            return place
        kinds, turns = len({*keys}), sum(a != b for a, b in pairwise(keys))
        if names[place] in wanted or kinds > _MOST_KEYS or turns < _FEWEST_TURNS * kinds:
            continue
        shared = bool(clocks) and _share_times(columns[clocks[0]], keys)
        # A board may print kinds of line in turn, as `IMU,1,2,3` and `ENC,4,5,6`.
        tagged = is_text and place == 0 and not table.has_header
        alternating = is_text and _in_rotation(keys)
        if (is_text and shared) or (tagged and alternating):
            return place
        fields = (cells for at, cells in enumerate(columns) if at not in (place, *clocks))
        if (named or shared or tagged or alternating) and _jump_with(keys, [*fields]):
            return place
    return None


def _in_rotation(keys: Sequence[str]) -> bool:
    turns = Counter(pair for pair in pairwise(keys) if pair[0] != pair[1])
    return sum(count for _, count in turns.most_common(len({*keys}))) > _ALTERNATING * len(keys)


def _share_times(times: Sequence[str], keys: Sequence[str]) -> bool:
    """Whether times repeat, but never with the same key."""
    repeats = sum(a == b for a, b in pairwise(times))
    return repeats > _SHARING * len(times) and len({*zip(times, keys, strict=True)}) == len(times)


def _jump_with(keys: Sequence[str], fields: list[tuple[str, ...]]) -> bool:
    """Whether most columns jump where the key changes, and move less among one key's rows."""
    values = pd.DataFrame([numbers(pd.Series(cells)) for cells in fields], columns=range(len(keys)))
    values, key = values.T, pd.Series(keys)
    steps = values.diff()
    varying = (steps < 0).any()  # neither a constant nor a counter
    jumps = steps[key != key.shift()].abs().mean() > _JUMP * values.groupby(key).diff().abs().mean()
    return bool(2 * (jumps & varying).sum() > varying.sum())


class Topics:
    """A row for each time. It holds all the numbers, since exports come sorted by topic."""

    def __init__(self, path: Path, table: Delimited | Labelled, column: int) -> None:
        self.column_name = table.names[column]
        clocks = [place for place in time_columns(table.names) if place != column]
        fields = [place for place in range(len(table.names)) if place not in (column, *clocks)]
        topics: dict[str, int] = {}
        parts = []
        for frame in table.frames():
            codes, cells = pd.factorize(frame[column].fillna(""))
            found = [self._name(cell) for cell in cells]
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
        spelled, one_field = list(topics), len({*(pairs % len(fields))}) == 1
        self.names = [
            spelled[topic] if one_field else f"{spelled[topic]}.{table.names[fields[place]]}"
            for topic, place in zip(*np.divmod(pairs, len(fields)), strict=True)
        ]
        if timed:
            self.names.append(table.names[clocks[0]])
        self._timed = timed

    def _name(self, key: Any) -> str:
        """A number alone would pass for a column's place, so 2 is `sensor_id 2`."""
        text = str(key).strip()
        whole = text.removesuffix(".0")
        return f"{self.column_name} {whole}" if whole.isdecimal() else text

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
    """Whether that column names more than one topic."""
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
