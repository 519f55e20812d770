"""Python's handle on a task: building it from its settings, and telling what it has seen."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from robotd.agent.table import Table
from robotd.agent.task import episodes, progress
from robotd.agent.task.babble import new_babble
from robotd.agent.task.episodes import Task, TaskInPython
from robotd.agent.task.function import RewardFunction
from robotd.agent.task.reset import begin, new_reset
from robotd.agent.task.settings import TaskSettings, scoring
from robotd.body.expression import evaluate, parse, places_read
from robotd.learn.part import Part
from robotd.learn.spec import Outcome, Spec, TaskFault

_MOST_VALUES_SHOWN = 6
_ROUNDING = 1e-9  # so that a cut-off of a whole number of ticks does not gain one


class TaskPart(Part):
    state: Task

    def __init__(
        self,
        settings: TaskSettings,
        spec: Spec,
        names: Sequence[str],
        table: Table,
        babble_s: float,
    ) -> None:
        self.settings, self._names, self._table, self._tick_s = settings, names, table, spec.tick_s
        self._scoring = scoring(settings.model_dump(mode="json"))
        readable = ["" if name == "reward" else name for name in names]  # it cannot read itself
        state = Task(
            parse(None if settings.function else settings.reward, readable, "task.reward"),
            bool(settings.function),
            parse(settings.ends, names, "task.ends"),
            parse(settings.success, names, "task.success"),
            math.ceil((settings.cutoff_s or 0) / spec.tick_s - _ROUNDING),
            names.index("docked") if "docked" in names else -1,
            new_reset(settings, spec),
            new_babble(babble_s, spec.outputs[0].high, spec.tick_s),
            progress.new_progress(),
            episodes.new_now(),
        )
        super().__init__(state, settings.model_dump(mode="json", exclude={"name", "room"}))
        self._fields = state.now.dtype.names or ()
        self.ticked: Task | TaskInPython = state
        self.function = None
        if path := settings.function:
            self.function = RewardFunction(path, settings.code, names)
            self.ticked = TaskInPython(state, self.function)

    def same_goal(self, old: TaskPart | None) -> bool:
        """Whether values learned for `old` hold for this task."""
        keys = "reward", "code", "ends"
        return old is not None and all(self._scoring[key] == old._scoring[key] for key in keys)

    def inherit(self, old: Part) -> list[str]:
        """Keep how far it has explored, and its scores if the task is scored as before.

        The episode under way is dropped.
        """
        assert isinstance(old, TaskPart)
        was, state = old.state, self.state
        state.babble.now[:] = was.babble.now
        if self._scoring == old._scoring:
            state.now[0].episodes = was.now[0].episodes
            for new, kept in zip(state.progress, was.progress, strict=True):
                new[...] = kept
        return []

    @contextlib.contextmanager
    def unscored(self) -> Iterator[None]:
        before, babble = self.snapshot(), self.state.babble
        yield
        # The script explores on, if the log showed too little of what pays.
        babble.now[0].age_s = max(
            before["babble.now"]["age_s"][0], min(babble.now[0].age_s, babble.least_s)
        )
        self.restore({**before, "babble.now": babble.now.copy()})

    @property
    def resetting(self) -> bool:
        return bool(self.state.now["resets"][0])

    def begin_test(self) -> None:
        """On being frozen. The episode under way is dropped, since it was not frozen throughout."""
        self.state.progress.test[:] = 0
        if self.settings.episodic and not self.resetting:
            self._drop_episode()

    def abandon_episode(self) -> bool:
        """Drop an unfinished episode. False if there was none."""
        now = self.state.now[0]
        begun = now.ticks or (now.at_end and self.settings.reset)
        if not self.settings.episodic or self.resetting or now.over or not begun:
            return False
        self._drop_episode()
        return True

    def _drop_episode(self) -> None:
        now = self.state.now[0]
        now.ticks, now.gain, now.resets = 0, 0.0, bool(self.settings.reset)
        begin(self.state.reset)

    def outcome(self) -> Outcome:
        now = dict(zip(self._fields, self.state.now[0].item(), strict=True))
        if not now["over"]:
            return Outcome(now["reward"], now["in_reset"])
        episode = {
            "number": now["episodes"],
            "return": now["gain"],
            "seconds": now["ticks"] * self._tick_s,
            "ended": now["ended"],
            "success": now["succeeded"] if self.settings.success else None,
        }
        return Outcome(now["reward"], now["in_reset"], episode)

    def fault(self) -> TaskFault | None:
        """Why the robot must be held after the last tick, if it must."""
        if not (fault := self.state.now["fault"][0]):
            return None
        if fault == episodes.RESET_FAILED:
            cause = f"task.ends still holds after {episodes.RESET_TRIES} resets"
            advice = "Move the robot and resume, or mend task.reset"
            return TaskFault(cause, advice, is_mistake=False)
        advice = "Mend it, restart robotd, and resume"
        return TaskFault(self._describe_mistake(fault), advice, is_mistake=True)

    def _describe_mistake(self, fault: int) -> str:
        state, values = self.state, self._table.values
        if self.function and self.function.problem:
            return f"task.reward {self.function.problem}"
        key, expression = {
            episodes.BAD_REWARD: ("reward", state.reward),
            episodes.BAD_ENDS: ("ends", state.ends),
            episodes.BAD_SUCCESS: ("success", state.success),
        }[fault]
        read = places_read(expression)
        where = ", ".join(f"{self._names[i]} = {values[i]:g}" for i in read[:_MOST_VALUES_SHOWN])
        by_function = self.settings.function and key == "reward"
        value = state.now["given"][0] if by_function else evaluate(expression, values)
        gave = f"{value:g}".replace("nan", "NaN")
        return f"task.{key} gave {gave} with {where}" if read else f"task.{key} gave {gave}"

    def status(self) -> dict[str, Any]:
        settings, now = self.settings, self.state.now[0]
        return {
            "name": settings.name,
            "reward": settings.reward,
            "speed_mm_s": settings.speed_mm_s,
            "episodic": settings.episodic,
            "has_success": bool(settings.success),
            "resetting": bool(now.resets),
            "episodes": int(now.episodes),
            **progress.summary(self.state.progress),
        }


def episode_text(episode: dict[str, Any]) -> str:
    verdict = {True: "succeeded", False: "failed", None: "is over"}[episode["success"]]
    took = f"after {episode['seconds']:.1f} s, with a return of {episode['return']:.4g}"
    return f"Episode {episode['number']} {verdict} {took}."
