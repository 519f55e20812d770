import numpy as np
import pytest
from test_predictors import FEATURES, stream, textbook

import robotd


@pytest.mark.parametrize(
    ("built_for", "gammas", "lam"),
    [
        (None, [0, 0.5, 0.9, 0.99], 0.9),
        (None, [0.97, 0.9], 1),
        (None, [0.999, 1], 1),
        ([0.5, 0.5], [0.9, 1], 0.95),
    ],
)
def test_equals_textbook_td_with_mixed_gammas_and_cuts(built_for, gammas, lam):
    steps = list(stream(np.array(gammas)))
    if built_for:  # the larger γ arrives in mid-stream
        steps[:70] = stream(np.array(built_for), 70)
    horde = robotd.Horde(FEATURES, gamma=built_for or gammas, lam=lam, alpha=0.05)
    expected = textbook(steps, len(gammas), 0.05, lam)
    for active, cumulants, gamma, ratios, cut in steps:
        predictions, weights = next(expected)
        got = horde.step(active.tolist(), cumulants, gamma=gamma, cut=cut or ratios == 0)
        np.testing.assert_allclose(got, predictions, atol=1e-4)
    np.testing.assert_allclose(horde.weights, weights, atol=1e-4)


def test_a_trace_that_never_decays_credits_the_first_step():
    horde = robotd.Horde(3, gamma=1, lam=1, alpha=0.5)
    for feature in [0] + [1] * 2000:
        horde.step([feature], 0)
    horde.step([2], 1, gamma=0)
    assert horde.weights[0, 0] == 0.5


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([1, 10], [0, 0]), IndexError, "0..9"),
        (([-1], [0, 0]), IndexError, "from -1"),
        (([2**32 + 1], [0, 0]), IndexError, "4294967297"),
        (([1.5], [0, 0]), ValueError, "integer indices"),
        (([True, False], [0, 0]), ValueError, "flatnonzero"),
        (([[1]], [0, 0]), ValueError, "flat list"),
        (([1], [0, 0, 0]), ValueError, "cumulants must have shape"),
        (([1], [0, np.nan]), ValueError, "finite"),
        (([1], [0, 0], [0.5]), ValueError, "gamma must have shape"),
        (([1], [0, 0], [0.5, np.nan]), ValueError, "gamma must lie"),
        (([1], [0, 0], None, [True]), ValueError, "cut must have shape"),
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(arguments, error, words):
    horde = robotd.Horde(10, gamma=[0, 0.9], alpha=0.5)
    horde.step([3], [0, 0])
    with pytest.raises(error, match=words):
        horde.step(*arguments)
    horde.step([], [1, 2])
    assert horde.step([3], 0, cut=True).tolist() == [0.5, 1]


@pytest.mark.parametrize(
    "bad", [{"features": 0}, {"gamma": 1.1}, {"gamma": []}, {"lam": 2}, {"alpha": -1}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        robotd.Horde(**{"features": 4} | bad)


def test_rounding_does_not_build_up_in_a_long_window():
    rng, gammas, one = np.random.default_rng(0), np.array([0.999, 1]), np.ones(2)
    steps = [
        (rng.integers(FEATURES, size=5), rng.random(2), gammas, one, not t) for t in range(3000)
    ]
    horde = robotd.Horde(FEATURES, gamma=gammas, lam=0.97, alpha=0.01)
    for (active, cumulants, *_), (expected, _) in zip(
        steps, textbook(steps, 2, 0.01, 0.97), strict=True
    ):
        np.testing.assert_allclose(horde.step(active, cumulants), expected, atol=1e-3)
