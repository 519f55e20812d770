"""Ten lives a row in the arena, in empty rooms unless it says otherwise, scored frozen.

An edit comes after 10 minutes at the first task, whose ticks are then learned from as a restart
learns from the log. A fault comes after 10 minutes too, and the reward rate 5 minutes later is
given as a share of that before it. With one wheel 30% weaker, a straight run can be only 70% as
fast. Sunlight alone would satisfy `wall`, so that row has only the other task.
"""

import numpy as np

from robotd.learn.spec import CUT
from table import row
from task_lives import TICKS_A_MINUTE, TaskLife
from task_scores import SEEDS, each, empty_room, new_life, score, spread

AVOID = {"reward": "forward_mm / 100 - 2 * bump"}
FIRST_TASKS = {
    "From blank": None,
    "After a nearer band": {"reward": "forward_mm / 100 * (400 < light_right < 2500) - 2 * bump"},
    "After `roam`": "roam",
}
FAULTS = {
    "The left wheel weakens by 30%": ("weaker", 0, 0.3),
    "The front right light dies": ("dead", 4, 1),
    "Sunlight adds 300": ("sunlight", slice(None), 300),
}


def minutes_to_follow(first, seed):
    life = new_life("wall, empty", seed)
    if FIRST_TASKS[first]:
        before = TaskLife(FIRST_TASKS[first], seed, {"room": empty_room(seed)})
        with life.agent.relearning(), life.agent.unscored():
            for _ in range(10 * TICKS_A_MINUTE):
                before.step()
                life.agent.act(*before.told)
        life.action = life.agent.tick(life.signals, 0.0, 0, CUT)
    while score("wall, empty", life) < 0.7 and life.ticks < 10 * TICKS_A_MINUTE:
        life.go(0.5)
    return life.ticks / TICKS_A_MINUTE


def recovered(task, seed):
    def rate():
        with life.frozen():
            return life.go(3)[0]["reward"].mean()

    life, shares = TaskLife(task, seed, {"room": empty_room(seed)}), []
    life.go(10)
    before = rate()
    for array, place, value in FAULTS.values():
        with life.frozen():  # which afterwards puts the life back as it was
            life.agent.freeze(False)
            getattr(life.physics, array)[place] = value
            life.go(5)
            shares.append(rate() / before)
    return shares


def long_life(name, seed):
    life = new_life(name, seed)
    scores = np.array([life.go(10) and score(name, life) for _ in range(12)])
    return scores.min(), scores.max()


new_life("wall", 0).go(0.2)  # compiles, before the workers fork
for first, minutes in zip(
    FIRST_TASKS, each(minutes_to_follow, FIRST_TASKS, SEEDS[:10]), strict=True
):
    figure = f"median {np.median(minutes):g}, worst {minutes.max():g}"
    row(f"{first}: minutes until `wall` is at 70%", figure, "half" * bool(FIRST_TASKS[first]))
wall, avoid = each(recovered, ["wall", AVOID], SEEDS[:10])
for place, fault in enumerate(FAULTS):
    row(f"{fault}: `{AVOID['reward']}`", spread(avoid[:, place], 0.9), "90%")
    if "Sunlight" not in fault:
        row("The same, for `wall`", spread(wall[:, place], 0.9), "90%")
for rooms, name in (("empty", "wall, empty"), ("furnished", "wall")):
    figure = "; ".join(f"{a:.0%} to {b:.0%}" for a, b in each(long_life, [name], SEEDS[:3])[0])
    row(
        f"Three `wall` lives of two hours in {rooms} rooms, tested every 10 minutes",
        figure,
        "within 10% of the best",
    )
