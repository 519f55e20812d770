"""Microseconds a step of many predictions, called from Python, beside NumPy and `swifttd`.

Each ratio is to the fastest peer. NumPy keeps one trace for all predictions, and updates with BLAS
either every weight or only those with a live trace. robotd's GTD(λ) keeps a trace for each
prediction, as it must when their policies differ, so that peer has less to do.
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy.linalg.blas import sger
from swifttd import SwiftTDBinaryFeatures

import robotd
from robotd.learn.predict.predictor import predict
from robotd.learn.predict.settings import PredictorSettings
from table import row

GAMMA = LAMBDA = 0.9
ALPHA, LIVE = 0.1, 1e-4  # a trace under LIVE is taken for 0
Size = tuple[int, int, int]  # predictions, features, active
Step = Callable[[Any, Any], object]


def states(features: int, active: int) -> Iterator[Any]:
    """One feature on in each group, which moves to a neighbour with probability 0.2."""
    rng, group = np.random.default_rng(0), features // active
    places = rng.integers(group, size=active)
    while True:
        places = (places + rng.choice([-1, 0, 1], active, p=[0.1, 0.8, 0.1])) % group
        yield np.int32(np.arange(active) * group + places)


def horde(count: int, features: int, active: int) -> Step:
    return robotd.Horde(features, gamma=np.full(count, GAMMA), lam=LAMBDA).step


def ours(**table: Any) -> Callable[..., Step]:
    def build(count: int, features: int, active: int) -> Step:
        gammas, ratios = np.full(count, GAMMA, np.float32), np.ones(count, np.float32)
        state = PredictorSettings(**table).predictor(features, active, gammas)
        return lambda x, cumulants: predict(state, x, cumulants, gammas, ratios, False)

    return build


def add_outer(weights: Any, rows: Any, trace: Any, errors: Any) -> None:
    """`rows` is a slice, for which BLAS works in place, or indices."""
    if len(trace := trace[rows]):
        weights[rows] = sger(1.0, errors, trace, a=weights[rows].T, overwrite_a=True).T


def decay(trace: Any) -> None:
    trace *= GAMMA * LAMBDA
    trace[trace < 1e-20] = 0


def numpy_td(live_only: bool, count: int, features: int, active: int) -> Step:
    w, z = np.zeros((features, count), np.float32), np.zeros(features, np.float32)
    last = np.zeros(count, np.float32)

    def step(x: Any, cumulants: Any) -> None:
        error = cumulants + GAMMA * w[x].sum(0) - last
        add_outer(
            w, np.flatnonzero(z > LIVE) if live_only else slice(None), z, ALPHA / active * error
        )
        decay(z)
        z[x] += 1
        last[:] = w[x].sum(0)

    return step


def numpy_gtd(live_only: bool, count: int, features: int, active: int) -> Step:
    (w, h), z = np.zeros((2, features, count), np.float32), np.zeros(features, np.float32)
    last, alpha = np.arange(active), ALPHA / active

    def step(x: Any, cumulants: Any) -> None:
        error = cumulants + GAMMA * w[x].sum(0) - w[last].sum(0)
        decay(z)
        z[last] += 1
        rows = np.flatnonzero(z > LIVE) if live_only else slice(None)
        z_h, h_x = z[rows] @ h[rows], h[last].sum(0)
        for weights in (w, h):
            add_outer(weights, rows, z, alpha * error)
        w[x] -= alpha * GAMMA * (1 - LAMBDA) * z_h
        h[last] -= alpha * h_x
        last[:] = x

    return step


def swift_package(count: int, features: int, active: int) -> Step:
    settings = (features, LAMBDA, ALPHA / active, GAMMA, 1e-5, 0.5, 0.99, 1e-3, 1e-10)
    learners = [SwiftTDBinaryFeatures(*settings) for _ in range(count)]

    def step(x: Any, cumulants: Any) -> object:
        indices = x.tolist()
        return [one.step(indices, c) for one, c in zip(learners, cumulants.tolist(), strict=True)]

    return step


def microseconds(build: Callable[..., Step], size: Size) -> float:
    """The best of three passes, after the traces have filled."""
    step, xs = build(*size), states(*size[1:])
    cumulants = np.random.default_rng(1).random((16, size[0]), np.float32)
    passes = []
    for _ in range(4):
        inputs = [(next(xs), cumulants[t % 16]) for t in range(max(70, 3000 // size[0]))]
        start = time.process_time()
        for x, c in inputs:
            step(x, c)
        passes.append((time.process_time() - start) / len(inputs) * 1e6)
    return min(passes[1:])


def compare(what: str, size: Size, target: str, build: Any, peer: str, *peers: Any) -> None:
    mine, theirs = microseconds(build, size), min(microseconds(one, size) for one in peers)
    figure = f"{mine:,.1f} µs a step, {theirs / mine:.1f}x {peer} ({theirs:,.0f} µs)"
    row(f"{what}, {size[0]:,} predictions, {size[2]} of {size[1]:,} features", figure, target)


if __name__ == "__main__":
    shared = ("shared-trace NumPy", partial(numpy_td, True), partial(numpy_td, False))
    gtd = ("shared-trace NumPy", partial(numpy_gtd, True), partial(numpy_gtd, False))
    for count in (3, 100, 1_000, 10_000):
        compare("`Horde.step`", (count, 4096, 64), "5x" * (count == 1_000), horde, *shared)
    compare("`Horde.step`", (2160, 6065, 457), "5x", horde, *shared)
    compare("GTD(λ)", (1000, 4096, 64), "20x", ours(kind="gtd"), *gtd)
    for count in (3, 100):
        swift = ours(step_size="swifttd", meta_step=1e-3)
        compare("SwiftTD", (count, 4096, 64), "2x", swift, "`swifttd`", swift_package)
