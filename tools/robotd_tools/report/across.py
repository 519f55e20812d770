"""Agents across several worlds (Agarwal et al. 2021, arXiv 2108.13264).

An agent's scores are a list with one array of runs for each world. Each world counts equally
only if they all have as many runs. Intervals resample runs within each world.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from robotd.learn.arrays import Floats
from robotd_tools.report.intervals import TAILS

RESAMPLES = 2000
_MOST_DRAWN = 10_000  # runs in one resample


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def iqm(scores: list[Floats]) -> Estimate:
    """The mean of the middle half of all runs, and its 95% interval."""
    rng, every = np.random.default_rng(0), np.concatenate(scores)
    value = stats.trim_mean(every, 0.25)
    # With very many runs, smaller resamples stand in, and their errors are scaled to match.
    share = min(1.0, _MOST_DRAWN / len(every))
    shapes = [(x, (100, math.ceil(share * len(x)))) for x in scores]
    draws = [
        stats.trim_mean(np.hstack([rng.choice(x, shape) for x, shape in shapes]), 0.25, axis=1)
        for _ in range(RESAMPLES // 100)
    ]
    low, high = value + (np.quantile(draws, TAILS) - value) * math.sqrt(share)
    return Estimate(value, low, high)


def improvement(a: list[Floats], b: list[Floats]) -> Estimate:
    """The chance that a run of `a` outscores a run of `b` in a random world, and its interval.

    The variance is DeLong's: that of each run's share of wins against the other agent.
    """
    chance, variance = 0.0, 0.0
    for x, y in zip(a, b, strict=True):
        wins = _share_beaten(x, y), _share_beaten(y, x)
        chance += wins[0].mean() / len(a)
        variance += sum(w.var() / max(len(w) - 1, 1) for w in wins) / len(a) ** 2
    low, high = np.clip(chance + stats.norm.ppf(TAILS) * np.sqrt(variance), 0, 1)
    return Estimate(chance, low, high)


def _share_beaten(x: Floats, y: Floats) -> Floats:
    ordered = np.sort(y)
    return (ordered.searchsorted(x, "left") + ordered.searchsorted(x, "right")) / (2 * len(y))
