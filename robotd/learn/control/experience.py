"""Stored ticks with continuous actions, drawn as standardised multi-step transitions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Scalars, Singles, constant, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, below
from robotd.learn.spec import CUT, ENDED, LOG_STEPS, Signal

# A signal's features are running averages at these rates: itself, and about 3 and 20 ticks of it.
# They show what is coming nearer, and remember what has just slid out of sight.
RATES = (1.0, 0.3, 0.05)
# A feature is divided by its standard deviation, or by this share of its span if that is more.
# A rare event, such as a bump, would otherwise be huge.
_LEAST_SPREAD = 0.15
_LARGEST_INPUT = np.float32(10)
# A network can recognise each stored tick by its sensors' noise, and so overfit that tick's return.
# So each draw adds fresh noise to a noisy signal: so many times its own, up to a limit.
_JITTER_PER_NOISE, _MOST_JITTER = 8.0, 0.25

_MEAN, _VARIANCE, _LOWEST, _HIGHEST, _LAST_STEP, _NOISE, _SCALE, _JITTER = range(8)
_REWARD, _FLOW, ACTION = range(3)
_NORMALS = 1 << 14  # places at which a draw's noise may start
_NEGLIGIBLE = 1e-9  # an average under this becomes 0, since subnormal numbers are slow
_LEAST_VARIANCE = 0.01  # of rewards, as a share of their mean square


class Experience(NamedTuple):
    ranges: Floats  # [signal, (low, high, whether it is logarithmic)]
    present: Singles  # [feature], each within [0, 1]: all signals at the first rate, and so on
    features: Singles  # [tick, feature]
    arrivals: Singles  # [tick, (reward, flow, ACTION...)]: how each tick was reached
    moments: Singles  # [(mean, variance, ... jitter), feature]
    normals: Singles  # drawn once, since drawing them afresh would cost a tenth of an update
    counts: Scalars


def new_experience(signals: Sequence[Signal], outputs: int, ticks: int) -> Experience:
    features = len(signals) * len(RATES)
    return Experience(
        constant([signal[1:] for signal in signals]),
        np.zeros(features, np.float32),
        np.zeros((ticks, features), np.float32),
        np.zeros((ticks, ACTION + outputs), np.float32),
        np.zeros((_JITTER + 1, features), np.float32),
        constant(np.random.default_rng(0).normal(size=features + _NORMALS), np.float32),
        scalars(ticks=0, transitions=0, reward_mean=0.0, reward_square=0.0),
    )


def has_varied(experience: Experience) -> list[bool]:
    """Whether each signal has ever changed."""
    return list(experience.moments[_SCALE, : len(experience.ranges)] > 0)


@inner
def perceive(experience: Experience, signals: Floats, cut: bool) -> None:
    """Fill `present` with the running averages of the signals, each scaled to [0, 1]."""
    ranges, present = experience.ranges, experience.present
    for signal in range(len(ranges)):
        low, high = ranges[signal, 0], ranges[signal, 1]
        share = min((signals[signal] - low) / (high - low), 1.0) if signals[signal] > low else 0.0
        if ranges[signal, 2]:
            share = math.log1p(LOG_STEPS * share) / math.log1p(LOG_STEPS)
        for average in range(len(RATES)):
            feature, rate = average * len(ranges) + signal, 1.0 if cut else RATES[average]
            mean = (1 - rate) * present[feature] + rate * share
            present[feature] = mean if mean > _NEGLIGIBLE else 0.0


@inner
def store(experience: Experience, action: Floats, reward: float, flow: int) -> None:
    """Keep the present tick, and the action and reward that led to it."""
    counts, arrivals, size = experience.counts[0], experience.arrivals, len(experience.arrivals)
    if flow == CUT and counts.ticks and arrivals[(counts.ticks - 1) % size, _FLOW] == CUT:
        counts.ticks -= 1  # no transition starts there, so a long stand pushes nothing out
    features, arrival = experience.features[counts.ticks % size], arrivals[counts.ticks % size]
    arrival[_REWARD], arrival[_FLOW] = reward, flow if counts.ticks else CUT
    for output in range(len(action)):
        arrival[ACTION + output] = action[output]
    for feature in range(len(features)):
        features[feature] = experience.present[feature]
    counts.ticks += 1
    if arrival[_FLOW] != CUT:
        counts.transitions += 1
        rate = 1 / min(counts.transitions, size)
        counts.reward_mean += rate * (reward - counts.reward_mean)
        counts.reward_square += rate * (reward * reward - counts.reward_square)
        _measure(experience, features, experience.features[(counts.ticks - 2) % size], rate)


@inner
def _measure(experience: Experience, features: Singles, before: Singles, rate: float) -> None:
    moments, signals = experience.moments, len(experience.ranges)
    for feature in range(len(features)):
        value, moment, own = features[feature], moments[:, feature], moments[:, feature % signals]
        gap, step = value - moment[_MEAN], value - before[feature]
        moment[_MEAN] += rate * gap
        moment[_VARIANCE] = (1 - rate) * (moment[_VARIANCE] + rate * gap * gap)
        moment[_LOWEST] = value if rate == 1 else min(moment[_LOWEST], value)
        moment[_HIGHEST] = value if rate == 1 else max(moment[_HIGHEST], value)
        # Noise goes up and straight down again, which a smooth signal seldom does.
        zigzag = math.sqrt(max(-step * moment[_LAST_STEP], 0.0))
        moment[_NOISE], moment[_LAST_STEP] = (1 - rate) * moment[_NOISE] + rate * zigzag, step
        # An average is scaled as its signal is.
        span = own[_HIGHEST] - own[_LOWEST]
        spread = max(math.sqrt(own[_VARIANCE]), _LEAST_SPREAD * span)
        moment[_SCALE] = 1 / spread if span > 0 else 0.0
        moment[_JITTER] = min(_JITTER_PER_NOISE * own[_NOISE] * own[_SCALE], _MOST_JITTER)


@inner
def standardise(experience: Experience, features: Singles, inputs: Singles) -> None:
    means, scales = experience.moments[_MEAN], experience.moments[_SCALE]
    for feature in range(len(features)):
        value = (features[feature] - means[feature]) * scales[feature]
        inputs[feature] = min(max(value, -_LARGEST_INPUT), _LARGEST_INPUT)


@inner
def jitter(experience: Experience, inputs: Singles, scale: float, rng: Rng) -> None:
    sizes, normals = experience.moments[_JITTER], experience.normals
    normals = normals[below(rng, len(normals) - len(inputs)) :]
    for feature in range(len(inputs)):
        inputs[feature] += np.float32(scale) * sizes[feature] * normals[feature]


@inner
def reward_spread(experience: Experience) -> float:
    """The standard deviation of rewards, or a tenth of their size if they hardly vary."""
    counts = experience.counts[0]
    least = _LEAST_VARIANCE * counts.reward_square
    variance = max(counts.reward_square - counts.reward_mean**2, least)
    return math.sqrt(variance) if variance > 0 else 1.0


@inner
def is_unbroken(experience: Experience, ago: int) -> bool:
    """Whether the last `ago` steps are all still stored, with no cut among them."""
    newest, arrivals = experience.counts[0].ticks - 1, experience.arrivals
    unbroken = ago <= min(newest, len(arrivals) - 1)
    for back in range(ago * unbroken):
        unbroken &= arrivals[(newest - back) % len(arrivals), _FLOW] != CUT
    return bool(unbroken)


@inner
def penalise(experience: Experience, ago: int, spreads: float) -> None:
    """Lower the reward of the tick `ago` before the newest, by so many standard deviations."""
    arrivals = experience.arrivals
    row = (experience.counts[0].ticks - 1 - ago) % len(arrivals)
    arrivals[row, _REWARD] -= spreads * reward_spread(experience)


@inner
def draw(
    experience: Experience, tick: int, steps: int, gamma: float, penalty_weight: float, rng: Rng
) -> tuple[int, int, float, float]:
    """A random transition of up to `steps` ticks: the rows of its first tick and its last, its
    return, and the discount of what follows. Negative rewards are scaled by `penalty_weight`.

    If the step that led to `tick` is still stored, it starts with that one.
    """
    newest, arrivals = experience.counts[0].ticks - 1, experience.arrivals
    size, flows = len(arrivals), arrivals[:, _FLOW]
    # `later` is in ticks, after the transition's first step. Cuts never follow one another, so this
    # soon ends. A negative row counts from the end.
    later = newest - tick if tick >= 0 else -1
    while not (0 <= later < min(newest, size - 1) and flows[newest % size - later] != CUT):
        later = below(rng, min(newest, size - 1))
    row = newest % size - later
    first, total, discount = row - 1, 0.0, 1.0
    for more in range(min(steps - 1, later), -1, -1):
        reward = arrivals[row, _REWARD]
        total += discount * reward * (penalty_weight if reward < 0 else 1.0)
        discount *= gamma * (flows[row] != ENDED)
        if not (more and discount) or flows[row + 1] == CUT:
            break
        row += 1
    return first, row, total, discount
