import numpy as np
from scipy import stats

from robotd.learn.jit import kernel
from robotd.learn.rng import below, normal, seeded, uniform


@kernel
def fill_normal(rng, out):
    for i in range(len(out)):
        out[i] = normal(rng)


def test_uniform_is_numpys_sfc64():
    rng = seeded(7)
    bits = np.random.SFC64()
    bits.state = bits.state | {"state": {"state": rng.copy()}}
    assert [uniform(rng) for _ in range(100)] == list(np.random.Generator(bits).random(100))


def test_neighbouring_seeds_are_unrelated():
    first = np.array([uniform(seeded(seed)) for seed in range(5000)])
    assert stats.kstest(first, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.05


def test_below_is_even_over_its_range():
    rng = seeded(1)
    counts = np.bincount([below(rng, 7) for _ in range(7000)])
    assert len(counts) == 7
    assert stats.chisquare(counts).pvalue > 0.01


def test_normal_has_the_right_body_and_tails():
    draws = np.empty(4_000_000)
    fill_normal(seeded(2), draws)
    edges = np.array([-np.inf, *np.linspace(-4.4, 4.4, 89), np.inf])
    expected = np.diff(stats.norm.cdf(edges)) * len(draws)
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 0.01
