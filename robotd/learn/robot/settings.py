"""The robot agent's settings, and Python's handle on it."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from robotd.body import senses
from robotd.errors import SettingsError, UserError
from robotd.learn.agent import Agent, AgentSettings, copy_arrays
from robotd.learn.arrays import Arrays, named_arrays, scalars
from robotd.learn.predict.settings import PredictorSettings, weights_of
from robotd.learn.rng import seeded
from robotd.learn.robot import inputs, questions, verifier
from robotd.learn.robot.behaviours import AUTO, BEHAVIOURS, EXPLORE, Habits
from robotd.learn.robot.driver import new_driver
from robotd.learn.robot.lessons import new_lessons, restore_former
from robotd.learn.robot.pupil import new_pupil
from robotd.learn.robot.questions import QuestionSettings, SetSettings
from robotd.learn.robot.replay import new_replay
from robotd.learn.robot.tick import Robot
from robotd.learn.spec import Spec
from robotd.learn.tiles import tile_coder
from robotd.settings import suggest


class RobotSettings(AgentSettings):
    kind: str = "robot"
    behaviour: Literal["auto", "explore", "learn", "pavlov", "teach", "manual"] = "auto"
    questions: list[QuestionSettings] = Field([], max_length=64)
    question_sets: list[SetSettings] = Field([], max_length=1000)
    replay: int = Field(16, ge=0, le=1024)  # stored ticks learned from each tick
    predictor: PredictorSettings = PredictorSettings()  # for questions that are not replayed
    alpha: float = Field(0.005, gt=0)  # the controller's
    gamma: float = Field(0.95, ge=0, lt=1)
    caution: float = Field(0.25, ge=0, le=1)
    human_weight: float = Field(3.0, ge=0)
    explore_s: float = Field(210, ge=0)
    probe_every_s: float = Field(300, gt=0)
    back_off_s: float | None = Field(None, ge=0, le=2)
    flinch: float = Field(0.2, gt=0, lt=1)

    def build(self, spec: Spec, seed: int) -> "RobotAgent":
        if spec.signals[: senses.OWN] != senses.SIGNALS:
            raise SettingsError('the "robot" agent needs a bump robot or the arena as its world.')
        return RobotAgent(self, spec, seed)


class RobotAgent(Agent):
    behaviours = BEHAVIOURS
    state: Robot

    def __init__(self, settings: RobotSettings, spec: Spec, seed: int) -> None:
        named = questions.named_questions(settings.questions, spec)
        self._questions = named + questions.generated_questions(settings.question_sets, spec)
        self._spec = spec
        names = tuple(question.name for question in self._questions)
        self.prediction_names, self.set_names = names[: len(named)], names[len(named) :]

        derived, described = inputs.new_inputs(spec)
        askable = described[: len(spec.signals) + inputs.BUMP_ANY + 1]
        asked = questions.new_questions(self._questions, [s.name for s in askable], spec)
        tiles = bump_tiles = tile_coder(described, inputs.bump_groups(spec))
        if len(names) > len(questions.BUMPS):
            tiles = tile_coder(described, inputs.bump_groups(spec) + inputs.signal_groups(spec))
        replayed = sum(q.action is not None for q in named) if settings.replay else 0
        gammas = asked.largest_gammas

        # A Create 2 is round, and can turn while it touches a wall. Other robots may not be.
        back_off_s = settings.back_off_s
        if back_off_s is None:
            back_off_s = 0.0 if inputs.has_light_bumper(spec) else 0.8
        behaviour = BEHAVIOURS.index(settings.behaviour)
        clocks = dict.fromkeys(("explored_s", "unprobed_s", "turned_s", "hold_s", "back_s"), 0.0)
        habits = Habits(
            spec.tick_s,
            settings.explore_s,
            settings.probe_every_s,
            back_off_s,
            settings.flinch,
            settings.human_weight,
            np.zeros(len(spec.actions)),
            scalars(
                behaviour=behaviour,
                acting=behaviour,
                bumped=False,
                last=-1,  # the last action that safety allowed, or -1 after a cut
                advanced=False,  # the last tick took the robot forward
                trials=0,  # of added actions
                **clocks,
            ),
            new_pupil(),
        )
        teaching_tiles = tile_coder(described, inputs.teaching_groups(spec))
        robot = Robot(
            derived,
            tiles,
            np.zeros(len(tiles.first), np.int32),
            asked,
            new_replay(replayed, bump_tiles.features, len(bump_tiles.first), settings.replay),
            settings.predictor.predictor(
                tiles.features, len(tiles.first), gammas[replayed:], tiled=True
            ),
            verifier.new_verifier(gammas[: len(named)]),
            new_driver(spec, settings.alpha, settings.gamma, settings.caution),
            new_lessons(teaching_tiles, len(spec.actions), spec.tick_s),
            habits,
            np.array([max(abs(signal.low), abs(signal.high)) for signal in askable], np.float64),
            np.zeros(len(names), np.float32),
            np.zeros(len(spec.actions)),
            seeded(seed),
        )
        super().__init__(robot, (spec.signals, spec.tick_s))

    @property
    def changes_of_mind(self) -> int:
        return int(self.state.lessons.now[0].changes_of_mind)

    def restore_lesson(self) -> None:
        restore_former(self.state.lessons)
        self.state.habits.pupil[:] = new_pupil()

    def restore(self, saved: Arrays) -> list[str]:
        # A snapshot may lack the arrays below, so they are worked out from those that it has.
        self.state.lessons.now[0].counted = -1
        misfits = super().restore(saved)
        largest, reward = self.state.largest, len(self._spec.signals) + inputs.REWARD
        largest[reward] = max(largest[reward], np.abs(self.state.driver.arrivals["reward"]).max())
        return misfits

    def set_behaviour(self, name: str) -> None:
        if name not in BEHAVIOURS:
            raise UserError(f"there is no behaviour {name!r}. {suggest(name, BEHAVIOURS)}")
        now = self.state.habits.now[0]
        now.behaviour = BEHAVIOURS.index(name)
        now.hold_s = now.back_s = 0.0

    def status(self) -> dict[str, Any]:
        habits = self.state.habits
        now = habits.now[0]
        phase = BEHAVIOURS[now.acting]
        if now.behaviour == AUTO and now.acting == EXPLORE and now.explored_s >= habits.explore_s:
            phase = "probe"
        scores = map(verifier.summary, self.state.verifier.sums)
        return {
            "phase": phase,
            "verified": dict(zip(self.prediction_names, scores, strict=True)),
            "presses": int(self.state.lessons.now[0].presses),
        }

    def inherit(self, old: Agent) -> list[str]:
        if not isinstance(old, RobotAgent) or not self.fits(old):
            return ["everything learned, since the agent's kind, signals or tick length changed"]
        lost = self._inherit_answers(old)
        if old._spec.actions == self._spec.actions:
            for part in ("driver", "lessons"):
                copy_arrays(*(named_arrays(getattr(a.state, part)) for a in (old, self)))
            self.state.habits.now[0].trials = old.state.habits.now[0].trials
        else:
            lost.append("the controller and what it was taught, since the actions changed")
        self.state.habits.now[0].explored_s = old.state.habits.now[0].explored_s
        self.state.largest[:] = old.state.largest
        self.state.rng[:] = old.state.rng
        return lost

    def _inherit_answers(self, old: "RobotAgent") -> list[str]:
        """Keep each question that asks the same thing of the same learner, whatever its name."""
        was, now = old.state, self.state
        old_split, split = len(was.replay.predictions), len(now.replay.predictions)
        places = {(q[1:], i < old_split): i for i, q in enumerate(old._questions)}
        old_weights, weights = weights_of(was.online), weights_of(now.online)
        features = min(len(old_weights), len(weights))
        if old_split and split:
            now.replay.active[:], now.replay.written[:] = was.replay.active, was.replay.written
            now.replay.arrivals[:] = 0  # any there belong to the stored ticks just replaced
        kept = set()
        for j, question in enumerate(self._questions):
            if (i := places.get((question[1:], j < split))) is None:
                continue
            kept.add(question[1:])
            if j < split:
                now.replay.weights[j] = was.replay.weights[i]
                now.replay.arrivals[:, :, j] = was.replay.arrivals[:, :, i]
            else:
                weights[:features, j - split] = old_weights[:features, i - old_split]
            if i < len(was.verifier.sums) and j < len(now.verifier.sums):
                now.verifier.sums[j] = was.verifier.sums[i]
        gone = [question.name for question in old._questions if question[1:] not in kept]
        more = f" and {len(gone) - 5} more" if len(gone) > 5 else ""
        return [f"the answers to {', '.join(gone[:5])}{more}"] if gone else []
