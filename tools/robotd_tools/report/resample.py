"""Resampling as a product with a matrix of weights, drawn once for each number of runs."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Floats

RESAMPLES = 10_000
# More runs than this are resampled in as many batches, so that the cost stops growing.
MAX_UNITS = 500


def bootstrap_errors(runs: Floats, seed: int = 0) -> NDArray[np.float32]:
    """[point, resample]: how far each resample's mean lies from the mean of `runs[run, point]`.

    Independent samples need different seeds.
    """
    units = _batches(runs - runs.mean(0)) / len(runs)
    return units.T.astype(np.float32) @ _counts(len(units), seed)


def sign_flip_p(differences: Floats) -> float:
    """Two-sided permutation test of paired differences."""
    units = _batches(differences)
    return _share_as_large(units @ _signs(len(units)), units.sum(), units)


def shuffle_p(a: Floats, b: Floats) -> float:
    """Two-sided permutation test of two independent samples' means."""
    # Batches are exchangeable only if they are of one size, so a few runs may be left out.
    size = -(-min(len(a), len(b)) // MAX_UNITS)
    a, b = (x[: len(x) // size * size].reshape(-1, size).mean(1) for x in (a, b))
    a, b = (x[: 4 * MAX_UNITS] for x in (a, b))
    pooled = np.concatenate([a, b])
    pooled -= pooled.mean()
    return _share_as_large(pooled @ _choices(len(a), len(b)), pooled[: len(a)].sum(), pooled)


def subset_means(runs: Floats, size: int, seed: int = 0) -> Floats:
    """The means of many small experiments, each of `size` runs drawn from `runs`."""
    picks = np.random.default_rng(seed).integers(len(runs), size=(RESAMPLES, size))
    return np.asarray(runs[picks].mean(1))


def _batches(runs: Floats) -> Floats:
    starts = np.linspace(0, len(runs), min(len(runs), MAX_UNITS), endpoint=False).astype(int)
    return np.add.reduceat(runs, starts)


def _share_as_large(null: Floats, observed: float, terms: Floats) -> float:
    rounding = 1e-9 * np.abs(terms).sum()
    return float(((np.abs(null) >= abs(observed) - rounding).sum() + 1) / (len(null) + 1))


@lru_cache(maxsize=8)
def _counts(units: int, seed: int) -> NDArray[np.float32]:
    picks = np.random.default_rng(seed).integers(units, size=(RESAMPLES, units), dtype=np.int32)
    picks += units * np.arange(RESAMPLES, dtype=np.int32)[:, None]
    counts = np.bincount(picks.ravel(), minlength=picks.size)
    return counts.astype(np.float32).reshape(RESAMPLES, units).T


@lru_cache(maxsize=2)
def _signs(units: int) -> Floats:
    return np.random.default_rng(0).integers(2, size=(units, RESAMPLES), dtype=np.int8) * 2.0 - 1


@lru_cache(maxsize=2)
def _choices(chosen: int, others: int) -> Floats:
    marks = np.tile(np.repeat([1.0, 0.0], [chosen, others]), (RESAMPLES, 1))
    return np.random.default_rng(0).permuted(marks, axis=1, out=marks).T
