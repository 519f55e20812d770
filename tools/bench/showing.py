"""The [scripted teacher](teaching.md#the-scripted-teacher) in tasks, in 30 rooms not tuned on.
It lets go during resets, so its 2 minutes of driving `dock` take about 4 of robot time. Each share
docked is of 30 frozen episodes, and a life's time is that of the first test in which 90% dock.
Plain imitation is the same actor, fitted to the same driving, with no critic.

Mashing is 20 s of random keys, on a robot that has learned for 5 minutes. Its reward, or the share
of its lesson that it follows, is compared with the unmashed life's, over the two minutes centred
five minutes later.
"""

import numpy as np

from lives import Life
from table import row
from task_lives import TaskLife
from task_scores import SEEDS, each, new_life, score, spread
from teachers import mashing, shares, taught

MINUTES = (4, 5, 6, 8, 10, 12, 16, 20)
DRIVING = {"teacher": {"lessons": [("dock", 120)], "by": "driving"}}
SLOWLY = {"lessons": [(("-70 if brightest > 100 else 60", "70"), 120)], "by": "driving"}


def docking(world, seed):
    life = TaskLife("dock", seed, world)
    return [life.go(minutes) and score("dock", life) for minutes in np.diff(MINUTES, prepend=0)]


def imitating(seed):
    life = TaskLife("dock", seed, DRIVING, {"controller": {"rewarded": False}})
    _, episodes = life.go(4)
    driven = np.mean([episode["success"] for episode in episodes[:-1]])
    life.go(1)
    return driven, score("dock", life)


def outgrowing(seed):
    life = TaskLife("mover", seed, {"teacher": SLOWLY})
    reward = life.go(2)[0]["reward"].mean()
    life.go(8)
    with life.frozen():
        return life.go(3)[0]["reward"].mean() / reward


def pressed(task, lesson, seconds, seed):
    life = TaskLife(task, seed, {"room": "random", "teacher": {"lessons": [(lesson, seconds)]}})
    life.go(seconds / 60 + 0.5)
    if "reward" in task:
        return np.mean(life.go(1)[0]["turn_deg"] < 0)
    return np.nanmean([life.step() and life.arena.teacher.now[0].followed for _ in range(640)])


def mashed_task(name, seed):
    life, rewards = new_life(name, seed), []
    life.go(5)
    for mashes in (True, False):
        with life.aside():
            for action in mashing(seed, life.spec.tick_s):
                life.step(action if mashes else None, mashes and action is not None)
            life.go(4)
            rewards.append(life.go(2)[0]["reward"].mean())
    return rewards


def mashed(behaviour, seed):
    scores = []
    for mashes in (True, False):
        if behaviour == "teach":
            life = taught(seed, [("avoid", 90)], by="driving")
        else:
            life = Life(seed)
            life.go(5)
        life.agent.set_behaviour(behaviour)
        for action in mashing(seed, life.world.spec.tick_s):
            life.drive(action if mashes else None)
        life.agent.set_behaviour("teach" if behaviour == "teach" else "auto")
        life.go(4)
        ticks = life.go(2)
        scores.append(shares(ticks)[0] if behaviour == "teach" else ticks["reward"].mean())
    return scores


def show_cost(what, scores):
    """Two lives part by chance too, so the ratio of their means is the figure."""
    after, without = scores.T
    figure = f"{after.mean() / without.mean():.0%}; by life, {spread(after / without, 0)}"
    row(f"Mashing {what}: kept", figure, "90%")


def show_docking():
    alone, shown = each(docking, [{}, DRIVING], SEEDS)
    for who, scores in (("alone", alone), ("after 2 minutes of driving", shown)):
        took = np.where((scores >= 0.9).any(1), np.take(MINUTES, (scores >= 0.9).argmax(1)), np.inf)
        figure = f"median {np.median(took):g}; not by 20 in {np.isinf(took).sum()} lives"
        row(f"`dock` {who}: minutes to 90%", figure, "half" * (scores is shown))
        for minutes in (5, 10, 20):
            row(
                f"The same: docked at minute {minutes}",
                spread(scores[:, MINUTES.index(minutes)], 0.9),
            )
    driven, imitated = each(imitating, SEEDS).T
    row("Plain imitation: docked at minute 5", spread(imitated, 0.9), "less")
    row("The teacher's own driving: docked", spread(driven, 0.9))


if __name__ == "__main__":
    new_life("wall", 0).go(0.2)  # compiles, before the workers fork
    Life(0).go(0.1)
    show_docking()
    figure = spread(each(outgrowing, SEEDS[:10]), 0)
    row("`mover` after 2 minutes of slow driving: of that reward, at minute 10 (10 lives)", figure)
    for lesson, seconds in (("spin-left", 90), (("60", "180"), 120), ("turn-away", 240)):
        scores = each(pressed, [{"name": "taught"}], [lesson], [seconds], SEEDS)[0, 0, 0]
        what = f"`{lesson}`" if isinstance(lesson, str) else "an arc of 60 and 180 mm/s"
        row(f"No reward, {seconds} s of presses, {what}: followed", spread(scores, 0.8))
    scores = each(pressed, [{"reward": "abs(turn_deg)"}], ["spin-right"], [150], SEEDS)[0, 0, 0]
    row("A reward for turning either way, 150 s of presses for right: right", spread(scores, 0.8))
    for name in ("wall, empty", "mover"):
        show_cost(f"in `{name.partition(',')[0]}`", each(mashed_task, [name], SEEDS)[0])
    for behaviour in ("auto", "manual", "teach"):
        show_cost(f"in `{behaviour}`, with no task", each(mashed, [behaviour], SEEDS)[0])
