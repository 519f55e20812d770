"""The features that have a trace in any prediction, so that a step can pass over the rest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Indices
from robotd.learn.jit import inline


class Live(NamedTuple):
    features: Indices  # the first `size[0]` are live
    size: Indices
    listed: NDArray[np.bool_]


def none_live(features: int) -> Live:
    return Live(np.zeros(features, np.int32), np.zeros(1, np.int32), np.zeros(features, np.bool_))


@inline
def wake(live: Live, feature: int) -> None:
    if not live.listed[feature]:
        live.listed[feature] = True
        live.features[live.size[0]] = feature
        live.size[0] += 1


@inline
def drop(live: Live, place: int) -> None:
    """The last live feature takes this place, so a loop that drops runs backwards."""
    live.listed[live.features[place]] = False
    live.size[0] -= 1
    live.features[place] = live.features[live.size[0]]
