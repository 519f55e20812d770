"""A trial's lives, in order. All that it knows of its progress is in its folder.

experiment.json, runs.csv, data/   as for an experiment
test/                              the same, of the frozen tests
lives/CONDITION-RUN/               each life's state folder
robot/                             the holds, which pass from life to life
"""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from robotd.errors import UserError
from robotd_sim.runner.folder import Folder
from robotd_sim.runner.pool import seeded
from robotd_sim.runner.results import SEED_COLUMNS, Results
from robotd_sim.trial.life import PlannedLife, live, say
from robotd_sim.trial.plan import Trial
from robotd_sim.trial.scores import Scores

_MOST_CRASHES = 3  # in a row, with no step between them


def run_trial(trial: Trial) -> Results:
    """Live the lives that the trial's folder lacks. One that was begun is carried on."""
    lives, tests = trial.lives, trial.tests
    folder = Folder(lives, durable=True)
    holds_folder = lives.folder / "robot"
    with _claimed(holds_folder):
        test_folder = Folder(tests, durable=True) if tests else None
        budget, test = lives.edges[-1], tests.edges[-1] if tests else 0
        order, count = trial.order(), len(lives.conditions)
        finished = {(i, run) for i in range(count) for run in lives.scores(i)[0]["run"].tolist()}
        missing = [each for each in order if each not in finished]
        while missing:
            unit_s = _unit_s(lives)
            index, run = missing.pop(0)
            condition, seeds = lives.conditions[index], seeded(lives, index, np.array([run]))
            life = PlannedLife(
                f"Life {len(order) - len(missing)} of {len(order)}, {condition.label}",
                condition,
                int(seeds["agent_seed"][0]),
                trial.daemon.model_copy(update={"state_dir": _state_dir(lives, index, run)}),
                holds_folder,
                Scores(lives.unit, budget, test),
                unit_s[index],
                (budget + test) * sum(unit_s[later] for later, _ in missing),
            )
            _live_to_the_end(life, _state_dir(lives, index, run))
            # The life counts as finished once the last of these is written.
            for each in filter(None, (test_folder, folder)):
                scored = life.scores.run(condition, each.results.edges, each is test_folder)
                for key in SEED_COLUMNS:
                    scored.table[key] = seeds[key]
                scored.episodes["run"] = run
                each.add(index, scored)
                each.close()
    return folder.results


def _state_dir(lives: Results, index: int, run: int) -> Path:
    return lives.folder / "lives" / f"{index}-{run}"


def _live_to_the_end(life: PlannedLife, state_dir: Path) -> None:
    scores, crashes = life.scores, 0
    scores.read(state_dir)
    while not scores.complete:
        steps, finished = scores.steps, live(life)
        scores.read(state_dir)
        if finished and not scores.complete:
            raise UserError(
                f"the log in {state_dir} lacks some of the life, which cannot be scored. Make room "
                "on the disk or raise log_cap_mb, delete that folder, and run the trial again."
            )
        if not finished:
            crashes = 1 if scores.steps > steps else crashes + 1
            if crashes == _MOST_CRASHES:
                raise UserError(f"{life.title}, has crashed {crashes} times at one step.")
            say(f"The daemon crashed. The life carries on from step {scores.steps:,}.")
    if scores.diverged:
        say(f"{life.title}: the learner diverged, which ends its life.")


def _unit_s(lives: Results) -> list[float]:
    """The robot time that each condition takes for a step or an episode, as far as is known."""
    times = []
    for index, condition in enumerate(lives.conditions):
        world = condition.world_settings
        if lives.unit == "steps":
            times.append(world["tick_s"])
        elif episodes := (table := lives.scores(index)[0])["episodes"].sum():
            times.append(float(world["tick_s"] * table["steps"].sum() / episodes))
        else:
            times.append(world["task"]["cutoff_s"])
    return times


@contextlib.contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # which no life's process inherits
        except BlockingIOError:
            raise UserError(f"another trial is running in {folder.parent}.") from None
        yield
