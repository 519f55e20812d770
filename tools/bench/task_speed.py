"""The daemon runs `dock` on the emulator in real time. Updates are timed on one core, with 24
inputs, 2 × 64 units and batch 64. The peers run TD3 with one critic, and update the actor on every
eighth update, as robotd does. Each is given its best of 16 and 256 updates a call.
"""

import os
import tempfile
import time

import gymnasium

from daemons import Daemon, peak_mb
from robotd.learn.control.actor_critic import UPDATES_PER_ACTOR
from robotd_sim.emulator import Emulator
from table import row
from task_scores import new_life


class Noise(gymnasium.Env):
    observation_space, action_space = (gymnasium.spaces.Box(-1, 1, (size,)) for size in (24, 2))

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), action[0], False, False, {}


def best_us(work, updates):
    """Of an update, in the quickest of five rounds."""
    calls, rounds = 512 // updates, []
    for _ in range(5):
        began = time.perf_counter()
        for _ in range(calls):
            work()
        rounds.append((time.perf_counter() - began) / calls / updates)
    return 1e6 * min(rounds)


def peer_us(library, **network):
    network |= {"net_arch": [64, 64], "n_critics": 1}
    model = library.TD3("MlpPolicy", Noise(), policy_delay=UPDATES_PER_ACTOR, policy_kwargs=network)
    model.learn(110)
    return min(best_us(lambda n=n: model.train(n, 64), n) for n in (16, 256))


def flops(state):
    """Of an update's matrix products."""
    (actor, actor_back), (critic, critic_back) = (
        (layers.sum(), layers[1:].sum())
        for layers in (net.sizes[:-1] * net.sizes[1:] for net in (state.actor, state.critic))
    )
    of_actor = 2 * actor + actor_back + critic + critic_back
    return 2 * 64 * (actor + 3 * critic + critic_back + of_actor / UPDATES_PER_ACTOR)


with tempfile.TemporaryDirectory() as folder, Emulator(room="random-dock", pace=20) as emulator:
    with Daemon(folder, "--port", emulator.port, "--task", "dock") as daemon:
        daemon.until_ticks(3000)
        emulator.pace, restarts = 1, []
        for _ in range(3):
            daemon.until_ticks(100)
            with daemon.subscribe("tick") as subscriber:
                began = time.time()
                daemon.restart()
                restarts.append(next(t.time for t in subscriber.ticks() if t.cut) - began)
        daemon.until_ticks(500)
        daemon.until_ticks(500)
        timing, memory_mb = daemon.status()["timing"], peak_mb(daemon.process.pid)
    figure = f"median {timing['p50_ms']:.2f} ms, 99th percentile {timing['p99_ms']:.2f} ms"
    row("From a tick's last frame to its action", figure, "1 ms")
    row("A tick's learning, 99th percentile", f"{timing['learn_p99_ms']:.2f} ms", "3 ms")
    row("The daemon's peak memory", f"{memory_mb:.0f} MB", "300 MB")
    row("From a kill to the next tick, the slowest of three", f"{max(restarts):.2f} s", "2 s")

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import sbx  # noqa: E402  Both size their pools of threads as they are imported.
import stable_baselines3  # noqa: E402

life = new_life("wall", 0)
life.go(3)
controller = life.agent.parts["controller"]
ours = best_us(controller.learn, controller.state.updates)
row("An update", f"{ours:.0f} µs, {flops(controller.state) / ours / 1000:.0f} GFLOPS")
for name, took, target in (
    ("SBX", peer_us(sbx, layer_norm=True), "2x"),
    ("Stable-Baselines3", peer_us(stable_baselines3), "15x"),
):
    row(f"The same, against {name}", f"{took / ours:.1f}x ({took:.0f} µs)", target)
