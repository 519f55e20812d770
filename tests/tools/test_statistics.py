import numpy as np
import pytest
from scipy import stats

from robotd_tools.report import across, intervals, shape
from robotd_tools.report.compare import compare, holm, judge, miss_rate, runs_needed

TRIALS = 400
# Each has mean 0.
SCORES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.gamma(4, size=size) - 4,
    "two modes": lambda rng, size: rng.normal(size=size) - 8 * ((rng.random(size) < 0.2) - 0.2),
}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def judged(x, y, paired=False, lower_is_better=False):
    found = compare("a", "b", x, y, paired=paired)
    found.lower_is_better = lower_is_better
    judge([found])
    return found


def mean_difference(x, y, axis):
    return x.mean(axis) - y.mean(axis)


@pytest.mark.parametrize("paired", [True, False])
def test_comparisons_agree_with_scipy(rng, paired):
    x, y = rng.gamma(4, size=40) + 0.5, rng.gamma(4, size=40 if paired else 25)
    found = judged(x, y, paired)
    test = stats.ttest_rel(x, y) if paired else stats.ttest_ind(x, y, equal_var=False)
    assert (found.p, found.low, found.high) == pytest.approx(
        (test.pvalue, *test.confidence_interval())
    )
    kind = "samples" if paired else "independent"
    shuffled = stats.permutation_test((x, y), mean_difference, permutation_type=kind, rng=rng)
    assert found.p_permutation == pytest.approx(shuffled.pvalue, abs=0.02)
    resampled = stats.bootstrap(
        (x, y), mean_difference, paired=paired, method="percentile", rng=rng
    )
    assert (found.bootstrap_low, found.bootstrap_high) == pytest.approx(
        resampled.confidence_interval, abs=0.05
    )


@pytest.mark.parametrize("runs", [40, 1200])
def test_intervals_agree_with_scipy(rng, runs):
    x = 1e9 + rng.gamma(2, size=(runs, 2))
    t = stats.ttest_1samp(x, 0).confidence_interval()
    assert intervals.t_interval(x) - 1e9 == pytest.approx(np.array(t) - 1e9, abs=1e-5)
    bca = stats.bootstrap((x - 1e9,), np.mean, n_resamples=4000, rng=rng).confidence_interval
    width = (bca.high - bca.low).mean()
    assert intervals.bootstrap_interval(x) - 1e9 == pytest.approx(np.array(bca), abs=0.05 * width)
    median = stats.quantile_test(x[:, 0]).confidence_interval()
    assert tuple(intervals.median_interval(x)[:, 0]) == tuple(median)


def test_holm_steps_down():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_power_matches_colas_2018():
    """Their example is one-sided at 5%."""
    misses = [miss_rate(1382, (1341, 990), runs, alpha=0.1) for runs in (5, 10)]
    assert misses == pytest.approx([0.51, 0.19], abs=0.01)
    assert runs_needed(0.5, (1, 1), 0.05) == 64


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("runs", [(30, 30), (10, 100)])
def test_an_agent_seldom_beats_itself(rng, name, runs, monkeypatch):
    # These take most of a comparison's time, and have no say in its winner.
    monkeypatch.setattr("robotd_tools.report.compare.FEW_RUNS", ())
    monkeypatch.setattr("robotd_tools.report.compare.runs_needed", lambda *_: None)
    wins = [judged(*(SCORES[name](rng, n) for n in runs)).winner for _ in range(TRIALS)]
    assert np.mean([winner is not None for winner in wins]) <= 0.065


@pytest.mark.parametrize("name", SCORES)
def test_intervals_cover(rng, name):
    low, high = intervals.mean_interval(SCORES[name](rng, (30, 2000)))
    assert 0.93 <= np.mean((low <= 0) & (high >= 0)) < 0.985


@pytest.mark.parametrize("runs", [46, 100, 250])
def test_tolerance_intervals_hold_their_share(rng, runs):
    low, high = intervals.tolerance_interval(rng.random((runs, 4000)))
    assert 0.94 <= np.mean(high - low >= 0.9) < 0.999


def test_tolerance_intervals_refuse_too_few_runs(rng):
    assert np.isnan(intervals.tolerance_interval(rng.random((45, 1)))).all()


def test_a_real_difference_is_found_in_either_direction(rng):
    x, y = rng.normal(2, size=20), rng.normal(size=20)
    assert judged(x, y).verdict.startswith("a beats b by")
    assert judged(x, y, lower_is_better=True).verdict.startswith("b beats a by")
    assert judged(x, y).effect_size == pytest.approx(2, abs=0.7)


def test_few_runs_get_no_verdict_however_far_apart(rng):
    found = judged(rng.normal(100, size=5), rng.normal(size=5))
    assert found.winner is None
    assert "too few" in found.verdict and found.runs_needed == 10


def test_wrong_winner_follows_the_normal_curve(rng):
    x, y = stats.zscore(rng.normal(size=(2, 250)), axis=1)
    wrong = judged(x + 0.3, y).wrong_winner[5]
    assert wrong == pytest.approx(stats.norm.cdf(-0.3 / np.sqrt(2 / 5)), abs=0.02)


@pytest.mark.parametrize(
    ("name", "words"),
    [("normal", "no clear"), ("skewed", "long high tail"), ("two modes", "2 modes")],
)
def test_shapes_are_named(rng, name, words):
    said = [words in shape.describe(SCORES[name](rng, 250)) for _ in range(50)]
    assert np.mean(said) >= 0.9


def test_across_worlds_agrees_with_rliable():
    """The figures are rliable's `aggregate_iqm` and `probability_of_improvement` of these runs."""
    rng = np.random.default_rng(0)
    a, b = list(rng.gamma(2, size=(30, 5)).T + 0.3), list(rng.gamma(2, size=(30, 5)).T)
    iqm, improvement = across.iqm(a), across.improvement(a, b)
    assert (iqm.value, improvement.value) == pytest.approx((1.83627692, 0.51911111))
    assert (*iqm[1:], *improvement[1:]) == pytest.approx((1.658, 2.051, 0.452, 0.581), abs=0.01)


def test_the_iqm_of_very_many_runs_keeps_its_interval(rng, monkeypatch):
    scores = list(rng.gamma(2, size=(2, 2000)))
    exact = across.iqm(scores)
    monkeypatch.setattr(across, "_MOST_DRAWN", 400)
    assert across.iqm(scores) == pytest.approx(exact, abs=0.06 * (exact.high - exact.low))
