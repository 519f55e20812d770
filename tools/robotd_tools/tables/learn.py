"""`robotd learn`: a table streamed through the agent that predicts, and scored as it goes."""

import contextlib
import csv
import io
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from robotd.errors import UserError
from robotd.files import csv_text, replacing
from robotd.learn.arrays import Floats
from robotd.learn.predict.agent import PredictingSettings, tick_rows
from robotd.learn.predict.settings import PredictorSettings
from robotd.learn.spec import PredictionTask, Signal, Spec
from robotd_sim.returns import horizon, returns
from robotd_sim.tables import Table, numbers

MAX_PREDICTIONS = 400
_BATCH_ROWS = 4096


class Score:
    """How much of the returns' variance one γ's predictions explain, from row `start` on."""

    def __init__(self, gamma: float, start: int, count: int) -> None:
        self._gamma, self._skip = gamma, start
        self._waiting = np.zeros((2, 0, count))  # cumulants and predictions whose returns are open
        self._origin, self._varied = np.full(count, np.nan), np.zeros(count, bool)
        self._sums = np.zeros((4, count))

    def add(self, cumulants: Floats, predictions: Floats) -> None:
        fresh = np.array([cumulants, predictions])[:, self._skip :]
        self._skip = max(self._skip - len(cumulants), 0)
        self._waiting = np.concatenate([self._waiting, fresh], axis=1)
        if self._waiting.shape[1] > 4 * horizon(self._gamma):
            self._close(3 * horizon(self._gamma))

    def explained(self) -> Floats:
        if self._waiting.shape[1] > horizon(self._gamma):
            self._close(horizon(self._gamma))
        rows, total, squares, errors = self._sums
        with np.errstate(all="ignore"):
            spread = squares - total**2 / rows
            return np.where(self._varied, 1 - errors / spread, np.nan)

    def _close(self, still_open: int) -> None:
        cumulants, predictions = self._waiting
        truths = returns(cumulants, self._gamma)[: len(cumulants) - still_open]
        truths[np.isnan(cumulants[: len(truths)])] = np.nan  # before a column's first number
        # Sums of squares about zero would drown in a large offset.
        self._origin = np.where(np.isnan(self._origin), truths[-1], self._origin)
        self._varied |= (np.abs(np.diff(cumulants, axis=0)) > 0).any(axis=0)
        above, errors = truths - self._origin, truths - predictions[: len(truths)]
        self._sums += np.nansum([np.isfinite(above), above, above**2, errors**2], axis=1)
        self._waiting = self._waiting[:, len(truths) :]


def learn_table(
    table: Table,
    asked: list[int],
    gammas: list[float],
    inputs: list[int],
    settings: PredictorSettings,
    out: Path | None,
) -> tuple[dict[str, tuple[float, float]], list[str]]:
    """Predict the columns `asked`, from `inputs` or else all.

    Returns each prediction's explained variance, over all rows and the second half, and warnings.
    """
    names = [f"{table.names[place]}@{gamma:.12g}" for place in asked for gamma in gammas]
    if len(names) > MAX_PREDICTIONS:
        raise UserError(f"{len(names):,} predictions are over the limit of {MAX_PREDICTIONS}.")
    needed, inputs = asked + inputs, sorted(inputs) or list(range(len(table.names)))
    columns = Columns(table, list(dict.fromkeys(asked + inputs)))
    signals = tuple(Signal(str(place), -math.inf, math.inf) for place in columns.places)
    spec = Spec(
        signals, ("wait",), prediction_task=PredictionTask(tuple(map(str, asked)), tuple(gammas))
    )
    keys = settings.model_dump() | {"blend": True, "inputs": list(map(str, inputs))}
    agent = PredictingSettings(**keys).build(spec, seed=0)
    half = table.count_rows() // 2
    scores = [[Score(gamma, start, len(asked)) for start in (0, half)] for gamma in gammas]

    with _replacing(out, table.path) as file:
        csv.writer(file, lineterminator="\n").writerow(map(csv_text, names))
        for rows in columns.batches():
            predictions = np.empty((len(rows), len(names)))
            tick_rows(agent.state, rows, predictions)
            if not np.isfinite(predictions).all():
                raise UserError("the learner diverged. Lower its alpha, or leave out --set.")
            if out:
                line = ",".join(["%.12g"] * len(names)) + "\n"
                file.write(line * len(rows) % tuple(predictions.ravel().tolist()))
            for place, pair in enumerate(scores):
                for score in pair:
                    score.add(rows[:, : len(asked)], predictions[:, place :: len(gammas)])
        columns.require_numbers(needed)
    explained = np.array([[score.explained() for score in pair] for pair in scores])
    shares = explained.transpose(2, 0, 1).reshape(-1, 2).tolist()
    return dict(zip(names, map(tuple, shares), strict=True)), columns.warnings()


class Columns:
    """Some of a table's columns as numbers. A cell that has none repeats the one above it."""

    def __init__(self, table: Table, places: list[int]) -> None:
        self.table, self.places = table, places
        self._last = np.full(len(places), np.nan)
        self._words: dict[int, tuple[int, str]] = {}  # how many cells held text, and the first

    def batches(self) -> Iterator[Floats]:
        for chunk in self.table.chunks():
            rows = np.column_stack([self._numbers(chunk[place], place) for place in self.places])
            rows = pd.DataFrame(np.vstack([self._last, rows])).ffill().to_numpy()
            self._last = rows[-1]
            for start in range(1, len(rows), _BATCH_ROWS):
                yield np.array(rows[start : start + _BATCH_ROWS], order="C")

    def require_numbers(self, places: list[int]) -> None:
        for place in places:
            if np.isnan(self._last[self.places.index(place)]):
                text = (
                    f", only {self._words[place][1]!r:.40} and so on"
                    if place in self._words
                    else ""
                )
                raise UserError(
                    f"column {self.table.names[place]} of {self.table.path} has no numbers{text}."
                )

    def warnings(self) -> list[str]:
        return [
            f"{count:,} of the cells in column {self.table.names[place]} were taken as blank, "
            f"since they are not numbers. The first is {first!r:.40}."
            for place, (count, first) in self._words.items()
            if not np.isnan(self._last[self.places.index(place)])
        ]

    def _numbers(self, cells: Any, place: int) -> Floats:
        values = numbers(cells)
        if len(words := cells[np.isnan(values) & cells.notna()]):
            count, first = self._words.get(place, (0, str(words.iloc[0])))
            self._words[place] = count + len(words), first
        return values


@contextlib.contextmanager
def _replacing(out: Path | None, source: Path) -> Iterator[IO[str]]:
    """A file that becomes `out` only once it is whole."""
    if out and out.exists() and out.samefile(source):
        raise UserError(f"--out would overwrite the table {source}. Name another file.")
    # Renaming over a link or a device, such as /dev/stdout, would destroy it.
    if not out or out.is_symlink() or (out.exists() and not out.is_file()):
        with Path(out or os.devnull).open("w", encoding="utf-8") as file:
            yield file
        return
    if not out.parent.is_dir():
        raise UserError(f"cannot write {out}: there is no folder {out.parent}.")
    with replacing(out, durable=False) as binary, io.TextIOWrapper(binary, "utf-8") as file:
        yield file
