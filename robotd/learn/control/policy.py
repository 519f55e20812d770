"""ε-greedy policies over action values, with ties broken at random."""

import math

from robotd.learn.arrays import Floats
from robotd.learn.jit import inline
from robotd.learn.rng import Rng, below, uniform


@inline
def best(values: Floats) -> tuple[float, int]:
    """The largest value, and how many actions have it. NaN is never the largest."""
    top, ties = -math.inf, 0
    for action in range(len(values)):
        top = values[action] if values[action] > top else top
    for action in range(len(values)):
        ties += values[action] == top
    return top, ties


@inline
def greedy(values: Floats, rng: Rng) -> int:
    top, ties = best(values)
    skip = below(rng, ties) if ties > 1 else 0
    for action in range(len(values)):
        if values[action] == top:
            if skip == 0:
                return action
            skip -= 1
    return 0


@inline
def epsilon_greedy(values: Floats, epsilon: float, rng: Rng) -> int:
    return below(rng, len(values)) if uniform(rng) < epsilon else greedy(values, rng)


@inline
def probability(values: Floats, epsilon: float, action: int) -> float:
    top, ties = best(values)
    return epsilon / len(values) + ((1 - epsilon) / ties if values[action] == top else 0.0)


@inline
def expected(values: Floats, epsilon: float) -> float:
    """The policy's mean value. With ε = 0 this is Q-learning's maximum."""
    total = 0.0
    for action in range(len(values)):
        total += values[action]
    return (1 - epsilon) * best(values)[0] + epsilon * total / len(values)
