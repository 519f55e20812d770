"""A task's reward, returns and successes over a whole life, in a fixed amount of room."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.agent.task.settings import COLUMNS, FIRST_STRETCH_TICKS, STRETCHES
from robotd.learn.arrays import Floats
from robotd.learn.jit import inner

_LIVED, _STRETCH = range(2)  # places in `Progress.ticks`


class Progress(NamedTuple):
    """Sums of COLUMNS. When the stretches are all used, neighbours merge."""

    stretches: Floats  # [stretch, column]
    test: Floats  # since the robot was last frozen
    ticks: NDArray[np.int64]  # in all, and in a stretch


def new_progress() -> Progress:
    columns = len(COLUMNS)
    ticks = np.array([0, FIRST_STRETCH_TICKS])
    return Progress(np.zeros((STRETCHES, columns)), np.zeros(columns), ticks)


@inner
def tally(progress: Progress, amounts: tuple[float, ...], frozen: bool) -> None:
    """Add one tick: to the test if the robot is frozen, and otherwise to its life."""
    stretches, ticks = progress.stretches, progress.ticks
    if frozen:
        for column in range(len(amounts)):
            progress.test[column] += amounts[column]
        return
    if ticks[_LIVED] == STRETCHES * ticks[_STRETCH]:
        ticks[_STRETCH] *= 2
        for stretch in range(STRETCHES):
            for column in range(len(amounts)):
                amount, stretches[stretch, column] = stretches[stretch, column], 0.0
                stretches[stretch // 2, column] += amount
    for column in range(len(amounts)):
        stretches[ticks[_LIVED] // ticks[_STRETCH], column] += amounts[column]
    ticks[_LIVED] += 1


def summary(progress: Progress) -> dict[str, Any]:
    used = progress.stretches[: math.ceil(progress.ticks[_LIVED] / progress.ticks[_STRETCH])]
    return {
        "life": dict(zip(COLUMNS, used.T.tolist(), strict=True)),
        "test": dict(zip(COLUMNS, progress.test.tolist(), strict=True)),
    }
