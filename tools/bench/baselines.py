"""The default agent beside a reflex, in minutes 5 to 10 of 30 lives in random furnished rooms. All
drive at the same speeds, and in the same rooms. Each figure is a median, and then the worst life.

The reflex goes straight until a reading passes a threshold or a switch closes. It then turns away
until the reading is under a second threshold, and at times for a random while more. Its four
settings are the best of a grid on other rooms, where a bump costs 2 m and a new square pays 1.
Those for the lights come from plain rooms. "Tuned again" is the best of the grid for that one row,
which a user would have to know of beforehand.

`auto` rolls into a wall on purpose after 5 minutes without a bump. Those probes are counted apart.
Squares are half a metre a side. Each change is there from the start of the life.
"""

import functools
import itertools

import numpy as np

from lives import TICK, Life, driving
from robotd.body.signals import FORWARD, LEFT, RIGHT
from robotd.learn.arrays import constant
from robotd.learn.jit import kernel
from robotd.learn.rng import seeded, uniform
from robotd_sim.worlds.arena import ArenaSettings
from robotd_sim.worlds.world import reset, step
from table import row

SEEDS, TUNING_SEEDS = range(1000, 1030), range(100, 110)
PLAIN, RANGER = "Plain rooms", "Another robot, with one range sensor"
_LONGEST_EXTRA_TICKS = 26  # half a turn
# After the threshold: the share of it that ends a turn, the chance of turning on, and for how long.
# A range is inverted, so that nearer is larger, as with a light.
_TURNS = (1, 0.6), (0, 0.3, 1), (0.3, 0.7)
_LIGHT_GRID = list(itertools.product((20, 30, 45, 70, 110, 200, 350, 450), *_TURNS))
_RANGE_GRID = list(itertools.product(1 / np.array([200, 300, 450, 650, 900]), *_TURNS))


def _darken(physics):
    segments = physics.room.segments * (1, 1, 1, 1, 0.15)
    return physics._replace(room=physics.room._replace(segments=constant(segments)))


def _stage(field, place, value):
    def change(physics):
        getattr(physics, field)[place] = value
        return physics

    return change


CHANGES = {
    PLAIN: None,
    "Dark surfaces, 15% as bright": _darken,
    "Sunlight adds 300 to each light": _stage("sunlight", slice(None), 300),
    "The front right light is dead": _stage("dead", 4, 1),
    RANGER: None,
}


def new_world(name, seed):
    world = ArenaSettings(room="random", sensors="range" if name == RANGER else "create2")
    world = world.build(seed)
    if change := CHANGES[name]:
        world = world._replace(state=world.state._replace(physics=change(world.state.physics)))
    return world


@kernel
def _reflex(arena, threshold, ends_at, chance, extra, rng, ticks):
    action, more = FORWARD, 0.0
    for now in ticks:
        readings, left, right = arena.physics.readings, arena.signals[0], arena.signals[1]
        near = leftward = 0.0
        for i in range(len(readings)):
            near = max(near, 1 / (readings[i] + 1) if arena.physics.is_range else readings[i])
            leftward += readings[i] if i < len(readings) / 2 else -readings[i]
        if left or right or near > threshold * (1.0 if action == FORWARD else ends_at):
            if action == FORWARD:
                action = RIGHT if (left - right or leftward) > 0 else LEFT
                more = (uniform(rng) < chance) * uniform(rng) * extra * _LONGEST_EXTRA_TICKS
        elif more > 0:
            more -= 1
        else:
            action = FORWARD
        totals = arena.body.totals[0]
        bumps, distance_mm = totals.bumps, totals.distance_mm
        step(arena, action)
        now.bumps, now.metres = totals.bumps - bumps, (totals.distance_mm - distance_mm) / 1000
        now.x, now.y = arena.physics.now[0].x_mm, arena.physics.now[0].y_mm


def reflex_life(name, seed, settings, dice=0):
    world = new_world(name, seed)
    reset(world.state)
    ticks = np.zeros(round(600 / world.spec.tick_s), TICK)
    _reflex(world.state, *map(float, settings), seeded(seed + dice * 10**6), ticks)
    return driving(ticks[len(ticks) // 2 :])


@functools.cache
def best_reflex(name):
    def worth(settings):
        rate, metres, squares = np.transpose([reflex_life(name, s, settings) for s in TUNING_SEEDS])
        return np.mean(metres - 2 * rate * metres + squares)

    return max(_RANGE_GRID if name == RANGER else _LIGHT_GRID, key=worth)


def agent_life(name, seed, **agent):
    """As `driving`, without the probes, and then the number of those."""
    life = Life(seed, new_world(name, seed), **agent)
    ticks, scripts = life.go(10), life.agent.core.scripts
    bumps = np.flatnonzero(ticks["bumps"])
    probes = bumps[1:][np.diff(bumps) * scripts.tick_s > scripts.probe_every_s] if not agent else []
    ticks["bumps"][probes] = 0
    return (*driving(ticks[len(ticks) // 2 :]), len(probes))


def show(what, lives):
    middle, least, most = np.median(lives, 0), lives.min(0), lives.max(0)
    figure = (
        f"{middle[0]:.3f} bumps/m ({most[0]:.3f}), {middle[1]:.0f} m ({least[1]:.0f}), "
        f"{middle[2]:.0f} squares ({least[2]:.0f})"
    )
    probes = f", {lives[:, 3].sum():.0f} probes in all" if lives[:, 3:].any() else ""
    row(what, figure + probes)


def compare(name):
    def reflex_lives(tuned_on):
        return np.array([reflex_life(name, seed, best_reflex(tuned_on)) for seed in SEEDS])

    def agent_lives(**agent):
        return np.array([agent_life(name, seed, **agent) for seed in SEEDS])

    auto, reflex = agent_lives(), reflex_lives(RANGER if name == RANGER else PLAIN)
    show(f"**{name}**: `auto`", auto)
    show("The reflex", reflex)
    if CHANGES[name]:
        show("The reflex, tuned again", reflex_lives(name))
    show("`pavlov`", agent_lives(behaviour="pavlov"))
    if name == PLAIN:
        show("`explore`, which bumps on purpose", agent_lives(behaviour="explore"))
        wide = np.sum(auto[:, 2] >= reflex[:, 2])
        row("`auto` visits as many squares as the reflex", f"{wide} of 30 lives", "27")
        again = np.array([reflex_life(name, s, best_reflex(name), dice=1) for s in SEEDS])
        wide = np.sum(again[:, 2] >= reflex[:, 2])
        row("The reflex does so against itself, with other random turns", f"{wide} of 30 lives")
    else:
        ours, its = np.median(auto[:, :2], 0), np.median(reflex[:, :2], 0)
        figure = "the reflex only spins"
        if its[1] >= 1:
            figure = "{:.2f}x its bumps, {:.2f}x its distance".format(*(ours / its))
        row("`auto` against the reflex", figure, "a fifth of its bumps, or 2x its distance")


if __name__ == "__main__":
    for name in CHANGES:
        compare(name)
