"""Puddle World: cross the unit square to its top right corner, around two puddles."""

import math
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats
from robotd.learn.jit import inline, kernel, kernel_with
from robotd.learn.rng import Rng, normal, seeded, uniform
from robotd.learn.spec import ENDED, GOES_ON, Signal, Spec
from robotd_sim.worlds.world import EpisodicSettings, World, resets, scores, steps, unscored

SPEC = Spec((Signal("x", 0, 1), Signal("y", 0, 1)), ("left", "right", "down", "up"), episodic=True)
_MOVE, _NOISE, _RADIUS, _GOAL = 0.05, 0.01, 0.1, 1.9


class Puddles(NamedTuple):
    signals: Floats
    measures: Floats
    rng: Rng


class PuddleSettings(EpisodicSettings):
    def build(self, seed: int) -> World:
        return World(Puddles(np.zeros(2), np.zeros(0), seeded(seed)), SPEC, (), self.cutoff)


scores.of(Puddles)(unscored)


@resets.of(Puddles)
@kernel
def _reset(world: Puddles) -> None:
    x = y = 1.0
    while x + y >= _GOAL:
        x, y = uniform(world.rng), uniform(world.rng)
    world.signals[0], world.signals[1] = x, y


@steps.of(Puddles)
@kernel_with(forceinline=True)
def _step(world: Puddles, action: int) -> tuple[float, int, int]:
    place = world.signals
    place[action // 2] += _MOVE * (2 * (action % 2) - 1)
    for axis in range(2):
        place[axis] = min(max(place[axis] + _NOISE * normal(world.rng), 0.0), 1.0)
    x, y = place[0], place[1]
    depth = _depth(x, 0.10, 0.45, y - 0.75) + _depth(y, 0.40, 0.80, x - 0.45)
    return -1 - 400 * depth, action, ENDED if x + y >= _GOAL else GOES_ON


@inline
def _depth(along: float, start: float, end: float, across: float) -> float:
    """How far a point is inside the puddle around a segment."""
    beyond = along - min(max(along, start), end)
    return max(_RADIUS - math.sqrt(beyond * beyond + across * across), 0.0)
