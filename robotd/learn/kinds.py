"""The agents that a settings file can name."""

from collections.abc import Mapping
from typing import Any, cast

from robotd.learn.agent import AgentSettings
from robotd.settings import check_kind

AGENTS = {
    "robot": "robotd.learn.robot.settings:RobotSettings",
    "random": "robotd.learn.control.bandit:GreedySettings",
    "greedy": "robotd.learn.control.bandit:GreedySettings",
    "epsilon-greedy": "robotd.learn.control.bandit:EpsilonGreedySettings",
    "optimistic": "robotd.learn.control.bandit:OptimisticSettings",
    "ucb": "robotd.learn.control.bandit:UcbSettings",
    "gradient-bandit": "robotd.learn.control.bandit:GradientBanditSettings",
    "sarsa": "robotd.learn.control.traces:TraceSettings",
    "expected-sarsa": "robotd.learn.control.traces:TraceSettings",
    "q-learning": "robotd.learn.control.traces:TraceSettings",
    "n-step-sarsa": "robotd.learn.control.n_step:NStepSettings",
    "td": "robotd.learn.predict.agent:PredictingSettings",
    "gtd": "robotd.learn.predict.agent:PredictingSettings",
    "tdrc": "robotd.learn.predict.agent:PredictingSettings",
    "linear-q": "robotd.learn.control.qrc:LinearQSettings",
    "qrc": "robotd.learn.control.qrc:QrcSettings",
    "network-q-learning": "robotd.learn.control.network:NetworkSettings",
    "network-expected-sarsa": "robotd.learn.control.network:NetworkSettings",
    "network-mellowmax": "robotd.learn.control.network:MellowmaxSettings",
}


def agent_kinds(kind: object) -> dict[str, str]:
    """The table to look `kind` up in. A user's own is an import path."""
    return {str(kind): "robotd.learn.control.own:OwnAgentSettings"} if ":" in str(kind) else AGENTS


def agent_settings(table: Mapping[str, Any], where: str = "agent") -> AgentSettings:
    return cast(AgentSettings, check_kind(agent_kinds(table.get("kind")), table, where))
