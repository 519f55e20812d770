"""Random numbers from Chris Doty-Humphrey's SFC64, whose whole state is one small array."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Floats
from robotd.learn.jit import Method, inner, kernel, kernel_with

Rng = NDArray[np.uint64]
_small = kernel_with(forceinline=True)


@Method
def restarts(state: Any, seed: int) -> None:
    """Make a world or an agent as if just built from `seed`.

    This is optional. Where both have it, a batch of short runs needs no Python between them.
    """


restart = restarts.call


def seeded(seed: int) -> Rng:
    rng = np.zeros(4, np.uint64)
    reseed(rng, int(seed) % 2**63)
    return rng


@kernel
def reseed(rng: Rng, seed: int) -> None:
    """The generator's own seeding, after which neighbouring seeds give unrelated streams."""
    rng[0] = rng[1] = rng[2] = seed
    rng[3] = 1
    for _ in range(12):
        _bits(rng)


@_small
def _bits(rng: Rng) -> np.uint64:
    a, b, c, counter = rng[0], rng[1], rng[2], rng[3]
    bits: np.uint64 = a + b + counter
    rng[0] = b ^ (b >> np.uint64(11))
    rng[1] = c + (c << np.uint64(3))
    rng[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    rng[3] = counter + np.uint64(1)
    return bits


@_small
def uniform(rng: Rng) -> float:
    """In [0, 1)."""
    return float(np.int64(_bits(rng) >> np.uint64(11))) * 2.0**-53


@_small
def below(rng: Rng, count: int) -> int:
    """One of 0 .. count - 1."""
    return int(uniform(rng) * count)


@inner
def between(rng: Rng, low: float, high: float) -> float:
    return low + (high - low) * uniform(rng)


@inner
def random_sign(rng: Rng) -> float:
    return 1.0 if uniform(rng) < 0.5 else -1.0


def _ziggurat(tail: float, area: float) -> Floats:
    """The half-widths of 256 layers of equal area that cover the bell curve, from the base up."""
    widths = [area / math.exp(-(tail**2) / 2), tail]
    while len(widths) < 256:
        widths.append(
            math.sqrt(-2 * math.log(area / widths[-1] + math.exp(-(widths[-1] ** 2) / 2)))
        )
    return np.array([*widths, 0.0])


_TAIL = 3.6541528853610088
_WIDTHS = _ziggurat(_TAIL, 0.00492867323399)
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)


@_small
def normal(rng: Rng) -> float:
    """Standard normal, by Marsaglia and Tsang's ziggurat."""
    while True:
        bits = np.int64(_bits(rng))
        layer = bits & 255
        x = float(bits >> 11) * 2.0**-52 * float(_WIDTHS[layer])
        if abs(x) < _WIDTHS[layer + 1]:
            return x
        if layer == 0:
            return math.copysign(_beyond_tail(rng), x)
        height = _HEIGHTS[layer] + uniform(rng) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-x * x / 2):
            return x


@inner
def _beyond_tail(rng: Rng) -> float:
    while True:
        excess = -math.log(1.0 - uniform(rng)) / _TAIL
        if excess * excess < -2.0 * math.log(1.0 - uniform(rng)):
            return _TAIL + excess
