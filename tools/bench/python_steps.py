"""A world and an agent in plain Python, as a user would write them, and plain loops over them."""

import random

import gymnasium

from robotd.learn.spec import CUT, ENDED, GOES_ON, Signal, Spec


class Corridor:
    spec = Spec((Signal("place", 0, 10),), ("left", "right"), episodic=True)

    def __init__(self, seed):
        self.place = 5

    def reset(self):
        self.place = 5
        return [self.place]

    def step(self, action):
        self.place = max(self.place + 2 * action - 1, 0)
        return [self.place], -1.0, self.place == 10


class Coin:
    def __init__(self, spec, seed):
        self.random = random.Random(seed)

    def tick(self, signals, reward, action, flow):
        return self.random.getrandbits(1)


def corridor_loop(steps):
    world, agent = Corridor(0), Coin(Corridor.spec, 0)
    action = agent.tick(world.reset(), 0.0, 0, CUT)
    for _ in range(steps):
        signals, reward, ended = world.step(action)
        action = agent.tick(signals, reward, action, ENDED if ended else GOES_ON)
        if ended:
            action = agent.tick(world.reset(), 0.0, 0, CUT)


def gym_loop(steps, name, **keys):
    """With no agent at all: the actions are drawn beforehand."""
    env = gymnasium.make(name, disable_env_checker=True, **keys)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(100)]
    for step in range(steps):
        _, _, ended, cut, _ = env.step(actions[step % len(actions)])
        if ended or cut:
            env.reset()
