"""Mountain Car, with the arithmetic of Gymnasium's MountainCar-v0."""

import math
from typing import Literal, NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, constant
from robotd.learn.jit import kernel, kernel_with
from robotd.learn.rng import Rng, below, seeded, uniform
from robotd.learn.spec import ENDED, GOES_ON, Signal, Spec
from robotd_sim.worlds.world import EpisodicSettings, World, resets, scores, steps, unscored

_LEFT, _RIGHT, _GOAL, _TOP_SPEED = -1.2, 0.6, 0.5, 0.07
SPEC = Spec(
    (Signal("position", _LEFT, _RIGHT), Signal("velocity", -_TOP_SPEED, _TOP_SPEED)),
    ("left", "coast", "right"),
    episodic=True,
)
# Ranges of position, each as likely as the next. The car starts at rest.
_STARTS = {
    "fixed": [(-0.5, -0.5)],
    "random": [(-0.6, -0.4)],
    # From the valley the car must swing. From high on the left it can drive straight out.
    "two": [(-0.5, -0.5), (-1.1, -1.1)],
}


class MountainCar(NamedTuple):
    starts: Floats
    signals: Floats
    measures: Floats
    rng: Rng


class MountainCarSettings(EpisodicSettings):
    start: Literal["fixed", "random", "two"] = "random"

    def build(self, seed: int) -> World:
        state = MountainCar(constant(_STARTS[self.start]), np.zeros(2), np.zeros(0), seeded(seed))
        return World(state, SPEC, (), self.cutoff)


scores.of(MountainCar)(unscored)


@resets.of(MountainCar)
@kernel
def _reset(car: MountainCar) -> None:
    start = car.starts[below(car.rng, len(car.starts))]
    car.signals[0], car.signals[1] = start[0] + (start[1] - start[0]) * uniform(car.rng), 0.0


@steps.of(MountainCar)
@kernel_with(forceinline=True)
def _step(car: MountainCar, action: int) -> tuple[float, int, int]:
    position, velocity = car.signals[0], car.signals[1]
    velocity += (action - 1) * 0.001 + math.cos(3 * position) * -0.0025
    velocity = min(max(velocity, -_TOP_SPEED), _TOP_SPEED)
    position = min(max(position + velocity, _LEFT), _RIGHT)
    if position == _LEFT and velocity < 0:
        velocity = 0.0
    car.signals[0], car.signals[1] = position, velocity
    return -1.0, action, ENDED if position >= _GOAL and velocity >= 0 else GOES_ON
