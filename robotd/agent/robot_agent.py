"""Python's handle on the robot agent, which builds it from its parts and saves each by name."""

import contextlib
import math
from typing import Any

import numpy as np

from robotd.agent import features, questions, scripts, verifier
from robotd.agent.following import new_following
from robotd.agent.parts import NOTHING_FITS, AgentOfParts
from robotd.agent.predictions import Predictions, PredictionsPart, PredictorPart
from robotd.agent.replay import new_replay
from robotd.agent.settings import RobotSettings
from robotd.agent.table import Names
from robotd.agent.task.episodes import NoTask, TaskInPython
from robotd.agent.task.part import TaskPart
from robotd.agent.tick import Control, Core, Robot, RobotInPython
from robotd.body.description import WHEELS, another_robot
from robotd.body.signals import STOP
from robotd.errors import listed
from robotd.learn.agent import Agent, hears, ticks
from robotd.learn.arrays import constant, scalars
from robotd.learn.control.replay_q import ReplayQSettings
from robotd.learn.features import Features
from robotd.learn.own import OwnPart
from robotd.learn.part import Fit, Part
from robotd.learn.predict.own import OwnPredictor
from robotd.learn.rng import seeded
from robotd.learn.spec import NEXT, Action, Signal, Spec
from robotd.learn.teach.part import TeacherPart
from robotd.learn.teach.verdicts import restore_former

# The share of a bump's cost that the default controller pays for a sure prediction of one. Any
# other controller gets the reward as it is.
_CAUTION = 0.25
_MOST_QUESTIONS_NAMED = 5
_SELDOM_WANTED = {"back": -2.0, "stop": -2.0}  # their log odds, before any press
_LEARNERS = ("predictions", "predictor", "controller", "teacher")


class RobotAgent(AgentOfParts):
    behaviours = scripts.BEHAVIOURS

    def __init__(self, settings: RobotSettings, spec: Spec, seed: int) -> None:
        self.parts, self._forgotten = {}, set()
        self._rests = spec.vectors[STOP][len(WHEELS) :] if spec.vectors else ()
        names = Names(spec, settings.inputs)
        predictions = self._build_predictions(settings, names)
        controller, control = self._build_controller(settings, names, seed)
        coarse, fine = features.teaching_groups(names), features.fine_teaching_groups(names)
        taught = Features(names.signals, coarse + fine, names.sources)
        teacher = TeacherPart(taught, sum(group.tilings for group in coarse), spec, _SELDOM_WANTED)
        self.parts["teacher"] = self._teacher = teacher
        self.core = core = Core(
            names.new_table(len(self.prediction_names)),
            constant(spec.vectors),
            predictions,
            control,
            teacher.state,
            scripts.new_scripts(settings, spec, has_lights=bool(names.lights)),
            np.zeros(len(spec.actions)),
            seeded(seed),
        )
        rest = {"table": core.table.values, "usual": core.table.usual, "rewards": control.rewards}
        self.parts["scripts"] = Part(core.scripts, None)
        self.parts["core"] = Part(rest | {"values": core.values, "rng": core.rng}, None)

        self._controller, self._scripts, self.task = controller, core.scripts, None
        self.learns_later = controller.learns_later
        if settings.task:
            known = [signal.name for signal in names.signals]
            self.task = TaskPart(settings.task, spec, known, core.table, settings.babble_s)
            self.parts["task"] = self.task

        predictor, task = self.parts["predictor"].state, self.task.ticked if self.task else NoTask()
        parts = core, predictor, controller.state, task
        state: Any = Robot(*parts, predictions.answers, core.values)
        in_python = isinstance(predictor, OwnPredictor) or isinstance(task, TaskInPython)
        if in_python or not ticks.compiled_for(controller.state):
            state = RobotInPython(predictions.answers, core.values)
            state.core, state.predictor, state.controller, state.task = parts
        super().__init__(state, None)

    def _build_predictions(self, settings: RobotSettings, names: Names) -> Predictions:
        spec = names.spec
        named = questions.named_questions(settings.questions, spec)
        asked = self._asked = named + questions.generated_questions(settings.question_sets, spec)
        self.prediction_names = tuple(question.name for question in named)
        self.set_names = tuple(question.name for question in asked[len(named) :])
        arrays = questions.new_questions(asked, [signal.name for signal in names.signals], spec)
        cumulants = [names.signals[place] for place in arrays.parts[:, questions.CUMULANT]]
        for question, (_, low, high, _) in zip(named, cumulants, strict=False):
            length = 1 if question in questions.BUMPS else 1 / (1 - question.gamma)
            bounds = min(low, 0) * length, max(high, 0) * length
            names.signals.append(Signal(f"prediction.{question.name}", *bounds))

        groups = features.bump_groups(names)
        every = bumps = Features(names.signals, groups, names.sources)
        if len(asked) > len(questions.BUMPS):
            every = Features(names.signals, groups + features.signal_groups(names), names.sources)
        replayed = sum(q.action is not None for q in named) if settings.replay else 0
        tilings, gammas = len(every.meanings), arrays.largest_gammas
        state = Predictions(
            every.tiles,
            np.zeros(tilings, np.int32),
            arrays,
            new_replay(replayed, bumps.absent, len(bumps.meanings), settings.replay),
            verifier.new_verifier(gammas[: len(named)]),
            np.array([max(abs(signal.low), abs(signal.high)) for signal in cumulants], np.float64),
            np.zeros(len(asked), np.float32),
        )
        self.parts["predictions"] = PredictionsPart(state, asked, bumps, spec.tick_s)
        chosen = settings.part("predictor")
        predictor = chosen.predictor(every.absent, tilings, gammas[replayed:], tiled=True)
        if isinstance(predictor, OwnPredictor):
            layout = chosen.kind, [q.meaning for q in asked[replayed:]], every.meanings
            self.parts["predictor"] = OwnPart(predictor, layout)
        else:
            part = PredictorPart(predictor, asked[replayed:], bumps, spec.tick_s)
            self.parts["predictor"], part.all_features = part, every
        return state

    def _build_controller(
        self, settings: RobotSettings, names: Names, seed: int
    ) -> tuple[Agent, Control]:
        task = settings.task
        usual = features.raw_inputs(names) if task else features.CONTROLLER_INPUTS
        inputs = names.find(settings.controller_inputs or usual, "controller_inputs")
        episodic = bool(task and task.episodic)
        spec = names.spec._replace(signals=tuple(inputs), groups={}, episodic=episodic)
        controller: Agent
        allowed, caution, horizon = np.zeros(0, np.bool_), 0.0, math.inf
        if settings.controller:
            controller = settings.new_controller(spec, seed + 1)
        else:
            default = ReplayQSettings(alpha=settings.alpha, gamma=settings.gamma, epsilon=0)
            own = default.groups(spec) if settings.controller_inputs else features.CONTROLLER_GROUPS
            controller = default.on_groups(own, spec, seed + 1)
            allowed, caution, horizon = controller.state.allowed, _CAUTION, 1 / (1 - settings.gamma)
        self.parts["controller"] = controller
        return controller, Control(
            names.places(inputs),
            np.zeros(len(inputs)),
            allowed,
            controller.understands_vectors,
            controller.freezing,
            bool(task) and not hears.compiled_for(controller.state),
            caution if settings.caution is None else settings.caution,
            horizon,
            scalars(largest=1.0, bumps=0, bump_reward=0.0),
        )

    def act(self, *step: Any, **more: Any) -> Action:
        if self._rests:  # scripts set only the wheels, and other outputs rest unless chosen
            self._outputs[NEXT, len(WHEELS) :] = self._rests
        return super().act(*step, **more)

    def relearning(self) -> contextlib.AbstractContextManager[None]:
        self._teacher.relearned = True
        return super().relearning()

    def fit(self, old: Part) -> Fit:
        if not isinstance(old, RobotAgent) or another_robot(self.spec, old.spec):
            return Fit.NONE
        return max(min(self._fit_of(name, old) for name in _LEARNERS), Fit.PARTLY)

    def inherit(self, old: Part) -> list[str]:
        if not isinstance(old, RobotAgent) or not self.fit(old):
            return [NOTHING_FITS]
        lost = []
        for name in _LEARNERS:
            if self._fit_of(name, old):
                lost += self.parts[name].inherit(old.parts[name])
            else:
                lost.append(f"the {name}")
        if self.task and old.task and self._fit_of("controller", old):
            self.task.inherit(old.task)
            self.freeze(old.frozen)  # so that a test under way goes on
        was, core = old.core, self.core
        core.control.rewards[:], core.rng[:] = was.control.rewards, was.rng
        if self.spec.actions == old.spec.actions:
            core.scripts.state[0].trials = was.scripts.state[0].trials
        if self._fit_of("predictions", old) < Fit.WIDENED:
            return [*lost, "the predictions, since their inputs or the tick length changed"]
        for field in ("explored_s", "bumps_where_bright"):
            core.scripts.state[field] = was.scripts.state[field]
        kept = self._question_keys()
        gone = [name for key, name in old._question_keys().items() if key not in kept]
        if gone:
            lost.append(f"the answers to {listed(gone, _MOST_QUESTIONS_NAMED)}")
        return lost

    def top_up(self, newer: Agent, source: Agent) -> None:
        assert isinstance(newer, RobotAgent) and isinstance(source, RobotAgent)
        # The log may lack some teaching, and then the newer lesson is the one that is wanted.
        unheard = not self._teacher.heard_all(newer._teacher)
        for name in _LEARNERS:
            fit = self._fit_of(name, newer)
            if fit and (fit >= self._fit_of(name, source) or (name == "teacher" and unheard)):
                self.parts[name].inherit(newer.parts[name])

    def _question_keys(self) -> dict[object, str]:
        """Each question's name, by what it asks and of which learner."""
        replayed = len(self.core.predictions.replay.weights)
        return {(q.meaning, place < replayed): q.name for place, q in enumerate(self._asked)}

    @property
    def changes_of_mind(self) -> int:
        return int(self.core.teacher.state[0]["changes_of_mind"])

    @property
    def shown_s(self) -> float:
        return float(self.core.teacher.state[0]["shown_s"])

    def restore_lesson(self) -> None:
        restore_former(self.core.teacher)
        self.core.scripts.following[:] = new_following()

    def set_behaviour(self, name: str) -> None:
        state = self.core.scripts.state[0]
        state.behaviour = self.behaviours.index(name)
        state.hold_s = state.back_s = 0.0

    def status(self) -> dict[str, Any]:
        scores = map(verifier.summary, self.core.predictions.verifier.sums)
        state, lesson = self.core.scripts.state[0], self.core.teacher.state[0]
        guided = self._controller.status() if self.task else {}
        in_lesson = state.behaviour == scripts.TEACH
        keeps = (in_lesson or bool(guided)) and scripts.heeds_driving(self.core.scripts)
        # A change of mind drops the driving before it.
        kept_s = min(self.shown_s, float(lesson.rows - lesson.first_row) * self.spec.tick_s)
        return {
            "phase": scripts.phase(self.core.scripts),
            "verified": dict(zip(self.prediction_names, scores, strict=True)),
            "presses": int(lesson.presses) + guided.get("presses", 0),
            "keeps_driving": keeps,
            "shown_s": kept_s if in_lesson else guided.get("shown_s", 0.0),
        } | ({"task": self.task.status()} if self.task else {})
