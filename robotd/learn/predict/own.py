"""A user's own predictor: a plain Python class, named by its import path."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ConfigDict

from robotd.errors import UserError
from robotd.learn.arrays import Indices, Singles
from robotd.learn.own import instantiate
from robotd.learn.predict.predictor import predictors
from robotd.settings import Settings


@dataclass
class OwnPredictor:
    instance: Any
    predictions: Singles


class OwnPredictorSettings(Settings):
    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")

    kind: str

    def predictor(self, features: int, active: int, gammas: Singles, tiled: bool) -> OwnPredictor:
        given = features, len(gammas)
        instance = instantiate(self.kind, given, self.model_extra or {}, needs=["step"])
        return OwnPredictor(instance, np.zeros(len(gammas), np.float32))


@predictors.of(OwnPredictor)
def _step(
    state: OwnPredictor,
    active: Indices,
    cumulants: Singles,
    gammas: Singles,
    ratios: Singles,
    cut: bool,
) -> None:
    answers = state.instance.step(
        active.copy(), cumulants.copy(), gammas.copy(), ratios.copy(), cut
    )
    if np.shape(answers) != state.predictions.shape:
        raise UserError(
            f"{type(state.instance).__name__}.step returned {answers!r:.80}. "
            f"It must return {len(state.predictions)} predictions."
        )
    state.predictions[:] = answers
