"""The parts that answer the robot's questions: `replay` the first few, a predictor the rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from robotd.agent.questions import ANY_SOON, DIVERGED, Question, Questions
from robotd.agent.replay import Replay
from robotd.agent.verifier import Verifier
from robotd.learn.arrays import Floats, Indices, Singles
from robotd.learn.features import Features
from robotd.learn.jit import inner
from robotd.learn.part import Fit, Part
from robotd.learn.predict.settings import weights_of
from robotd.learn.tiles import Tiles


class Predictions(NamedTuple):
    tiles: Tiles  # the bump features, and then any others that users' questions read
    active: Indices
    questions: Questions
    replay: Replay
    verifier: Verifier
    largest: Floats  # [question], the largest size that its cumulant is said to have, or has had
    answers: Singles


@inner
def gather(state: Predictions, online: Singles) -> bool:
    """Fill `answers` from both learners, and say whether none has diverged."""
    questions, replayed, sound = state.questions, len(state.replay.predictions), True
    for q in range(len(state.answers)):
        value = state.replay.predictions[q] if q < replayed else online[q - replayed]
        if q <= ANY_SOON:
            within = abs(value) < DIVERGED
            value = min(max(value, 0.0), 1.0) if within else value
        else:
            state.largest[q] = max(state.largest[q], abs(questions.cumulants[q]))
            within = abs(value) * (1 - questions.largest_gammas[q]) < DIVERGED * state.largest[q]
        state.answers[q] = value
        sound &= within
    return sound


class _Answering(Part):
    """A part whose learned answers follow each question by its meaning, even if it is renamed."""

    def __init__(
        self, state: Any, questions: Sequence[Question], features: Features, tick_s: float
    ) -> None:
        super().__init__(state, ([q.meaning for q in questions], features.meanings, tick_s))
        self.questions, self.features, self.tick_s = questions, features, tick_s

    def fit(self, old: Part) -> Fit:
        if not isinstance(old, _Answering) or type(old) is not type(self):
            return Fit.NONE
        return self.features.fit(old.features) if old.tick_s == self.tick_s else Fit.PARTLY

    def _pairs(self, old: _Answering) -> list[tuple[int, int]]:
        """The places, here and in `old`, of the questions that both have."""
        places = {question.meaning: place for place, question in enumerate(old.questions)}
        meanings = (question.meaning for question in self.questions)
        return [(here, places[each]) for here, each in enumerate(meanings) if each in places]


class PredictionsPart(_Answering):
    """`features` are the bump features, which every answer rests on."""

    state: Predictions

    def inherit(self, old: Part) -> list[str]:
        if not isinstance(old, PredictionsPart) or self.fit(old) < Fit.WIDENED:
            return []
        was, state = old.state, self.state
        replayed, was_replayed = len(state.replay.weights), len(was.replay.weights)
        if replayed and was_replayed:
            self.features.carry_active(old.features, was.replay.active, state.replay.active)
            state.replay.written[:] = was.replay.written
            state.replay.arrivals[:] = 0  # any there belong to the stored ticks just replaced
        for here, there in self._pairs(old):
            state.largest[here] = was.largest[there]
            if here < replayed and there < was_replayed:
                weights = was.replay.weights[there], state.replay.weights[here]
                self.features.carry_weights(old.features, *weights)
                state.replay.arrivals[:, :, here] = was.replay.arrivals[:, :, there]
            if there < len(was.verifier.sums) and here < len(state.verifier.sums):
                state.verifier.sums[here] = was.verifier.sums[there]
        return []


class PredictorPart(_Answering):
    """One of the library's predictors, which `all_features` feed."""

    all_features: Features

    def meaning(self) -> str:
        return Part(None, (self.layout, self.all_features.meanings, self.version)).meaning()

    def inherit(self, old: Part) -> list[str]:
        """Weights outlive a change of method, though traces and learned step sizes do not."""
        if isinstance(old, PredictorPart) and self.fit(old) >= Fit.WIDENED:
            pairs = np.reshape(self._pairs(old), (-1, 2)).astype(int)
            weights, carried = weights_of(self.state), weights_of(old.state).T[pairs[:, 1]]
            kept = np.zeros((len(pairs), len(weights)), np.float32)
            self.all_features.carry_weights(old.all_features, carried, kept)
            weights[:, pairs[:, 0]] = kept.T
        return []
