"""Random numbers from Chris Doty-Humphrey's SFC64, whose whole state is one small array."""

import math

import numpy as np
from numpy.typing import NDArray

from robotd.learn.jit import kernel_with

Rng = NDArray[np.uint64]
_small = kernel_with(forceinline=True)


def seeded(seed: int) -> Rng:
    """The state of NumPy's `SFC64(seed)`, which seeds through `SeedSequence`."""
    return np.array(np.random.SFC64(seed).state["state"]["state"], np.uint64)


@_small
def uniform(rng: Rng) -> float:
    """In [0, 1)."""
    a, b, c, counter = rng[0], rng[1], rng[2], rng[3]
    bits = a + b + counter
    rng[0] = b ^ (b >> np.uint64(11))
    rng[1] = c + (c << np.uint64(3))
    rng[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    rng[3] = counter + np.uint64(1)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@_small
def below(rng: Rng, count: int) -> int:
    """One of 0 .. count - 1."""
    return int(uniform(rng) * count)


@_small
def normal(rng: Rng) -> float:
    """Standard normal, by the Box-Muller transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(rng)))
    return radius * math.cos(2.0 * math.pi * uniform(rng))
