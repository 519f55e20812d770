"""A scripted teacher presses about every 1.5 s, 0.3 to 0.7 s late, and is wrong one time in ten.
Shares are of the two minutes after it stops, as medians of 30 seeds that were not tuned on. Where
there are two, they are in the open and near a wall. Plain TAMER and Sarsa get the same features,
the best of six settings, and only forward, left and right to choose from.
"""

import itertools
import sys
import warnings

import numpy as np

from lives import TICK, Life
from places import HUMAN_AGE_S, HUMAN_REWARD
from robotd.body.signals import FORWARD
from robotd.learn.spec import PRESS_DELAY_S
from robotd_sim.worlds.world import step
from table import row

SEEDS = range(1000, 1030)  # tuning used 100 to 129
LESSONS = {
    "Spin left": ([("spin-left", 45)], {}),
    "Then spin right": ([("spin-left", 45), ("spin-right", 60)], {}),
    "Turn right near a wall, near by light": ([("avoid", 180)], {"near_by": "light"}),
    "Turn right near a wall, near by distance": ([("avoid", 180)], {}),
}


class Tamer:
    """Regress each step's credited presses on its features, and act greedily."""

    SETTINGS = tuple(itertools.product((0.05, 0.2, 0.6), (False, True)))

    def __init__(self, shape, tick_s, alpha, learns_from_silence):
        self.weights, self.tick_s, self.steps = np.zeros(shape), tick_s, []
        self.alpha, self.learns_from_silence = alpha, learns_from_silence

    def learn(self, before, action, press, age_s, after, next_action):
        self.steps.insert(0, [before, action, 0.0])
        for ago, past in enumerate(self.steps if press else ()):
            ends = np.clip(np.array([ago, ago + 1]) * self.tick_s - age_s, *PRESS_DELAY_S)
            past[2] += press * np.ptp(ends) / np.ptp(PRESS_DELAY_S)
        if len(self.steps) * self.tick_s > PRESS_DELAY_S[1] + 2 * self.tick_s:
            active, action, label = self.steps.pop()
            if label or self.learns_from_silence:
                error = label - self.weights[action, active].sum()
                self.weights[action, active] += self.alpha / len(active) * error


class Sarsa:
    """Sarsa(0.9) whose reward is the press, on the tick that it arrives."""

    SETTINGS = tuple(itertools.product((0.02, 0.1, 0.4), (0.5, 0.9)))

    def __init__(self, shape, tick_s, alpha, gamma):
        self.weights, self.trace = np.zeros(shape), np.zeros(shape)
        self.alpha, self.gamma = alpha, gamma

    def learn(self, before, action, press, age_s, after, next_action):
        error = press + self.gamma * self.weights[next_action, after].sum()
        error -= self.weights[action, before].sum()
        self.trace *= self.gamma * 0.9
        self.trace[action, before] = 1
        self.weights += self.alpha / len(before) * error * self.trace


def steer(life, learner, seconds, order):
    """Let a rival drive by the robot agent's teaching features. It picks from `order`."""
    arena, taught = life.world.state, life.agent.core.teacher
    ticks = np.zeros(round(seconds / life.world.spec.tick_s), TICK)
    action, before = order[0], taught.recent[0, :-1].copy()
    for t in range(len(ticks)):
        reward, applied, flow = step(arena, action)
        life.agent.tick(arena.signals, reward, applied, flow)
        after = taught.recent[0, :-1].copy()
        values = learner.weights[:, after].sum(1)
        values[FORWARD] -= 1e9 * arena.signals[:2].any()
        action = order[values[order].argmax()]
        teacher = arena.teacher.now[0]
        if teacher.frame <= arena.teacher.lessons[-1, 2] + 64:  # silence would undo its lesson
            learner.learn(
                before, applied, *arena.signals[[HUMAN_REWARD, HUMAN_AGE_S]], after, action
            )
        ticks["followed"][t], ticks["near"][t], before = teacher.followed, teacher.near, after
    return ticks


def followed(lessons, teacher, seed, rival=None, settings=()):
    """Shares of the two minutes after the teacher stops: in the open, and near a wall."""
    life = Life(seed, {"teacher": {"lessons": lessons, **teacher}}, behaviour="teach")
    seconds, tick_s = sum(seconds for _, seconds in lessons) + 120, life.world.spec.tick_s
    if rival:
        learner = rival(life.agent.core.teacher.weights.shape, tick_s, *settings)
        order = np.random.default_rng(seed).permutation(3).tolist()
        ticks = steer(life, learner, seconds, order)
    else:
        ticks = life.go(seconds / 60)
    ticks = ticks[-round(120 / tick_s) :]
    if lessons[0][0] != "avoid":
        return [ticks["followed"].mean()]
    return [np.nanmean(ticks["followed"][ticks["near"] == near]) for near in (False, True)]


def presses_needed(seeds, lessons, teacher, **learner):
    """The fewest presses of the last lesson after which the median seed meets its target."""
    *earlier, (last, _) = lessons
    for presses in (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192):
        shorter = [*earlier, (last, 1.5 * presses)]
        shares = np.nanmedian([followed(shorter, teacher, s, **learner) for s in seeds], axis=0)
        if shares.min() >= (0.8 if last == "avoid" else 0.9):
            return presses
    return np.inf


def against_rivals(lessons, teacher):
    counts = [presses_needed(SEEDS, lessons, teacher)]
    for rival in (Tamer, Sarsa):
        tuned = {
            settings: presses_needed(
                range(100, 105), lessons, teacher, rival=rival, settings=settings
            )
            for settings in rival.SETTINGS
        }
        best = min(tuned, key=tuned.get)
        counts.append(presses_needed(SEEDS, lessons, teacher, rival=rival, settings=best))
    return ", ".join(str(count) if count < np.inf else "over 192" for count in counts)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Mean of empty slice")
    for name, (lessons, teacher) in LESSONS.items():
        target = "80% each" if lessons[0][0] == "avoid" else "90%"
        for stretch, who in ((1, "praise and blame"), (2, "praise only")):
            longer = [(lesson, seconds * stretch) for lesson, seconds in lessons]
            shares = [followed(longer, teacher | {"bias": stretch - 1}, seed) for seed in SEEDS]
            figure = ", ".join(f"{share:.0%}" for share in np.nanmedian(shares, axis=0))
            row(f"{name}: followed after {longer[-1][1]} s of {who}", figure, target)
    for name, lesson in LESSONS.items() if "--full" in sys.argv else ():
        what = f"{name}: presses needed by robotd, plain TAMER, Sarsa"
        row(what, against_rivals(*lesson), "half of TAMER's")
