"""Two agents compared, and the verdict in a sentence."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize, stats

from robotd.learn.arrays import Floats
from robotd_tools.report import resample
from robotd_tools.report.intervals import ALPHA, TAILS
from robotd_tools.report.words import number, span

# Colas et al. 2019 (arXiv 1904.06979) found tests on fewer runs unreliable.
MIN_RUNS = 10
MAX_RUNS_NEEDED = 1_000_000
POWER = 0.8
FEW_RUNS = (3, 5, 10, 30)


@dataclass
class Comparison:
    """`difference` is a - b. `low`, `high` and `p` are the t-test's. NaN: too few runs."""

    a: str
    b: str
    test: str
    runs: tuple[int, int]
    difference: float
    spreads: tuple[float, ...]  # standard deviations: of the differences if paired, else of each
    condition: str = ""
    lower_is_better: bool = False
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    p_holm: float = math.nan
    p_permutation: float = math.nan
    bootstrap_low: float = math.nan
    bootstrap_high: float = math.nan
    effect_size: float = math.nan  # Hedges' g
    wrong_winner: dict[int, float] = field(default_factory=dict)
    winner: str | None = None
    runs_needed: int | None = None
    verdict: str = ""


def compare(a: str, b: str, x: Floats, y: Floats, *, paired: bool) -> Comparison:
    """All but the verdict, which depends on what else is compared: see `judge`."""
    # Sums of equal numbers differ in their last digits, which is no evidence of anything.
    rounding = 1e-13 * max(np.abs(x).max(), np.abs(y).max())

    def real(value: float) -> float:
        return float(value) if abs(value) > rounding else 0.0

    runs, difference = (len(x), len(y)), real(x.mean() - y.mean())
    test = "paired" if paired else "welch"
    if min(runs) < 2:
        return Comparison(a, b, test, runs, difference, ())
    samples = [x - y] if paired else [x, -y]
    spreads = tuple(real(sample.std(ddof=1)) for sample in samples)
    found = Comparison(a, b, test, runs, difference, spreads)
    if any(spreads):
        error, freedom = _error_and_freedom(spreads, runs)
        found.low, found.high = difference + error * stats.t.ppf(TAILS, freedom)
        found.p = 2 * stats.t.sf(abs(difference) / error, freedom)
    else:
        found.low, found.high, found.p = difference, difference, float(difference == 0)
    found.p_permutation = resample.sign_flip_p(x - y) if paired else resample.shuffle_p(x, y)
    scale = max(spreads) or 1.0
    errors = sum(resample.bootstrap_errors(s[:, None] / scale, i) for i, s in enumerate(samples))
    found.bootstrap_low, found.bootstrap_high = difference + scale * np.quantile(errors, TAILS)
    freedom = sum(runs) - 2
    if pooled := real(math.sqrt((len(x) * x.var() + len(y) * y.var()) / freedom)):
        found.effect_size = difference / pooled * (1 - 3 / (4 * freedom - 1))
    for size in FEW_RUNS:
        if difference and 2 * size <= min(runs):
            small = sum(resample.subset_means(s, size, i) for i, s in enumerate(samples))
            found.wrong_winner[size] = float(np.mean(np.sign(small) == -np.sign(difference)))
    return found


def judge(comparisons: list[Comparison]) -> None:
    """Give each its verdict. A winner must pass Holm's correction and the permutation test.

    Welch's test alone is fooled by a rare mode that the smaller of two samples has missed.
    """
    tested = [c for c in comparisons if not math.isnan(c.p)]
    for c, adjusted in zip(tested, holm(np.array([c.p for c in tested])), strict=True):
        c.p_holm = adjusted
    for c in comparisons:
        if min(c.runs) >= MIN_RUNS and max(c.p_holm, c.p_permutation) < ALPHA:
            c.winner = c.a if (c.difference < 0) == c.lower_is_better else c.b
        elif c.spreads:
            c.runs_needed = runs_needed(c.difference, c.spreads, ALPHA / len(tested))
            if c.runs_needed and c.runs_needed <= min(c.runs):
                c.runs_needed = max(MIN_RUNS, 2 * min(c.runs))
        c.verdict = _sentence(c)


def holm(p: Floats) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def miss_rate(effect: float, spreads: tuple[float, ...], runs: float, alpha: float) -> float:
    """How often a two-sided t-test misses a true `effect` (Colas et al. 2018, 1806.08295)."""
    error, freedom = _error_and_freedom(spreads, (runs, runs))
    return float(stats.t.cdf(stats.t.isf(alpha / 2, freedom) - abs(effect) / error, freedom))


def runs_needed(effect: float, spreads: tuple[float, ...], alpha: float) -> int | None:
    """Runs of each agent that would show `effect` four times in five. None: over a million."""
    if not any(spreads):
        return MIN_RUNS if effect else None

    def shortfall(log_runs: float) -> float:
        return miss_rate(effect, spreads, math.exp(log_runs), alpha) - (1 - POWER)

    fewest, most = math.log(MIN_RUNS), math.log(MAX_RUNS_NEEDED)
    if shortfall(fewest) <= 0:
        return MIN_RUNS
    if shortfall(most) > 0:
        return None
    return math.ceil(math.exp(optimize.brentq(shortfall, fewest, most, xtol=1e-4)))


def _error_and_freedom(spreads: tuple[float, ...], runs: tuple[float, ...]) -> tuple[float, float]:
    """Welch and Satterthwaite's, which for a single sample are Student's."""
    counts = np.array(runs[: len(spreads)])
    errors = np.array(spreads) / np.sqrt(counts)
    error = math.hypot(*errors)
    return error, float(1 / ((errors / error) ** 4 / (counts - 1)).sum())


def _sentence(c: Comparison) -> str:
    runs = f"{c.runs[0]:,} " + (f"and {c.runs[1]:,} runs" if c.test == "welch" else "paired runs")
    if c.winner is not None:
        near, far = sorted(np.sign(c.difference) * np.array([c.low, c.high]))
        loser = c.b if c.winner == c.a else c.a
        return (
            f"{c.winner} beats {loser} by {number(abs(c.difference))} "
            f"(95% interval {span(near, far)}; {runs})."
        )
    opening = f"No verdict on {c.a} against {c.b}"
    if not c.spreads:
        return f"{opening}: a single run shows no spread. A verdict takes at least {MIN_RUNS} each."
    if not any(c.spreads) and c.difference == 0:
        return f"{opening}: their scores are identical in these {runs}."
    more = "Even a million runs each might not settle a difference this small."
    if c.runs_needed:
        more = f"About {c.runs_needed:,} runs each would show a difference of this size."
    if min(c.runs) < MIN_RUNS:
        return f"{opening}: {runs} are too few. {more}"
    doubt = ""
    if c.p < ALPHA:
        check = "Holm's correction" if c.p_holm >= ALPHA else "the permutation test"
        doubt = f", but by {check} that could be chance"
    return f"{opening}: the difference may be {span(c.low, c.high)} ({runs}){doubt}. {more}"
