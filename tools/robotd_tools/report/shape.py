"""The shape of a distribution of scores, in words."""

import numpy as np
from scipy import special

from robotd.learn.arrays import Floats
from robotd_tools.report.words import number

MIN_RUNS = 20


def describe(scores: Floats) -> str:
    if len(scores) > 1 and np.ptp(scores) == 0:
        return "every run scored the same"
    if len(scores) < MIN_RUNS:
        return "too few runs to show a shape"
    if len(found := modes(scores)) > 1:
        places = ", ".join(f"{share:.0%} near {number(centre)}" for centre, share in found)
        return f"{len(found)} modes: {places}"
    if side := skewed(scores):
        tail = "high" if side > 0 else "low"
        return f"skewed ({skewness(scores):.1f}): a long {tail} tail"
    return "no clear skew or second mode"


def skewness(scores: Floats) -> float:
    spread = scores.std()
    return (
        float((((scores - scores.mean()) / spread) ** 3).mean())
        if spread and np.ptp(scores)
        else 0.0
    )


def skewed(scores: Floats) -> int:
    """The sign of a skew both large enough to matter and too large for chance, or else 0."""
    n, skew = len(scores), skewness(scores)
    chance = np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return int(np.sign(skew)) if abs(skew) > max(0.5, 2.3 * chance) else 0


def modes(scores: Floats) -> list[tuple[float, float]]:
    """The median and the share of each group of runs."""
    ordered = np.sort(scores)
    # Scores on a coarse grid, such as counts, have empty stretches that mean nothing.
    steps = np.diff(np.unique(ordered))
    grain = 1.001 * steps.min() if 2 <= len(steps) < len(scores) / 2 else 0
    cut = _clusters(ordered, grain) or _valley(ordered, grain) if len(steps) else 0
    if not cut:
        return [(float(np.median(ordered)), 1.0)]
    sides = np.split(ordered, [cut])
    return [(at, share * len(side) / len(scores)) for side in sides for at, share in modes(side)]


def _clusters(ordered: Floats, grain: float) -> int:
    """The index that best splits the runs in two, if the halves lie far apart, or else 0."""
    if len(ordered) < MIN_RUNS:
        return 0
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    cut = int(between[2:-2].argmax()) + 3
    low, high = ordered[:cut], ordered[cut:]
    spread = max(low.std(ddof=1), high.std(ddof=1), grain / 2)
    # The halves of a flat distribution are 3.5 spreads apart, and a few runs may bunch by chance.
    far = 4 + 5 / min(len(low), len(high))
    return cut if high.mean() - low.mean() > far * spread else 0


def _valley(ordered: Floats, grain: float) -> int:
    """An index in a stretch with far fewer runs than one as wide on each side of it, or 0."""
    low, high = np.quantile(ordered, [0.01, 0.99])
    # So small, because hundreds of stretches are tried: about 1 normal sample in 100 passes.
    best_p, cut = 0.0005, 0
    for parts in (3, 6, 12, 24):
        width = max((high - low) / parts, grain)
        starts = np.linspace(low - width / 2, high - width / 2, 4 * parts + 1)
        counts = ordered.searchsorted(starts + width) - ordered.searchsorted(starts)
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        p = np.where(2 * counts < peaks, special.bdtr(counts, counts + peaks, 0.5), 1)
        if p.min() < best_p:
            best_p, cut = p.min(), int(ordered.searchsorted(starts[p.argmin()] + width / 2))
    return cut
