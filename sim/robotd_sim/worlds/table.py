"""A logged table as a world: each step is the next row, and predictions meet their returns."""

import math
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.arrays import Floats, Scalars, constant, scalars
from robotd.learn.jit import kernel
from robotd.learn.spec import GOES_ON, PredictionTask, Signal, Spec
from robotd.settings import Table as Keys
from robotd_sim.logs.log import Log
from robotd_sim.returns import returns
from robotd_sim.worlds.world import World, WorldSettings, resets, scores, steps


class Logged(NamedTuple):
    rows: Floats  # [row, signal]
    returns: Floats  # [row, prediction], for the rows that are scored
    variances: Floats
    signals: Floats
    measures: Floats
    now: Scalars


class TableSettings(WorldSettings):
    """Every column that has a number is a signal, whose range is that of the whole table."""

    path: Path
    predict: list[str] = Field(min_length=1)
    gamma: float = Field(0.95, ge=0, lt=1)
    default_agent: ClassVar[Keys] = {"kind": "td", "blend": True}

    def build(self, seed: int) -> World:
        table = Log(self.path, self.predict)
        frame = pd.DataFrame(np.vstack([*table.batches(list(range(len(table.names))))]))
        frame = frame.dropna(axis=1, how="all").ffill().bfill()
        asked = [table.find(name) for name in self.predict]
        for place in set(asked) - set(frame):
            raise SettingsError(f"{self.path} has no number in column {table.names[place]}.")
        truths = returns(frame[asked].to_numpy(), self.gamma)
        if len(truths) < 2 or not truths.var(axis=0).all():
            raise SettingsError(
                f"{self.path} is too short for this gamma, or a column is constant."
            )
        signals = tuple(
            Signal(table.names[place], low, high if high > low else low + abs(low) + 1)
            for place, low, high in zip(frame, frame.min(), frame.max(), strict=True)
        )
        task = PredictionTask(tuple(table.names[place] for place in asked), (self.gamma,))
        state = Logged(
            *(constant(frame), constant(truths), constant(truths.var(axis=0))),
            *(np.zeros(len(signals)), np.zeros(1), scalars(row=0)),
        )
        return World(state, Spec(signals, ("wait",), prediction_task=task), ("relative_error",))


@resets.of(Logged)
@kernel
def _reset(world: Logged) -> None:
    for signal in range(len(world.signals)):
        world.signals[signal] = world.rows[min(world.now[0].row, len(world.rows) - 1), signal]


@steps.of(Logged)
@kernel
def _step(world: Logged, action: int) -> tuple[float, int, int]:
    world.now[0].row += 1
    _reset(world)
    return 0.0, action, GOES_ON


@scores.of(Logged)
@kernel
def _score(world: Logged, agent: Any, reward: float) -> None:
    """The squared error over the return's variance, averaged over the predictions."""
    row, count = world.now[0].row - 1, len(world.variances)
    world.measures[0] = math.nan
    if row < len(world.returns) and len(agent.predictions) == count:
        world.measures[0] = 0.0
        for p in range(count):
            error = agent.predictions[p] - world.returns[row, p]
            world.measures[0] += error**2 / world.variances[p] / count
