"""Predictions that need no tuning, whatever the signals' units, offsets and time scales.

Each prediction has several guesses at the coming discounted mean of its signal: the signal's mean
so far, its smoothed values, and a quick and a slow learner each of the signal and of its changes.
Ridge regression on the returns that followed blends them.
"""

from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Indices, Singles, constant
from robotd.learn.jit import inline
from robotd.learn.predict.patterns import (
    FEATURES,
    SPANS,
    TILINGS,
    Patterns,
    admit,
    encode,
    new_patterns,
    observe,
)
from robotd.learn.predict.predictor import predict
from robotd.learn.predict.settings import LAMBDA, Predictor, PredictorSettings

_LEARNERS = 4  # of the signal, slow and quick, then of its changes
_GUESSES = _LEARNERS + len(SPANS)
_PRIOR_STEPS = 10.0  # the prior weighs as much as this many steps, and one horizon more
_MEMORY_STEPS, _MEMORY_HORIZONS = 10_000.0, 500  # the regression forgets over their sum
# A quick learner's α is so many times the setting, and a slow one's is a share of that.
_QUICK, _SLOW_SHARE = 5, 0.2
# An accumulating trace grows to 1 / (1 − γλ), and α times that must stay under 2. With the default
# α, this keeps it to 1.8.
_MOST_QUICK_TRACE = 18


class Blend(NamedTuple):
    patterns: Patterns
    predictor: Predictor
    cumulants: Singles  # [prediction × learner], as are the next two
    discounts: Singles
    ratios: Singles
    own: Indices  # [prediction], whether its signal is an input, and so may serve as a guess
    previous: Floats  # [prediction, (signal, prior guess)]
    guesses: Floats  # less the prior guess
    traces: Floats  # [prediction, guess]
    products: Floats  # [prediction, guess, guess]
    moments: Floats  # [prediction, guess]: Σ guess × what the prior guess then missed
    weights: Floats
    totals: Floats  # [prediction, (steps, squared error)], that the sums remember


def new_blend(
    settings: PredictorSettings,
    signals: int,
    inputs: list[int],
    asked: Indices,
    gammas: Floats,
    seed: int,
) -> Blend:
    count, discounts = len(gammas), gammas.repeat(_LEARNERS)
    decays = discounts * max(settings.lam or 0, LAMBDA)
    quick = np.minimum(_QUICK, _MOST_QUICK_TRACE * (1 - decays))
    scales = quick * np.resize([_SLOW_SHARE, 1], len(discounts))
    return Blend(
        new_patterns(signals, inputs, seed),
        settings.predictor(FEATURES, TILINGS, discounts, scales=scales, tiled=True),
        np.zeros(len(discounts), np.float32),
        constant(discounts, np.float32),
        constant(np.ones(len(discounts)), np.float32),
        constant(np.isin(asked, inputs), np.int32),
        np.zeros((count, 2)),
        np.zeros(_GUESSES),
        np.zeros((count, _GUESSES)),
        np.zeros((count, _GUESSES, _GUESSES)),
        np.zeros((count, _GUESSES)),
        np.zeros((count, _GUESSES)),
        np.zeros((count, 2)),
    )


@inline
def forecast(
    blend: Blend, signals: Floats, asked: Indices, gammas: Floats, cut: bool, predictions: Floats
) -> None:
    """Learn from one step. Prediction p is of the signal `asked[p]`."""
    patterns, guesses = blend.patterns, blend.guesses
    admit(patterns, signals)
    for signal in range(len(signals)):
        observe(patterns, signal, signals[signal])
    encode(patterns)
    for p in range(len(asked)):
        value, first = patterns.last[asked[p]], p * _LEARNERS
        if patterns.seen[asked[p]] == 1:
            blend.previous[p, 0] = blend.previous[p, 1] = value
        change = value - blend.previous[p, 0]
        blend.cumulants[first] = blend.cumulants[first + 1] = value - patterns.mean[asked[p], 0]
        blend.cumulants[first + 2] = blend.cumulants[first + 3] = change
    predict(blend.predictor, patterns.active, blend.cumulants, blend.discounts, blend.ratios, cut)

    for p in range(len(asked)):
        value, mean, gamma = patterns.last[asked[p]], patterns.mean[asked[p], 0], gammas[p]
        learned = blend.predictor.predictions[p * _LEARNERS :]
        for k in range(2):
            guesses[k] = mean + (1 - gamma) * learned[k]
            guesses[2 + k] = value + learned[2 + k]
        for span in range(len(SPANS)):
            guesses[_LEARNERS + span] = patterns.smooth[asked[p], span]
        # The prior averages the mean and the first two guesses. It and the error are written so
        # that a constant signal leaves no rounding errors to regress on.
        prior = mean + (1 - gamma) * (learned[0] + learned[1]) / 3
        for i in range(_GUESSES):
            guesses[i] = guesses[i] - prior if i < 2 or blend.own[p] else 0.0
        # The prior's TD errors, summed along a trace with λ = 1, are its error on the return.
        # Bootstrapping from the blend itself would be a loop that can diverge.
        error = value + gamma * (prior - value) - blend.previous[p, 1]
        blend.previous[p, 0], blend.previous[p, 1] = value, prior
        if patterns.seen[asked[p]]:
            predictions[p] = (prior + _regress(blend, p, gamma, error, cut)) / (1 - gamma)


@inline
def _regress(blend: Blend, p: int, gamma: float, error: float, cut: bool) -> float:
    """Bring the sums and the weights up to date, and return the blend of `guesses`."""
    guesses, traces, weights = blend.guesses, blend.traces[p], blend.weights[p]
    products, moments, horizon = blend.products[p], blend.moments[p], 1 / (1 - gamma)
    kept = 1 - 1 / (_MEMORY_STEPS + _MEMORY_HORIZONS * horizon)
    totals = blend.totals[p]
    totals[0], totals[1] = kept * totals[0] + 1, kept * totals[1] + error**2
    # The new guesses count before their return is known, so that ones unlike any before are not
    # extrapolated.
    typical = totals[1]
    for i in range(_GUESSES):
        trace = 0.0 if cut else traces[i]
        moments[i] = kept * moments[i] + error * trace
        traces[i] = kept * gamma * trace + guesses[i]
        for j in range(_GUESSES):
            products[i, j] = kept * products[i, j] + guesses[i] * guesses[j]
        typical += products[i, i] / _GUESSES
    # One Gauss-Seidel sweep a step keeps up with sums that change so slowly.
    blended, prior_share = 0.0, (_PRIOR_STEPS + horizon) / totals[0]
    for i in range(_GUESSES):
        ridge = prior_share * (products[i, i] + typical) / 2
        residual = moments[i] - ridge * weights[i]
        for j in range(_GUESSES):
            residual -= products[i, j] * weights[j]
        if ridge > 0:
            weights[i] += residual / (products[i, i] + ridge)
        blended += weights[i] * guesses[i]
    return blended
