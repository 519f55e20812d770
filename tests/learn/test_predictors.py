"""Each learner of predictions against its equations, written plainly over dense vectors."""

import numpy as np
import pytest

from robotd.learn.predict.predictor import predict
from robotd.learn.predict.settings import PredictorSettings, weights_of
from robotd.learn.predict.traces import Traces
from robotd.learn.predict.window import Window

FEATURES, ACTIVE = 24, 5


def stream(gammas, steps=400, ratios=(0, 1, 1, 1, 1, 1, 1, 1), seed=0):
    """Arguments of `predict`, with terminations, cuts and repeated features."""
    rng = np.random.default_rng(seed)
    count = len(gammas)
    for step in range(steps):
        yield (
            rng.integers(FEATURES, size=rng.integers(3, ACTIVE + 1), dtype=np.int32),
            rng.normal(0.3, 1, count).astype(np.float32),
            np.float32(gammas * (rng.random(count) > 0.02)),
            np.float32(rng.choice(ratios, count)),
            step % 150 == 0,
        )


def textbook(steps, count, alpha, lam, alpha_h=0.0, beta=0.0):
    """TDRC(λ), which is GTD(λ) with β = 0, and TD(λ) with α_h = 0 too."""
    w, h, z = np.zeros((3, FEATURES, count))
    x = gamma = None
    for active, cumulant, gamma_next, ratio, cut in steps:
        x_next = np.bincount(active, minlength=FEATURES).astype(float)
        if cut:
            z[:] = 0
        else:
            z = ratio * (gamma * lam * z + x[:, None])
            error = cumulant + gamma_next * (x_next @ w) - x @ w
            correction = np.outer(x_next, gamma_next * (1 - lam) * (z * h).sum(0))
            w += alpha / x.sum() * (error * z - correction)
            h += alpha_h / x.sum() * (error * z - np.outer(x, x @ h) - beta * h)
        x, gamma = x_next, gamma_next
        yield x @ w, w


def run(state, steps, output="predictions"):
    outputs = []
    for step in steps:
        predict(state, *step)
        outputs.append(getattr(state, output).copy())
    return np.array(outputs)


@pytest.mark.parametrize(
    ("table", "largest_ratio", "learner", "extra"),
    [
        ({"lambda": 0.8}, 1, Window, {}),
        ({"lambda": 0.0}, 1, Window, {}),
        ({"lambda": 0.5}, 1.5, Window, {}),
        ({"lambda": 1.0}, 1, Traces, {}),
        ({"lambda": 0.8}, 1.5, Traces, {}),
        ({"lambda": 0.5, "kind": "gtd", "alpha_h": 0.2}, 1.5, Traces, {"alpha_h": 0.2}),
        ({"lambda": 0.2, "kind": "tdrc"}, 1.5, Traces, {"alpha_h": 0.05, "beta": 1}),
    ],
)
def test_constant_step_sizes_equal_the_textbook(table, largest_ratio, learner, extra):
    gammas = np.array([0, 0.5, 0.9, 0.99, 1])
    steps = list(stream(gammas, ratios=(0, 0.5, 1, 1, 1, 1, largest_ratio)))
    settings = PredictorSettings(alpha=0.05, **table)
    state = settings.predictor(FEATURES, ACTIVE, gammas, largest_ratio)
    expected, weights = zip(*textbook(steps, 5, 0.05, table["lambda"], **extra), strict=True)
    assert isinstance(state, learner)
    np.testing.assert_allclose(run(state, steps), expected, atol=1e-4)
    np.testing.assert_allclose(weights_of(state), weights[-1], atol=1e-4)


@pytest.mark.parametrize(
    ("eta", "meta_step", "expected"),
    [
        (0.15, 0.01, "0 0 0 .2387891 -.0183030 -.0100805 .4472352 .1182361"),
        (
            0.5,
            0.1,
            "0 0 0 .31695 -.0106532 -.0151667 .5722445 .1797703 .0655029 .824754 .4101114 .18105",
        ),
    ],
)
def test_swifttd_gives_the_numbers_of_its_package(eta, meta_step, expected):
    expected = np.array(expected.split(), float)
    settings = PredictorSettings(
        step_size="swifttd", alpha=0.2, eta=eta, meta_step=meta_step, shrink=0.9
    )
    gamma, one = np.float32([0.9]), np.float32([1])
    steps = [
        (np.int32([t % 3, t % 3 + 1]), np.float32([[-1, 1, 0.5][t % 3]]), gamma, one, False)
        for t in range(len(expected))
    ]
    outputs = run(settings.predictor(4, 2, gamma), steps, "unlearned")
    np.testing.assert_allclose(outputs[:, 0], expected, atol=1e-6)


def test_the_gradient_correction_descends_the_projected_error():
    """With h at its fixed point, TDC's mean update is −½∇ of the MSPBE, by finite differences."""
    rng = np.random.default_rng(1)
    actives = np.int32([[0, 1], [1, 2], [2, 2], [0, 2], [0, 0]])
    x = np.array([np.bincount(active, minlength=3) for active in actives], float)
    following, rewards = np.array([3, 0, 4, 4, 1]), rng.normal(size=5)

    def best_h(w):
        errors = rewards + 0.9 * x[following] @ w - x @ w
        return np.linalg.lstsq(x, errors)[0]

    w, moved = rng.normal(size=3), np.zeros(3)
    gamma, one = np.float32([0.9]), np.float32([1])
    for start, end in enumerate(following):
        state = PredictorSettings(kind="gtd", alpha=2, lam=0).predictor(3, 2, gamma)
        state.weights[:, 0], state.h[:, 0] = w, best_h(w)
        predict(state, actives[start], one, gamma, one, True)
        predict(state, actives[end], np.float32([rewards[start]]), gamma, one, False)
        moved += (state.weights[:, 0] - w) / 5
    errors = [
        [np.mean((x @ best_h(w + side * d)) ** 2) for side in (1e-4, -1e-4)] for d in np.eye(3)
    ]
    np.testing.assert_allclose(moved, -np.subtract(*np.transpose(errors)) / 4e-4, atol=1e-4)
