"""From an experiment's file and a robot to a trial: its conditions, and the order of its lives."""

import contextlib
import copy
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robotd.body.description import is_wheelless
from robotd.daemon.outside import Outside
from robotd.daemon.settings import DaemonSettings
from robotd.daemon.startup import UNATTENDED, serial_world
from robotd.errors import SettingsError
from robotd.robots.holds import MANUAL, Holds
from robotd.robots.supervisor import BatterySettings
from robotd.settings import Table, check
from robotd_sim.runner.experiment import Experiment, Venue, plan, point_edges
from robotd_sim.runner.results import ROBOT, TEST, Results
from robotd_sim.worlds.arena import ArenaSettings

# The daemon's settings that a trial takes, from its own file or from a settings file.
_DAEMON_KEYS = {"robot", "task", "signals", "pub", "ctl", "keys", "encrypt_pub"}
_DAEMON_KEYS |= {"log_cap_mb", "tail_s"}
# The arena's settings that hold for a robot too. The rest describe what is simulated.
_BODY_KEYS = ("actions", "reward", "tick_frames", "top_speed_mm_s", "ranges", "groups")
# These may change while a trial is under way.
_PASSING_KEYS = {"port", "baud", *BatterySettings.model_fields}
_TEST_SHARE = 0.2  # of the budget, unless `test` is given


class Trial(NamedTuple):
    lives: Results
    tests: Results | None
    daemon: DaemonSettings

    def order(self) -> list[tuple[int, int]]:
        """Each life's condition and run. A round has one life of each condition.

        Even rounds are shuffled, and each odd one goes backwards through the last. So a steady
        drift, such as a battery's, cancels in two rounds, and a periodic one keeps step with none.
        """
        rng, count, order = np.random.default_rng(self.lives.seed), len(self.lives.conditions), []
        conditions: list[int] = []
        for run in range(self.lives.runs):
            conditions = conditions[::-1] if run % 2 else rng.permutation(count).tolist()
            order += [(condition, run) for condition in conditions]
        return order


def plan_trial(table: Table, config: Table, name: str, folder: Path) -> Trial:
    """`table` is the experiment's, over `config`, the daemon's. The robot is opened, not moved."""
    table = copy.deepcopy(table)
    own = {key: table.pop(key) for key in _DAEMON_KEYS & table.keys()}
    check(DaemonSettings, config)
    shared = {key: config[key] for key in _DAEMON_KEYS & config.keys()}
    if isinstance(own.get("robot"), dict):
        own["robot"] = shared.get("robot", {}) | own["robot"]
    daemon = check(DaemonSettings, shared | own)
    daemon = daemon.model_copy(update={"robot": UNATTENDED | (daemon.robot or {})})
    if "worlds" not in table:
        table.setdefault("world", {})
    experiment = check(Experiment, table)
    for where, world in (experiment.worlds or {"": experiment.world or {}}).items():
        if world.get("kind", ROBOT) not in ("arena", ROBOT):
            raise SettingsError(
                f"a robot cannot stand in for the world {world['kind']!r}. `robotd sim` runs it."
            )
        (table["worlds"][where] if where else table["world"])["kind"] = "arena"

    venues: dict[str, Venue] = {}

    def venue(world: Table, where: str) -> Venue:
        if (key := repr(world)) not in venues:
            venues[key] = _on_robot(check(ArenaSettings, world, where), daemon, experiment)
        return venues[key]

    lives = plan(table, name, folder, venue)
    if len({repr(each.settings) for each in venues.values()}) < len(venues):
        raise SettingsError(
            "two of the worlds differ only in what is simulated, such as the room. Keep one."
        )
    if any(each.agent_settings.get("behaviour") == MANUAL for each in lives.conditions):
        raise SettingsError("an agent in `manual` would never move. Choose another behaviour.")
    test = _test_length(experiment)
    if not test:
        return Trial(lives, None, daemon)
    edges = point_edges(test, experiment.points)
    return Trial(
        lives, lives._replace(folder=folder / TEST, name=f"{name}, frozen", edges=edges), daemon
    )


def _test_length(experiment: Experiment) -> int:
    usual = max(round(_TEST_SHARE * (experiment.steps or experiment.episodes or 0)), 1)
    return usual if experiment.test is None else experiment.test


def _on_robot(arena: ArenaSettings, daemon: DaemonSettings, experiment: Experiment) -> Venue:
    task = arena.task or daemon.task
    if arena.teacher.lessons:
        raise SettingsError("the scripted teacher needs the arena. Take it out of a trial.")
    if experiment.episodes and not (task and task.cutoff_s):
        raise SettingsError(
            "on a robot, a budget in episodes needs a task with `cutoff_s`, or it might never end."
        )
    body = arena.model_dump(mode="json", include={*_BODY_KEYS} & arena.model_fields_set)
    place, open_robot = serial_world((daemon.robot or {}) | body, task)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(open_robot(Holds(Path(folder)))) as robot,
    ):
        spec = Outside(daemon.signals).added_to(robot.spec)
    settings = {
        "kind": ROBOT,
        "robot": {key: value for key, value in place.items() if key not in _PASSING_KEYS},
        "signals": {name: list(bounds) for name, bounds in daemon.signals.items()},
        "task": task.model_dump(mode="json") if task else None,
        "tick_s": spec.tick_s,
        "test": _test_length(experiment),
    }
    measures = ["reward"] if is_wheelless(spec) else ["reward", "bumps", "distance_m"]
    if task and task.success:
        measures.append("success")
    spec = spec._replace(episodic=bool(task and task.episodic))
    return Venue(settings, spec, tuple(measures), task)
