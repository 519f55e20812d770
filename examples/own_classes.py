"""Agents, a world and a predictor of your own, as plain Python classes."""

import numpy as np

from robotd.learn.spec import CUT, ENDED, Signal, Spec


class Corridor:
    """Walk right to the end. One step in ten slips."""

    def __init__(self, seed, length=8):
        self.spec = Spec((Signal("cell", 0, length),), ("left", "right"), episodic=True)
        self.length = length
        self.random = np.random.default_rng(seed)

    def reset(self):
        self.cell = 0
        return [self.cell]

    def step(self, action):
        if self.random.random() > 0.1:
            self.cell = max(self.cell + 2 * action - 1, 0)
        return [self.cell], -1.0, self.cell == self.length


class TableQ:
    """Q-learning, with a row of the table for each bin of the first signal."""

    def __init__(self, spec, seed, alpha=0.5, epsilon=0.1, bins=20):
        self.alpha, self.epsilon = alpha, epsilon
        self.edges = np.linspace(spec.signals[0].low, spec.signals[0].high, bins)
        self.table = np.zeros((bins + 1, len(spec.actions)))
        self.values = np.zeros(len(spec.actions))
        self.random = np.random.default_rng(seed)
        self.row = 0

    def tick(self, signals, reward, applied, flow):
        last, self.row = self.row, self.edges.searchsorted(signals[0])
        if flow != CUT:
            target = reward + (flow != ENDED) * self.table[self.row].max()
            self.table[last, applied] += self.alpha * (target - self.table[last, applied])
        self.values[:] = self.table[self.row]
        if self.random.random() < self.epsilon:
            return self.random.integers(len(self.values))
        return self.values.argmax()


class Wanderer:
    """A continuous agent: it gives two wheel speeds, and drifts towards those that paid."""

    def __init__(self, spec, seed, noise=0.2):
        self.top = np.array([output.high for output in spec.outputs])
        self.mean, self.noise = np.zeros(len(spec.outputs)), noise
        self.random = np.random.default_rng(seed)

    def tick(self, signals, reward, applied, flow):
        if flow != CUT:
            self.mean += 0.1 * np.tanh(reward) * (applied - self.mean)
        draw = self.mean + self.noise * self.top * self.random.normal(size=len(self.mean))
        return draw.clip(-self.top, self.top)


class OneStepTD:
    """A predictor for the robot agent's questions: TD(0) on binary features."""

    def __init__(self, features, questions, alpha=0.1):
        self.weights, self.alpha = np.zeros((features, questions)), alpha
        self.last = None

    def step(self, active, cumulants, gammas, ratios, cut):
        if not cut and self.last is not None:
            target = cumulants + gammas * self.weights[active].sum(0)
            error = target - self.weights[self.last].sum(0)
            self.weights[self.last] += self.alpha / len(active) * ratios * error
        self.last = active
        return self.weights[active].sum(0)
