"""Tile coding (Sutton & Barto 2018, section 9.5.4) of named signals, without hashing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotd.errors import SettingsError
from robotd.learn.arrays import Floats, Indices, constant
from robotd.learn.jit import kernel_with
from robotd.learn.spec import Signal
from robotd.settings import suggest

MAX_FEATURES = 1 << 24
_EACH_VALUE = 0  # as a number of tiles, this gives each whole value a tile of its own
# The columns of `Tiles.axes`, and of `Tiles.ranges`.
_SIGNAL, _FIRST_TILING, _TILINGS, _STRIDE, _LOG = range(5)
_LOW, _HIGH, _TILES_PER_UNIT = range(3)


class Group(NamedTuple):
    """Signals tiled jointly, `tiles` to a signal's range. With no signals it is a bias."""

    signals: tuple[str, ...]
    tilings: int
    tiles: int


def table_of(signals: Sequence[str]) -> Group:
    """A feature for each combination of the signals' whole values."""
    return Group(tuple(signals), 1, _EACH_VALUE)


class Tiles(NamedTuple):
    """An axis is one signal of one group. Tiling t switches on one feature, from `first[t]` up."""

    features: int
    first: Indices
    axes: Indices  # [axis, (signal, first tiling, tilings, stride, log)]
    ranges: Floats  # [axis, (low, high, tiles per unit)]
    offsets: Floats  # [axis, tiling of its group], in tiles


def tile_coder(signals: Sequence[Signal], groups: Sequence[Group]) -> Tiles:
    names = [signal.name for signal in signals]
    most_tilings = max(group.tilings for group in groups)
    first: list[int] = []
    axes, ranges, offsets = [], [], []
    features = 0
    for group in groups:
        size = 1  # of each tiling
        for place, name in enumerate(group.signals):
            if name not in names:
                raise SettingsError(f"there is no signal {name!r}. {suggest(name, names)}")
            index = names.index(name)
            _, low, high, log = signals[index]
            span = math.log1p(high - low) if log else high - low
            tiles = round(span) if group.tiles == _EACH_VALUE else group.tiles
            axes.append((index, len(first), group.tilings, size, log))
            ranges.append((low, high, tiles / span))
            size *= tiles + 1
            # Displacements of 1, 3, 5, ... keep the tilings from lining up along the diagonal.
            steps = np.arange(most_tilings) * (2 * place + 1) % group.tilings
            offsets.append(steps / group.tilings)
        if features + group.tilings * size > MAX_FEATURES:
            hint = "Use fewer tiles or tilings." if group.tiles else "There are too many states."
            raise SettingsError(f"the tile coder needs over {MAX_FEATURES:,} features. {hint}")
        first += range(features, features + group.tilings * size, size)
        features += group.tilings * size
    return Tiles(
        features,
        constant(first, np.int32),
        constant(np.reshape(axes, (-1, 5)), np.int32),
        constant(np.reshape(ranges, (-1, 3))),
        constant(np.reshape(offsets, (-1, most_tilings))),
    )


@kernel_with(forceinline=True)
def encode(tiles: Tiles, signals: Floats, active: Indices) -> None:
    """Write each tiling's feature into `active`. Values out of range clip, and NaN reads as low."""
    for tiling in range(len(tiles.first)):
        active[tiling] = tiles.first[tiling]
    for axis in range(len(tiles.axes)):
        value = signals[tiles.axes[axis, _SIGNAL]]
        low, high = tiles.ranges[axis, _LOW], tiles.ranges[axis, _HIGH]
        above_low = min(value, high) - low if value > low else 0.0
        if tiles.axes[axis, _LOG]:
            above_low = math.log1p(above_low)
        position = above_low * tiles.ranges[axis, _TILES_PER_UNIT]
        start, stride = np.uint32(tiles.axes[axis, _FIRST_TILING]), tiles.axes[axis, _STRIDE]
        for step in range(np.uint32(tiles.axes[axis, _TILINGS])):
            active[start + step] += np.int32(position + tiles.offsets[axis, step]) * stride
