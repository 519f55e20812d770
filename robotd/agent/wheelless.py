"""The robot agent of a robot without wheels, such as an arm: a task and its controller.

It has no bumps to predict, and no scripts but the task's reset. No compiled world holds such a
robot, so the tick that joins the two is Python.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from robotd.agent import scripts
from robotd.agent.parts import NOTHING_FITS, AgentOfParts
from robotd.agent.settings import RobotSettings
from robotd.agent.table import bare_table, find
from robotd.agent.task.episodes import direct, judge
from robotd.agent.task.part import TaskPart
from robotd.body.description import another_robot
from robotd.body.signals import PRESSES, STOP
from robotd.errors import SettingsError
from robotd.learn.agent import Agent, Transition, hears
from robotd.learn.arrays import Floats
from robotd.learn.part import Fit, Part
from robotd.learn.rng import seeded
from robotd.learn.spec import CUT, NEXT, VECTOR, Action, Spec

_SETTINGS = {"kind", "task", "behaviour", "controller", "controller_inputs"}


class _NoAnswers(NamedTuple):
    predictions: Floats
    values: Floats


class WheellessAgent(AgentOfParts):
    behaviours = ("auto", "learn", "manual")
    task: TaskPart

    def __init__(self, settings: RobotSettings, spec: Spec, seed: int) -> None:
        _refuse_what_needs_wheels(settings)
        if not settings.task:
            raise SettingsError(
                "a robot without wheels needs a [task], with a reward such as "
                '"-abs(angle - target)". Or leave the reward out, and teach it by presses.'
            )
        self._table = bare_table(spec)
        self._scripts = scripts.new_scripts(settings, spec, has_lights=False)
        names = spec.signal_names
        self.task = TaskPart(settings.task, spec, [*names, "reward"], self._table, babble_s=0.0)
        wanted = settings.controller_inputs or [name for name in names if name not in PRESSES]
        inputs = find(spec, spec.signals, wanted, "controller_inputs")
        self._inputs = [names.index(signal.name) for signal in inputs]
        self._presses = [names.index(name) for name in PRESSES]
        told = spec._replace(signals=tuple(inputs), actions=(), vectors=(), groups={})
        told = told._replace(episodic=settings.task.episodic)
        self._controller = settings.new_controller(told, seed + 1)
        self.learns_later, self._rng = self._controller.learns_later, seeded(seed)
        self._forgotten = set()
        self.parts = {
            "controller": self._controller,
            "scripts": Part(self._scripts, None),
            "task": self.task,
        }
        super().__init__(_NoAnswers(np.zeros(0), np.zeros(0)), None)

    def act(
        self,
        signals: Any,
        reward: float,
        applied: Action,
        flow: int,
        asked: Action | None = None,
        driven: bool = False,
    ) -> Action:
        table, task, state = self._table, self.task.ticked, self._scripts.state[0]
        asked, outputs = applied if asked is None else asked, self._outputs
        table.values[: len(signals)] = signals
        press, age_s = (0.0, 0.0) if state.frozen else table.values[self._presses].tolist()
        # The task's kernels know the one named action by its place among a wheeled robot's.
        index = VECTOR if isinstance(asked, list) else STOP
        transition = Transition(table.values, 0.0, int(flow), index, index, outputs, bool(driven))
        reward, flow = judge(task, table, self._scripts, transition)

        driven = driven and transition.flow != CUT and scripts.heeds_driving(self._scripts)
        reward += 0.0 if self._hear else press
        applied, asked = ([*self.spec.vector(action)] for action in (applied, asked))
        inputs = table.values[self._inputs]
        proposed = self._controller.act(inputs, reward, applied, flow, asked, driven)
        if press and self._hear:
            self._hear(self._controller.state, press, age_s)
        outputs[NEXT] = self.spec.vector(proposed)
        moves = direct(task, table, self._scripts, VECTOR, outputs[NEXT], self._rng) == VECTOR
        return outputs[NEXT].tolist() if moves else self.spec.stop

    @functools.cached_property
    def _hear(self) -> Callable[[Any, float, float], None] | None:
        """None if the controller has no better use for a press than as reward."""
        state = self._controller.state
        return hears.fixed_to(state, 0.0, 0.0) if hears.compiled_for(state) else None

    def must_compile(self) -> bool:
        return self._controller.must_compile()

    def healthy(self) -> bool:
        return self._controller.healthy()

    def fit(self, old: Part) -> Fit:
        if not isinstance(old, WheellessAgent) or another_robot(self.spec, old.spec):
            return Fit.NONE
        return max(self._fit_of("controller", old), Fit.PARTLY)

    def inherit(self, old: Part) -> list[str]:
        if not isinstance(old, WheellessAgent) or not self.fit(old):
            return [NOTHING_FITS]
        if not self._fit_of("controller", old):
            return ["the controller"]
        self.task.inherit(old.task)
        self.freeze(old.frozen)  # so that a test under way goes on
        return self._controller.inherit(old._controller)

    def top_up(self, newer: Agent, source: Agent) -> None:
        assert isinstance(newer, WheellessAgent) and isinstance(source, WheellessAgent)
        if self._fit_of("controller", newer) >= max(self._fit_of("controller", source), Fit.PARTLY):
            self._controller.inherit(newer._controller)

    def set_behaviour(self, name: str) -> None:
        self._scripts.state[0].behaviour = scripts.BEHAVIOURS.index(name)

    def status(self) -> dict[str, Any]:
        guided, state = self._controller.status(), self._scripts.state[0]
        manual = state.behaviour == scripts.MANUAL
        return {
            "phase": "manual" if manual else "learn",
            "verified": {},
            "presses": guided.get("presses", 0),
            "keeps_driving": bool(guided) and scripts.heeds_driving(self._scripts),
            "shown_s": guided.get("shown_s", 0.0),
            "task": self.task.status(),
        }


def _refuse_what_needs_wheels(settings: RobotSettings) -> None:
    usual = RobotSettings()
    for key in sorted(RobotSettings.model_fields.keys() - _SETTINGS):
        if key == "explore_s" and not settings.explore_s:
            continue  # 0 turns the exploring script off, and this robot has none anyway
        if getattr(settings, key) != getattr(usual, key):
            raise SettingsError(f"agent.{key} is for a robot with wheels, and this one has none.")
    if settings.behaviour not in WheellessAgent.behaviours:
        raise SettingsError(f"the behaviour {settings.behaviour} needs wheels. Use auto or manual.")
