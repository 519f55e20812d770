"""From an experiment's file to its conditions: every agent in every world, with lists swept."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from robotd import __version__
from robotd.agent.kinds import agent_kinds, agent_settings
from robotd.agent.task.settings import TaskSettings, doing
from robotd.errors import SettingsError
from robotd.learn.spec import Spec
from robotd.settings import Settings, Table, check, suggest
from robotd_sim.runner.results import Condition, Results
from robotd_sim.runner.sources import digest
from robotd_sim.runner.sweep import Sweep, sweep
from robotd_sim.worlds.kinds import world_kinds, world_settings

MAX_CONDITIONS = 10_000
MAX_RUNS = 10_000_000
MAX_CONDITION_BYTES = 200_000_000
MAX_BYTES = 20_000_000_000
_POINT_BYTES = 4

Seeds = Literal["both", "world", "agent", "none"]


class Experiment(Settings):
    description: str = ""
    runs: int = Field(250, ge=1)
    steps: int | None = Field(None, ge=1, le=10**12)
    episodes: int | None = Field(None, ge=1, le=10**6)
    test: int | None = Field(None, ge=0, le=10**6)  # steps or episodes, of a trial's frozen test
    seed: int = Field(0, ge=0)
    seeds: Seeds | list[Seeds] = "both"
    points: int = Field(100, ge=1, le=100_000)
    measure: str | None = None
    world: Table | None = None
    worlds: dict[str, Table] = Field({})
    agents: dict[str, Table] = Field(min_length=1)

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if (self.steps is None) == (self.episodes is None):
            raise ValueError("give a run's budget as either `steps` or `episodes`.")
        if (self.world is None) == (not self.worlds):
            raise ValueError("give either one [world] table or [worlds.NAME] tables.")
        return self


class _Placing(Settings):
    """The keys of an agent's table that belong to the experiment."""

    seeds: Seeds = "both"
    worlds: list[str] = Field([])


class Venue(NamedTuple):
    """What a plan needs to know of one simulated world, or of a robot."""

    settings: Table  # with its `kind`, and every default
    spec: Spec
    measures: tuple[str, ...]  # besides the return
    task: TaskSettings | None


def _simulated(table: Table, where: str) -> Venue:
    settings = world_settings(table, where)
    world, task = settings.build(0), getattr(settings, "task", None)
    return Venue(settings.model_dump(mode="json", by_alias=True), world.spec, world.measures, task)


def plan(
    table: Table, name: str, folder: Path, venue: Callable[[Table, str], Venue] = _simulated
) -> Results:
    """What `folder` will hold. Every agent is built once, so that no bad setting waits its turn."""
    experiment = check(Experiment, table)
    budget = experiment.steps or experiment.episodes or 0
    edges = point_edges(budget, experiment.points)
    points = len(edges) - 1
    pairs = list(_pairs(experiment))
    count = sum(world.size * agent.size for world, agent in pairs)
    if count > MAX_CONDITIONS or count * experiment.runs > MAX_RUNS:
        raise SettingsError(
            f"the sweep has {count:,} settings and {count * experiment.runs:,} runs. "
            f"The limits are {MAX_CONDITIONS:,} and {MAX_RUNS:,}: sweep fewer values, or split it."
        )
    conditions = [each for pair in pairs for each in _conditions(experiment, *pair, venue)]
    curve_bytes = experiment.runs * points * _POINT_BYTES
    sizes = [len(condition.measures) * curve_bytes for condition in conditions]
    if max(sizes) > MAX_CONDITION_BYTES or sum(sizes) > MAX_BYTES:
        raise SettingsError(
            f"the curves would take {sum(sizes) / 1e6:,.0f} MB, and {max(sizes) / 1e6:,.0f} MB for "
            f"one setting. The limits are {MAX_BYTES // 10**6:,} and "
            f"{MAX_CONDITION_BYTES // 10**6}: lower `points` or `runs`."
        )
    return Results(
        folder,
        name,
        experiment.description,
        __version__,
        experiment.seed,
        experiment.runs,
        "steps" if experiment.steps else "episodes",
        edges,
        conditions,
        digest(conditions),
    )


def point_edges(budget: int, points: int) -> list[int]:
    points = min(points, budget)
    return [budget * point // points for point in range(points + 1)]


def _pairs(experiment: Experiment) -> Iterator[tuple[Sweep, Sweep]]:
    worlds = [
        sweep(name, f"worlds.{name}", table, world_kinds)
        for name, table in experiment.worlds.items()
    ] or [sweep("", "world", experiment.world or {}, world_kinds)]
    for name, table in experiment.agents.items():
        where, table = f"agents.{name}", {"seeds": experiment.seeds} | table
        only = check(_Placing, {"worlds": table.pop("worlds", [])}, where).worlds
        for unknown in set(only) - set(experiment.worlds):
            hint = suggest(unknown, experiment.worlds)
            raise SettingsError(f"{where}.worlds: there is no [worlds.{unknown}]. {hint}")
        agent = sweep(name, where, table, agent_kinds)
        yield from ((world, agent) for world in worlds if world.name in only or not only)


def _conditions(
    experiment: Experiment, worlds: Sweep, agents: Sweep, venue: Callable[[Table, str], Venue]
) -> Iterator[Condition]:
    for world_table, world_swept in worlds.tables():
        world = venue(world_table, worlds.where)
        kind = world.settings["kind"]
        if experiment.episodes and not world.spec.episodic:
            raise SettingsError(f"{kind} has no episodes. Give the budget in `steps`.")
        measures = ["return", *world.measures] if world.spec.episodic else [*world.measures]
        measure = experiment.measure or measures[0]
        if measure not in measures:
            hint = suggest(measure, measures)
            raise SettingsError(f"{kind} has no measure {measure!r}. {hint}")
        for agent_table, swept in agents.tables():
            seeds = check(_Placing, {"seeds": agent_table.pop("seeds")}, agents.where).seeds
            agent = agent_settings(doing(world.task, agent_table), agents.where)
            try:
                agent.build(world.spec, 0)
            except SettingsError as error:
                raise SettingsError(f"{agents.where}: {error}") from None
            yield Condition(
                agents.name,
                worlds.name or kind,
                swept | {f"world.{key}": value for key, value in world_swept.items()},
                agent.model_dump(mode="json", by_alias=True),
                world.settings,
                seeds,
                measures,
                measure,
            )
