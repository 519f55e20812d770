"""`robotd learn`: a log streamed through the agent that predicts, and scored as it goes."""

import contextlib
import csv
import io
import itertools
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from robotd.errors import UserError
from robotd.files import csv_text, replacing
from robotd.learn.arrays import Floats
from robotd.learn.predict.agent import PredictingSettings, tick_rows
from robotd.learn.predict.settings import PredictorSettings
from robotd.learn.spec import PredictionTask, Signal, Spec
from robotd_sim.logs.glitches import Glitches
from robotd_sim.logs.log import Log
from robotd_tools.tables.score import Score

MAX_PREDICTIONS = 400
_RUINED = -1.0  # a share of variance explained so low that too little data is seldom the cause
_BATCH_ROWS = 4096
_REVIEW_ROWS = tuple(16 << doublings for doublings in range(9))  # up to `_BATCH_ROWS`


class Prediction(NamedTuple):
    name: str
    score: Score
    column: int  # in `score`

    def explained(self) -> tuple[float, float]:
        """The share of the return's variance, over all rows and over the second half."""
        whole, late = (self.score.explained(start) for start in (0, self.score.rows // 2))
        return float(whole[self.column]), float(late[self.column])


def learn_log(
    log: Log,
    asked: list[int],
    gammas: list[float],
    inputs: list[int],
    settings: PredictorSettings,
    out: Path | None,
    keep_glitches: bool = False,
) -> tuple[list[Prediction], list[str]]:
    """Predict the columns `asked`, from `inputs` or else all. Also returns notes for the user."""
    names = [f"{log.names[place]}@{gamma:.12g}" for place in asked for gamma in gammas]
    if len(names) > MAX_PREDICTIONS:
        raise UserError(f"{len(names):,} predictions are over the limit of {MAX_PREDICTIONS}.")
    needed = asked + inputs
    # Features are drawn for inputs in turn. Going by name makes the columns' order irrelevant.
    inputs = sorted(inputs or range(len(log.names)), key=lambda p: (log.names[p].casefold(), p))
    places = list(dict.fromkeys(asked + inputs))
    signals = tuple(Signal(str(place), -math.inf, math.inf) for place in places)
    spec = Spec(
        signals, ("wait",), prediction_task=PredictionTask(tuple(map(str, asked)), tuple(gammas))
    )
    keys = settings.model_dump() | {"blend": True, "inputs": list(map(str, inputs))}
    learner = _Learner(
        lambda: PredictingSettings(**keys).build(spec, 0).state,
        lambda hindsight: Glitches(hindsight, len(asked), not keep_glitches),
        len(places),
    )
    scores = [Score(gamma, len(asked)) for gamma in gammas]

    with _replacing(out, log.path) as file:
        csv.writer(file, lineterminator="\n").writerow(map(csv_text, names))
        for rows, guesses in learner.learn(log.batches(places)):
            if not np.isfinite(guesses).all():
                raise UserError("the learner diverged. Lower its alpha, or leave out --set.")
            if out:
                line = ",".join(["%.12g"] * len(names)) + "\n"
                file.write(line * len(rows) % tuple(guesses.ravel().tolist()))
            for place, score in enumerate(scores):
                score.add(rows[:, : len(asked)], guesses[:, place :: len(gammas)])
        log.require_numbers(needed)
    for score in scores:
        score.finish()
    pairs = itertools.product(range(len(asked)), scores)
    predictions = [Prediction(n, score, at) for n, (at, score) in zip(names, pairs, strict=True)]
    columns = [log.names[place] for place in places]
    notes = log.notes() + learner.glitches.notes(columns)
    return predictions, notes + _failures(predictions, learner.glitches.suspect(columns))


class _Learner:
    """The agent, behind a filter for glitches."""

    def __init__(
        self, new_state: Callable[[], Any], new_filter: Callable[[Floats], Glitches], columns: int
    ) -> None:
        self._new_state, self._new_filter = new_state, new_filter
        self._state = new_state()
        self.glitches = new_filter(np.zeros((0, columns)))

    def learn(self, batches: Iterator[Floats]) -> Iterator[tuple[Floats, Floats]]:
        """Each batch without its glitches and blanks, and the predictions made at its rows."""
        for number, batch in enumerate(_even(batches)):
            if number == 0:
                yield self._learn_first(batch)
            else:
                rows = self.glitches.filter(batch)
                yield rows, self._tick(rows)

    def _learn_first(self, batch: Floats) -> tuple[Floats, Floats]:
        """The first rows have too few before them to be judged by, so they are reviewed later.

        Where a review disagrees, the agent learns them again. Predictions already made stand.
        """
        learned, guesses = batch[:0], []
        for end in _REVIEW_ROWS:
            rows = self.glitches.filter(batch[len(learned) : end])
            guesses.append(self._tick(rows))
            self.glitches = self._new_filter(batch[:end])
            as_fed, learned = np.vstack([learned, rows]), self.glitches.filter(batch[:end])
            if len(batch) < end:
                break
            if not np.array_equal(as_fed, learned, equal_nan=True):
                self._state = self._new_state()
                self._tick(learned)
        return learned, np.vstack(guesses)

    def _tick(self, rows: Floats) -> Floats:
        guesses = np.empty((len(rows), len(self._state.predictions)))
        tick_rows(self._state, rows, guesses)
        return guesses


def _even(batches: Iterator[Floats]) -> Iterator[Floats]:
    """The same rows in batches of `_BATCH_ROWS`, but for the last."""
    waiting: list[Floats] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= _BATCH_ROWS:
            rows = np.vstack(waiting)
            *whole, rest = np.split(rows, range(_BATCH_ROWS, len(rows) + 1, _BATCH_ROWS))
            yield from whole
            waiting = [rest]
    if sum(map(len, waiting)):
        yield np.vstack(waiting)


def _failures(predictions: list[Prediction], suspect: str) -> list[str]:
    """A note if any prediction ended up worse than a constant."""
    failed = [prediction for prediction in predictions if prediction.explained()[1] < 0]
    if not failed:
        return []
    worst = min(failed, key=lambda prediction: prediction.explained()[1])
    others = f" (as did {len(failed) - 1:,} more)" if len(failed) > 1 else ""
    row = worst.score.worst_row(worst.column, worst.score.rows // 2)
    if suspect and worst.explained()[1] < _RUINED:
        cause = f"The likely cause is {suspect}."
    else:
        cause = (
            f"It was furthest off near row {row:,}. The log may be too short for this gamma, or "
            "its columns may not foretell this one."
        )
        if suspect:
            cause += f" Check {suspect}."
    return [f"{worst.name} did worse than a constant in the second half{others}. {cause}"]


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
