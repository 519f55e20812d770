"""The agents that a settings file can name: the library's, and the robot agent."""

from collections.abc import Mapping
from typing import Any, cast

from robotd.errors import SettingsError
from robotd.learn.agent import AgentSettings
from robotd.learn.kinds import AGENTS, library_kinds
from robotd.settings import check_kind, fields_by_key, load_object

_ROBOT = "robotd.agent.settings:RobotSettings"


def agent_kinds(kind: object) -> dict[str, str]:
    """The table to look `kind` up in."""
    return {"robot": _ROBOT} | library_kinds(kind)


def agent_settings(table: Mapping[str, Any], where: str = "agent") -> AgentSettings:
    if table.get("kind") == "robot":
        _refuse_misplaced(table, where)
    return cast(AgentSettings, check_kind(agent_kinds(table.get("kind")), table, where))


def _refuse_misplaced(table: Mapping[str, Any], where: str) -> None:
    """In a task, a user may well take the controller for the agent, and set its keys there."""
    controller = table.get("controller")
    kind = str(controller.get("kind")) if isinstance(controller, Mapping) else ""
    if kind not in AGENTS:
        return
    own, controllers = (fields_by_key(load_object(path)) for path in (_ROBOT, AGENTS[kind]))
    for key in table:
        if key in controllers and key not in own:
            raise SettingsError(
                f"unknown setting {where}.{key}. Did you mean {where}.controller.{key}?"
            )
