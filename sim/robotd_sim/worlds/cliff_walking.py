"""Cliff walking (Sutton & Barto 2018, example 6.6), numbered as Gymnasium's CliffWalking-v1."""

from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats
from robotd.learn.jit import kernel
from robotd.learn.spec import ENDED, GOES_ON, Signal, Spec
from robotd_sim.worlds.world import EpisodicSettings, World, resets, scores, steps, unscored

_ROWS, _COLUMNS = 4, 12
# Cells count along each row from the top left. The cliff lies between these two.
_START, _GOAL = 36, 47
_UP, _RIGHT, _DOWN, _LEFT = range(4)
SPEC = Spec(
    (Signal("cell", 0, _GOAL),), ("up", "right", "down", "left"), episodic=True, tabular=True
)


class CliffWalk(NamedTuple):
    signals: Floats
    measures: Floats


class CliffWalkingSettings(EpisodicSettings):
    def build(self, seed: int) -> World:
        return World(CliffWalk(np.zeros(1), np.zeros(0)), SPEC, (), self.cutoff)


scores.of(CliffWalk)(unscored)


@resets.of(CliffWalk)
@kernel
def _reset(walk: CliffWalk) -> None:
    walk.signals[0] = _START


@steps.of(CliffWalk)
@kernel
def _step(walk: CliffWalk, action: int) -> tuple[float, int, int]:
    row, column = divmod(int(walk.signals[0]), _COLUMNS)
    row = min(max(row + (action == _DOWN) - (action == _UP), 0), _ROWS - 1)
    column = min(max(column + (action == _RIGHT) - (action == _LEFT), 0), _COLUMNS - 1)
    cell = row * _COLUMNS + column
    fell = _START < cell < _GOAL
    walk.signals[0] = _START if fell else cell
    return -100.0 if fell else -1.0, action, ENDED if cell == _GOAL else GOES_ON
