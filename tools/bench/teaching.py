"""The [scripted teacher](teaching.md#the-scripted-teacher), with its defaults, in 30 rooms that
were not tuned on. Shares are of the two minutes after it has left. A pair of them is for the ticks
on which the lesson wants forward, and for the rest. Most ticks want forward, so read the pair too.

Plain TAMER and Sarsa get the same features, and only forward, left and right to choose from. Each
has the best of 16 settings on the four tuning lessons, chosen apart for praise alone. The presses
needed are the fewest after which 24 lives of 30 follow the lesson 80% of the time.
"""

import functools
import warnings

import numpy as np

from lives import Life
from rivals import SARSA, SETTINGS, TAMER, Rival
from table import row
from task_scores import each, spread
from teachers import HELD_BACK, TUNED, shares, taught

SEEDS = range(1000, 1030)  # tuning used 0 to 129
PRESSING, PRAISING = (240, 0), (480, 1)  # seconds, and the share of blame left unsaid
PRESSES = (8, 12, 16, 24, 32, 48, 64, 96, 128, 160, 240, 320)


def followed(lessons, teacher, seed):
    return shares(taught(seed, lessons, **teacher).go(2))


def lives(lessons, **teacher):
    return each(followed, [lessons], [teacher], SEEDS)[0, 0]


def pressed(learner, lesson, how, seed):
    """`learner` is a rival's kind and settings, or None."""
    seconds, bias = how
    if not learner:
        return followed([(lesson, seconds)], {"bias": bias}, seed)
    teacher = {"lessons": [(lesson, seconds)], "near_by": "light", "bias": bias}
    rival = Rival(Life(seed, {"teacher": teacher}, behaviour="manual"), *learner, seed)
    rival.go(seconds / 60)
    return shares(rival.go(2))


@functools.cache
def tuned(kind, how):
    learners = [(kind, settings) for settings in SETTINGS[kind]]
    scores = each(pressed, learners, TUNED, [how], range(3))[..., 0]
    return learners[np.nan_to_num(scores).mean((1, 2, 3)).argmax()]


def presses_needed(learner, lesson):
    for presses in PRESSES:
        scores = each(pressed, [learner], [lesson], [(1.5 * presses, 0)], SEEDS)[0, 0, 0, :, 0]
        if (scores >= 0.8).sum() >= 24:
            return str(presses)
    return f"over {PRESSES[-1]}"


def pair(scores):
    return ", ".join(f"{share:.0%}" for share in np.nanmedian(scores[:, 1:], 0))


def told(scores, target=0.8):
    return f"{spread(np.nan_to_num(scores[:, 0]), target)}; {pair(scores)}"


def show_driving():
    for near_by in ("light", "distance"):
        scores = lives([("avoid", 90)], by="driving", near_by=near_by)
        both = (np.nan_to_num(scores[:, 1:], nan=1) >= 0.9).all(1).sum()
        worst = ", ".join(f"{share:.0%}" for share in np.nanmin(scores[:, 1:], 0))
        figure = f"{both} of 30 lives; median {pair(scores)}; worst {worst}"
        row(f"90 s of driving `avoid`, near by {near_by}", figure, "90% each")
    for lesson in ("follow-right", *HELD_BACK):
        row(f"90 s of driving `{lesson}`", told(lives([(lesson, 90)], by="driving")), "80%")
    scores = lives([("avoid", 180)], by="stepping-in")
    row("3 minutes of stepping in to `avoid`", told(scores))


def show_pressing():
    for how, who in ((PRESSING, "4 minutes of presses"), (PRAISING, "8 minutes of praise alone")):
        learners = None, tuned(TAMER, how), tuned(SARSA, how)
        for lesson, scores in zip(
            TUNED, each(pressed, [None], TUNED, [how], SEEDS)[0], strict=True
        ):
            row(f"{who}, `{lesson}`, which was tuned on", told(scores[0]))
        for lesson in HELD_BACK:
            ours, *rivals = each(pressed, learners, [lesson], [how], SEEDS)[:, 0, 0]
            row(f"{who}, `{lesson}`", told(ours), "80% in 24")
            for name, scores in zip(("plain TAMER", "Sarsa"), rivals, strict=True):
                row(f"The same by {name}", told(scores))
    for lesson in HELD_BACK:
        learners = None, tuned(TAMER, PRESSING), tuned(SARSA, PRESSING)
        figure = ", ".join(presses_needed(learner, lesson) for learner in learners)
        row(f"`{lesson}`: presses needed by robotd, plain TAMER, Sarsa", figure, "half")


def show_first_lessons():
    for times, who in ((1, "presses"), (2, "praise alone")):
        left, right = ("spin-left", 45 * times), ("spin-right", 60 * times)
        for what, lessons in (("`spin-left`", [left]), ("`spin-right` after that", [left, right])):
            figure = spread(lives(lessons, bias=times - 1)[:, 0], 0.9)
            row(f"{lessons[-1][1]} s of {who}, {what}", figure, "90%")
        scores = lives([("avoid", 180 * times)], bias=times - 1, near_by="distance")
        row(f"{180 * times} s of {who}, `avoid`, near by distance", pair(scores), "80% each")


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # a life may never come near a wall
    for learner in (None, (TAMER, SETTINGS[TAMER][0])):
        pressed(learner, "shy", (1, 0), 0)  # compiles, before the workers fork
    show_driving()
    show_pressing()
    show_first_lessons()
