"""The robot agent's settings."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from robotd.agent.questions import QuestionSettings, SetSettings
from robotd.agent.task.settings import FORWARD_LEAN, GivenTask
from robotd.body.description import WHEELS, is_wheelless
from robotd.learn.agent import Agent, AgentSettings
from robotd.learn.kinds import library_kinds, predictor_kinds
from robotd.learn.spec import Spec
from robotd.settings import Table, check_kind
lazy from robotd.agent.robot_agent import RobotAgent
lazy from robotd.agent.wheelless import WheellessAgent

_BABBLE_S = 15.0


class RobotSettings(AgentSettings):
    kind: str = "robot"
    task: GivenTask | None = None  # the daemon's `[task]`, or an arena's
    behaviour: Literal["auto", "explore", "learn", "pavlov", "teach", "manual"] = "auto"
    # The signals, or groups, that the bump predictions and the teacher's model read.
    inputs: list[str] | None = Field(None, max_length=2000)
    questions: list[QuestionSettings] = Field([], max_length=64)
    question_sets: list[SetSettings] = Field([], max_length=1000)
    replay: int = Field(16, ge=0, le=1024)  # stored ticks learned from each tick
    predictor: Table = Field({})  # for questions that are not replayed
    controller: Table | None = None  # an agent of the library's or a user's, for the default one
    controller_inputs: list[str] | None = Field(None, min_length=1, max_length=2000)
    alpha: float = Field(0.005, gt=0)  # the default controller's
    gamma: float = Field(0.95, ge=0, lt=1)
    caution: float | None = Field(None, ge=0, le=1)
    human_weight: float = Field(3.0, ge=0)
    explore_s: float | None = Field(None, ge=0)
    probe_every_s: float = Field(300, gt=0)
    back_off_s: float | None = Field(None, ge=0, le=2)
    flinch: float = Field(0.2, gt=0, lt=1)

    @field_validator("predictor", "controller")
    @classmethod
    def _fill_in(cls, table: Table | None, about: ValidationInfo) -> Table | None:
        """With every default spelled out, as the log records it."""
        if table is None:
            return None
        filled: Table = _part(str(about.field_name), table).model_dump(mode="json", by_alias=True)
        return filled

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        for key in ("alpha", "gamma"):
            if self.controller and getattr(self, key) != RobotSettings.model_fields[key].default:
                raise ValueError(f"{key} is the default controller's. Set agent.controller.{key}.")
        return self

    @property
    def babble_s(self) -> float:
        """How long a script drives a blank robot that has a task."""
        usual_s = _BABBLE_S if self.task and self.task.reward else 0.0
        return usual_s if self.explore_s is None else self.explore_s

    def part(self, name: Literal["predictor", "controller"]) -> Any:
        return _part(name, getattr(self, name))

    def new_controller(self, spec: Spec, seed: int) -> Agent:
        table = self.controller or {}
        if self.task and table.get("kind") == "actor-critic" and table["lean"] is None:
            table = table | {"lean": _usual_lean(spec)}
        controller: Agent = _part("controller", table).build(spec, seed)
        return controller

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        return (WheellessAgent if is_wheelless(spec) else RobotAgent)(self, spec, seed)


def _usual_lean(spec: Spec) -> list[float]:
    """The wheels lean forward, and any outputs beside them towards their rest."""
    if is_wheelless(spec):
        return []
    others = [*zip(spec.vectors[spec.stop], spec.outputs, strict=True)][len(WHEELS) :]
    rests = [2 * (rest - low) / (high - low) - 1 for rest, (_, low, high, _) in others]
    return [FORWARD_LEAN] * len(WHEELS) + rests


def _part(name: str, table: Table) -> Any:
    if name == "predictor":
        table = {"kind": "td"} | table
    kinds = predictor_kinds if name == "predictor" else library_kinds
    return check_kind(kinds(table.get("kind")), table, f"agent.{name}")
