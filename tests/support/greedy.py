import gymnasium

from robotd.learn.spec import CUT


def greedy_score(agent, episodes):
    """The mean return in MountainCar-v0. A cut teaches the agent nothing."""
    env, total = gymnasium.make("MountainCar-v0"), 0.0
    for episode in range(episodes):
        observation, over = env.reset(seed=episode)[0], False
        while not over:
            action = agent.tick(observation.astype(float), 0, 0, CUT)
            observation, reward, ended, cut, _ = env.step(action)
            total, over = total + reward, ended or cut
    return total / episodes
