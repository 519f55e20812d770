"""Binary features of signals whose ranges nobody has given.

Each signal is smoothed over several spans, and each of these is placed by its own mean and spread
so far. A tiling covers a few of them, picked at random, so the cost of learning does not grow with
the number of signals.
"""

import math
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Indices, Scalars, constant, scalars
from robotd.learn.jit import inline
from robotd.learn.rng import Rng, below, seeded

SPANS = (1.0, 3.0, 10.0, 40.0)  # in steps
_ONE_AXIS_TILINGS, _AXES = 96, 4
# Tilings, the axes of each, and the tiles along an axis.
_SHAPES = ((_ONE_AXIS_TILINGS, 1, 8), (224, _AXES, 4))
TILINGS = sum(shape[0] for shape in _SHAPES)
_CODES_PER_AXIS = 16  # more than the tiles along any axis
_HASH_BITS, _KNUTH_MULTIPLIER = 9, 2654435761
FEATURES = TILINGS << _HASH_BITS
_LEAST_CHANGE = 1e-140  # the square of a smaller one could leave a variance at 0


class Patterns(NamedTuple):
    inputs: Indices  # the signals that tilings may cover
    seen: Floats  # [signal], in how many steps it has had a value
    last: Floats  # [signal]
    smooth: Floats  # [signal, span]
    mean: Floats
    variance: Floats
    places: Floats  # [signal × span], in [0, 1]
    sources: Indices  # [axis, tiling], into `places`
    tiles: Floats  # [axis, tiling]; 0 for an axis that the tiling lacks
    offsets: Floats
    active: Indices
    rng: Rng
    now: Scalars


def new_patterns(signals: int, inputs: list[int], seed: int) -> Patterns:
    counts, axes, tiles = np.transpose(_SHAPES)
    used = np.arange(axes.max())[:, None] < axes.repeat(counts)
    return Patterns(
        constant(inputs, np.int32),
        np.zeros(signals),
        np.zeros(signals),
        np.zeros((signals, len(SPANS))),
        np.zeros((signals, len(SPANS))),
        np.zeros((signals, len(SPANS))),
        np.zeros(signals * len(SPANS) + 1),
        np.full(used.shape, signals * len(SPANS), np.int32),
        constant(used * tiles.repeat(counts)),
        np.random.default_rng(seed).random(used.shape),
        np.zeros(TILINGS, np.int32),
        seeded(seed),
        scalars(joined=0),
    )


@inline
def admit(patterns: Patterns, signals: Floats) -> None:
    """Let in the inputs that change for the first time. Call it before `observe`."""
    for signal in patterns.inputs:
        if patterns.variance[signal, 0] == 0 and patterns.seen[signal]:
            change = abs(signals[signal] - patterns.last[signal])
            if _LEAST_CHANGE < change < math.inf:
                _join(patterns, signal)


@inline
def observe(patterns: Patterns, signal: int, value: float) -> None:
    """Take in one signal's value. Where that is NaN, the last one holds."""
    if math.isfinite(value):
        patterns.last[signal] = value
    elif not patterns.seen[signal]:
        return
    patterns.seen[signal] += 1
    share = 1 / patterns.seen[signal]
    smooth, mean = patterns.smooth[signal], patterns.mean[signal]
    variance = patterns.variance[signal]
    for span in range(len(SPANS)):
        smooth[span] += max(share, 1 / SPANS[span]) * (patterns.last[signal] - smooth[span])
        surprise = smooth[span] - mean[span]
        mean[span] += share * surprise
        above = smooth[span] - mean[span]
        variance[span] += share * (surprise * above - variance[span])
        squashed = above / math.sqrt(2 * variance[span] + above * above)
        # A constant signal gives NaN here, and so does one whose square overflows.
        place = 0.5 + 0.5 * squashed if abs(squashed) <= 1 else 0.5
        patterns.places[signal * len(SPANS) + span] = place


@inline
def encode(patterns: Patterns) -> None:
    """Fill `active`, once every signal has been observed."""
    places, sources = patterns.places, patterns.sources
    tiles, offsets = patterns.tiles, patterns.offsets
    for tiling in range(TILINGS):
        code = 0
        for axis in range(_AXES):
            code *= _CODES_PER_AXIS
            if axis == 0 or tiling >= _ONE_AXIS_TILINGS:
                place = places[np.uint32(sources[axis, tiling])]
                code += int(place * tiles[axis, tiling] + offsets[axis, tiling])
        hashed = np.uint32(code * _KNUTH_MULTIPLIER) >> np.uint32(32 - _HASH_BITS)
        patterns.active[tiling] = (tiling << _HASH_BITS) + np.int32(hashed)


@inline
def _join(patterns: Patterns, signal: int) -> None:
    """Give a signal its share of the axes, by reservoir sampling, when it first changes.

    Until then it has none, so signals that are constant or absent take nothing from the others.
    """
    patterns.now[0].joined += 1
    for axis in range(len(patterns.sources)):
        for tiling in range(TILINGS):
            if below(patterns.rng, patterns.now[0].joined) == 0:
                span = below(patterns.rng, len(SPANS))
                patterns.sources[axis, tiling] = signal * len(SPANS) + span
