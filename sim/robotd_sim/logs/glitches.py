"""Keeping a stray value, such as one 65535 from a failed read, out of what is learned.

A glitch is far outside the range that its column has had, and lasts only a few readings.
A far value that stays is a step, and one that comes back is part of the signal.
"""

import math
from typing import Any

import numpy as np

from robotd.learn.arrays import Floats
from robotd.learn.jit import inline, kernel

# Holding back a true step delays it. With hindsight that cannot happen, so less counts as far.
_FAR_RANGES, _FAR_RANGES_IN_HINDSIGHT = 10.0, 4.0
_LONGEST_READINGS = 4
# Spikes of about one size are signal once there have been this many. To blank a rare reward changes
# what is predicted, while to blank an input's spike loses little.
_SPIKES_PREDICTED, _SPIKES_INPUT = 2, 3
_SAME_SIZE = 3.0  # the most by which such spikes differ, as a ratio
# What sensors and drivers send for "no reading". These are glitches however often they come.
_ERROR_CODES = (
    *(65535.0, 6553.5, 655.35, 65.535, 32767.0, -32768.0, 9999.0, -9999.0, -999.0, 99999.0),
    *(8190.0, 8191.0, 2.0**32 - 1, 2.0**31 - 1, -(2.0**31)),
)
_FAR_CODE_RANGES, _LONGEST_CODE_READINGS = 2.0, 50
_SUSPECT_JUMP = 20  # times the column's mean jump
_MOST_SUSPECT_JUMPS = 2  # of that size: a spike has two, and a counter that wraps has more
_SAME_JUMP = 1.5  # the most by which two jumps of one size differ, as a ratio
_NAMED_COLUMNS = 3
_FIELDS = (
    *("low", "high", "last"),  # of the values let through
    *("run", "run_row", "run_value"),  # the far values being held back
    *("up", "ups", "down", "downs", "enough"),  # each way, the last spike's size and count
    *("cells", "first_row", "first_value"),  # the glitches so far
    *("jumps", "jump_sum", "jump", "jump_row", "jump_value", "like_it"),  # changes, and the largest
)


class Glitches:
    """A filter for a log's rows, in order. Each row is judged by the rows before it.

    With `hindsight`, a log's first rows, it starts from their range and can judge them too.
    The first `predicted` columns are those that are predicted.
    """

    def __init__(self, hindsight: Floats, predicted: int, enabled: bool) -> None:
        self._columns: Any = np.zeros(hindsight.shape[1], [(name, float) for name in _FIELDS])
        self._columns["last"], self._rows, self._known = np.nan, 0, len(hindsight)
        low, high = _usual_range(hindsight) if enabled else (-np.inf, np.inf)
        self._columns["low"], self._columns["high"] = low, high
        self._columns["enough"] = _SPIKES_INPUT
        self._columns["enough"][:predicted] = _SPIKES_PREDICTED
        # A trial pass widens the range to the spikes that recur, so that their first is kept too.
        trial = self._columns.copy()
        _filter(trial, np.array(hindsight, order="C"), 0, self._known)
        self._columns["low"], self._columns["high"] = trial["low"], trial["high"]

    def filter(self, rows: Floats) -> Floats:
        """`rows`, where each glitch and each NaN repeats the value above it."""
        kept = np.array(rows, order="C")
        _filter(self._columns, kept, self._rows, self._known)
        self._rows += len(rows)
        return kept

    def notes(self, names: list[str]) -> list[str]:
        notes = []
        for name, column in zip(names, self._columns, strict=True):
            if cells := int(column["cells"] + column["run"]):
                which = "first" if column["cells"] else "run"
                value, row = column[f"{which}_value"], int(column[f"{which}_row"])
                more = f", and {cells - 1:,} more like it" * (cells > 1)
                notes.append(f"{value:.10g} in column {name} at row {row:,}{more}")
        if len(notes) > _NAMED_COLUMNS:
            notes[_NAMED_COLUMNS:] = [f"others in {len(notes) - _NAMED_COLUMNS:,} more columns"]
        text = f"taken as a glitch, and left blank: {'; '.join(notes)}. --keep-glitches keeps them."
        return [text] if notes else []

    def suspect(self, names: list[str]) -> str:
        """The most unusual jump that was let through, if there is one."""
        columns = self._columns
        with np.errstate(all="ignore"):
            # Compare the largest jump with the mean of the others, where a spike is two jumps.
            others = np.maximum(columns["jump_sum"] - 2 * columns["jump"], 0)
            others = np.where(others > 0, others, columns["jump_sum"] - columns["jump"])
            sizes = np.nan_to_num(columns["jump"] * (columns["jumps"] - 2) / others)
        sizes[columns["like_it"] > _MOST_SUSPECT_JUMPS] = 0
        if sizes.max() < _SUSPECT_JUMP:
            return ""
        name, column = names[sizes.argmax()], columns[sizes.argmax()]
        value, row = column["jump_value"], int(column["jump_row"])
        return f"column {name}, which jumps to {value:.10g} at row {row:,}"


def _usual_range(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's range without the few highest and lowest values, and without error codes."""
    codes = np.isin(rows, _ERROR_CODES)
    codes &= 2 * codes.sum(axis=0) < np.isfinite(rows).sum(axis=0)
    ordered = np.sort(np.vstack([np.where(codes, np.nan, rows), [np.nan] * rows.shape[1]]), axis=0)
    counts, columns = np.isfinite(ordered).sum(axis=0), np.arange(rows.shape[1])
    # From each end: none of a handful, else about 2% of the first hundreds, and 0.1% of the rest.
    trim = np.where(counts > 8, np.minimum(1 + counts // 50, 5 + counts // 1000), 0)
    low, high = ordered[trim, columns], ordered[counts - 1 - trim, columns]
    return np.where(counts, low, np.inf), np.where(counts, high, -np.inf)


@kernel
def _filter(columns: Any, rows: Floats, before: int, known: int) -> None:
    for row in range(len(rows)):
        number = before + row + 1
        for place in range(len(columns)):
            column, value = columns[place], rows[row, place]
            if math.isnan(value):
                pass
            elif column.low <= value <= column.high or not _is_far(column, value, number, known):
                _accept(column, value, number)
            else:
                if not column.run:
                    column.run_row, column.run_value = number, value
                column.run += 1
            rows[row, place] = column.last


@inline
def _is_far(column: Any, value: float, row: int, known: int) -> bool:
    """Whether to hold back a value that is outside the column's range."""
    width, beyond = column.high - column.low, max(column.low - value, value - column.high)
    if value in _ERROR_CODES:
        far, brief = beyond > _FAR_CODE_RANGES * width, column.run < _LONGEST_CODE_READINGS
    else:
        # A switch's first press is infinitely far from its range so far, and is no glitch.
        far = beyond > (_FAR_RANGES if row > known else _FAR_RANGES_IN_HINDSIGHT) * width > 0
        brief = column.run < _LONGEST_READINGS
        if far and not column.run:
            far = not _recurs(column, value > column.high, beyond)
    if far and not brief:
        column.run = 0
    return bool(far and brief)


@inline
def _recurs(column: Any, upward: bool, size: float) -> bool:
    """Count a spike, and say whether there have been enough like it to be signal."""
    last, count = (column.up, column.ups) if upward else (column.down, column.downs)
    count = count + 1 if last / _SAME_SIZE < size < last * _SAME_SIZE else 1.0
    if upward:
        column.up, column.ups = size, count
    else:
        column.down, column.downs = size, count
    return bool(count >= column.enough)


@inline
def _accept(column: Any, value: float, row: int) -> None:
    if column.run:
        if not column.cells:
            column.first_row, column.first_value = column.run_row, column.run_value
        column.cells, column.run = column.cells + column.run, 0
    jump = abs(value - column.last)
    if jump > 0:
        column.jumps, column.jump_sum = column.jumps + 1, column.jump_sum + jump
        if jump > _SAME_JUMP * column.jump:  # so that a spike is named, and not its return
            column.jump, column.jump_row, column.jump_value = jump, row, value
            column.like_it = 0
        column.like_it += _SAME_JUMP * jump > column.jump
    column.low, column.high = min(column.low, value), max(column.high, value)
    column.last = value
