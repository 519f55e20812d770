"""A robot with only two switches, from blank, with and without the arena's camera, in 30 random
furnished rooms. Tuning used 12 others. Rendered pictures become signals in `examples/camera.py`,
and reach the agent a tick late. R² is for any bump, against the true answers, in states that do not
touch a wall. Each figure is the median life's, and then the worst's.
"""

import numpy as np

from camera_lives import any_bump_explained, camera_life
from lives import Life, bumps_per_metre
from table import row

SEEDS = range(1000, 1030)  # tuning used 100 to 111
MINUTES, GOAL = 10, 0.6


def blind_life(seed, minutes, **agent):
    return Life(seed, {"sensors": "none"}, **agent).go(minutes)


def during(lives, start, end):
    return [ticks[len(ticks) * start // MINUTES : len(ticks) * end // MINUTES] for ticks in lives]


def spread(figures, worst):
    return f"{np.median(figures):.2f}, worst {worst(figures):.2f}"


if __name__ == "__main__":
    for name, live in (("With the camera", camera_life), ("Without", blind_life)):
        lives = [live(seed, MINUTES, behaviour="explore") for seed in SEEDS]
        early = [*map(any_bump_explained, during(lives, 2, 5))]
        row(f"{name}, `explore`: R², minutes 2-5", spread(early, min))
        late = np.array([*map(any_bump_explained, during(lives, 7, 10))])
        figure = f"{spread(late, min)}; {(late >= GOAL).sum()} of {len(late)} reach {GOAL}"
        row(f"{name}, `explore`: R², minutes 7-10", figure, f"{GOAL:.2f}" * (live is camera_life))
        lives = during([live(seed, MINUTES) for seed in SEEDS], 5, 10)
        bumps, metres = [*map(bumps_per_metre, lives)], [ticks["metres"].sum() for ticks in lives]
        row(f"{name}, `auto`: bumps per metre, minutes 5-10", spread(bumps, max))
        row(f"{name}, `auto`: metres, minutes 5-10", spread(metres, min))
