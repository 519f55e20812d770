"""The choice of a learner for predictions."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from robotd.errors import SettingsError
from robotd.learn.arrays import Singles
from robotd.learn.predict.step_sizes import RULES, Rule
from robotd.learn.predict.swift import Swift, new_swift
from robotd.learn.predict.traces import Traces, new_traces
from robotd.learn.predict.window import MAX_SLOTS, Window, new_window, settle, slots_needed
from robotd.settings import Settings

Predictor = Window | Traces | Swift

MAX_WEIGHTS = 1 << 28
LAMBDA = 0.9

# Defaults, and then the rules for step sizes that have their own.
_ALPHA, _META_STEP, _EPSILON = 0.1, 0.02, 1e-8
_ALPHAS = {"rmsprop": 0.03, "adam": 0.03, "adadelta": 1.0}
_META_STEPS = {"swifttd": 1e-3}
_EPSILONS = {"adadelta": 1e-4}


class PredictorSettings(Settings):
    """Where a setting is None, its default depends on `step_size` or on the largest ratio."""

    kind: Literal["td", "gtd", "tdrc"] = "td"
    step_size: Literal[
        "constant", "rmsprop", "adam", "adadelta", "idbd", "smd", "adagain", "swifttd"
    ] = "constant"
    alpha: float | None = Field(None, gt=0)  # divided by the number of active features
    lam: float | None = Field(None, ge=0, le=1, alias="lambda")
    alpha_h: float | None = Field(None, gt=0)  # α by default
    beta: float = Field(1.0, ge=0)  # TDRC's pull on h
    meta_step: float | None = Field(None, ge=0)
    decay: float = Field(0.99, gt=0, lt=1)
    forgetting: float = Field(0.03, ge=0, le=1)
    epsilon: float | None = Field(None, gt=0)
    eta: float = Field(0.5, gt=0)  # SwiftTD's limit on the active features' summed step size
    shrink: float = Field(0.99, gt=0, le=1)

    @model_validator(mode="after")
    def _swift_is_td(self) -> Self:
        if self.step_size == "swifttd" and self.kind != "td":
            raise ValueError(f'swifttd has no {self.kind} form. Set kind = "td".')
        return self

    def predictor(
        self,
        features: int,
        active: int,
        gammas: ArrayLike,
        largest_ratio: float = 1.0,
        scales: ArrayLike = 1.0,
        tiled: bool = False,
    ) -> Predictor:
        """A blank state for `predictor.predict`.

        `active`, each prediction's `gammas` and `largest_ratio` are the most that any step may
        bring. `scales` multiply α, for each prediction. With `tiled`, every step has one active
        feature from each tiling, in order.
        """
        count = np.size(gammas)
        if features * count > MAX_WEIGHTS:
            raise SettingsError(
                f"{count:,} predictions of {features:,} features are over the limit of "
                f"{MAX_WEIGHTS:,} weights. Use fewer of either."
            )
        # Over the largest ratio, the defaults keep every trace and step as small as on-policy.
        alpha = self.alpha or _ALPHAS.get(self.step_size, _ALPHA) / largest_ratio
        lam = LAMBDA / largest_ratio if self.lam is None else self.lam
        alphas = np.full(count, alpha) * np.asarray(scales)
        meta_step = self.meta_step
        if meta_step is None:
            meta_step = _META_STEPS.get(self.step_size, _META_STEP)
        if self.step_size == "swifttd":
            if largest_ratio > 1:
                raise SettingsError("swifttd takes no importance ratios. Use another step_size.")
            return new_swift(features, alphas / active, lam, meta_step, self.eta, self.shrink)
        slots = slots_needed(np.asarray(gammas).max(initial=0) * lam * largest_ratio)
        if self.kind == "td" and self.step_size == "constant" and slots <= MAX_SLOTS:
            return new_window(features, active, alphas, lam, slots, tiled)
        epsilon = self.epsilon or _EPSILONS.get(self.step_size, _EPSILON)
        alpha_h = 0.0 if self.kind == "td" else self.alpha_h or alpha
        # Off-policy, the gradient correction holds only while h keeps up with w.
        ceiling = alpha_h if alpha_h and largest_ratio > 1 else 1.0
        kind = RULES.index(self.step_size)
        rule = Rule(kind, meta_step, self.decay, self.forgetting, epsilon, ceiling)
        return new_traces(features, alphas, lam, rule, alpha_h, self.beta * (self.kind == "tdrc"))


def weights_of(state: Predictor) -> Singles:
    """The weights themselves, up to date, as [feature, prediction]. Cut after changing them."""
    if isinstance(state, Window):
        settle(state)
    return state.weights
