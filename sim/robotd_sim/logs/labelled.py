"""Captures in which each value has a label, as in `range:305,bump:0`."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from robotd.robots.text_line import Reading, read_line
from robotd_sim.logs.labels import read_labelled, stem
from robotd_sim.logs.lines import BROKEN, MESSAGE, Skipped, printed_lines
from robotd_sim.tables import CHUNK_CELLS

Key = tuple[str, str]  # a label in lower case, and its unit
Form = tuple[Key, ...]  # of a line

_MAX_FORMS = 2_000
_RARE = 0.1  # of the commonest form's count
_ALTERNATING = 0.9  # of a label's uses, whose text differs from that of the use before
_SAMPLE_ROWS = 400
_CHUNK_CELLS = CHUNK_CELLS // 8  # since lists of Python's floats take so much more room
_NUMBER_CHARACTERS = "+-.0123456789"


class Labelled:
    """A column for each label. A row may take several lines, and ends when a label comes again."""

    has_header = True

    def __init__(self, path: Path, skipped: Skipped) -> None:
        self._path, self._skipped = path, skipped
        counts: Counter[Form] = Counter()
        spellings: dict[Form, tuple[str, ...]] = {}
        first: list[Reading] = []
        texts: dict[str, str] = {}
        changes: Counter[str] = Counter()
        previous: Form = ()
        self._longest_ends: dict[Form, int] = {}  # the length of the number that ends such a line
        for _, line in printed_lines(path):
            if reading := read_labelled(line):
                form = _form(reading)
                if form in counts or len(counts) < _MAX_FORMS:
                    counts[form] += 1
                    spellings[form] = reading.labels
                    if form != previous:
                        changes.update(key for key, text in form if texts.get(key, text) != text)
                        texts.update(previous := form)
                if len(first) < _SAMPLE_ROWS:
                    first.append(reading)
                    longest = self._longest_ends.get(form, 0)
                    self._longest_ends[form] = max(longest, _end_length(line))
        units = _units(counts, changes)
        plain = {form: tuple((key[0], units[key]) for key in form) for form in counts}
        totals: Counter[Form] = Counter()
        for form, count in counts.items():
            totals[plain[form]] += count
        spelled = {plain[form]: labels for form, labels in spellings.items()}
        self.names, places = _columns({form: spelled[form] for form in _whole_forms(totals)})
        self._places = {form: places[plain[form]] for form in counts if plain[form] in places}
        whole = [*range(len(self.names))]
        self.sample = [
            [f"{value:.15g}" for value in reading.values]
            for reading in first
            if self._places.get(_form(reading)) == whole
        ]

    def frames(self) -> Iterator[Any]:
        rows: list[list[float]] = []
        filled: set[int] = set()
        for number, line in printed_lines(self._path):
            if line[0] == "#":
                continue
            reading = read_labelled(line)
            if not reading or not (places := self._places.get(_form(reading))):
                known = f"{self.names[0]}:" in line or f"{self.names[-1]}:" in line
                self._skipped.add(BROKEN if known else MESSAGE, number, line)
                continue
            if self._may_be_cut(line, reading):
                self._skipped.add(BROKEN, number, line)
                continue
            if not rows or not filled.isdisjoint(places):
                if len(rows) * len(self.names) >= _CHUNK_CELLS:
                    yield pd.DataFrame(rows)
                    rows = []
                rows.append([math.nan] * len(self.names))
                filled.clear()
            filled.update(places)
            for place, value in zip(places, reading.values, strict=True):
                rows[-1][place] = value
        yield pd.DataFrame(rows)

    def _may_be_cut(self, line: str, reading: Reading) -> bool:
        """Whether the capture stops in a number that other lines have more digits for."""
        if line.endswith("\n"):
            return False
        return 0 < _end_length(line) < self._longest_ends.get(_form(reading), 0)


def recurring_labels(readings: Iterable[Reading], times: int) -> list[str]:
    """The label of each value in `readings`, but for lines of a form that has under so many.

    So a one-off line such as `Gain: 0.25` can be left out.
    """
    counts = Counter(map(_form, readings))
    return [label for form, count in counts.items() if count >= times for label, _ in form * count]


def _end_length(line: str) -> int:
    """The characters in the number that `line` ends with, if it ends with one."""
    text = line.removesuffix("\n")
    return len(text) - len(text.rstrip(_NUMBER_CHARACTERS))


def _form(reading: Reading) -> Form:
    return tuple(zip(map(str.casefold, reading.labels), map(str.lower, reading.units), strict=True))


def _units(counts: Counter[Form], changes: Counter[str]) -> dict[Key, str]:
    """The unit that each text after a label's number stands for.

    A known unit stands for itself, and so do texts that take turns, as `*C` and `*F` do. Any other
    is a remark, as in `bump: 1 BUMP!`, and the number has its label's usual unit.
    """
    uses: dict[str, Counter[str]] = {}
    for form, count in counts.items():
        for label, text in form:
            uses.setdefault(label, Counter())[text] += count
    units = {}
    for label, texts in uses.items():
        usual = texts.most_common(1)[0][0]
        in_turn = bool(usual) and changes[label] >= _ALTERNATING * (texts.total() - 1)
        for text, count in texts.items():
            cut_short = count == 1 and text != usual and usual.startswith(text)
            remark = _known_unit(text) or _known_unit(usual) or usual
            units[label, text] = text if (in_turn and text) or cut_short else remark
    return units


def _known_unit(text: str) -> str:
    word = text.partition(" ")[0]
    reading = read_line(f"1 {word}")
    return word if reading and reading.units == (word,) else ""


def _columns(forms: dict[Form, tuple[str, ...]]) -> tuple[list[str], dict[Form, list[int]]]:
    """The columns' names, and the place of each form's values. `forms` gives their spellings."""
    columns: dict[Key, str] = {}
    keys: dict[Form, list[Key]] = {form: [] for form in forms}
    owners: dict[str, list[Form]] = {}
    for form in forms:
        for label, _ in form:
            owners.setdefault(label, []).append(form)
    for form, spelled in forms.items():
        for (label, unit), name in zip(form, spelled, strict=True):
            # In `Accel X: 1, Y: 2` and `Gyro X: 3, Y: 4`, the two Ys are different signals.
            if label != form[0][0] and any(_is_other_kind(form, other) for other in owners[label]):
                name = (stem(spelled[0]) or f"{spelled[0]} ") + name
            keys[form].append((name.casefold(), unit))
            columns.setdefault(keys[form][-1], name)
    uses = Counter(label for label, _ in columns)
    names = [
        f"{name} ({unit})" if uses[label] > 1 and unit else name
        for (label, unit), name in columns.items()
    ]
    places = {key: place for place, key in enumerate(columns)}
    return names, {form: [places[key] for key in keys[form]] for form in forms}


def _is_other_kind(form: Form, other: Form) -> bool:
    return form[0][0] not in dict(other) and other[0][0] not in dict(form)


def _whole_forms(counts: Counter[Form]) -> list[Form]:
    """All but one-off lines, and rare ones that have only a part of a commoner line."""
    forms: list[Form] = []
    known: set[str] = set()
    for form, count in counts.most_common():
        labels = {label for label, _ in form}
        if (
            not forms
            or set(form) >= set(forms[0])
            or (count > 1 and (count >= _RARE * counts[forms[0]] or known.isdisjoint(labels)))
        ):
            forms.append(form)
            known |= labels
    return forms
