"""What every learner of general value functions does."""

from typing import Any

from robotd.learn.arrays import Indices, Singles
from robotd.learn.jit import Method


@Method
def predictors(
    state: Any, active: Indices, cumulants: Singles, gammas: Singles, ratios: Singles, cut: bool
) -> None:
    """Learn from one transition, then write the new state's predictions to `state.predictions`.

    `active` is the new state's binary features. For each prediction, `cumulants` and `gammas` are
    those on arriving there, and `ratios` is the importance ratio of the action that led there:
    1 or 0 for a deterministic target. With `cut`, traces are cleared and nothing is learned.
    """
    raise NotImplementedError


predict = predictors.call
