"""Step-size rules against their published equations and against finite differences."""

import numpy as np
import pytest
from test_predictors import ACTIVE, FEATURES, run, stream

from robotd.learn.predict.settings import PredictorSettings

NUDGE = 0.01  # in ln α
TARGETS = np.random.default_rng(0).normal(1, 1, 30)


def track(targets, gamma=0.0, **table):
    """The state and predictions of a learner with one feature, which is always on."""
    gammas, one = np.float32([gamma]), np.float32([1])
    state = PredictorSettings(**table).predictor(1, 1, gammas)
    steps = [(np.int32([0]), np.float32([y]), gammas, one, False) for y in [0, *targets]]
    return state, run(state, steps)[:, 0]


def by_log_alpha(function, alpha):
    return (function(alpha * np.exp(NUDGE)) - function(alpha * np.exp(-NUDGE))) / (2 * NUDGE)


@pytest.mark.parametrize("rule", ["rmsprop", "adam", "adadelta"])
def test_rules_that_scale_by_recent_updates_follow_their_equations(rule):
    w = mean = square = moved = 0.0
    for t, y in enumerate(TARGETS, 1):
        mean, square = 0.9 * mean + 0.1 * (y - w), 0.95 * square + 0.05 * (y - w) ** 2
        size = np.sqrt(square / (1 - 0.95**t)) + 0.01
        step = {
            "rmsprop": (y - w) / size,
            "adam": mean / (1 - 0.9**t) / size,
            "adadelta": (y - w) * np.sqrt((moved + 0.01) / (square + 0.01)),
        }[rule]
        w, moved = w + 0.2 * step, 0.95 * moved + 0.05 * step**2
    _, predictions = track(TARGETS, step_size=rule, alpha=0.2, decay=0.95, epsilon=0.01)
    assert predictions[-1] == pytest.approx(w, abs=1e-5)


def test_smd_carries_the_derivative_of_every_weight_through_td_lambda():
    steps = list(stream(np.array([0.9]), 60))

    def learned(alpha):
        settings = PredictorSettings(step_size="smd", alpha=alpha, meta_step=0, forgetting=0)
        state = settings.predictor(FEATURES, ACTIVE, [0.9])
        run(state, steps)
        return state

    expected = by_log_alpha(lambda alpha: learned(alpha).weights, 0.05)
    np.testing.assert_allclose(learned(0.05).memory["recent"], expected, atol=1e-4)


@pytest.mark.parametrize(("rule", "gamma"), [("idbd", 0), ("smd", 0), ("adagain", 0.7)])
def test_meta_gradients_are_those_of_the_squared_update(rule, gamma):
    # With so short a memory, the running mean of the gradient's size is the last one's.
    table = {"gamma": gamma, "step_size": rule, "forgetting": 0, "decay": 1e-9}

    def loss(alpha):
        weights = track(TARGETS, alpha=alpha, meta_step=0, **table)[1]
        return 0.5 * ((weights[-1] - weights[-2]) / alpha) ** 2

    before, after = (
        track(TARGETS[:end], alpha=0.1, meta_step=1e-6, **table)[0].memory[0, 0]
        for end in (-1, None)
    )
    gradient = after["square"] * np.sign(before["log_gain"] - after["log_gain"])
    assert gradient == pytest.approx(by_log_alpha(loss, 0.1), rel=0.01)


def test_swifttd_carries_the_derivative_of_its_weight():
    def learned(alpha):
        state = PredictorSettings(step_size="swifttd", alpha=alpha, meta_step=0).predictor(2, 1, 0)
        zero, one = np.float32([0]), np.float32([1])
        steps = [
            (np.int32([t % 2]), np.float32([y]), zero, one, False) for t, y in enumerate(TARGETS)
        ]
        run(state, steps)
        return state

    expected = by_log_alpha(lambda alpha: learned(alpha).weights, 0.1)
    np.testing.assert_allclose(learned(0.1).memory["slope"], expected, atol=1e-4)


@pytest.mark.parametrize("rule", ["idbd", "smd", "adagain"])
def test_learned_step_sizes_do_not_depend_on_units(rule):
    small, large = (track(TARGETS * unit, 0.5, step_size=rule)[1] / unit for unit in (1e-6, 1e6))
    np.testing.assert_allclose(small, large, atol=1e-4)
