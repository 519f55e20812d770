"""The robot agent as a referee: it judges the task and runs resets, while another program acts.

Both Gymnasium environments take their agent, and what they say of each tick, from here.
"""

from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import TaskSettings, doing
from robotd.client import Map
from robotd.learn.agent import AgentSettings
from robotd.learn.spec import Outcome, Spec, Step
from robotd.settings import Table

# The keys of `[agent]` that concern its predictions, which a reward may read.
_KEPT = ("inputs", "questions", "question_sets", "replay", "predictor")


def referee_settings(task: TaskSettings | None, agent: Table) -> AgentSettings:
    """Its controller is the cheapest, since that one's actions are never taken."""
    kept = {
        key: agent[key] for key in _KEPT if key in agent and agent.get("kind") in (None, "robot")
    }
    idle = {"kind": "robot", "controller": {"kind": "random"}, "explore_s": 0}
    return agent_settings(doing(task, kept | idle))


def verdict(step: Step, outcome: Outcome | None, spec: Spec) -> Map:
    """Plain values, from which `robotd.gym.TaskEnv` makes what `step` and `reset` return."""
    return {
        "signals": step.signals.tolist(),
        "reward": float(outcome.reward if outcome else step.reward),
        "episode": outcome.episode if outcome else None,
        "applied": step.applied,
        "waited_s": step.waited_s,
        # The wheels are stopped once a whole tick has gone by. Both times are counts of frames.
        "late": step.waited_s > spec.tick_s - 1e-9,
    }
