"""Python's handle on a task: building it from its settings, and telling what it has seen."""

import math
from collections.abc import Sequence
from typing import Any

from robotd.agent.table import Table
from robotd.agent.task import episodes, progress
from robotd.agent.task.babble import new_babble
from robotd.agent.task.episodes import Task, TaskInPython
from robotd.agent.task.reset import begin, new_reset
from robotd.agent.task.settings import TaskSettings
from robotd.body.expression import evaluate, parse, places_read
from robotd.errors import SettingsError
from robotd.learn.arrays import Floats
from robotd.learn.own import load_from_here
from robotd.learn.part import Part
from robotd.learn.spec import Outcome, Spec

_MOST_VALUES_SHOWN = 6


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
        self._raised = ""
        readable = [name * (name != "reward") for name in names]
        state = Task(
            parse(None if settings.function else settings.reward, readable, "task.reward"),
            bool(settings.function),
            parse(settings.ends, names, "task.ends"),
            parse(settings.success, names, "task.success"),
            math.ceil((settings.cutoff_s or 0) / spec.tick_s - 1e-9),
            names.index("docked") if "docked" in names else -1,
            new_reset(settings, spec.tick_s),
            new_babble(babble_s, spec.outputs[0].high, spec.tick_s),
            progress.new_progress(),
            episodes.new_now(),
        )
        super().__init__(state, settings.model_dump(mode="json", exclude={"name", "room"}))
        self.ticked: Task | TaskInPython = state
        if path := settings.function:
            self._function = load_from_here(path)
            if not callable(self._function):
                raise SettingsError(f"task.reward: {path} is not a function.")
            self.ticked = TaskInPython(state, self._call)

    def same_goal(self, old: Part | None) -> bool:
        """Whether values learned for `old` hold for this task."""
        return isinstance(old, TaskPart) and all(
            "".join((getattr(self.settings, key) or "").split())
            == "".join((getattr(old.settings, key) or "").split())
            for key in ("reward", "ends")
        )

    def inherit(self, old: Part) -> list[str]:
        """The record of its learning. The episode under way is dropped."""
        was, state = old.state, self.state
        for new, kept in zip(state.progress, was.progress, strict=True):
            new[...] = kept
        state.now[0].episodes, state.babble.now[:] = was.now[0].episodes, was.babble.now
        return []

    def begin_anew(self) -> None:
        """After learning from the log, whose episodes were lived for another task."""
        for array, blank in zip(self.state.progress, progress.new_progress(), strict=True):
            array[...] = blank
        self.state.now[:] = episodes.new_now()
        babble = self.state.babble  # it goes on if the log shows too little of what pays
        babble.now[0].age_s = min(babble.now[0].age_s, babble.least_s)

    def begin_test(self) -> None:
        """On being frozen. The episode under way is dropped, since it was not frozen throughout."""
        state, now = self.state, self.state.now[0]
        state.progress.test[:] = 0
        if self.settings.episodic and not now.resets:
            now.ticks, now.gain, now.resets = 0, 0.0, 1
            begin(state.reset)

    def outcome(self) -> Outcome:
        now = self.state.now[0].item()
        reward, in_reset, over, ended, succeeded, _, ticks, gain, count = now[:9]
        if not over:
            return Outcome(reward, in_reset)
        episode = {"number": count, "return": gain, "seconds": ticks * self._tick_s}
        success = succeeded if self.settings.success else None
        return Outcome(reward, in_reset, episode | {"ended": ended, "success": success})

    def fault(self) -> str:
        """Why the robot must be held after the last tick, if it must."""
        state, values = self.state, self._table.values
        if not (fault := state.now["fault"][0]):
            return ""
        if fault == episodes.RESET_FAILED:
            return (
                f"task.ends still holds after {episodes.RESET_TRIES} resets. Move the robot and "
                "resume, or mend task.reset"
            )
        if self._raised:
            return f"task.reward {self._raised}. Resume, once that is mended"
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
        return f"task.{key} gave {gave}{f' with {where}' * bool(read)}. Resume, once that is mended"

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

    def _call(self, values: Floats) -> float:
        self._raised = ""
        try:
            return float(self._function(dict(zip(self._names, values.tolist(), strict=True))))
        except Exception as error:  # a user's own code
            self._raised = f"raised {type(error).__name__}: {error!s:.120}"
            return math.nan
