"""Presses that were not meant as a lesson, and actions that safety may refuse. Each figure is of 30
seeds that were not tuned on, in random furnished rooms. A pressed life is compared with the same
seed's unpressed life. A lesson survives if it is followed at least four fifths as often as in that
life, over two minutes. A life is trapped if it stays at one spot on a wall for 30 s of its first
ten minutes, even if it turns there. Refusals, metres and reward are of minutes 5 to 10.
"""

import itertools

import numpy as np

from stray_presses import (
    LESSONS,
    STRAYS,
    TILE_CODED,
    TRAPPED_S,
    VEERS,
    change_of_mind,
    distance_kept,
    lesson_kept,
    with_actions,
)
from table import row

SEEDS = range(1000, 1030)  # tuning used 100 to 319


def spread(shares):
    return f"median {np.median(shares):.0%}, worst {np.min(shares):.0%}"


def show_presses(seeds):
    for behaviour, start_min, at_bumps in (
        ("auto", 0.2, True),
        ("auto", 2, False),
        ("auto", 6, True),
        ("auto", 6, False),
        ("learn", 0.2, True),
    ):
        kept = []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            mixed = rng.choice([-1, 1], rng.integers(1, 7))
            for presses in ([-1], [-1] * 6, [1] * 6, mixed):
                kept.append(distance_kept(seed, behaviour, start_min, presses, at_bumps))
        when = f"{'at bumps' if at_bumps else 'at random'} from minute {start_min}"
        what = f"`{behaviour}`, 1 to 6 presses {when}: distance kept in {len(kept)} lives"
        row(what, spread(kept), "70% in every life")


def show_lessons(seeds):
    for (lesson, teacher), (name, strays) in itertools.product(LESSONS.items(), STRAYS.items()):
        kept = np.array([lesson_kept(seed, teacher, strays) for seed in seeds])
        figure = f"survives in {(kept >= 0.8).sum()}; {spread(kept)}"
        row(f"Three minutes of {lesson}, then {name}", figure, "29 of 30")
    for lesson, teacher in LESSONS.items():
        other = "spin right" if lesson == "spin left" else "spin left"
        new, old = np.transpose(
            [change_of_mind(s, teacher, other.replace(" ", "-")) for s in seeds]
        )
        row(f"Three minutes of {lesson}, then 60 s of {other}: followed", spread(new), "90%")
        row("The same: the backup follows the old lesson", spread(old))


def show_veers(seeds):
    agents = {name: {"behaviour": name} for name in ("auto", "learn")}
    for name, agent in (agents | {kind: {"kind": kind} for kind in TILE_CODED}).items():
        for world, label, target in ((VEERS, "with two veers", "0 trapped"), ({}, "without", "")):
            lives = [with_actions(seed, world, **agent) for seed in seeds]
            stands_s, refused, metres, rewards = np.transpose(lives)
            figure = (
                f"{(stands_s >= TRAPPED_S).sum()} trapped, longest {stands_s.max():.0f} s; "
                f"at most {refused.max():.0%} refused; "
                f"{np.median(metres):.0f} m, worst {metres.min():.0f}; "
                f"reward {np.median(rewards):.0f}, worst {rewards.min():.0f}"
            )
            row(f"`{name}` {label}", figure, target)


if __name__ == "__main__":
    show_presses(SEEDS)
    show_lessons(SEEDS)
    show_veers(SEEDS)
