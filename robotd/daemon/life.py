"""One agent's life. The daemon and replay both step it here, so that they cannot differ."""

import threading
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from robotd.daemon.live import Step
from robotd.daemon.log import checkpoint
from robotd.daemon.log.records import Header, Note, Tick
from robotd.errors import SettingsError, UserError
from robotd.learn.agent import AgentSettings, copy_arrays
from robotd.learn.arrays import Arrays
from robotd.learn.kinds import agent_settings
from robotd.learn.spec import CUT, Spec
from robotd.settings import suggest


class CannotRebuild(SettingsError):
    """A checkpoint names a class that is gone, or that takes other settings now."""


class Life:
    def __init__(self, settings: AgentSettings, spec: Spec, seed: int) -> None:
        # As a checkpoint gives them back: a 1 that returned as 1.0 would recompile the kernels.
        self.settings = agent_settings(settings.model_dump(mode="json", by_alias=True))
        self.spec, self.seed = TypeAdapter(Spec).validate_python(spec), seed
        self.agent = self.settings.build(self.spec, seed)
        self.behaviour: str | None = getattr(settings, "behaviour", None)
        self.ticks = 0
        self.misfits: list[
            str
        ] = []  # what its checkpoint had that the agent's code has no place for
        self.rolled_back = False  # in the last tick
        self.good: Arrays = {}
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
            life = cls(agent_settings(header.agent), header.spec, header.seed)
        except SettingsError as error:
            if not fallback or fallback.kind != header.agent.get("kind"):
                raise CannotRebuild(f"cannot rebuild the agent saved in {path}: {error}") from None
            life = cls(fallback, header.spec, header.seed)
        life.misfits = life.agent.restore(checkpoint.read_arrays(path))
        life.ticks, life.behaviour = header.ticks, header.behaviour
        return life

    def as_marked(self) -> "Life":
        """Another life, as this one was at its last `mark`."""
        twin = Life(self.settings, self.spec, self.seed)
        twin.agent.restore(self.good)
        twin.ticks, twin.behaviour = self.ticks, self.behaviour
        return twin

    def header(self) -> Header:
        return Header(
            agent=self.settings.model_dump(mode="json", by_alias=True),
            seed=self.seed,
            spec=self.spec,
            ticks=self.ticks,
            behaviour=self.behaviour,
            prediction_names=self.agent.prediction_names,
        )

    def save(self, path: Path) -> None:
        checkpoint.write(path, self.header(), self.agent.snapshot())

    def has_settings(self, settings: AgentSettings, spec: Spec, seed: int) -> bool:
        initial = {"behaviour"}
        same = settings.model_dump(exclude=initial) == self.settings.model_dump(exclude=initial)
        return same and (spec, seed) == (self.spec, self.seed)

    def inherit(self, old: "Life") -> list[str]:
        """Take over what fits from a life with other settings, and name what does not."""
        if self.agent.fits(old.agent):
            self.ticks = old.ticks
        self.keep_behaviour(old.behaviour)
        return self.agent.inherit(old.agent)

    def mark(self) -> None:
        """Copy the agent, to write a checkpoint from and to go back to if it diverges."""
        try:
            first, self.good = not self.good, self.agent.snapshot(self.good)
            if first:  # memory is slow the first time it is written, which must not be in a tick
                arrays = self.agent.arrays()
                copy_arrays(self.good, {name: arrays[name] for name in self.good.keys() & arrays})
        finally:
            self.marked.set()

    def tick(self, step: Step) -> int:
        self.marked.wait()
        action = self.agent.tick(*step)
        self.ticks += step.flow != CUT
        self.rolled_back = not self.agent.healthy()
        if self.rolled_back:
            self.agent.restore(self.good)
            self.keep_behaviour(self.behaviour)
            action = self.agent.tick(*step._replace(flow=CUT))
        return action

    def set_behaviour(self, name: str) -> None:
        if (known := self.agent.behaviours) and name not in known:
            raise UserError(f"there is no behaviour {name!r:.40}. {suggest(name, known)}")
        self.marked.wait()
        self.agent.set_behaviour(name)
        self.behaviour = name

    def keep_behaviour(self, name: object) -> None:
        """Behave as `name`, if this agent can: a robot in `manual` must never drive off."""
        if name in self.agent.behaviours:
            self.set_behaviour(str(name))

    def outputs(self) -> tuple[list[float], list[float]]:
        """The last tick's named predictions, and its values."""
        state, named = self.agent.state, len(self.agent.prediction_names)
        return state.predictions[:named].tolist(), state.values.tolist()

    def redo(self, record: Tick | Note) -> bool:
        """Live a record again, and say whether it came out as logged."""
        if isinstance(record, Note):
            if record.topic == "event" and record.fields.get("kind") == "behaviour":
                self.keep_behaviour(record.fields.get("name"))
            return True
        signals = np.array(record.signals, np.float64)
        action = self.tick(Step(signals, record.reward, record.applied, record.flow, record.asked))
        same = (action, *self.outputs()) == (record.chosen, record.predictions, record.values)
        return same or (self.rolled_back and not self.agent.healthy())
