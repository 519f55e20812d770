"""The network agents beside the same agents as one jitted JAX scan, on one core.

JAX runs one seed, and also batches of 8, 32 and 128 seeds under `vmap`, for fewer steps. The ratio
is to whichever is fastest for a step of one seed. Times are CPU times. JAX's leave out compiling,
and robotd's are of a whole experiment from a warm start.
"""

import os
import sys
import tempfile
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import robotd_sim
from table import row

RUNS = 50 if "--full" in sys.argv else 20
STEPS, BUFFER, BATCH, CUTOFF = 100_000, 4000, 32, 1000
SEED_BATCHES = (8, 32, 128)
TARGETS = {
    "q-learning": lambda q: q.max(-1),
    "expected-sarsa": lambda q: 0.9 * q.max(-1) + 0.1 * q.mean(-1),
    "mellowmax": lambda q: (jax.nn.logsumexp(10 * q, -1) - jnp.log(3)) / 10,
}


def values(layers, state):
    x = (state - jnp.array([-0.3, 0])) / jnp.array([0.9, 0.07])
    for weights, bias in layers[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    return x @ layers[-1][0] + layers[-1][1]


def loss(layers, batch, target):
    before, after, (action, discount) = batch[:, :2], batch[:, 2:4], batch[:, 4:].T
    goal = jax.lax.stop_gradient(-1 + discount * target(values(layers, after)))
    taken = (values(layers, before) * jax.nn.one_hot(action.astype(int), 3)).sum(-1)
    return ((taken - goal) ** 2).mean() / 2


def step(target, carry, inputs):
    layers, first, second, buffer, state, length = carry
    t, draws = inputs
    action = jnp.where(draws[0] < 0.1, (draws[1] * 3).astype(int), values(layers, state).argmax())
    speed = jnp.clip(state[1] + (action - 1) * 0.001 - 0.0025 * jnp.cos(3 * state[0]), -0.07, 0.07)
    place = jnp.clip(state[0] + speed, -1.2, 0.6)
    after, ended = jnp.array([place, jnp.where(place <= -1.2, 0, speed)]), place >= 0.5
    buffer = buffer.at[t % BUFFER].set(jnp.r_[state, after, action, 0.99 * ~ended])
    batch = buffer[(draws[3:] * jnp.minimum(t + 1, BUFFER)).astype(int)]
    slope = jax.grad(loss)(layers, batch, target)
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, slope)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, slope)
    rate, unbias = 0.001 / (1 - 0.9 ** (t + 1)), 1 / (1 - 0.999 ** (t + 1))
    layers = jax.tree.map(
        lambda w, m, v: w - rate * m / (jnp.sqrt(v * unbias) + 1e-8), layers, first, second
    )
    over = ended | (length + 1 == CUTOFF)
    state = jnp.where(over, jnp.array([draws[2] * 0.2 - 0.6, 0]), after)
    return (layers, first, second, buffer, state, jnp.where(over, 0, length + 1)), over


def jax_run(target, steps, key):
    keys = iter(jax.random.split(key, 7))
    layers = [
        [jax.random.uniform(next(keys), s, minval=-1) * (6 / i) ** 0.5 for s in ((i, o), (o,))]
        for i, o in ((2, 32), (32, 32), (32, 3))
    ]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    carry = layers, zeros, zeros, jnp.zeros((BUFFER, 6)), jnp.array([-0.5, 0]), 0
    inputs = jnp.arange(steps), jax.random.uniform(next(keys), (steps, 3 + BATCH))
    return jax.lax.scan(partial(step, target), carry, inputs)[1].sum()


def our_run(name, runs, steps):
    world = {"kind": "mountain-car", "cutoff": CUTOFF}
    experiment = {"steps": steps, "world": world, "agents": {name: {"kind": f"network-{name}"}}}
    with tempfile.TemporaryDirectory() as folder:
        return robotd_sim.run(experiment, folder, runs=runs).read(0)


def seconds(function, *arguments):
    """Of this process and its workers."""
    start = sum(os.times()[:4])
    result = function(*arguments)
    return sum(os.times()[:4]) - start, result


def jax_step_us(target, seeds):
    """The microseconds for a step of one seed, and the episodes of the first."""
    steps, key = STEPS // seeds, jax.random.key(0)
    run = partial(jax_run, target, steps)
    if seeds > 1:
        run, key = jax.vmap(run), jax.random.split(key, seeds)
    compiled = jax.jit(run).lower(key).compile()
    took_s, episodes = seconds(lambda: np.ravel(compiled(key)))
    return 1e6 * took_s / (steps * seeds), episodes[0]


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
# Workers are forked, which must come before JAX starts its threads.
ours = {}
for name in TARGETS:
    our_run(name, 1, 100)
    ours[name] = seconds(our_run, name, RUNS, STEPS)
for name, target in TARGETS.items():
    took_s, runs = ours[name]
    ours_us = 1e6 * took_s / (RUNS * STEPS)
    one_us, episodes = jax_step_us(target, 1)
    batch_us, seeds = min((jax_step_us(target, seeds)[0], seeds) for seeds in SEED_BATCHES)
    row(
        f"Network {name}, Mountain Car, one core, against JAX at its fastest",
        f"{min(one_us, batch_us) / ours_us:.1f}x ({ours_us:.1f} µs a step; JAX {one_us:.1f} µs "
        f"with one seed, and {batch_us:.1f} µs with {seeds})",
        "2x",
    )
    ours_episodes = np.median(runs.table["episodes"])
    row(f"Network {name}: episodes a run", f"{ours_episodes:.0f}, and JAX {episodes}")
    learned = (runs.table["auc_final"] > -300).sum()
    row(f"Network {name}: runs that end above a return of -300", f"{learned} of {RUNS}", "most")
