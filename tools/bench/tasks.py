"""From blank in the arena, with one set of defaults, and then frozen. Robot time includes resets.
Defaults, the shipped rewards and the scripts were tuned on other rooms and seeds. A row is met when
27 of 30 lives meet it.

The frozen tests are 5 episodes of `mover`, 30 of `dock` or Pendulum, 5 minutes of `wall`, 10 of
`roam` and 2 of the rest. "Along the wall" is rolling at over 50 mm/s with the right light in the
reward's band. The lamp changes sign every 3 to 8 s, and the next 0.75 s is not scored. The three
rewards at the end were written after the defaults were fixed.
"""

import tempfile

import numpy as np

import robotd_sim
from table import row
from task_lives import TaskLife, flipping, settled
from task_scores import SEEDS, Pendulum, best_script, each, new_life, score, script_score, spread

WITH_PREDICTIONS = ["bump_left", "bump_right", "lights"] + [
    f"prediction.bump_{side}" for side in ("left", "right", "any")
]
MORE = {
    "Face a wall from a set distance": (
        "-abs(log((light_center_left + 1) / 400))",
        lambda t: (t["light_center_left"] > 200) & (t["light_center_left"] < 800),
    ),
    "Go while the lamp is lit, and stand while it is not": (
        "(forward_mm if lamp > 0 else -abs(forward_mm) - abs(turn_deg)) / 100 - bump",
        lambda t: np.where(t["lamp"] > 0, t["forward_mm"] > 4.7, abs(t["forward_mm"]) < 4.7)[
            settled(t["lamp"])
        ],
    ),
    "Circle at 5° and 10 mm a tick": (
        "-abs(turn_deg - 5) - abs(forward_mm - 10) / 2",
        lambda t: (abs(t["turn_deg"] - 5) < 1.5) & (abs(t["forward_mm"] - 10) < 3),
    ),
}


def learned(name, minutes, inputs, seed):
    life = new_life(name, seed, {"controller_inputs": inputs})
    life.go(minutes)
    return score(name, life)


def lives(name, minutes, inputs=None):
    return each(learned, [name], [minutes], [inputs], SEEDS)[0, 0, 0]


def scripts(name):
    return each(script_score, [name], [best_script(name)], SEEDS)[0, 0]


def pendulum(seed):
    life = Pendulum(seed)
    life.go(3000)
    return life.score()


def another(name, seed):
    reward, right = MORE[name]
    lamp = flipping(seed) if "lamp" in reward else None
    life = TaskLife({"reward": reward}, seed, {"room": "random"}, lamp=lamp)
    life.go(5)
    with life.frozen():
        return right(life.go(2)[0]).mean()


new_life("wall", 0).go(0.2)  # compiles, before the workers fork
best = scripts("mover")
row("`mover`, 5 minutes: of the best script's return", spread(lives("mover", 5) / best, 0.9), "90%")
figure = spread(lives("mover", 5, WITH_PREDICTIONS) / best, 0.9)
row("The same, with the bump predictions as inputs too", figure)
row("`wall`, 10 minutes, empty rooms: along the wall", spread(lives("wall, empty", 10), 0.7), "70%")
row("The same, in furnished rooms", spread(lives("wall", 10), 0.7), "70%")
row("There, with the bump predictions too", spread(lives("wall", 10, WITH_PREDICTIONS), 0.7))
row("There, the best wall-following script", spread(scripts("wall"), 0.7))
row("`dock`, 20 minutes: starts that dock", spread(lives("dock", 20), 0.9), "90%")

ours, reflex = lives("roam", 10), scripts("roam")
for who, (metres, squares, bumps) in (
    ("`roam`, 10 minutes", ours.T),
    ("The best reflex", reflex.T),
):
    figure = f"{spread(metres, 0, '.0f')}; {spread(squares, 0, '.0f')}; "
    row(
        f"{who}: metres; squares; bumps",
        f"{figure}median {np.median(bumps):g}, worst {max(bumps):g}",
    )
matched = (ours - reflex) * (1, 1, -1) >= 0
figure = f"{', '.join(map(str, matched.sum(0)))}; {matched.all(1).sum()} of {len(SEEDS)} lives"
row("`roam` matches the reflex in its room: in each; in all three", figure, "all three")

row("Spin as a lamp says, 3 minutes: right", spread(lives("spin", 3), 0.95), "95%")
row("Pendulum-v1, 3,000 steps: mean return", spread(each(pendulum, SEEDS), -200, ".0f"), "-200")
with tempfile.TemporaryDirectory() as folder:
    experiment = {"runs": len(SEEDS), "steps": 4000, "seed": 1000}
    experiment |= {"world": {"kind": "gym:Pendulum-v1"}, "agents": {"a": {"kind": "actor-critic"}}}
    finals = robotd_sim.run(experiment, folder).read(0).table["auc_final"]
row("Pendulum-v1, 4,000 steps, exploring: mean `auc_final`", f"{finals.mean():.0f}", "-220")
for name, shares in zip(MORE, each(another, MORE, SEEDS), strict=True):
    row(f"{name}, 5 minutes: right", spread(shares, 0))
