"""How fast a scripted teacher's lessons are learned, beside plain TAMER and Sarsa."""

import itertools
import warnings

import numpy as np

from lives import Life
from robotd.body.senses import FORWARD, HUMAN_AGE_S, HUMAN_REWARD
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


def followed(lessons, teacher, seed):
    """Shares of the two minutes after the teacher stops: in the open, and near a wall."""
    life = Life(seed, {"teacher": {"lessons": lessons, **teacher}}, behaviour="teach")
    life.go(sum(seconds for _, seconds in lessons) / 60)
    ticks = life.go(2)
    if lessons[0][0] != "avoid":
        return [ticks["followed"].mean()]
    return [np.nanmean(ticks["followed"][ticks["near"] == near]) for near in (False, True)]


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


def presses_needed(lessons, teacher, seed, rival=None, settings=()):
    """Presses of the last lesson before the first stretch that follows it 90% of the time.

    A rival steers by the robot agent's teaching features. The teacher goes on for 5 minutes.
    """
    lessons = [*lessons[:-1], (lessons[-1][0], 300)]
    life = Life(seed, {"teacher": {"lessons": lessons, **teacher}}, behaviour="teach", replay=4)
    arena, taught, tick_s = life.world.state, life.agent.state.lessons, life.world.spec.tick_s
    learner = rival and rival(taught.weights.shape, tick_s, *settings)
    stretch = round((60 if lessons[0][0] == "avoid" else 15) / tick_s)
    action, before, presses, scores = FORWARD, taught.recent[0, :-1].copy(), [0], []
    for _ in range(round(sum(seconds for _, seconds in lessons) / tick_s)):
        reward, applied, flow = step(arena, action)
        action = life.agent.tick(arena.signals, reward, applied, flow)
        press = arena.signals[HUMAN_REWARD]
        if learner:
            after = taught.recent[0, :-1].copy()
            values = learner.weights[:, after].sum(1)
            values[FORWARD] -= 1e9 * arena.signals[:2].any()
            action = int(values.argmax())
            learner.learn(before, applied, press, arena.signals[HUMAN_AGE_S], after, action)
            before = after
        if arena.teacher.now[0].lesson == len(lessons) - 1:
            presses.append(presses[-1] + bool(press))
            scores.append(arena.teacher.now[0].followed)
            if len(scores) % 16 == 0 and len(scores) >= stretch:
                if np.nanmean(scores[-stretch:]) >= 0.9:
                    return presses[-stretch - 1]
    return np.inf


def median_presses(seeds, *lesson, **learner):
    return np.median([presses_needed(*lesson, seed, **learner) for seed in seeds])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Mean of empty slice")
    for name, (lessons, teacher) in LESSONS.items():
        target = "80% each" if lessons[0][0] == "avoid" else "90%"
        for stretch, who in ((1, "praise and blame"), (2, "praise only")):
            longer = [(lesson, seconds * stretch) for lesson, seconds in lessons]
            shares = [followed(longer, teacher | {"bias": stretch - 1}, seed) for seed in SEEDS]
            figure = ", ".join(f"{share:.0%}" for share in np.nanmedian(shares, axis=0))
            row(f"{name}: followed after {longer[-1][1]} s of {who}", figure, target)
    for name, lesson in LESSONS.items():
        counts = [median_presses(SEEDS, *lesson)]
        for rival in (Tamer, Sarsa):
            tuned = {
                settings: median_presses(range(100, 105), *lesson, rival=rival, settings=settings)
                for settings in rival.SETTINGS
            }
            best = min(tuned, key=tuned.get)
            counts.append(median_presses(SEEDS, *lesson, rival=rival, settings=best))
        figure = ", ".join(f"{count:.0f}" if count < np.inf else "over 200" for count in counts)
        row(f"{name}: presses needed by robotd, TAMER, Sarsa", figure, "half of TAMER's")
