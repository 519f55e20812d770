"""The teacher's model as a part, whose lesson outlasts new signals, actions and tick lengths."""

import math
from collections.abc import Mapping

import numpy as np

from robotd.learn.features import Features
from robotd.learn.part import Fit, Part, new_indices
from robotd.learn.spec import Spec
from robotd.learn.teach.model import TeacherModel, is_taught, new_model

_SLACK = 0.05  # of the driving, since ticks of another length do not add up to quite the same


class TeacherPart(Part):
    state: TeacherModel
    relearned = False  # whether it has been taught from the log

    def __init__(
        self, features: Features, coarse: int, spec: Spec, prior: Mapping[str, float]
    ) -> None:
        """`prior` has the log odds of being wanted, by action, where those are not 0."""
        log_odds = [prior.get(action, 0.0) for action in spec.actions]
        state = new_model(features.tiles, coarse, log_odds, spec.tick_s)
        super().__init__(state, (features.meanings, spec.actions, spec.tick_s))
        self.features, self.actions = features, spec.actions

    def fit(self, old: Part) -> Fit:
        if not isinstance(old, TeacherPart):
            return Fit.NONE
        return self.features.fit(old.features) if is_taught(old.state) else Fit.WHOLLY

    def heard_all(self, other: TeacherPart) -> bool:
        """Whether it has had all the presses and all the driving that `other` has."""
        mine, theirs = self.state.state[0], other.state.state[0]
        as_long = math.isclose(mine.shown_s, theirs.shown_s, rel_tol=_SLACK)
        return bool(mine.presses == theirs.presses and as_long)

    def inherit(self, old: Part) -> list[str]:
        assert isinstance(old, TeacherPart)
        was, model, features = old.state, self.state, self.features
        partly = self.fit(old) == Fit.PARTLY
        if partly and self.relearned and self.heard_all(old):
            return []  # the log has taught it the same, and about the new signals too
        places = new_indices(old.actions, self.actions)
        model.weights[:] = model.former_weights[:] = 0
        for action in np.flatnonzero(places >= 0):
            for old_rows, rows in (
                (was.weights, model.weights),
                (was.former_weights, model.former_weights),
            ):
                features.carry_weights(old.features, old_rows[action], rows[places[action]])

        # With longer ticks a verdict has fewer to credit, and each stands for several old ones.
        model.credits[:], verdicts = 0, np.arange(len(was.credits))
        spans = np.array_split(
            np.arange(was.credits.shape[1]), min(len(was.recent), len(model.recent))
        )
        for ago, span in enumerate(spans):
            ticks = was.ticks[verdicts, span[was.credits[:, span].argmax(1)]]
            features.carry_active(old.features, ticks[:, :-1], model.ticks[:, ago, :-1])
            model.ticks[:, ago, -1] = places[ticks[:, -1]]
            model.credits[:, ago] = was.credits[:, span].sum(1) * (model.ticks[:, ago, -1] >= 0)
        features.carry_active(old.features, was.driven[:, :-1], model.driven[:, :-1])
        model.driven[:, -1] = places[was.driven[:, -1]]
        if len(model.reactions) == len(was.reactions):
            model.reactions[:] = was.reactions
        model.verdicts[:], model.state[:] = was.verdicts, was.state
        model.state[0].counted, model.state[0].driving = -1, False
        return ["what it was taught about the signals that changed"] if partly else []
