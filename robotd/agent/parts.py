"""What the robot agent is, with wheels or without: parts, each saved under its own name."""

import contextlib
from typing import Any

from robotd.agent.scripts import Scripts
from robotd.agent.task.part import TaskPart
from robotd.learn.agent import FREEZES_ITSELF, Agent
from robotd.learn.arrays import Arrays
from robotd.learn.part import Fit, Part
from robotd.learn.spec import Outcome, TaskFault

NOTHING_FITS = "everything learned, since the agent's kind or the robot changed"


class AgentOfParts(Agent):
    understands_vectors = True
    freezing = FREEZES_ITSELF
    parts: dict[str, Part]
    task: TaskPart | None
    _controller: Agent
    _scripts: Scripts
    _forgotten: set[str]  # parts that their checkpoint could not fill

    def learn(self) -> None:
        self._controller.learn()

    def relearning(self) -> contextlib.AbstractContextManager[None]:
        return self._controller.relearning()

    def unscored(self) -> contextlib.AbstractContextManager[None]:
        return self.task.unscored() if self.task else super().unscored()

    def recall(self, reward: float) -> None:
        if self.task and self.task.function:
            self.task.function.logged = reward

    def begin_test(self) -> None:
        if self.task:
            self.task.begin_test()

    def freeze(self, frozen: bool) -> None:
        self.frozen = self._scripts.state[0].frozen = frozen
        self._controller.freeze(frozen)

    def outcome(self) -> Outcome | None:
        return self.task.outcome() if self.task else None

    def fault(self) -> TaskFault | None:
        return self.task.fault() if self.task else None

    def arrays(self) -> Arrays:
        parts = self.parts.items()
        return {f"{p}.{name}": array for p, part in parts for name, array in part.arrays().items()}

    def meanings(self) -> dict[str, str]:
        return {f"{name}.": part.meaning() for name, part in self.parts.items()}

    def snapshot(self, reuse: Arrays | None = None) -> Arrays:
        whole: dict[str, Any] = {}
        for prefix, part in self.parts.items():
            arrays = part.snapshot(_arrays_of(prefix, reuse or {}))
            whole |= {f"{prefix}.{name}": array for name, array in arrays.items()}
        self.unsaved = tuple(name for part in self.parts.values() for name in part.unsaved)
        return whole

    def restore(self, saved: Arrays) -> list[str]:
        self.clear_outputs()
        misfits = [p for p, part in self.parts.items() if part.restore(_arrays_of(p, saved))]
        self._forgotten.update(misfits)
        return misfits

    def forget_parts(self, prefixes: tuple[str, ...]) -> None:
        self._forgotten.update(prefix.rstrip(".") for prefix in prefixes)

    def _fit_of(self, name: str, old: AgentOfParts) -> Fit:
        """How well `old`'s part of that name fits. A controller must have had the same goal."""
        same_goal = self.task.same_goal(old.task) if self.task else not old.task
        same_goal &= "task" not in old._forgotten
        if name in old._forgotten or (name == "controller" and not same_goal):
            return Fit.NONE
        return self.parts[name].fit(old.parts[name])


def _arrays_of(part: str, arrays: Arrays) -> Arrays:
    prefix = f"{part}."
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}
