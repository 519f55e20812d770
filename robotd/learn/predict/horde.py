"""Many predictions for a Python program that has features of its own."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robotd.learn.arrays import Indices, Singles
from robotd.learn.jit import kernel
from robotd.learn.predict.predictor import predict
from robotd.learn.predict.step_sizes import Rule
from robotd.learn.predict.traces import Traces, new_traces
from robotd.learn.predict.window import MAX_SLOTS, Window, new_window, settle, slots_needed


class Horde:
    """Accumulating TD(λ) over binary features, with one prediction for each element of `gamma`.

    `alpha` is divided by the number of active features.
    """

    def __init__(
        self, features: int, gamma: ArrayLike = 0.9, lam: float = 0.9, alpha: float = 0.1
    ) -> None:
        gammas = np.array(gamma, np.float32, ndmin=1)
        if operator.index(features) < 1 or features >= 1 << 31:
            raise ValueError(f"features must be from 1 to 2**31 - 1, not {features}")
        if gammas.ndim != 1 or not gammas.size:
            raise ValueError(f"gamma must have one element for each prediction, not {gamma!r:.60}")
        if not (0 <= lam <= 1 and 0 <= alpha < math.inf):
            raise ValueError(f"lam must be in [0, 1] and alpha at least 0, not {lam} and {alpha}")
        self._gammas, self._largest_gamma = gammas, _largest(gammas)
        self._uncut = np.ones_like(gammas)
        self._indices = np.zeros(0, np.int32)
        slots = min(slots_needed(self._largest_gamma * float(np.float32(lam))), MAX_SLOTS)
        alphas = np.full(len(gammas), alpha)
        self._state: Window | Traces = new_window(features, 0, alphas, lam, slots)
        self._fit(self._largest_gamma)

    def step(
        self,
        active: ArrayLike,
        cumulants: ArrayLike,
        gamma: ArrayLike | None = None,
        cut: ArrayLike = False,
    ) -> Singles:
        """Learn from arriving in the state with these `active` features, and predict from it.

        `gamma` discounts the new state on this step only: 0 ends a return. Where `cut` is true,
        the trace is cleared and this transition is not learned. `cumulants`, `gamma` and `cut`
        each hold a value for every prediction, or one for all.
        """
        indices = np.asarray(active)
        if indices.ndim != 1 or (indices.dtype.kind not in "iu" and indices.size):
            raise ValueError(
                f"active must be a flat list of integer indices, not {indices.dtype} of shape "
                f"{indices.shape}. For a vector of 0 and 1, pass np.flatnonzero(x)."
            )
        cumulants = self._each(cumulants, "cumulants")
        ratios = self._uncut if cut is False else self._uncut * (self._each(cut, "cut") == 0)
        gammas = self._gammas if gamma is None else self._each(gamma, "gamma")
        if gamma is not None and (largest := _largest(gammas)) > self._largest_gamma:
            self._fit(largest)
        if len(indices) > len(self._indices):
            self._widen(len(indices))
        indices = np.ascontiguousarray(indices, np.int64)
        if not _step(self._state, indices, self._indices, cumulants, gammas, ratios):
            if not np.isfinite(cumulants).all():
                raise ValueError("cumulants must be finite in single precision")
            raise IndexError(
                f"active must lie in 0..{len(self._state.weights) - 1}, "
                f"but runs from {indices.min()} to {indices.max()}"
            )
        return self._state.predictions.copy()

    @property
    def weights(self) -> Singles:
        """A copy of the weights, as [feature, prediction]."""
        if isinstance(self._state, Window):
            settle(self._state)
        return self._state.weights.copy()

    def _each(self, values: ArrayLike, name: str) -> Singles:
        array = np.array(values, np.float32)
        if array.shape == self._gammas.shape:
            return array
        if array.ndim:
            raise ValueError(f"{name} must have shape {self._gammas.shape}, not {array.shape}")
        return np.full_like(self._gammas, array)

    def _widen(self, active: int) -> None:
        self._indices = np.zeros(active, np.int32)
        if isinstance(self._state, Window):
            history = self._state.history
            wider = np.pad(history, ((0, 0), (0, active - history.shape[1])))
            self._state = self._state._replace(history=wider)

    def _fit(self, gamma: float) -> None:
        """Trade the window for a trace on every weight, if it would cut traces short."""
        self._largest_gamma, old = gamma, self._state
        if isinstance(old, Traces) or slots_needed(gamma * float(old.lam)) <= len(old.counts):
            return
        settle(old)
        new = new_traces(len(old.weights), old.alphas, float(old.lam), Rule())
        decay, newest = self._uncut, old.oldest[0] - 1
        for slot in range(newest, newest - len(old.counts), -1):
            features = old.history[slot, : old.counts[slot]]
            np.add.at(new.traces, features, decay)
            new.live.listed[features] = True
            decay = decay * old.carry[slot]
        live = np.flatnonzero(new.live.listed)
        new.live.features[: len(live)], new.live.size[0] = live, len(live)
        new.now[0].active = max(old.counts[newest], 1)
        self._state = new._replace(weights=old.weights, predictions=old.predictions)


def _largest(gammas: Singles) -> float:
    low, high = gammas.min(), gammas.max()
    if not 0 <= low <= high <= 1:
        raise ValueError(f"gamma must lie in [0, 1], but runs from {low} to {high}")
    return float(high)


@kernel
def _step(
    state: Any,
    indices: NDArray[np.int64],
    active: Indices,
    cumulants: Singles,
    gammas: Singles,
    ratios: Singles,
) -> bool:
    """False, with nothing learned, if an index or a cumulant is bad."""
    good = True
    for place in range(len(indices)):
        good &= 0 <= indices[place] < len(state.weights)
        active[place] = indices[place]
    for p in range(len(cumulants)):
        good &= math.isfinite(cumulants[p])
    if good:
        predict(state, active[: len(indices)], cumulants, gammas, ratios, False)
    return good
