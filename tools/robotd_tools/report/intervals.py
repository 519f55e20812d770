"""Intervals from one agent's runs. `runs` is [run, point]; each interval is [(low, high), point].

Where the runs are too few for an interval, it is NaN.
"""

import math

import numpy as np
from scipy import special, stats

from robotd.learn.arrays import Floats
from robotd_tools.report.resample import RESAMPLES, bootstrap_errors

ALPHA = 0.05
TOLERANCE_SHARE = 0.9
TOLERANCE_RUNS = 46  # the fewest whose range holds that share with 95% confidence
TAILS = np.array([ALPHA / 2, 1 - ALPHA / 2])


def mean_interval(runs: Floats) -> Floats:
    """The wider of the t and bootstrap intervals, on each side.

    Alone, t covers too little of skewed scores, and the bootstrap too little of few runs.
    """
    if len(runs) < 2:
        return _missing(runs)
    t, bootstrap = t_interval(runs), bootstrap_interval(runs)
    return np.array([np.fmin(t[0], bootstrap[0]), np.fmax(t[1], bootstrap[1])])


def t_interval(runs: Floats) -> Floats:
    error = runs.std(0, ddof=1) / math.sqrt(len(runs))
    return np.asarray(runs.mean(0) + special.stdtrit(len(runs) - 1, TAILS)[:, None] * error)


def bootstrap_interval(runs: Floats) -> Floats:
    """Of the mean, bias-corrected and accelerated (Efron's BCa)."""
    mean, spread = runs.mean(0), runs.std(0)
    standard = (runs - mean) / np.where(spread > 0, spread, 1)
    errors = bootstrap_errors(standard)
    errors.sort()
    # Resamples that tie with the mean, up to rounding, count half.
    ties = np.array([-1e-6, 1e-6], np.float32)
    below = np.array([row.searchsorted(ties).mean() for row in errors])
    bias = special.ndtri((below + 0.5) / (RESAMPLES + 1))
    acceleration = (standard * standard * standard).mean(0) / (6 * math.sqrt(len(runs)))
    z = bias + special.ndtri(TAILS)[:, None]
    levels = np.nan_to_num(special.ndtr(bias + z / (1 - acceleration * z)))
    ranks = np.rint(levels * (RESAMPLES - 1)).astype(int)
    return np.asarray(mean + spread * errors[np.arange(len(errors)), ranks])


def median_interval(runs: Floats) -> Floats:
    """Exact for any distribution, from order statistics."""
    return _inner_range(runs, int(stats.binom.ppf(ALPHA / 2, len(runs), 0.5)))


def tolerance_interval(runs: Floats) -> Floats:
    """Holds TOLERANCE_SHARE of all possible runs, with 95% confidence, for any distribution."""
    gaps = int(stats.binom.ppf(1 - ALPHA, len(runs), TOLERANCE_SHARE)) + 1
    return _inner_range(runs, (len(runs) + 1 - gaps) // 2)


def unseen_share(runs: int) -> float:
    """The commonest failure that this many runs would all miss one time in twenty."""
    return float(1 - ALPHA ** (1 / runs))


def _inner_range(runs: Floats, rank: int) -> Floats:
    return np.sort(runs, axis=0)[[rank - 1, -rank]] if rank > 0 else _missing(runs)


def _missing(runs: Floats) -> Floats:
    return np.full((2, runs.shape[1]), np.nan)
