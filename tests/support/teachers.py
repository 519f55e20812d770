"""Lives with a scripted teacher, for tests and benchmarks."""

import numpy as np

from lives import Life
from robotd.body.signals import FORWARD

# The model of the teacher, and its rivals, were tuned on the first four alone.
TUNED = ("avoid", "follow-right", "turn-away", "shy")
HELD_BACK = ("follow-left", "bold", "long-way", "bounce")
MASH_S = 20


def taught(seed, lessons, behaviour="teach", **teacher):
    """A life whose teacher has just left. `avoid` is by light, unless it says otherwise."""
    world = {"teacher": {"lessons": lessons, "near_by": "light", **teacher}}
    life = Life(seed, world, behaviour=behaviour)
    life.go(sum(seconds for _, seconds in lessons) / 60)
    return life


def shares(ticks):
    """How often the lesson was followed: in all, where it wants forward, and where it does not."""
    scored = ticks[~np.isnan(ticks["followed"])]
    parts = scored, scored[scored["wanted"] == FORWARD], scored[scored["wanted"] != FORWARD]
    return [part["followed"].mean() if len(part) else np.nan for part in parts]


def mashing(seed, tick_s):
    """For each tick of MASH_S, a random key's action, or None where no key is held."""
    rng, actions = np.random.default_rng(seed), []
    while len(actions) * tick_s < MASH_S:
        action = None if rng.random() < 0.15 else int(rng.integers(5))
        actions += [action] * round(rng.uniform(0.2, 0.9) / tick_s)
    return actions
