"""Tile-coded features that know what they mean, so that weights can outlast a change."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotd.learn.part import Fit
from robotd.learn.spec import Signal
from robotd.learn.tiles import Group, tile_coder


class Features:
    """`sources` gives the signals that each derived one is worked out from.

    The index `absent`, one past the last feature, stands in stored experience for any tiling that
    did not exist at the time. A learner keeps that feature's weight at 0.
    """

    def __init__(
        self,
        signals: Sequence[Signal],
        groups: Sequence[Group],
        sources: Mapping[str, Sequence[Signal]],
    ) -> None:
        self.tiles = tile_coder(signals, groups)
        self.absent = self.tiles.features
        by_name = {signal.name: signal for signal in reversed(signals)}
        self.meanings: list[str] = []  # of each tiling
        for names, tilings, tiles in groups:
            read = [s for name in names for s in (by_name[name], *sources.get(name, ()))]
            ranges = [(name, float(low), float(high), log) for name, low, high, log in read]
            # A bias's tilings are all alike, however many there are.
            shape = f"{ranges} {tiles} of {tilings}" if names else "bias"
            self.meanings += [f"{shape} {tiling}" for tiling in range(tilings)]

    def fit(self, old: Features) -> Fit:
        mine, theirs = {*self.meanings}, {*old.meanings}
        return Fit.WHOLLY if mine == theirs else Fit.WIDENED if theirs < mine else Fit.PARTLY

    def carry_weights(self, old: Features, weights: NDArray[Any], into: NDArray[Any]) -> None:
        """Copy `old`'s weights to the features that mean the same. Features are the last axis."""
        places = self._places(old)[:-1]
        kept = np.flatnonzero(places != self.absent)
        into[..., places[kept]] = weights[..., kept]
        into[..., np.setdiff1d(np.arange(into.shape[-1]), places[kept])] = 0

    def carry_active(self, old: Features, active: NDArray[Any], into: NDArray[Any]) -> None:
        """Translate stored active features of `old`'s. Tilings are the last axis."""
        tilings = {meaning: tiling for tiling, meaning in enumerate(old.meanings)}
        places = self._places(old).astype(into.dtype)
        for tiling, meaning in enumerate(self.meanings):
            was = tilings.get(meaning)
            into[..., tiling] = self.absent if was is None else places[active[..., was]]

    def _places(self, old: Features) -> NDArray[np.intp]:
        """The index here of each of `old`'s features, and of its `absent`."""
        first = dict(zip(self.meanings, self.tiles.first.tolist(), strict=True))
        places = np.full(old.absent + 1, self.absent)
        ends = [*old.tiles.first[1:], old.absent]
        for meaning, start, end in zip(old.meanings, old.tiles.first, ends, strict=True):
            if meaning in first:
                places[start:end] = first[meaning] + np.arange(end - start)
        return places
