"""What the actor-critic takes from a person, against plain NumPy and finite differences."""

import numpy as np
import pytest

from gradients import assert_gradient, plain_forward
from robotd.agent.kinds import agent_settings
from robotd.learn.agent import hear
from robotd.learn.control import guidance
from robotd.learn.jit import kernel
from robotd.learn.spec import CUT, GOES_ON, Signal, Spec

SPEC = Spec((Signal("x", 0, 100),), outputs=(Signal("u", -1, 1), Signal("v", -1, 1)), tick_s=0.1)
BATCH, FEATURES = 10, 3


def lived(ticks, driven=()):
    """The signal is the tick's number, and the action that led to it a hundredth of that."""
    settings = {"kind": "actor-critic", "units": 7, "batch": BATCH}
    agent = agent_settings(settings).build(SPEC, 0)
    for t in range(ticks):
        agent.act([t], t % 2, [t / 100, -t / 100], GOES_ON if t else CUT, driven=t in driven)
    return agent.state


def remarked(remarks):
    """Each row's weight, and the ticks of its state and of its action."""
    rows = remarks.counts[0].written
    states, actions = (np.round(100 * a[:rows]) for a in (remarks.features[:, 0], remarks.rows))
    return remarks.rows[:rows, 0], states.tolist(), actions[:, 2].tolist()


def test_driving_is_paired_with_the_state_that_the_person_saw():
    _, states, actions = remarked(lived(30, driven=(20, 21)).guidance.shown)
    assert (states, actions) == ([17, 18], [20, 21])


def test_taking_over_lowers_the_reward_of_the_tick_before_and_no_other():
    alone, helped = (lived(30, driven).experience.arrivals[:30, 0] for driven in ((), (20, 21)))
    assert np.flatnonzero(helped - alone).tolist() == [19]
    assert alone[19] - helped[19] == pytest.approx(0.5, abs=0.01)


def test_a_press_is_about_the_actions_of_a_moment_before_and_a_held_key_counts_once():
    state = lived(30)
    hear(state, -2.0, 0.0)
    hear(state, -2.0, 0.0)
    weights, states, actions = remarked(state.guidance.pressed)
    credited = abs(weights) > 1e-9
    assert np.compress(credited, actions).tolist() == [27, 26, 25, 24, 23, 22]
    assert np.array_equal(states, np.subtract(actions, 1))
    assert weights[credited] == pytest.approx(-2)


@kernel
def imitate(state):
    scratch = guidance.Scratch(state.batch.rows[1], state.batch.acting, state.batch.errors)
    guidance.imitate(state.guidance, state.experience, state.actor, scratch, state.rng)


def test_imitation_climbs_the_likelihood_of_a_gaussian_or_a_slip():
    state = lived(90, driven=range(10, 90))
    state.guidance.now["shown_s"] = 60  # half of its full pull, which is 20
    imitate(state)
    inputs = state.batch.acting[0, :FEATURES, :BATCH]
    driven = state.guidance.shown.rows[state.guidance.picked, 2:].T

    def loss(weights):
        squares = ((np.tanh(plain_forward(state.actor, weights, inputs)) - driven) ** 2).sum(0)
        return -10 * np.log(np.exp(-squares / 2) + 0.1).mean()

    assert_gradient(state.actor, loss)


@kernel
def fit_approval(state):
    scratch = guidance.Scratch(state.batch.rows[1], state.batch.after, state.batch.errors)
    guidance.fit_approval(state.guidance, state.experience, scratch, state.rng)


def test_approval_regresses_on_the_sign_of_a_press_and_on_0_for_untried_actions():
    state = lived(30)
    hear(state, -2.0, 0.0)
    net, before = state.guidance.approval, state.guidance.approval.weights.copy()
    fit_approval(state)
    net.weights[:] = before
    inputs = state.batch.after[0, : FEATURES + 2, :BATCH]
    sizes = abs(state.guidance.pressed.rows[state.guidance.picked, 0])
    targets = np.r_[[0] * 3, [-1] * 7]

    def loss(weights):
        return (sizes * (plain_forward(net, weights, inputs)[0] - targets) ** 2).mean() / 2

    assert_gradient(net, loss)
