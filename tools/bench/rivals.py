"""Plain learners from presses, which steer the arena's robot by the robot agent's own features."""

import itertools

import numpy as np

from lives import TICK
from robotd.body.signals import FORWARD
from robotd.learn.agent import Transition, tick
from robotd.learn.jit import inner, kernel
from robotd.learn.rng import below, seeded, uniform
from robotd.learn.teach.presses import credit
from robotd_sim.worlds.world import step

TAMER, SARSA = range(2)
# A step size; whether TAMER learns from silence, or Sarsa's discount; and the chance on each tick
# of holding a random action for a second, while the teacher is there.
SETTINGS = {
    TAMER: list(itertools.product((0.05, 0.2, 0.6, 1.5), (0.0, 1.0), (0.0, 0.02))),
    SARSA: list(itertools.product((0.01, 0.04, 0.15, 0.5), (0.7, 0.9), (0.0, 0.02))),
}
_CHOICES, _HOLD_TICKS, _LAMBDA = 3, 10, 0.9


class Rival:
    """TAMER regresses each step's credited presses on its features. Sarsa(λ) has the press for its
    reward, on the tick that it arrives. Both act greedily, among forward, left and right."""

    def __init__(self, life, kind, settings, seed):
        taught = life.agent.core.teacher
        self.life, self.kind, self.settings, self.rng = life, kind, settings, seeded(seed)
        self.weights = np.random.default_rng(seed).normal(0, 1e-9, taught.weights.shape)
        self.traces, self.labels = np.zeros_like(self.weights), np.zeros(len(taught.recent))

    def go(self, minutes):
        life = self.life
        ticks = np.zeros(round(minutes * 60 / life.world.spec.tick_s), TICK)
        learner = self.kind, self.settings, self.weights, self.traces, self.labels, self.rng
        _steer(life.world.state, life.agent.state, learner, ticks)
        return ticks


@kernel
def _steer(arena, robot, learner, ticks):
    kind, settings, weights, traces, labels, rng = learner
    taught, table, teacher = robot.core.teacher, robot.core.table, arena.teacher
    action = hold = 0
    for t in range(len(ticks)):
        reward, applied, flow = step(arena, action)
        ticks[t].followed, ticks[t].wanted = teacher.now[0].followed, teacher.wishes[0, 0]
        tick(robot, Transition(arena.signals, reward, flow, action, applied, arena.outputs, False))
        here = teacher.now[0].taught <= teacher.ends[-1]  # silence would undo its lesson
        press, age_s = (
            table.values[table.places.human_reward],
            table.values[table.places.human_age_s],
        )
        first = 1 * (arena.signals[0] + arena.signals[1] > 0) + FORWARD
        hold -= 1
        if here and hold <= 0 and uniform(rng) < settings[2]:
            action, hold = first + below(rng, _CHOICES - first), _HOLD_TICKS
        elif hold <= 0 or action < first:
            action = first
            for other in range(first + 1, _CHOICES):
                if _value(weights, taught.recent[0], other) > _value(
                    weights, taught.recent[0], action
                ):
                    action = other
        if here and kind == TAMER:
            _tamer(taught, settings, weights, labels, press, age_s)
        elif here:
            _sarsa(taught.recent, settings, weights, traces, press, action)


@inner
def _value(weights, tick, action):
    total = 0.0
    for feature in tick[:-1]:
        total += weights[action, feature]
    return total


@inner
def _tamer(taught, settings, weights, labels, press, age_s):
    for ago in range(len(labels) - 1, 0, -1):
        labels[ago] = labels[ago - 1] * (ago > 1) + press * credit(ago - 1, taught.tick_s, age_s)
    final = taught.recent[-1]
    if final[-1] >= 0 and (labels[-1] or settings[1]):
        error = labels[-1] - _value(weights, final, final[-1])
        for feature in final[:-1]:
            weights[final[-1], feature] += settings[0] / (len(final) - 1) * error


@inner
def _sarsa(recent, settings, weights, traces, press, next_action):
    alpha, gamma, before = settings[0] / (recent.shape[1] - 1), settings[1], recent[1]
    if before[-1] < 0:
        return
    error = press + gamma * _value(weights, recent[0], next_action)
    error -= _value(weights, before, before[-1])
    for feature in before[:-1]:
        traces[before[-1], feature] = 1.0
    for action in range(_CHOICES):
        for feature in range(weights.shape[1]):
            trace = traces[action, feature]
            weights[action, feature] += alpha * error * trace
            traces[action, feature] = trace * gamma * _LAMBDA * (trace > 1e-9)
