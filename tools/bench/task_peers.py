"""Robot time until the median of five frozen lives meets the task's target, with `wall` in empty
rooms. The peers get the same inputs, running averages included, and the same safety, resets and
turns out of a rut, but no exploring script. They are tested after each half of robotd's time, and
stopped at twice that time.

"SB3" is Stable-Baselines3's SAC with its defaults. "SBX" is its JAX port's SAC set up as DroQ, with
20 updates a step, and with robotd's network size, batch, step size, discount and 4-step returns.
"""

import os

import gymnasium
import numpy as np

from robotd.learn.control.experience import RATES
from table import row
from task_lives import REFEREE, TICKS_A_MINUTE
from task_scores import SEEDS, Pendulum, best_script, each, new_life, score, script_score, swings

# Each task's target, the ticks between robotd's tests, and how many of those it is given.
TASKS = {
    "mover": (0.9, 320, 8),
    "wall, empty": (0.7, 320, 8),
    "dock": (0.9, 1280, 8),
    "Pendulum-v1": (-200, 200, 15),
}


class Inputs:
    """What the actor-critic reads, each from -1 to 1."""

    def __init__(self, life):
        self.places = life.agent.core.control.places
        signals = [life.spec.signals[place][1:] for place in self.places]
        self.low, self.high, self.log = np.transpose(signals)
        self.means = np.zeros((len(RATES), len(signals)))

    def __call__(self, signals):
        shares = ((np.take(signals, self.places) - self.low) / (self.high - self.low)).clip(0, 1)
        shares = np.where(self.log, np.log1p(400 * shares) / np.log1p(400), shares)
        self.means += np.reshape(RATES, (-1, 1)) * (shares - self.means)
        return np.float32(2 * self.means.ravel() - 1)


class TaskEnv(gymnasium.Env):
    def __init__(self, name, seed):
        self.life = new_life(name, seed, REFEREE)
        self.inputs, self.speed_mm_s = Inputs(self.life), self.life.spec.outputs[0].high
        self.observation_space = gymnasium.spaces.Box(-1, 1, (self.inputs.means.size,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, seed=None, options=None):
        seen = self.inputs(self.life.signals)
        while self.life.scripted:
            self.life.step()
            seen = self.inputs(self.life.signals)
        return seen, {}

    def step(self, action):
        reward, _, episode = self.life.step((action * self.speed_mm_s).tolist())
        ended = bool(episode and episode["ended"])
        return self.inputs(self.life.signals), reward, ended, bool(episode) and not ended, {}


def new_peer(peer, env, seed):
    """The imports start threads, so they wait until the worker has forked."""
    if peer == "SB3":
        import stable_baselines3
        import torch

        torch.set_num_threads(1)
        return stable_baselines3.SAC("MlpPolicy", env, seed=seed)
    import sbx

    network = {"net_arch": [64, 64], "dropout_rate": 0.01, "layer_norm": True}
    replay = {"gradient_steps": 20, "policy_delay": 10, "batch_size": 64, "n_steps": 4}
    learning = {"learning_rate": 0.001, "gamma": 0.98, "tau": 0.02}
    return sbx.SAC("MlpPolicy", env, seed=seed, policy_kwargs=network, **replay, **learning)


def relative(name, seed):
    return script_score(name, best_script(name), seed) if name == "mover" else 1


def ours(name, seed):
    _, ticks, tests = TASKS[name]
    if name == "Pendulum-v1":
        life = Pendulum(seed)
        return [life.go(ticks) or life.score() for _ in range(tests)]
    life, scale = new_life(name, seed), relative(name, seed)
    return [life.go(ticks / TICKS_A_MINUTE) and score(name, life) / scale for _ in range(tests)]


def theirs(peer, name, our_ticks, seed):
    robot = name != "Pendulum-v1"
    env = TaskEnv(name, seed) if robot else gymnasium.make(name)
    model, scores = new_peer(peer, env, seed), []

    def act(seen):
        return model.predict(seen, deterministic=True)[0]

    for halves in range(1, 5):
        while (
            left := halves * our_ticks // 2 - (env.life.ticks if robot else model.num_timesteps)
        ) > 0:
            model.learn(min(left, 100), reset_num_timesteps=False)
        if robot:
            inputs = Inputs(env.life)
            policy = lambda signals: (act(inputs(signals)) * env.speed_mm_s).tolist()  # noqa: B023, E731
            scores.append(score(name, env.life, policy) / relative(name, seed))
        else:
            scores.append(swings(lambda seen, *_: act(seen)))
    return scores


os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
best_script("mover")
for name, (target, ticks, _) in TASKS.items():
    form = ".0f" if target < 0 else ".0%"
    met = np.median(each(ours, [name], SEEDS[:5])[0], 0) >= target
    our_ticks = ticks * (1 + (int(met.argmax()) if met.any() else len(met) - 1))
    when = f"{our_ticks:,} steps" if target < 0 else f"{our_ticks / TICKS_A_MINUTE:g} min"
    row(f"{name}: robotd reaches {target:{form}}", when if met.any() else f"not by {when}")
    for peer in ("SB3", "SBX"):
        medians = np.median(each(theirs, [peer], [name], [our_ticks], SEEDS[:5])[0, 0, 0], 0)
        figure = ", ".join(f"{median:{form}}" for median in medians)
        row(f"{peer}, after 0.5, 1, 1.5 and 2 times that", figure, "not reached sooner than 2x")
