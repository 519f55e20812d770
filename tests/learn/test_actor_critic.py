"""The actor-critic's kernels, against plain NumPy and finite differences."""

import numpy as np
import pytest

from gradients import assert_gradient, plain_forward
from robotd.agent.kinds import agent_settings
from robotd.learn.control import actor_critic, experience
from robotd.learn.jit import kernel
from robotd.learn.networks import mlp
from robotd.learn.rng import seeded
from robotd.learn.spec import CUT, ENDED, GOES_ON, Signal, Spec

SPEC = Spec(
    (Signal("x", -1, 1), Signal("y", 0, 4000, True)),
    (),
    episodic=True,
    outputs=(Signal("u", -2, 2), Signal("v", 0, 10)),
)


def new_agent(spec=SPEC, **keys):
    return agent_settings({"kind": "actor-critic"} | keys).build(spec, 0)


def aim(agent, ticks, scale=1.0):
    """It is paid for setting `u` to `x`. Returns its mean miss."""
    rng, misses, x = np.random.default_rng(0), [], 0.0
    action = agent.tick([x, 0], 0.0, [0.0, 0.0], CUT)
    for _ in range(ticks):
        misses.append(abs(action[0] - x))
        x = rng.uniform(-1, 1)
        action = agent.tick([x, rng.uniform(0, 4000)], -scale * misses[-1], action, ENDED)
        action = agent.tick([x, rng.uniform(0, 4000)], 0.0, action, CUT)
    return np.mean(misses)


@kernel
def gradient(state, of_actor):
    actor_critic.draw_batch(state)
    actor_critic.critic_gradient(state)
    if of_actor:
        actor_critic.actor_gradient(state)


@pytest.fixture
def state():
    agent, rng = new_agent(units=7, batch=9, lean=[0.5, -0.2]), np.random.default_rng(1)
    for _ in range(90):
        agent.tick(rng.uniform(0, (1, 4000)), rng.normal(), rng.uniform(0, 2, 2).tolist(), GOES_ON)
    return agent.state


def test_the_critics_gradient(state):
    gradient(state, False)
    batch, critic = state.batch, state.critic
    later = plain_forward(critic, state.target, batch.after[0, :8, :9])[0]
    targets = batch.returns + batch.discounts * later

    def loss(weights):
        return ((plain_forward(critic, weights, batch.before[0, :8, :9]) - targets) ** 2).mean() / 2

    assert_gradient(critic, loss)


def test_the_actors_gradient(state):
    gradient(state, True)
    batch, actor, critic = state.batch, state.actor, state.critic
    features, asked = batch.before[0, :6, :9], batch.before[0, 6:8, :9]
    noise = asked - np.tanh(plain_forward(actor, actor.weights, features))

    def loss(weights):
        unsquashed = plain_forward(actor, weights, features)
        actions = np.tanh(unsquashed)
        value = plain_forward(critic, critic.weights, np.r_[features, actions + noise])
        pulls = actor_critic.STORED_PULL * (actions - batch.actions) ** 2
        pulls += actor_critic.LEAN_PULL * 2 ** (-89 / 1500) * (actions - state.lean[:, None]) ** 2
        pulls += actor_critic.SATURATION_PULL * unsquashed**2
        return (pulls.sum(0) / 2 - value / state.now["slope"]).mean()

    assert_gradient(actor, loss)


@kernel
def shrink(net):
    mlp.shrink_inputs(net, 2, 100.0)


def test_the_lasso_shrinks_each_inputs_weights_together():
    net = mlp.new_mlp([3, 5, 1], 1, (0.001, 0.9, 0.999), 0)
    net.weights[0, 1] *= 0.01
    expected = net.weights.copy()
    expected[0, 0] *= 1 - 0.1 / np.sqrt((expected[0, 0, :5] ** 2).mean())
    expected[0, 1] = 0
    shrink(net)
    np.testing.assert_allclose(net.weights, expected, rtol=1e-5)


@kernel
def drawn(stored, rng):
    return experience.draw(stored, -1, 3, 0.5, 1.0, rng)


def test_returns_stop_at_endings_and_never_cross_a_cut():
    agent, rng, lived = new_agent(buffer=128), np.random.default_rng(2), []
    for tick in range(300):  # the buffer wraps round twice
        after_end = not lived or lived[-1][1] == ENDED
        flow = CUT if after_end else rng.choice([GOES_ON, ENDED, CUT], p=[0.8, 0.1, 0.1])
        lived.append((rng.normal(), flow))
        agent.act([tick / 150 - 1, 0], lived[-1][0], [0.0, 0.0], flow)
    stored, random, starts = agent.state.experience, seeded(0), set()
    for _ in range(3000):
        first, last, total, discount = drawn(stored, random)
        start, end = (round(stored.features[row, 0] * 300) for row in (first, last))
        steps = lived[start + 1 : start + 4]
        steps = steps[: [*(flow for _, flow in steps), CUT].index(CUT)]
        assert steps and end == start + len(steps)
        assert total == pytest.approx(sum(r / 2**n for n, (r, _) in enumerate(steps)), abs=1e-5)
        assert discount == 0.5 ** len(steps) * (steps[-1][1] != ENDED)
        starts.add(start)
    assert starts == {t for t in range(min(starts), 299) if lived[t + 1][1] != CUT}


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_it_learns_whatever_the_size_of_the_reward(scale):
    agent = new_agent()
    blank = aim(agent, 100, scale)
    aim(agent, 1200, scale)
    agent.freeze(True)
    assert aim(agent, 100, scale) < blank / 4


def test_a_frozen_agent_neither_learns_nor_explores():
    agent = new_agent()
    aim(agent, 150)
    agent.freeze(True)
    weights = agent.state.critic.weights.copy(), agent.state.average.copy()
    assert aim(agent, 50) == aim(agent, 50)
    assert (weights[0] == agent.state.critic.weights).all()
    assert (weights[1] == agent.state.average).all()


def test_a_new_input_changes_nothing_at_first():
    old, new = new_agent(), new_agent(SPEC._replace(signals=(Signal("z", 0, 1), *SPEC.signals)))
    aim(old, 150)
    assert new.inherit(old) == []
    old.freeze(True), new.freeze(True)
    expected = old.tick([0.4, 900], 0.0, [0.0, 0.0], CUT)
    assert new.tick([1, 0.4, 900], 0.0, [0.0, 0.0], CUT) == pytest.approx(expected, abs=1e-5)
