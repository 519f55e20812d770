"""The agents that a settings file can name: the library's, and the robot agent."""

from collections.abc import Mapping
from typing import Any, cast

from robotd.learn.agent import AgentSettings
from robotd.learn.kinds import library_kinds
from robotd.settings import check_kind


def agent_kinds(kind: object) -> dict[str, str]:
    """The table to look `kind` up in."""
    return {"robot": "robotd.agent.settings:RobotSettings"} | library_kinds(kind)


def agent_settings(table: Mapping[str, Any], where: str = "agent") -> AgentSettings:
    return cast(AgentSettings, check_kind(agent_kinds(table.get("kind")), table, where))
