"""A log's columns as numbers, whatever its layout, and notes on what was left out."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from robotd.errors import UserError
from robotd.learn.arrays import Floats
from robotd_sim.logs.clock import Clock, time_columns
from robotd_sim.logs.delimited import Delimited
from robotd_sim.logs.labelled import Labelled, recurring_labels
from robotd_sim.logs.labels import read_labelled
from robotd_sim.logs.layout import best_split, by_place, stamp_cells
from robotd_sim.logs.lines import Skipped, as_written, is_yaml, read_head
from robotd_sim.logs.topics import Topics, has_several, topic_column
from robotd_sim.tables import MAX_COLUMNS, find_column, numbers

_NAMED_ODDS = 4  # how much more a layout's numbers count if it has a name that the user gave
_NAMED_COLUMNS = 3  # in a note
_EXPORT_YAML = "`ros2 topic echo --csv` or `rostopic echo -p`"
# Text that probably holds a reading, unlike a date, a time or a name such as `laser_2`.
_NEARLY_NUMBER = re.compile(r"(?:^\W?|[\s=]|[^\W\d]:)-?\d[\d., ]*(?:[^\W\d]{0,4}|\W)$|^0x|^\[-?\d")


class Log:
    """`wanted` has the names that the user gave, which tell a header from a banner."""

    def __init__(self, path: Path, wanted: Iterable[str]) -> None:
        self.path = path
        self._skipped, self._rows = Skipped(), 0
        self._remarks: list[str] = []
        self._source = self._open({name.strip().casefold() for name in wanted})
        self.names = list(self._source.names)
        if len(self.names) > MAX_COLUMNS:
            raise UserError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
        self._clocks = {place: Clock(self.names[place]) for place in time_columns(self.names)[:1]}
        self._elements: dict[int, tuple[int, int]] = {}  # a column of lists, and an index in it
        self._has_numbers: set[int] = set()
        self._words: dict[int, tuple[int, str]] = {}  # how many cells held text, and the first

    def find(self, name: str) -> int:
        """The place of a column. `range` finds `field.range`, and `ranges[0]` is from a list."""
        try:
            return find_column(self.path, self.names, name)
        except UserError as error:
            endings = tuple(mark + name.strip().casefold() for mark in "./")
            places = [i for i, known in enumerate(self.names) if known.casefold().endswith(endings)]
            if len(places) == 1:
                return places[0]
            if element := re.fullmatch(r"(.+)\[(\d{1,6})\]", name.strip()):
                self._elements[len(self.names)] = self.find(element[1]), int(element[2])
                self.names.append(name.strip())
                return len(self.names) - 1
            raise UserError("\n".join([str(error), *map(_sentence, self._remarks)])) from None

    def batches(self, places: list[int]) -> Iterator[Floats]:
        """Those columns, with NaN where a cell has no number. A log is read only once."""
        for frame in self._source.frames():
            if len(frame):
                self._rows += len(frame)
                for place, (column, index) in self._elements.items():
                    pattern = rf"[\[(](?:[^,\[]*,){{{index}}}([^,\[\])']*)(?:[,\])])"
                    frame[place] = frame[column].astype(str).str.extract(pattern, expand=False)
                for place, clock in self._clocks.items():
                    clock.add(numbers(frame[place]))
                yield self._numbers(frame, places)

    def require_numbers(self, places: list[int]) -> None:
        for place in places:
            if place not in self._has_numbers:
                first = self._words.get(place, (0, ""))[1]
                text = f", only {first!r:.40} and so on" if first else ""
                name = self.names[place]
                is_list = first.startswith(("[", "("))
                advice = f"\nName one element, such as {name}[0]." if is_list else ""
                raise UserError(f"column {name} of {self.path} has no numbers{text}.{advice}")

    def notes(self) -> list[str]:
        """What the user should know, once the log has been read."""
        notes = self._remarks + self._skipped.notes(self._rows)
        notes += [note for clock in self._clocks.values() for note in clock.notes()]
        cells = []
        for place, (count, first) in self._words.items():
            name = self.names[place]
            if place in self._has_numbers:
                cells.append(
                    f"{count:,} of the cells in column {name} were taken as blank, "
                    f"since they are not numbers. The first is {first!r:.40}."
                )
            elif _NEARLY_NUMBER.search(first[:200]):
                cells.append(f"column {name} was left out, since {first!r:.40} is no plain number.")
        if (more := len(cells) - _NAMED_COLUMNS) > 1:
            cells[_NAMED_COLUMNS:] = [f"{more:,} more columns have cells that are not numbers."]
        return notes + cells

    def _open(self, wanted: set[str]) -> Delimited | Labelled | Topics:
        path, head = self.path, read_head(self.path)
        readings = {n: reading for n, line in head.items() if (reading := read_labelled(line))}
        # Where every line has labels, even one that stands alone is data.
        labels = recurring_labels(readings.values(), 1 if len(readings) == len(head) else 2)
        if is_yaml(head):
            if not labels or any(line[0] == " " or line[:2] == "- " for line in head.values()):
                raise UserError(
                    f"{path} is YAML, as `ros2 topic echo` prints it, and not a table.\n"
                    f"Save the topic with {_EXPORT_YAML}."
                )
            self._remarks.append(f"{path} is YAML, read by its keys. {_EXPORT_YAML} gives a table.")
        table: Delimited | Labelled
        if labels and _go_by_labels(head, set(readings), labels, wanted):
            table = Labelled(path, self._skipped)
            if (column := topic_column(table, wanted)) is None:
                return table
        else:
            if stamp := stamp_cells(as_written(path, head), head, wanted):
                head = read_head(path, stamp)
            table = Delimited(path, head, stamp, wanted, self._skipped)
            column = topic_column(table, wanted)
            if column is None:
                return table
            # This pass has a reader of its own, so that no skipped line is counted twice.
            if not has_several(Delimited(path, head, stamp, wanted, Skipped()), column):
                return table
        topics = Topics(path, table, column)
        self._remarks.append(
            f"column {topics.column_name} says which signal each row is of, "
            f"so each became a column of its own, such as {topics.names[0]}."
        )
        return topics

    def _numbers(self, frame: Any, places: list[int]) -> Floats:
        rows = np.empty((len(frame), len(places)), order="F")  # as pandas holds them
        plain = np.array([dtype.kind in "biuf" for dtype in frame.dtypes])[places]
        rows[:, plain] = frame[np.array(places)[plain]].to_numpy(float)
        for at in np.flatnonzero(~plain):
            place, cells = places[at], frame[places[at]]
            rows[:, at] = numbers(cells)
            if len(words := cells[np.isnan(rows[:, at]) & cells.notna()]):
                count, first = self._words.get(place, (0, str(words.iloc[0])))
                self._words[place] = count + len(words), first
        finite = np.isfinite(rows)
        rows[~finite] = np.nan
        self._has_numbers.update(np.array(places)[finite.any(axis=0)].tolist())
        return rows


def _go_by_labels(
    head: dict[int, str], labelled: set[int], labels: list[str], wanted: set[str]
) -> bool:
    """Whether the labelled lines are the data, and not messages among a table's rows."""
    whole = best_split(head, wanted)
    if by_place(wanted) and whole.numbers >= len(labels):
        return False
    rest = best_split({n: line for n, line in head.items() if n not in labelled}, wanted)
    by_labels = len(labels) * (1 if wanted.isdisjoint(labels) else _NAMED_ODDS)
    return by_labels > (whole.numbers * _NAMED_ODDS if whole.named else rest.numbers)


def _sentence(note: str) -> str:
    return note.replace("column", "Column", 1) if note.startswith("column") else note
