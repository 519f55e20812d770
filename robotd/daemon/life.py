"""One agent's life. The daemon and replay both step it here, so that they cannot differ."""

import math
import threading
import time
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from robotd.agent.kinds import agent_settings
from robotd.agent.task.part import TaskPart
from robotd.daemon.log import checkpoint, migration
from robotd.daemon.log.records import Header, Note, Tick
from robotd.errors import SettingsError, UserError
from robotd.learn.agent import AgentSettings
from robotd.learn.arrays import Arrays, copy_arrays
from robotd.learn.spec import CUT, Action, Spec, Step
from robotd.settings import suggest

_NAMES_EVERY = 50  # messages of the `questions` topic


class CannotRebuild(SettingsError):
    """A checkpoint names a class that is gone, or that takes other settings now."""


class Life:
    def __init__(
        self, settings: AgentSettings, spec: Spec, seed: int, view: Spec | None = None
    ) -> None:
        """The agent is told of the world as `view`, if given: see `migration.kept_view`."""
        # As a checkpoint gives them back: a 1 that returned as 1.0 would recompile the kernels.
        self.settings = agent_settings(settings.model_dump(mode="json", by_alias=True))
        self.spec, self.seed, self.view = TypeAdapter(Spec).validate_python(spec), seed, view
        self.agent = self.settings.build(view or self.spec, seed)
        self._seen = [spec.signal_names.index(name) for name in view.signal_names] if view else None
        self.behaviour: str | None = getattr(settings, "behaviour", None)
        self.ticks = 0
        # What its checkpoint had that today's code has no place for, or gives another meaning.
        self.misfits: list[str] = []
        self.from_format_1 = False
        self.rolled_back = False  # in the last tick
        self.good: Arrays = {}  # the agent's arrays at the last `mark`
        self.mark_s = 0.0  # how long the last `mark` took
        # Clear while another thread is in `mark`, and nothing may change the agent.
        self.marked = threading.Event()
        self.marked.set()

    @classmethod
    def load(cls, path: Path, fallback: AgentSettings | None = None) -> Self:
        """The life in a checkpoint, under the settings that it was saved with.

        If its class takes other settings now, `fallback` serves, provided it names that class.
        """
        header = checkpoint.read_header(path)
        try:
            life = cls(agent_settings(header.agent), header.spec, header.seed, header.view)
        except SettingsError as error:
            if not fallback or fallback.kind != header.agent.get("kind"):
                raise CannotRebuild(f"cannot rebuild the agent saved in {path}: {error}") from None
            life = cls(fallback, header.spec, header.seed, header.view)
        arrays, meanings = checkpoint.read_arrays(path), life.agent.meanings()
        if header.format == 1:
            arrays, life.from_format_1 = migration.upgrade_arrays(arrays, life.agent), True
        changed = tuple(part for part, was in header.parts.items() if meanings.get(part) != was)
        sound = {name: array for name, array in arrays.items() if not name.startswith(changed)}
        life.misfits = [part.rstrip(".") or "the agent" for part in changed]
        life.misfits += life.agent.restore(sound)
        life.agent.forget_parts(changed)
        life.ticks, life.behaviour = header.ticks, header.behaviour
        life.agent.freeze(header.frozen)
        return life

    def successor(self, settings: AgentSettings, spec: Spec, seed: int) -> Life:
        """This life if those are its own settings, or else a blank one that may `inherit` it."""
        initial = {"behaviour"}
        same = settings.model_dump(exclude=initial) == self.settings.model_dump(exclude=initial)
        if same and (spec, seed) == (self.spec, self.seed):
            self.settings = settings
            return self
        upgraded = (self.from_format_1 or self.view) and settings.kind == self.settings.kind
        view = migration.kept_view(self.agent, spec) if upgraded else None
        return Life(settings, spec, seed, view)

    def blank(self) -> Life:
        return Life(self.settings, self.spec, self.seed, self.view)

    def as_marked(self) -> Life:
        """Another life, as this one was at its last `mark`."""
        twin = self.blank()
        twin.agent.restore(self.good)
        twin.ticks, twin.behaviour = self.ticks, self.behaviour
        return twin

    def inherit(self, old: Life) -> list[str]:
        """Take over what fits from a life with other settings, and name what does not."""
        if self.agent.fit(old.agent):
            self.ticks = old.ticks
        self.keep_behaviour(old.behaviour)
        return self.agent.inherit(old.agent)

    def header(self) -> Header:
        return Header(
            agent=self.settings.model_dump(mode="json", by_alias=True),
            seed=self.seed,
            spec=self.spec,
            ticks=self.ticks,
            behaviour=self.behaviour,
            frozen=self.agent.frozen,
            prediction_names=self.agent.prediction_names,
            parts=self.agent.meanings(),
            view=self.view,
        )

    def save(self, path: Path) -> None:
        checkpoint.write(path, self.header(), self.agent.snapshot())

    def mark(self) -> None:
        """Copy the agent, to write a checkpoint from and to go back to if it diverges."""
        try:
            began = time.monotonic()
            first, self.good = not self.good, self.agent.snapshot(self.good)
            self.mark_s = time.monotonic() - began
            if first:  # memory is slow the first time it is written, which must not be in a tick
                arrays = self.agent.arrays()
                copy_arrays(self.good, {name: arrays[name] for name in self.good.keys() & arrays})
        finally:
            self.marked.set()

    def tick(self, step: Step) -> Action:
        action = self.act(step)
        self.agent.learn()
        return action

    def act(self, step: Step) -> Action:
        self.marked.wait()
        signals, reward, applied, flow, asked, _, driven = step
        if self._seen is not None:
            signals = np.take(signals, self._seen)
        action = self.agent.act(signals, reward, applied, flow, asked, driven)
        self.ticks += flow != CUT
        self.rolled_back = not self.agent.healthy()
        if self.rolled_back:
            self.agent.restore(self.good)
            self.keep_behaviour(self.behaviour)
            self.agent.freeze(self.agent.frozen)
            action = self.agent.act(signals, reward, applied, CUT, asked)
        return action

    def check_behaviour(self, name: str) -> None:
        if not (known := self.agent.behaviours):
            raise UserError("this agent has no behaviours to choose from.")
        if name not in known:
            raise UserError(f"there is no behaviour {name!r:.40}. {suggest(name, known)}")

    def set_behaviour(self, name: str) -> None:
        self.check_behaviour(name)
        self.marked.wait()
        self.agent.set_behaviour(name)
        self.behaviour = name

    def keep_behaviour(self, name: object) -> None:
        """Behave as `name`, if this agent can: a robot in `manual` must never drive off."""
        if name in self.agent.behaviours:
            self.set_behaviour(str(name))

    def freeze(self, frozen: bool) -> None:
        """Freeze or thaw at a person's request. Unlike the agent's own, this begins a test."""
        self.marked.wait()
        self.agent.freeze(frozen)
        if frozen:
            self.agent.begin_test()

    @property
    def _task(self) -> TaskPart | None:
        return getattr(self.agent, "task", None)

    @property
    def resetting(self) -> bool:
        """Whether a task's reset script chose the agent's last action."""
        return bool(self._task and self._task.resetting)

    def abandon_episode(self) -> bool:
        """Drop a task's unfinished episode, and begin its reset. False if there was none."""
        self.marked.wait()
        return bool(self._task and self._task.abandon_episode())

    def answers(self) -> tuple[list[float], list[float]]:
        """The last tick's named predictions, and its values."""
        state, named = self.agent.state, len(self.agent.prediction_names)
        return state.predictions[:named].tolist(), state.values.tolist()

    def questions_message(self, seq: int) -> dict[str, object]:
        """The last tick's answers to generated questions, for message `seq` of their topic."""
        agent = self.agent
        answers = agent.state.predictions[len(agent.prediction_names) :]
        names = {} if seq % _NAMES_EVERY else {"names": agent.set_names}
        return {"ticks": self.ticks, "predictions": answers, **names}

    def redo(self, record: Tick | Note) -> bool:
        """Live a record again, and say whether it came out as logged."""
        if isinstance(record, Note):
            if (kind := record.event_kind) == "behaviour":
                self.keep_behaviour(record.fields.get("name"))
            elif kind in ("freeze", "thaw"):
                self.freeze(kind == "freeze")
            elif kind == "abandon":
                self.abandon_episode()
            return True
        # A reward that was no number is logged as 0, with the fault that it caused.
        self.agent.recall(math.nan if record.faulted and not record.earned else record.earned)
        action = self.tick(record.step)
        same = (action, *self.answers()) == (record.chosen, record.predictions, record.values)
        if outcome := self.agent.outcome():
            same &= outcome.reward == record.task_reward
        return same or (self.rolled_back and not self.agent.healthy())
