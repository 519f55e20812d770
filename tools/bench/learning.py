"""The robot agent in the arena, from blank, with default settings. Each figure is a median of 30
seeds, in random furnished rooms unless it says otherwise. Tuning used other rooms and seeds. R² is
against the true answers, for left, right and both, in states that do not touch a wall.
"""

import itertools
import sys
import time

import numpy as np

from lives import Life, driving, explained, just_after_walls
from robotd.learn.spec import GOES_ON
from table import row

SEEDS = range(1000, 1030)  # tuning used 100 to 319
GOAL = (0.8, 0.8, 0.6)


def three(figures):
    return ", ".join(f"{figure:.2f}" for figure in np.median(figures, axis=0))


def between(life, start, end):
    life.go(start)
    return life.go(end - start)


def show_driving(what, results, target=""):
    bumps, metres, squares = np.median(results, axis=0)
    row(what, f"{bumps:.3f} bumps/m, {metres:.1f} m, {squares:.0f} half-metre squares", target)


def late(seeds=SEEDS, world=None, **agent):
    return [driving(between(Life(seed, world, **agent), 5, 10)) for seed in seeds]


def early_answers(world=None, minutes=(2, 5), seeds=SEEDS, **agent):
    lives = (Life(seed, world, behaviour="explore", **agent) for seed in seeds)
    return [explained(between(life, *minutes)) for life in lives]


def best_early_td(minutes):
    """Plain TD(λ), with the step size and λ that do best in just these minutes."""

    def scores(predictor, seeds):
        return early_answers(None, minutes, seeds, replay=0, predictor=predictor)

    grid = itertools.product((0.025, 0.05, 0.1, 0.2, 0.4), (0.0, 0.4, 0.7, 0.9))
    tables = [{"alpha": alpha, "lambda": trace} for alpha, trace in grid]
    best = max(tables, key=lambda table: np.median(scores(table, range(100, 120)), 0).sum())
    what = f"Plain TD({best['lambda']}) on the same features, α = {best['alpha']}, tuned for these"
    row(what, three(scores(best, SEEDS)))


def plain_td(seeds, alpha, minutes):
    """[3-minute stretch from minute 2, question]: median R² of TD(λ) without replay."""
    scores = []
    for seed in seeds:
        life = Life(seed, behaviour="explore", replay=0, predictor={"alpha": alpha})
        life.go(2)
        scores.append([explained(life.go(3)) for _ in range(2, minutes, 3)])
    return np.median(scores, axis=0)


def against_plain_td():
    def shortfall(alpha):
        return np.maximum(GOAL - plain_td(range(100, 115), alpha, 32), 0).max(1).mean()

    alpha = min((0.025, 0.05, 0.1, 0.2, 0.4), key=shortfall)
    scores = plain_td(SEEDS, alpha, 122)
    reached = np.nonzero((scores >= GOAL).all(1))[0]
    minute = 5 + 3 * reached[0] if len(reached) else None
    figure = f"by minute {minute}: {minute / 5:.1f}x" if minute else "not in 2 hours: over 24x"
    what = f"Plain TD(0.9), α = {alpha}, tuned to get there soonest: reaches 0.80, 0.80, 0.60"
    row(what, figure, "5x the robot time")


def after_hours(hours, seeds):
    control, own, tested = [], [], []
    for seed in seeds:
        life = Life(seed)
        ticks = between(life, 60 * hours, 60 * hours + 5)
        control.append(driving(ticks))
        own.append(explained(ticks))
        life.agent.set_behaviour("explore")
        tested.append(explained(life.go(3)))
    show_driving(f"`auto` after {hours} hours, {len(seeds)} seeds", control, "as in minutes 5-10")
    row("The same: R² in 3 minutes of `explore` that follow", three(tested), "0.80, 0.80, 0.60")
    row("The same: R² while it keeps clear of walls", three(own))


def speed():
    life = Life(0)
    life.go(30)
    start = time.perf_counter()
    life.go(30)
    row(
        "Arena and default agent", f"{1800 / (time.perf_counter() - start):,.0f}x real time", "500x"
    )
    times = []
    for _ in range(20_000):
        start = time.perf_counter()
        life.agent.tick(life.world.state.signals, 0.0, 0, GOES_ON)
        times.append(time.perf_counter() - start)
    row("Default agent's tick from Python, p99", f"{np.quantile(times, 0.99) * 1e3:.2f} ms", "1 ms")


def other_robots():
    blind = {"room": "pen", "sensors": "none"}
    after = [just_after_walls(between(Life(s, blind, behaviour="explore"), 7, 10)) for s in SEEDS]
    what = "Bump switches only, pen: R² in the 2 s after a wall, minutes 7-10"
    row(what, three([explained(ticks) for ticks in after]), "0.50")
    for name, world, target in (
        ("Bump switches only, pen", blind, "under `explore`'s"),
        ("Create 1, pen", {"room": "pen", "sensors": "create1"}, ""),
        ("One range sensor", {"sensors": "range"}, "a third of `explore`'s"),
    ):
        show_driving(f"{name}: `explore`, minutes 5-10", late(world=world, behaviour="explore"))
        show_driving(f"{name}: `auto`, minutes 5-10", late(world=world), target)


if __name__ == "__main__":
    full = "--full" in sys.argv
    for minutes in ((1, 2), (2, 5)):
        scores = early_answers(minutes=minutes)
        figure = f"{three(scores)}; the worst tenth under {three([np.quantile(scores, 0.1, 0)])}"
        row(
            "`explore`: R² left, right, both, minutes {}-{}".format(*minutes), figure, three([GOAL])
        )
        best_early_td(minutes)
    for both_deg in (10, 30):
        figures = three(early_answers({"both_deg": both_deg}))
        row(f"`explore`, minutes 2-5, if both switches close within ±{both_deg}°", figures)
    if full:
        against_plain_td()
    first = [driving(between(Life(seed), 2, 5)) for seed in SEEDS]
    show_driving("`auto`, minutes 2-5, probes included", first)
    show_driving("`auto`, minutes 5-10", late(), "a tenth of `explore`'s bumps, as many metres")
    show_driving("`learn`, minutes 5-10", late(behaviour="learn"))
    flinching = [driving(between(Life(seed, behaviour="pavlov"), 2, 5)) for seed in SEEDS]
    show_driving("`pavlov`, minutes 2-5", flinching, "a fifth of `explore`'s bumps")
    after_hours(8, SEEDS if full else SEEDS[:3])
    other_robots()
    speed()
