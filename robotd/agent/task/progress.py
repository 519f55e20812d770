"""A task's reward, returns and successes over a whole life, in a fixed amount of room."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.agent.task.settings import COLUMNS
from robotd.learn.arrays import Floats
from robotd.learn.jit import inner

_STRETCHES, _FIRST_TICKS = 48, 64


class Progress(NamedTuple):
    """Sums of COLUMNS. When the stretches are all used, neighbours merge."""

    stretches: Floats  # [stretch, column]
    test: Floats  # since the robot was last frozen
    ticks: NDArray[np.int64]  # in all, and in a stretch


def new_progress() -> Progress:
    columns = len(COLUMNS)
    return Progress(np.zeros((_STRETCHES, columns)), np.zeros(columns), np.array([0, _FIRST_TICKS]))


@inner
def tally(progress: Progress, amounts: tuple[float, ...], frozen: bool) -> None:
    """Add one tick: to the test if the robot is frozen, and otherwise to its life."""
    stretches, ticks = progress.stretches, progress.ticks
    if frozen:
        for column in range(len(amounts)):
            progress.test[column] += amounts[column]
        return
    if ticks[0] == _STRETCHES * ticks[1]:
        ticks[1] *= 2
        for stretch in range(_STRETCHES):
            for column in range(len(amounts)):
                amount, stretches[stretch, column] = stretches[stretch, column], 0.0
                stretches[stretch // 2, column] += amount
    for column in range(len(amounts)):
        stretches[ticks[0] // ticks[1], column] += amounts[column]
    ticks[0] += 1


def summary(progress: Progress) -> dict[str, Any]:
    used = progress.stretches[: -(-progress.ticks[0] // progress.ticks[1])]
    return {
        "life": dict(zip(COLUMNS, used.T.tolist(), strict=True)),
        "test": dict(zip(COLUMNS, progress.test.tolist(), strict=True)),
    }
