"""What a person has said of continuous actions, by driving and by pressing.

Driving is imitated. Presses train a network of the person's approval of each action in each state,
as in Deep TAMER (Warnell et al. 2018). docs/teaching.md says how much each counts.
"""

import math
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Indices, Scalars, Singles, aligned, scalars
from robotd.learn.control.experience import (
    ACTION,
    Experience,
    is_unbroken,
    jitter,
    penalise,
    standardise,
)
from robotd.learn.jit import inline, inner
from robotd.learn.networks.matmul import transpose
from robotd.learn.networks.mlp import (
    Mlp,
    adam,
    add,
    backward,
    forward,
    shrink_inputs,
    track,
)
from robotd.learn.rng import Rng, below, uniform
from robotd.learn.teach.presses import HEAVIEST, SOON_S, credit, credited_ticks, is_repeat

_ROWS = 4096  # some 600 presses, or 6 minutes of driving
_WEIGHT, _TICK, _ACTION = range(3)
_JITTER = 1.7  # times the critic's, since there are far fewer states to learn from

_REACTION_S = 0.2  # a person's driving answers the state of this long before
_SHOWN_HALF_LIFE_S = 600.0  # of the robot's own driving, so that it can outgrow the person
# Pulls on the actor, as shares of the critic's mean slope, and the evidence for half of each.
_IMITATION_PULL, _HALF_SHOWN_S = 20.0, 60.0
_APPROVAL_PULL, _HALF_PRESSES = 5.0, 20.0
_TRUST_POWER = 4  # so the pull after 20 s of driving, or 7 presses, is only 1% of the full one
_SLIPS = 0.1  # the likelihood of a driven action that is nothing like the wanted one
# HIL-SERL draws half of each batch from demonstrations. A few seconds of them would be
# overfitted, so a driven tick is drawn at most this many times as often as another.
_SHOWN_SHARE, _MOST_OVERSAMPLED = 0.5, 8.0
_TAKEOVER_COST = 1.0  # in standard deviations of the reward

# This share of the approval network's batch is random actions with a target of 0, so that a
# praised action stands out from the untried ones.
_UNTRIED_SHARE = 0.3
_INPUT_SHRINK = 0.7  # a strong group lasso, since a hundred presses can fit only a few inputs


class Examples(NamedTuple):
    """States, each with an action that the person wanted there, or did not."""

    features: Singles  # [row, feature]
    rows: Floats  # [row, (weight, which is negative for blame; tick in the experience; action...)]
    counts: Scalars


class Guidance(NamedTuple):
    tick_s: float
    fades: bool  # whether a person's driving counts for less as the robot's own goes on
    shown: Examples
    pressed: Examples
    approval: Mlp
    picked: Indices  # scratch: each sample's row
    gradient: Singles  # scratch
    now: Scalars


class Scratch(NamedTuple):
    """Room for one network's batch."""

    rows: Singles  # [sample, feature]
    layers: Singles
    errors: Singles


def new_guidance(actor: Mlp, approval: Mlp, tick_s: float, fades: bool) -> Guidance:
    shown, pressed = (
        Examples(
            np.zeros((_ROWS, actor.sizes[0]), np.float32),
            np.zeros((_ROWS, _ACTION + actor.sizes[-1])),
            scalars(written=0, in_force=0),  # only the last `in_force` rows are learned from
        )
        for _ in range(2)
    )
    now = scalars(
        presses=0,
        last_press=0.0,
        silence_s=math.inf,
        driven=False,
        shown_s=0.0,  # of driving, less what has faded
    )
    picked, gradient = np.zeros(len(actor.by_sample), np.int32), aligned(*actor.weights.shape)
    return Guidance(tick_s, fades, shown, pressed, approval, picked, gradient, now)


@inner
def note_driver(guidance: Guidance, experience: Experience, driven: bool) -> None:
    """Take in who drove the newest transition."""
    now, tick_s, counts = guidance.now[0], guidance.tick_s, guidance.shown.counts[0]
    now.silence_s += tick_s
    if driven:
        _store_example(guidance.shown, experience, 1 + round(_REACTION_S / tick_s), 0, 1.0)
        now.shown_s = min(now.shown_s + tick_s, _ROWS * tick_s)
        counts.in_force = min(round(now.shown_s / tick_s), counts.written)
        # Otherwise the person's rescue would be credited to the action that called for it.
        if not now.driven and is_unbroken(experience, 2):
            penalise(experience, 1, _TAKEOVER_COST)
    elif guidance.fades:
        now.shown_s *= np.exp2(-tick_s / _SHOWN_HALF_LIFE_S)
    now.driven = driven


@inner
def note_press(guidance: Guidance, experience: Experience, press: float, age_s: float) -> None:
    now, tick_s, counts = guidance.now[0], guidance.tick_s, guidance.pressed.counts[0]
    if is_repeat(press, now.last_press, now.silence_s):
        return
    now.presses, now.last_press, now.silence_s = now.presses + 1, press, 0.0
    weight = min(max(press, -HEAVIEST), HEAVIEST) / credit(0, tick_s, -SOON_S)
    for ago in range(credited_ticks(tick_s)):
        share = credit(ago, tick_s, age_s)
        if share:
            _store_example(guidance.pressed, experience, ago + 1, ago, weight * share)
    counts.in_force = min(counts.written, _ROWS)


@inner
def _store_example(
    examples: Examples, experience: Experience, seen: int, done: int, weight: float
) -> None:
    """Pair the state of `seen` ticks ago with the action that led to the tick `done` ticks ago."""
    newest, size = experience.counts[0].ticks - 1, len(experience.arrivals)
    if not is_unbroken(experience, seen):
        return
    place = examples.counts[0].written % _ROWS
    features, row = examples.features[place], examples.rows[place]
    for feature in range(len(features)):
        features[feature] = experience.features[(newest - seen) % size, feature]
    row[_WEIGHT], row[_TICK] = weight, newest - done
    for output in range(len(row) - _ACTION):
        row[_ACTION + output] = experience.arrivals[(newest - done) % size, ACTION + output]
    examples.counts[0].written += 1


@inner
def shown_share(guidance: Guidance, experience: Experience) -> float:
    """The share of the critic's batch to draw from a person's driving."""
    stored = min(experience.counts[0].transitions, len(experience.arrivals))
    ticks = min(guidance.now[0].shown_s / guidance.tick_s, guidance.shown.counts[0].in_force)
    return float(min(_SHOWN_SHARE, _MOST_OVERSAMPLED * ticks / stored))


@inner
def shown_tick(guidance: Guidance, rng: Rng) -> int:
    return int(guidance.shown.rows[_pick(guidance.shown, rng), _TICK])


@inner
def approval_pull(guidance: Guidance) -> float:
    in_force = guidance.pressed.counts[0].in_force > 0
    return float(in_force * _APPROVAL_PULL * _trust(guidance.now[0].presses / _HALF_PRESSES))


@inner
def imitate(
    guidance: Guidance, experience: Experience, actor: Mlp, scratch: Scratch, rng: Rng
) -> None:
    """Add to the actor's gradient that of the driving's negative log likelihood: a Gaussian about
    the actor's action, or else a slip."""
    _, layers, errors = scratch
    samples, outputs = len(guidance.picked), actor.sizes[-1]
    pull = _IMITATION_PULL * _trust(guidance.now[0].shown_s / _HALF_SHOWN_S) / samples
    _draw_states(guidance.shown, experience, guidance.picked, scratch, rng)
    forward(actor, actor.weights, layers)
    for sample in range(samples):
        driven, square = guidance.shown.rows[guidance.picked[sample], _ACTION:], 0.0
        for output in range(outputs):
            square += (math.tanh(layers[-1, output, sample]) - driven[output]) ** 2
        meant = 1 / (1 + _SLIPS * math.exp(square / 2))
        for output in range(outputs):
            action = math.tanh(layers[-1, output, sample])
            errors[-1, output, sample] = pull * meant * (action - driven[output]) * (1 - action**2)
    track(guidance.gradient, actor.gradient, 1.0)
    backward(actor, layers, errors)
    add(actor.gradient, guidance.gradient)


@inner
def fit_approval(guidance: Guidance, experience: Experience, scratch: Scratch, rng: Rng) -> None:
    """One step of regression on the presses' signs."""
    (samples, features), net = scratch.rows.shape, guidance.approval
    _, layers, errors = scratch
    untried = int(_UNTRIED_SHARE * samples)
    _draw_states(guidance.pressed, experience, guidance.picked, scratch, rng)
    for sample in range(samples):
        judged = guidance.pressed.rows[guidance.picked[sample], _ACTION:]
        for output in range(len(judged)):
            action = 2 * uniform(rng) - 1 if sample < untried else judged[output]
            layers[0, features + output, sample] = action
    forward(net, net.weights, layers)
    for sample in range(samples):
        weight = guidance.pressed.rows[guidance.picked[sample], _WEIGHT]
        target = 0.0 if sample < untried else math.copysign(1.0, weight)
        errors[-1, 0, sample] = abs(weight) * (layers[-1, 0, sample] - target) / samples
    backward(net, layers, errors)
    adam(net)
    shrink_inputs(net, features, _INPUT_SHRINK)


@inner
def _draw_states(
    examples: Examples, experience: Experience, picked: Indices, scratch: Scratch, rng: Rng
) -> None:
    rows = scratch.rows
    for sample in range(len(picked)):
        picked[sample] = _pick(examples, rng)
        standardise(experience, examples.features[picked[sample]], rows[sample])
        jitter(experience, rows[sample], _JITTER, rng)
    transpose(rows, len(picked), scratch.layers[0, : rows.shape[1]])


@inline
def _pick(examples: Examples, rng: Rng) -> int:
    counts = examples.counts[0]
    return int((counts.written - 1 - below(rng, counts.in_force)) % _ROWS)


@inline
def _trust(evidence: float) -> float:
    odds = evidence**_TRUST_POWER
    return odds / (1 + odds)
