"""Predictions against the returns that followed, in memory that does not grow with the rows."""

import numpy as np

from robotd.learn.arrays import Floats
from robotd_sim.returns import horizon, returns

_BLOCKS = 2048
_LATEST_HORIZONS, _LATEST_ROWS = 4, (400, 20_000)  # kept for the plot, and the limits on that
_OPEN_HORIZONS = 3  # of later rows that a row waits for, so that its return is all but exact
_SQUARED_ERRORS = 4  # its place among the sums


class Score:
    """For one γ. Sums are kept by blocks of rows, which double in size as the log goes on."""

    def __init__(self, gamma: float, count: int) -> None:
        self.gamma, self.block_rows = gamma, 1
        self.rows = self.closed = 0  # seen, and with their returns known
        self.latest = np.zeros((2, 0, count))  # the last closed rows' returns and predictions
        self._waiting = np.zeros((2, 0, count))  # cumulants and predictions whose returns are open
        self._origin = np.full(count, np.nan)
        # Rows, returns, their squares, errors, their squares, and changes of the cumulant.
        self._sums = np.zeros((6, _BLOCKS, count))

    def add(self, cumulants: Floats, predictions: Floats) -> None:
        self.rows += len(cumulants)
        self._waiting = np.concatenate([self._waiting, [cumulants, predictions]], axis=1)
        if self._waiting.shape[1] > (_OPEN_HORIZONS + 1) * horizon(self.gamma):
            self._close(_OPEN_HORIZONS * horizon(self.gamma))

    def finish(self) -> None:
        if self._waiting.shape[1] > horizon(self.gamma):
            self._close(horizon(self.gamma))

    def explained(self, start: int) -> Floats:
        """The share of the returns' variance that was explained, from row `start` on."""
        rows, total, squares, _, errors, changes = self._sums[:, start // self.block_rows :].sum(1)
        with np.errstate(all="ignore"):
            spread = squares - total**2 / rows
            return np.where((changes > 0) & (rows > 1) & (spread > 0), 1 - errors / spread, np.nan)

    def worst_row(self, column: int, start: int) -> int:
        first = start // self.block_rows
        return (
            first + int(self._sums[_SQUARED_ERRORS, first:, column].argmax())
        ) * self.block_rows + 1

    def means(self) -> Floats:
        """Each block's mean return and mean prediction."""
        rows, total, _, errors = self._sums[:4, : -(-self.closed // self.block_rows)]
        with np.errstate(all="ignore"):
            return np.asarray(self._origin + np.array([total, total - errors]) / rows)

    def _close(self, still_open: int) -> None:
        cumulants, predictions = self._waiting
        count = len(cumulants) - still_open
        truths, guesses = returns(cumulants, self.gamma)[:count], predictions[:count]
        truths[np.isnan(cumulants[:count])] = np.nan  # before a column's first number
        # Sums of squares about zero would drown in a large offset.
        self._origin = np.where(np.isnan(self._origin), truths[-1], self._origin)
        changes = np.abs(np.diff(cumulants, axis=0)) > 0
        changes[count - 1] = changes[count - 1 :].any(axis=0)
        while self.closed + count > _BLOCKS * self.block_rows:
            pairs = self._sums[:, ::2] + self._sums[:, 1::2]
            self._sums = np.hstack([pairs, np.zeros_like(pairs)])
            self.block_rows *= 2
        blocks = np.arange(self.closed, self.closed + count) // self.block_rows
        starts = np.flatnonzero(np.diff(blocks, prepend=-1))
        known = np.isfinite(truths)
        with np.errstate(all="ignore"):
            above, errors = np.where(known, [truths - self._origin, truths - guesses], 0)
            terms = np.array([known, above, above**2, errors, errors**2, changes[:count]])
            self._sums[:, blocks[starts]] += np.add.reduceat(terms, starts, axis=1)
        kept = int(np.clip(_LATEST_HORIZONS * horizon(self.gamma), *_LATEST_ROWS))
        self.latest = np.hstack([self.latest, [truths[-kept:], guesses[-kept:]]])[:, -kept:]
        self.closed, self._waiting = self.closed + count, self._waiting[:, count:]
