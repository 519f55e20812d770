"""The arena as a Gymnasium environment: `gymnasium.make("robotd_sim.gym:robotd/Arena-v0")`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from robotd.body.description import Description
from robotd.body.signals import STOP
from robotd.client import Map
from robotd.daemon.life import Life
from robotd.daemon.referee import EndOfReset, referee_settings, verdict
from robotd.errors import UserError
from robotd.gym import MAX_EPISODE_STEPS, Observation, TaskEnv
from robotd.learn.spec import CUT, Action, Step
from robotd.robots.holds import Holds
from robotd.settings import check
from robotd_sim.live import PacedWorld
from robotd_sim.worlds.arena import ArenaSettings
from robotd_sim.worlds.physics import SENSORS


class _Settings(ArenaSettings):
    def robot(self) -> Description:
        """With a task, a Create has its dock's signals in any room, as a real one does."""
        robot, real = super().robot(), SENSORS[self.sensors][0]
        return robot._replace(senses_dock=real.senses_dock) if self.task else robot


class ArenaEnv(TaskEnv):
    """Other keywords are the arena's settings.

    With a task, it is as the robot's environment, and only a `reset` with a seed draws a new room.
    Without one, each does, actions are named by default, and signals keep their own units.
    """

    def __init__(
        self,
        render_mode: None = None,
        continuous: bool | None = None,
        inputs: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(settings.get("task"), Path):
            settings["task"] = str(settings["task"])
        self._settings = check(_Settings, settings | {"kind": "arena"}, "world")
        self._task = self._settings.task
        self._life: Life | None = None  # the task's referee
        self._chosen: Action = STOP  # by the referee
        continuous = bool(self._task) if continuous is None else continuous
        super().__init__(self._settings.build(0).spec, continuous, inputs)
        if self._task:
            self._referee = referee_settings(self._task, {})
            self._referee.build(self._spec, 0)  # a mistake in the task is refused now
        else:
            self.observation_space = gymnasium.spaces.Box(self._low, self._high, dtype=np.float64)

    def _reset(self, seeded: bool) -> Map:
        if seeded or not self._life:
            seed = int(self.np_random.integers(2**32))
            self._world = PacedWorld(self._settings, seed, 0, Holds(Path(os.devnull)))
            self._life = Life(self._referee, self._spec, seed + 1) if self._task else None
            return self._verdict(self._tick(STOP))
        first, end = self._chosen if self._life.resetting else STOP, EndOfReset(self._spec)
        self._life.abandon_episode()
        step = self._tick(first, cut=True)
        while self._life.resetting:
            step = self._tick(self._chosen)
        while (move := end.move(step)) is not None:
            step = self._tick(move, cut=True)
        return self._verdict(step)

    def _step(self, action: Action) -> Map:
        return self._verdict(self._tick(action))

    def _tick(self, action: Action, cut: bool = False) -> Step:
        self._world.act(action)
        step = self._world.poll()
        assert step  # a world with no pace and no holds never waits
        if life := self._life:
            self._chosen = life.tick(step._replace(flow=CUT) if cut else step)
            if fault := life.agent.fault():
                self._life = None
                raise UserError(f"{fault.cause}.")
        return step

    def _verdict(self, step: Step) -> Map:
        return verdict(step, self._life.agent.outcome() if self._life else None, self._spec)

    def _observe(self, signals: list[float]) -> Observation:
        if self._task:
            return super()._observe(signals)
        chosen = np.array(signals)[self._places]
        raw: Observation = np.minimum(np.maximum(chosen, self._low), self._high)
        return raw


gymnasium.register("robotd/Arena-v0", f"{__name__}:ArenaEnv", max_episode_steps=MAX_EPISODE_STEPS)
