"""Each controller against a textbook version, fed the same stream of ticks."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from robotd.agent.kinds import agent_settings
from robotd.errors import SettingsError
from robotd.learn.arrays import copy_arrays
from robotd.learn.kinds import AGENTS
from robotd.learn.spec import CUT, ENDED, GOES_ON, Signal, Spec
from robotd.learn.tiles import encode

SPEC = Spec((Signal("x", 0, 1), Signal("y", 0, 1)), ("a", "b", "c"), episodic=True)
TILED = {"tilings": 4, "tiles": 3, "alpha": 0.2, "gamma": 0.95, "epsilon": 0.3}


def build(kind, spec=SPEC, seed=0, **keys):
    return agent_settings({"kind": kind, **keys}).build(spec, seed)


def live(agent, ticks=1500, signals=2, overrule=0.2):
    """Yield each tick's inputs and choice, with endings, cuts and overruled actions among them."""
    random, flow, chosen = np.random.default_rng(0), CUT, 0
    for _ in range(ticks):
        applied = int(random.integers(3)) if random.random() < overrule else chosen
        inputs = random.random(signals), random.normal(), applied, flow
        chosen = agent.tick(*inputs)
        yield *inputs, chosen
        flows = random.choice([GOES_ON, ENDED, CUT], p=[0.99, 0.005, 0.005])
        flow = CUT if flow == ENDED else flows


def one_hot(agent, signals):
    """[action, weight]"""
    coder, active = agent.state.coder, np.zeros(4, np.int32)
    encode(coder, signals, active)
    return np.kron(np.eye(3), np.bincount(active, minlength=coder.features))


def policy(values, epsilon):
    top = values == values.max()
    return epsilon / len(values) + (1 - epsilon) * top / top.sum()


@pytest.mark.parametrize("kind", ["sarsa", "expected-sarsa", "q-learning"])
@pytest.mark.parametrize(
    ("lam", "traces"),
    [(0, "replacing"), (0.9, "replacing"), (1, "replacing"), (0.7, "accumulating")],
)
def test_traces_match_the_textbook(kind, lam, traces):
    agent = build(kind, **TILED, lam=lam, traces=traces, decay_steps=500)
    w, z = np.zeros((2, len(agent.state.weights)))
    updates, x, seen = 0, None, None
    for signals, reward, applied, flow, chosen in live(agent):
        x_next = one_hot(agent, signals)
        q = x_next @ w
        assert np.allclose(agent.state.values, q, atol=1e-6)
        if flow == CUT or (kind == "q-learning" and seen[applied] != seen.max()):
            z[:] = 0
        if flow != CUT:
            z = np.maximum(z, x[applied]) if traces == "replacing" else z + x[applied]
            after = {"sarsa": q[chosen], "expected-sarsa": policy(q, 0.3) @ q}.get(kind, q.max())
            delta = reward + 0.95 * after * (flow != ENDED) - x[applied] @ w
            w += 0.05 / (1 + updates / 500) * delta * z
            z, updates = z * 0.95 * lam, updates + 1
        x, seen = x_next, agent.state.values.copy()


@pytest.mark.parametrize(("n", "target"), [(1, 0.3), (4, 0.3), (3, 0.0), (2, 0.1)])
def test_n_step_sarsa_matches_the_textbook(n, target):
    agent = build("n-step-sarsa", **TILED, n=n, target_epsilon=target)
    w, waiting = np.zeros(agent.state.weights.size), []

    def update(bootstrap):
        """`waiting` holds (features, values, action, reward), the last for the newest state."""
        steps, later = waiting[:-1], waiting[1:] if bootstrap else waiting[1:-1]
        gain = sum(0.95**k * step[3] for k, step in enumerate(steps))
        gain += bootstrap * 0.95 ** len(steps) * (waiting[-1][0][waiting[-1][2]] @ w)
        ratio = np.prod([policy(q, target)[a] / policy(q, 0.3)[a] for _, q, a, _ in later])
        x, _, action, _ = waiting.pop(0)
        w[:] += 0.05 * ratio * (gain - x[action] @ w) * x[action]

    for signals, reward, applied, flow, chosen in live(agent):
        if flow == CUT:
            while len(waiting) > 1:
                update(True)
            waiting.clear()
        else:
            waiting[-1][2:] = applied, reward
        waiting.append([one_hot(agent, signals), agent.state.values.copy(), chosen, None])
        assert np.allclose(agent.state.values, waiting[-1][0] @ w)
        while len(waiting) > (1 if flow == ENDED else n):
            update(flow != ENDED)
    assert np.allclose(agent.state.weights.ravel(), w)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("qrc", {"beta": 1.0}),
        ("qrc", {"beta": 20.0}),
        ("qrc", {"beta": 0.0, "features": "signals"}),
        ("linear-q", {}),
    ],
)
def test_qrc_matches_the_textbook(kind, keys):
    tiled = kind == "qrc" and "features" not in keys
    spec = SPEC if tiled else SPEC._replace(signals=tuple(Signal(n, 0, 1) for n in "uvwxyz"))
    size = len(build(kind, spec, **TILED, **keys).state.weights)
    w, h, x = np.random.default_rng(1).normal(size=size), np.zeros(size), None
    agent = build(kind, spec, **TILED, **keys, initial_weights=list(w))
    alpha = 0.05 if tiled else 0.2
    for signals, reward, applied, flow, _ in live(agent, signals=len(spec.signals)):
        x_next = one_hot(agent, signals) if tiled else np.eye(3).repeat(2, axis=1) * signals
        if flow != CUT:
            taken, best = x[applied], x_next[(x_next @ w).argmax()] * 0.95 * (flow != ENDED)
            delta, estimate = reward + best @ w - taken @ w, h @ taken
            w += alpha * (delta * taken - estimate * best)
            if kind == "qrc":
                h += alpha * ((delta - estimate) * taken - keys["beta"] * h)
        x = x_next
    assert np.allclose(agent.state.weights, w)


def dense(layers, signals):
    x = 2 * signals - 1
    for layer in layers:
        out = np.append(x, 1) @ layer
        x = np.maximum(out, 0)
    return out


@pytest.mark.parametrize(
    ("kind", "backup"),
    [
        ("network-q-learning", np.max),
        ("network-expected-sarsa", lambda q: policy(q, 0.1) @ q),
        ("network-mellowmax", lambda q: logsumexp(10 * q, b=1 / 3) / 10),
    ],
)
@pytest.mark.parametrize(("units", "batch"), [(5, 1), (33, 35)])
def test_networks_follow_adam_down_the_finite_difference_gradient(kind, backup, units, batch):
    # With room for one transition, every sample of every batch is the last one.
    agent = build(kind, units=units, batch=batch, buffer=1, alpha=0.01)
    net, random = agent.state.net, np.random.default_rng(2)
    shapes = list(zip(net.sizes[:-1] + 1, net.sizes[1:], strict=True))

    def layers(padded):
        return [padded[k, :i, :o].astype(float) for k, (i, o) in enumerate(shapes)]

    def flat(padded):
        return np.concatenate([layer.ravel() for layer in layers(padded)])

    before = random.random(2)
    agent.tick(before, 0, 0, CUT)
    first = second = 0.0
    for step in range(2 - batch, 5):
        old, old_flat, after = layers(net.weights), flat(net.weights), random.random(2)
        agent.tick(after, -1, step % 3, ENDED if step == 4 else GOES_ON)
        assert np.allclose(agent.state.values, dense(layers(net.weights), after), atol=1e-5)
        if step >= 1:
            target = -1 + 0.99 * backup(dense(old, after)) * (step != 4)
            for _ in range(5):
                way = random.normal(size=net.weights.shape)
                moved = [
                    dense([w + e * d for w, d in zip(old, layers(way), strict=True)], before)
                    for e in (1e-7, -1e-7)
                ]
                up, down = ((q[step % 3] - target) ** 2 / 2 for q in moved)
                assert flat(net.gradient) @ flat(way) == pytest.approx((up - down) / 2e-7, abs=1e-3)
            first = 0.9 * first + 0.1 * flat(net.gradient)
            second = 0.999 * second + 0.001 * flat(net.gradient) ** 2
            change = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
            assert np.allclose(flat(net.weights), old_flat - 0.01 * change, atol=1e-5)
        before = after


@pytest.mark.parametrize("keys", [{"kind": "greedy"}, {"kind": "optimistic"}, {"kind": "ucb"}])
def test_bandits_estimate_and_choose_as_the_textbook(keys):
    agent = build(**keys)
    q, pulls = agent.state.values.copy(), np.zeros(3)
    for _, reward, applied, flow, chosen in live(agent, overrule=0.5):
        if flow != CUT:
            pulls[applied] += 1
            alpha = 0.1 if keys["kind"] == "optimistic" else 1 / pulls[applied]
            q[applied] += alpha * (reward - q[applied])
        bonus = 2 * np.sqrt(np.log(pulls.sum() + 1) / (pulls + 1e-99)) * (keys["kind"] == "ucb")
        assert (q + bonus)[chosen] == pytest.approx((q + bonus).max())
    assert np.allclose(agent.state.values, q)


def test_gradient_bandit_matches_the_textbook():
    agent, preferences, rewards = build("gradient-bandit"), np.zeros(3), []
    for _, reward, applied, flow, _ in live(agent, 300):
        if flow != CUT:
            rewards.append(reward)
            preferences += (
                0.1 * (reward - np.mean(rewards)) * (np.eye(3)[applied] - softmax(preferences))
            )
    assert np.allclose(agent.state.values, preferences)


@pytest.mark.parametrize("kind", ["random", "greedy", "ucb", "gradient-bandit", "sarsa", "qrc"])
def test_ties_are_broken_at_random(kind):
    agent = build(kind, **({"epsilon": 0} if kind in ("sarsa", "qrc") else {}))
    counts = np.bincount([agent.tick(np.zeros(2), 0, 0, CUT) for _ in range(900)], minlength=3)
    assert counts.min() > 250


@pytest.mark.parametrize(
    "kind",
    [k for k in AGENTS if ".control." in AGENTS[k] and k not in ("linear-q", "actor-critic")],
)
def test_an_agent_restored_from_its_arrays_goes_on_identically(kind):
    agent, restored = build(kind), build(kind, seed=1)
    for tick, (*inputs, chosen) in enumerate(live(agent, 200)):
        if tick == 100:
            copy_arrays(agent.arrays(), restored.arrays())
        elif tick > 100:
            assert restored.tick(*inputs) == chosen
            assert (restored.state.values == agent.state.values).all()


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("sarsa", {"tiles": 1000}, "fewer tiles"),
        ("linear-q", {}, "block of features"),
        ("qrc", {"initial_weights": [1]}, "needs 3630 numbers"),
        ("network-mellowmax", {"buffer": 10**9}, "MiB"),
    ],
)
def test_agents_that_cannot_be_built_say_why(kind, keys, message):
    with pytest.raises(SettingsError, match=message):
        build(kind, **keys)
