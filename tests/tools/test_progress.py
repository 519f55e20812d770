from collections import Counter

import numpy as np
import pytest
from scipy import signal

from robotd_tools.progress import FALLING, LEVEL, RISING, TOO_EARLY, Curve, trend

LIVES = 400


def verdicts(sums, weights=None):
    """The share of the lives, which are rows, that get each verdict."""
    weights = np.ones_like(sums) if weights is None else weights
    lives = zip(sums.tolist(), weights.tolist(), strict=True)
    counts = Counter(trend(Curve("", *life)) for life in lives)
    return {word: counts[word] / len(sums) for word in (RISING, LEVEL, FALLING, TOO_EARLY)}


def noise(points):
    return np.random.default_rng(points).normal(size=(LIVES, points))


@pytest.mark.parametrize("points", [12, 25, 48])
def test_noise_is_seldom_a_trend(points):
    found = verdicts(5 + noise(points))
    assert found[RISING] + found[FALLING] < 0.02 and found[LEVEL] > 0.8


def test_good_and_bad_spells_are_seldom_a_trend():
    found = verdicts(signal.lfilter([1], [1, -0.5], noise(48)))
    assert found[RISING] + found[FALLING] < 0.05


@pytest.mark.parametrize("chance", [0.05, 0.5, 0.95])
def test_a_steady_chance_of_success_in_few_episodes_is_seldom_a_trend(chance):
    rng = np.random.default_rng(0)
    episodes = rng.poisson(0.8, (LIVES, 48))
    found = verdicts(rng.binomial(episodes, chance), episodes)
    assert found[RISING] + found[FALLING] < 0.02


@pytest.mark.parametrize(("sign", "word"), [(1, RISING), (-1, FALLING)])
def test_a_steady_change_is_found(sign, word):
    assert verdicts(sign * np.linspace(0, 10, 48) + noise(48))[word] > 0.95


def test_a_rise_too_slow_to_be_sure_of_is_seldom_called_level():
    assert verdicts(np.linspace(0, 3, 48) + noise(48))[LEVEL] < 0.1


def test_a_rise_that_has_ended_is_level():
    found = verdicts(np.minimum(np.linspace(0, 30, 48), 10) + noise(48))
    assert found[LEVEL] > 0.85 and found[RISING] < 0.02


def test_a_late_collapse_is_not_level():
    assert verdicts(np.repeat([10, 0], [45, 3]) + noise(48))[LEVEL] < 0.02


@pytest.mark.parametrize(
    ("sums", "weights", "word"),
    [
        ([], [], TOO_EARLY),
        (range(11), [1] * 11, TOO_EARLY),
        ([0] * 48, [0] * 48, TOO_EARLY),
        ([0] * 48, [1] * 48, LEVEL),
        ([0.1 * n for n in range(1, 49)], range(1, 49), LEVEL),
        (range(12), [1] * 12, RISING),
    ],
)
def test_series_without_noise(sums, weights, word):
    assert trend(Curve("", sums, weights)) == word
