"""The robot agent as a referee: it judges the task and runs resets, while another program acts.

Both Gymnasium environments take their agent, and what they say of each tick, from here.
"""

from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import TaskSettings, doing
from robotd.body.description import WHEELS, is_wheelless
from robotd.body.signals import LEFT, RIGHT, STOP
from robotd.client import Map
from robotd.learn.agent import AgentSettings
from robotd.learn.spec import Action, Outcome, Spec, Step
from robotd.settings import Table

# The keys of `[agent]` that concern its predictions, which a reward may read.
_KEPT = ("inputs", "questions", "question_sets", "replay", "predictor")
_CLEAR_DEG = 45.0  # of turning with the bumper open, which in a corner leaves it facing out
_LONGEST_TURN_S = 15.0  # for a robot that is wedged
_STILL_MM_S, _STILL_DEG_S = 5.0, 2.5  # about a count of a Create's encoders in a tick
_SETTLED_S = 0.25  # of stillness, by when safety's smoothed speed allows a turn after a reverse
_LONGEST_SETTLING_S = 2.0  # for encoders that jitter


def referee_settings(task: TaskSettings | None, agent: Table) -> AgentSettings:
    """Its controller is the cheapest, since that one's actions are never taken."""
    is_robot_agent = agent.get("kind") in (None, "robot")
    kept = {key: agent[key] for key in _KEPT if key in agent and is_robot_agent}
    idle = {"kind": "robot", "controller": {"kind": "random"}, "explore_s": 0}
    return agent_settings(doing(task, kept | idle))


class EndOfReset:
    """The script that follows a task's reset: it turns the robot off any wall, and lets it settle.

    Wheels that still rolled would have their travel charged to the next episode's first action.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._turn: int | None = None
        self._clear_deg = self._turned_s = self._stood_s = self._still_s = 0.0

    def move(self, step: Step) -> Action | None:
        """The next action, or None once an episode can begin."""
        if is_wheelless(self._spec):
            return None
        signals = dict(zip(self._spec.signal_names, step.signals, strict=True))
        if (turn := self._turn_away(signals)) is not None:
            self._still_s = 0.0
            return turn
        if self._has_settled(signals):
            return None
        others = self._spec.vector(step.applied)[len(WHEELS) :]  # stay where the reset put them
        return [0.0, 0.0, *map(float, others)] if len(others) else STOP

    def _turn_away(self, signals: Map) -> int | None:
        """The turn that takes the robot off a wall, or None if it is clear.

        A learner that dithers uses up the allowance for reversing, so that no reset can back it
        off. It would then dither against the bumper until the robot is held as stuck.
        """
        touching = signals["bump_left"] or signals["bump_right"]
        if self._turn is None:
            if not touching:
                return None
            self._turn = RIGHT if signals["bump_left"] else LEFT
        self._clear_deg += 0.0 if touching else abs(signals["turn_deg"])
        self._turned_s += self._spec.tick_s
        clear = self._clear_deg >= _CLEAR_DEG and not touching
        return None if clear or self._turned_s > _LONGEST_TURN_S else self._turn

    def _has_settled(self, signals: Map) -> bool:
        tick_s = self._spec.tick_s
        moving = (
            signals["left_mm_s"]
            or signals["right_mm_s"]
            or abs(signals["forward_mm"]) > _STILL_MM_S * tick_s
            or abs(signals["turn_deg"]) > _STILL_DEG_S * tick_s
        )
        self._still_s = 0.0 if moving else self._still_s + tick_s
        self._stood_s += tick_s
        return self._still_s >= _SETTLED_S or self._stood_s > _LONGEST_SETTLING_S + 2 * tick_s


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
