"""The agents that a settings file can name."""

from collections.abc import Mapping
from typing import Any, cast

from robotd.learn.agent import AgentSettings
from robotd.settings import check_kind

AGENTS = {
    "robot": "robotd.learn.robot.settings:RobotSettings",
}


def agent_settings(table: Mapping[str, Any], where: str = "agent") -> AgentSettings:
    return cast(AgentSettings, check_kind(AGENTS, table, where))
