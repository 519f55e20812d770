"""The robot agent as a referee: it judges the task and runs resets, while another program acts.

Both Gymnasium environments take their agent, and what they say of each tick, from here.
"""

from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import TaskSettings, doing
from robotd.body.signals import LEFT, RIGHT
from robotd.client import Map
from robotd.learn.agent import AgentSettings
from robotd.learn.spec import Action, Outcome, Spec, Step
from robotd.settings import Table

# The keys of `[agent]` that concern its predictions, which a reward may read.
_KEPT = ("inputs", "questions", "question_sets", "replay", "predictor")
_CLEAR_DEG = 45.0  # of turning with the bumper open, which in a corner leaves it facing out
_LONGEST_TURN_S = 15.0  # for a robot that is wedged


def referee_settings(task: TaskSettings | None, agent: Table) -> AgentSettings:
    """Its controller is the cheapest, since that one's actions are never taken."""
    kept = {
        key: agent[key] for key in _KEPT if key in agent and agent.get("kind") in (None, "robot")
    }
    idle = {"kind": "robot", "controller": {"kind": "random"}, "explore_s": 0}
    return agent_settings(doing(task, kept | idle))


class TurnAway:
    """The script that ends a reset which has left the robot against a wall.

    A learner that dithers uses up the allowance for reversing, so that no reset can back it off.
    It would then dither against the bumper until the robot is held as stuck.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._turn: int | None = None
        self._clear_deg = self._turned_s = 0.0

    def move(self, step: Step) -> Action | None:
        """The next action, or None once an episode can begin."""
        signals = dict(zip(self._spec.signal_names, step.signals, strict=True))
        touching = signals.get("bump_left") or signals.get("bump_right")
        if self._turn is None:
            if not touching:
                return None
            self._turn = RIGHT if signals["bump_left"] else LEFT
        self._clear_deg += 0.0 if touching else abs(signals["turn_deg"])
        self._turned_s += self._spec.tick_s
        clear = self._clear_deg >= _CLEAR_DEG and not touching
        return None if clear or self._turned_s > _LONGEST_TURN_S else self._turn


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
