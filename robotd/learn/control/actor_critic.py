"""The two halves of an off-policy actor-critic's tick, for continuous outputs.

It is TD3 (Fujimoto et al. 2018) with one normalised critic and many updates a tick, on multi-step
returns. Inside, each output runs from -1 to 1. docs/agents.md says what each departure is for.
"""

import math
from typing import NamedTuple

import numpy as np

from robotd.learn.agent import Transition, hears, learns, ticks
from robotd.learn.arrays import Floats, Scalars, Singles
from robotd.learn.control.experience import (
    ACTION,
    Experience,
    draw,
    jitter,
    perceive,
    reward_spread,
    standardise,
    store,
)
from robotd.learn.control.guidance import (
    Guidance,
    Scratch,
    approval_pull,
    fit_approval,
    imitate,
    note_driver,
    note_press,
    shown_share,
    shown_tick,
)
from robotd.learn.jit import inline, inner, kernel
from robotd.learn.networks.matmul import transpose
from robotd.learn.networks.mlp import (
    Mlp,
    adam,
    backward,
    backward_to_inputs,
    forward,
    forward_one,
    shrink_inputs,
    track,
)
from robotd.learn.rng import Rng, below, normal, uniform
from robotd.learn.spec import APPLIED, ASKED, CUT, NEXT, VECTOR
from robotd.learn.teach.presses import TEACHER_GONE_S

UPDATES_PER_ACTOR, _UPDATES_PER_APPROVAL = 8, 4
_FIRST_UPDATE = 64  # transitions
_RANDOM_TICKS, _LONGEST_HOLD_TICKS = 200, 10  # at first it holds random actions
_RANDOM_REACH = 1.2  # those are drawn from ± this and clipped, so that the limits get tried too
# Its youth starts at 1 and halves in this time. While young it explores more, and it scales down
# negative rewards.
_YOUTH_TICKS = 1500
_YOUNG_NOISE = 0.25  # on top of the lasting noise
_NOISE_KEPT = 0.9  # from tick to tick, so that the noise drifts slowly
_SMOOTHING = 0.25  # the noise on an action that the critic is asked about
_TARGET_RATE, _AVERAGE_RATE = 0.02, 0.01  # for each update
_REWARD_SIZE = 0.2  # the standard deviation that rewards are scaled to
# Pulls on the actor, as shares of the critic's mean slope: towards `lean`, towards the stored
# action, and away from where tanh is flat.
LEAN_PULL, STORED_PULL, SATURATION_PULL = 0.25, 0.2, 0.01
_LASTING_LEAN = 0.4  # the share of that pull that outlasts its youth
_INPUT_SHRINK = 0.03  # of a step's size, for each of the critic's inputs
_SLOPE_RATE = 0.05  # of the running mean of the critic's slope
_LEAST_SLOPE = 1e-20  # so that a flat critic divides nothing by zero
_LEAST_TAUGHT = 5  # presses, or seconds of driving. Any less may be a stray key.
CHOSEN, TAKEN, NOISE = range(3)


class Batch(NamedTuple):
    rows: Singles  # [(before, after), sample, feature]
    returns: Singles
    discounts: Singles
    actions: Singles  # [output, sample]
    before: Singles  # the critic's activations
    after: Singles
    acting: Singles  # the actor's
    errors: Singles
    pulls: Floats  # [output, sample]: the slope of the actor's loss by its action


class ActorCritic(NamedTuple):
    gamma: float
    steps: int
    updates: int
    noise: float
    rewarded: bool
    ranges: Floats  # [output, (low, high)]
    lean: Floats  # [output], or empty
    experience: Experience
    actor: Mlp
    average: Singles  # of the actor's recent weights, which a frozen agent acts by
    critic: Mlp
    target: Singles
    batch: Batch
    single: Singles  # the actor's activations for the present signals
    action: Floats  # [(CHOSEN, TAKEN, NOISE), output]
    values: Floats
    predictions: Floats
    guidance: Guidance
    rng: Rng
    now: Scalars


@ticks.of(ActorCritic)
@kernel
def _act(state: ActorCritic, transition: Transition) -> int:
    experience, now, action = state.experience, state.now[0], state.action
    perceive(experience, transition.signals, transition.flow == CUT)
    _note_taken(state, transition.outputs)
    store(experience, action[TAKEN], transition.reward, CUT if now.frozen else transition.flow)
    now.has_news = not now.frozen and transition.flow != CUT
    if now.has_news:
        note_driver(state.guidance, experience, transition.driven)

    standardise(experience, experience.present, state.single[0, 0])
    forward_one(state.actor, state.average if now.frozen else state.actor.weights, state.single)
    now.hold_ticks -= 1
    begins_hold = now.hold_ticks <= 0 and experience.counts[0].transitions < _RANDOM_TICKS
    if begins_hold:
        now.hold_ticks = 1 + below(state.rng, _LONGEST_HOLD_TICKS)
    size = _noise(state)
    for output in range(len(state.ranges)):
        fresh = math.sqrt(1 - _NOISE_KEPT**2) * normal(state.rng)
        action[NOISE, output] = _NOISE_KEPT * action[NOISE, output] + fresh
        chosen = math.tanh(state.single[-1, 0, output])
        if not now.frozen and now.hold_ticks > 0:
            chosen = _random_action(state.rng) if begins_hold else action[CHOSEN, output]
        elif not now.frozen:
            chosen += size * action[NOISE, output]
        action[CHOSEN, output] = chosen = _clip(chosen)
        low, high = state.ranges[output, 0], state.ranges[output, 1]
        transition.outputs[NEXT, output] = low + (chosen + 1) / 2 * (high - low)
    return VECTOR


@inline
def _random_action(rng: Rng) -> float:
    return 2 * _RANDOM_REACH * uniform(rng) - _RANDOM_REACH


@inner
def _noise(state: ActorCritic) -> float:
    if state.rewarded:
        return state.noise + _YOUNG_NOISE * _youth(state)
    heard = state.guidance.now[0]
    # Once its teacher has left, exploring can teach it nothing.
    taught = heard.presses + heard.shown_s > _LEAST_TAUGHT
    return 0.0 if taught and heard.silence_s > TEACHER_GONE_S else state.noise


@inner
def _note_taken(state: ActorCritic, outputs: Floats) -> None:
    """The action that was asked for, unless it was out of range, as a person's `drive` may be."""
    ranges, row = state.ranges, ASKED
    for output in range(len(ranges)):
        if not ranges[output, 0] <= outputs[ASKED, output] <= ranges[output, 1]:
            row = APPLIED
    for output in range(len(ranges)):
        low, high = ranges[output, 0], ranges[output, 1]
        state.action[TAKEN, output] = 2 * (outputs[row, output] - low) / (high - low) - 1


@hears.of(ActorCritic)
@kernel
def _hear(state: ActorCritic, press: float, age_s: float) -> None:
    note_press(state.guidance, state.experience, press, age_s)


@learns.of(ActorCritic)
@kernel
def _learn(state: ActorCritic) -> None:
    now, batch, guidance, experience = state.now[0], state.batch, state.guidance, state.experience
    if not now.has_news or experience.counts[0].transitions < _FIRST_UPDATE:
        return
    for _ in range(state.updates):
        now.updates += 1
        improves = now.updates % UPDATES_PER_ACTOR == 0
        if state.rewarded or improves:
            draw_batch(state)
        if state.rewarded:
            critic_gradient(state)
            adam(state.critic)
            shrink_inputs(state.critic, len(experience.present), _INPUT_SHRINK)
            track(state.target, state.critic.weights, _TARGET_RATE)
        if guidance.pressed.counts[0].in_force and now.updates % _UPDATES_PER_APPROVAL == 0:
            scratch = Scratch(batch.rows[1], batch.after, batch.errors)
            fit_approval(guidance, experience, scratch, state.rng)
        if improves:
            actor_gradient(state)
            if guidance.shown.counts[0].in_force:
                scratch = Scratch(batch.rows[1], batch.acting, batch.errors)
                imitate(guidance, experience, state.actor, scratch, state.rng)
            adam(state.actor)
            track(state.average, state.actor.weights, _AVERAGE_RATE)


@inner
def draw_batch(state: ActorCritic) -> None:
    experience, batch = state.experience, state.batch
    _, samples, features = batch.rows.shape
    # A young robot that took its bumps at their full cost would keep away from all that pays.
    penalty_weight, scale = 1 - _youth(state), _REWARD_SIZE / reward_spread(experience)
    shown = round(shown_share(state.guidance, experience) * samples)
    for sample in range(samples):
        tick = shown_tick(state.guidance, state.rng) if sample < shown else -1
        first, last, total, discount = draw(
            experience, tick, state.steps, state.gamma, penalty_weight, state.rng
        )
        batch.returns[sample], batch.discounts[sample] = scale * total, discount
        standardise(experience, experience.features[first], batch.rows[0, sample])
        standardise(experience, experience.features[last], batch.rows[1, sample])
        jitter(experience, batch.rows[0, sample], 1.0, state.rng)
        for output in range(len(state.ranges)):
            taken = experience.arrivals[first + 1, ACTION + output]
            batch.actions[output, sample] = batch.before[0, features + output, sample] = taken
    transpose(batch.rows[0], samples, batch.before[0, :features])
    transpose(batch.rows[1], samples, batch.after[0, :features])


@inner
def critic_gradient(state: ActorCritic) -> None:
    """The critic's loss is half the mean squared TD error, with its targets held fixed."""
    batch, critic, samples = state.batch, state.critic, len(state.batch.returns)
    _propose(state, batch.after[0])
    forward(critic, state.target, batch.after)
    forward(critic, critic.weights, batch.before)
    for sample in range(samples):
        target = batch.returns[sample] + batch.discounts[sample] * batch.after[-1, 0, sample]
        batch.errors[-1, 0, sample] = (batch.before[-1, 0, sample] - target) / samples
    backward(critic, batch.before, batch.errors)


@inner
def actor_gradient(state: ActorCritic) -> None:
    """The actor's loss is a quadratic penalty for each pull, less the critic's value of its action
    and the person's approval of it."""
    batch, now, samples = state.batch, state.now[0], len(state.batch.returns)
    _propose(state, batch.before[0])
    leaning = LEAN_PULL * max(_youth(state), _LASTING_LEAN)
    for output in range(len(state.ranges)):
        for sample in range(samples):
            action = math.tanh(batch.acting[-1, output, sample])
            pull = STORED_PULL * (action - batch.actions[output, sample])
            pull += leaning * (action - state.lean[output]) if len(state.lean) else 0.0
            batch.pulls[output, sample] = pull * state.rewarded
    if state.rewarded:
        now.slope = _pull_uphill(batch, state.critic, 1.0, now.slope)
    approving = approval_pull(state.guidance)
    if approving:
        approval = state.guidance.approval
        now.approval_slope = _pull_uphill(batch, approval, approving, now.approval_slope)
    for output in range(len(state.ranges)):
        for sample in range(samples):
            unsquashed = batch.acting[-1, output, sample]
            error = batch.pulls[output, sample] * (1 - math.tanh(unsquashed) ** 2)
            batch.errors[-1, output, sample] = (error + SATURATION_PULL * unsquashed) / samples
    backward(state.actor, batch.acting, batch.errors)


@inner
def _pull_uphill(batch: Batch, net: Mlp, strength: float, mean_slope: float) -> float:
    """Add to `batch.pulls` the gradient of `net`'s value by the proposed actions, divided by the
    running mean of that gradient's size. Returns the new running mean."""
    (_, samples, features), outputs = batch.rows.shape, len(batch.pulls)
    forward(net, net.weights, batch.before)
    for sample in range(samples):
        batch.errors[-1, 0, sample] = 1.0
    backward_to_inputs(net, batch.before, batch.errors, features)
    slopes, size = batch.errors[0], 0.0
    for output in range(outputs):
        for sample in range(samples):
            size += abs(slopes[output, sample]) / (samples * outputs)
    mean_slope += (_SLOPE_RATE if mean_slope else 1.0) * (size - mean_slope)
    for output in range(outputs):
        for sample in range(samples):
            slope = slopes[output, sample]
            batch.pulls[output, sample] -= strength * slope / (mean_slope + _LEAST_SLOPE)
    return mean_slope


@inner
def _propose(state: ActorCritic, inputs: Singles) -> None:
    """Write the actor's actions, with noise, into the critic's `inputs`."""
    acting, (_, samples, features) = state.batch.acting, state.batch.rows.shape
    for feature in range(features):
        for sample in range(samples):
            acting[0, feature, sample] = inputs[feature, sample]
    forward(state.actor, state.actor.weights, acting)
    for output in range(len(state.ranges)):
        for sample in range(samples):
            noisy = math.tanh(acting[-1, output, sample]) + _SMOOTHING * normal(state.rng)
            inputs[features + output, sample] = _clip(noisy)


@inline
def _youth(state: ActorCritic) -> float:
    return float(np.exp2(-state.experience.counts[0].transitions / _YOUTH_TICKS))


@inline
def _clip(action: float) -> float:
    """A NaN stays one, so that divergence shows."""
    return -1.0 if action < -1 else 1.0 if action > 1 else action
