"""The `[task]` table, which may also be given as a shipped task's name or as a file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from robotd.agent.task.function import checksum
from robotd.body.description import LEAST_TOP_SPEED_MM_S, MAX_SPEED_MM_S
from robotd.errors import SettingsError
from robotd.settings import Settings, Table, read_toml, suggest

# What a task is scored by, and over how many stretches of its life. These stand here so that
# reports need not load the compiler.
COLUMNS = ("seconds", "reward", "episodes", "returns", "successes")
STRETCHES, FIRST_STRETCH_TICKS = 48, 64
_SHIPPED = Path(__file__).with_name("shipped")
_FUNCTION = re.compile(r"[\w.]+:\w+")
# With nothing in sight, one action is nearly as good as another. Without a lean, it stands.
FORWARD_LEAN = 0.8  # of each wheel
_MOST_MOVES, _LONGEST_MOVE_S = 64, 30  # of a reset


def _lasts(move: tuple[float, ...]) -> tuple[float, ...]:
    if not (len(move) > 1 and 0 < move[-1] <= _LONGEST_MOVE_S):
        raise ValueError
    return move


_Move = Annotated[tuple[float, ...], AfterValidator(_lasts)]


def task_table(given: Any) -> Any:
    """`given` as a table. Keys that it lacks come from the shipped task or file that it names."""
    table = {"like": given} if isinstance(given, str) else given
    if not isinstance(table, Mapping) or not isinstance(name := table.get("like"), str):
        return table
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}
    path = shipped.get(name.lower(), Path(name).expanduser())
    if name.lower() not in shipped and path.suffix.lower() != ".toml" and not path.is_file():
        raise SettingsError(
            f"there is no task {name!r:.60}. {suggest(name, shipped)} Or give a .toml file."
        )
    file = read_toml(path)
    if "task" in file and len(file) > 1:
        raise SettingsError(f"{path} has more than a task. Give it as --config.")
    base = file.get("task", file)
    if not isinstance(base, dict):
        raise SettingsError(f"{path} needs a [task] table.")
    if "like" in base:
        if str(like := base["like"]).lower() not in shipped:
            raise SettingsError(
                f"in {path}, `like` must be a shipped task. {suggest(like, shipped)}"
            )
        base = task_table(base) | {"name": base.get("name", path.stem)}
    return {"name": path.stem} | base | {k: v for k, v in table.items() if k != "like"}


def task_room(given: Any) -> Any:
    """The room that a task, not yet checked, asks the simulator for."""
    table = task_table(given)
    return table.get("room") if isinstance(table, Mapping) else None


class TaskSettings(Settings):
    name: str = Field("", max_length=60)
    reward: str | None = None  # with none, a person's presses and driving are all there is
    speed_mm_s: int = Field(250, ge=LEAST_TOP_SPEED_MM_S, le=MAX_SPEED_MM_S)
    ends: str | None = None
    cutoff_s: float | None = Field(None, gt=0, le=86_400)
    success: str | None = None
    reset: Annotated[list[_Move], Field(max_length=_MOST_MOVES)] | Literal["scatter"] = Field([])
    room: str | None = None  # where the simulator runs it, unless it is told another
    code: str = ""  # filled in by `doing`, so that editing a function is a change of settings

    @field_validator("reward", "ends", "success", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        if isinstance(value, str) and not value.strip():
            raise ValueError("it is empty.")
        return str(value) if type(value) in (int, float) else value

    @field_validator("reset", mode="wrap")
    @classmethod
    def _explain_reset(cls, value: Any, check: Any) -> Any:
        try:
            return check(value)
        except ValueError:
            raise ValueError(
                f'give "scatter", or up to {_MOST_MOVES} moves such as [[-100, -100, 0.8]]: a '
                f"value for each wheel or other output, and then up to {_LONGEST_MOVE_S} seconds."
            ) from None

    @model_validator(mode="after")
    def _has_episodes(self) -> Self:
        if (self.success or self.reset) and not self.episodic:
            raise ValueError("`success` and `reset` need episodes. Give `ends` or `cutoff_s`.")
        return self

    @property
    def episodic(self) -> bool:
        return bool(self.ends or self.cutoff_s)

    @property
    def function(self) -> str | None:
        """The reward's import path, if it is a Python function."""
        return text if _FUNCTION.fullmatch(text := (self.reward or "").strip()) else None


GivenTask = Annotated[TaskSettings, BeforeValidator(task_table)]


def doing(task: TaskSettings | None, agent: Table) -> Table:
    """The `[agent]` table for a robot with `task`. Any other kind becomes its controller."""
    if task is None:
        if agent.get("kind") == "robot" and agent.get("task") and not agent.get("controller"):
            raise SettingsError("a task is a table of its own: write [task], not [agent.task].")
        return agent
    if agent.get("kind", "robot") != "robot":
        agent = {"controller": agent}
    controller = agent.get("controller") or {}
    if isinstance(controller, dict):
        controller = {"kind": "actor-critic"} | controller
        if controller["kind"] == "actor-critic":
            controller = {"rewarded": bool(task.reward)} | controller
    code = checksum(task.function) if task.function else ""
    table = task.model_dump(mode="json") | {"code": code}
    return {"kind": "robot"} | agent | {"controller": controller, "task": table}


def scoring(task: Table) -> dict[str, str]:
    """The settings that must be the same for two tasks' scores to be compared."""
    return {key: "".join(str(task[key]).split()) for key in task.keys() - {"name", "room"}}
