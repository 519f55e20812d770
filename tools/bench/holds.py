"""Random requests, stops, kills, freezes, restarts, replugs and faults, with every frame checked
against a model of when the wheels may turn. With --full, 100,000 steps in one process and 200 with
real processes. Reverses are measured by the true pose, and also searched for in the arena.
"""

import sys
from collections import Counter

from hold_search import (
    MOST_AT_A_TIME_MM,
    MOST_BLIND_MM,
    InProcess,
    Processes,
    search_arena,
    sequence,
    try_steps,
)
from table import row

SEEDS, REAL_STEPS, CYCLES = (200, 200, 3000) if "--full" in sys.argv else (10, 40, 300)
STEPS_PER_SEED = 500


def report_reverses(what, at_a_time_mm, blind_mm):
    row(f"{what}: longest reverse", f"{at_a_time_mm:.0f} mm", f"{MOST_AT_A_TIME_MM} mm")
    row(f"{what}: furthest back into unseen space", f"{blind_mm:.0f} mm", f"{MOST_BLIND_MM} mm")


def search(what, daemon_class, sequences):
    met, steps, violations, at_a_time_mm, blind_mm = Counter(), 0, 0, 0.0, 0.0
    for seed, each in enumerate(sequences):
        trial = try_steps(daemon_class, seed, each)
        for violation, step in trial.violations.items():
            print(f"{what}, seed {seed}, step {step}: {violation}", file=sys.stderr)
        met += trial.model.met
        steps += trial.steps
        violations += len(trial.violations)
        at_a_time_mm = max(at_a_time_mm, trial.floor.at_a_time_mm)
        blind_mm = max(blind_mm, trial.floor.blind_mm)
    what = f"{steps:,} steps {what}"
    row(f"{what}: holds met", ", ".join(f"{n:,} {kind}" for kind, n in met.most_common()))
    row(f"{what}: violations", str(violations), "0")
    report_reverses(what, at_a_time_mm, blind_mm)


if __name__ == "__main__":
    search("in one process", InProcess, (sequence(seed, STEPS_PER_SEED) for seed in range(SEEDS)))
    search("with real processes", Processes, [sequence(0, REAL_STEPS, restarts=6)])
    worst = search_arena(0, CYCLES)
    print(f"The worst cycles in the arena: {worst}", file=sys.stderr)
    what = f"{CYCLES:,} cycles of actions in the arena"
    report_reverses(what, worst["at_a_time_mm"][0], worst["blind_mm"][0])
