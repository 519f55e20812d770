"""A model of what a person wants: the chance that each named action is the one, in each state.

It is a softmax over tile-coded features, so praise for one action counts against the others. Its
evidence is of two kinds, `verdicts` and `demonstrations`, and `listening` fits it to both.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Indices, Scalars, constant, scalars
from robotd.learn.jit import inner
from robotd.learn.teach.presses import credited_ticks
from robotd.learn.tiles import Tiles

_VERDICTS, _DRIVEN_TICKS = 1024, 2048  # stored
_SLOWEST_REACTION_S = 0.65  # of a person who drives
ALPHA = 0.25
_LEAST_CHANGE = 1e-6  # smaller steps are skipped, which once it has learned is most of them
_FIRST_GAP_S = 2.0  # between presses, until the teacher's own pace is known
# Presses in like states that earn half of the full trust. Six earn 1%, and forty earn 86%.
_HALF_TRUSTED, _TRUST_POWER = 24.0, 3.5


class TeacherModel(NamedTuple):
    """A tick is stored as each tiling's feature, and then an action or -1."""

    tiles: Tiles
    coarse: int  # the first so many tilings say which states are alike, for `trust`
    tick_s: float
    prior: Floats  # [action], its log odds of being wanted, before any teaching
    weights: Floats  # [action, feature], and a last column for the absent feature
    wanted: Floats  # [action], the chance of each in the present state
    former_weights: Floats  # of the lesson that the last change of mind replaced
    visits: Floats  # [feature], the undoubted evidence about states that have it, in presses
    recent: Indices  # [ticks ago], with the action that was asked for there
    ticks: Indices  # [verdict], a copy of `recent`
    credits: Floats  # [verdict, ticks ago]
    verdicts: Scalars  # [verdict]: its weight, and its chance if the action was right, or wrong
    driven: Indices  # [row]: ticks in order, with the action that the person drove there
    reactions: Floats  # [ticks ago]: the chance that their driving answers the state of then
    chances: Floats  # scratch: [ticks ago, action]
    state: Scalars


def new_model(tiles: Tiles, coarse: int, prior: Sequence[float], tick_s: float) -> TeacherModel:
    span, actions, features = credited_ticks(tick_s), len(prior), tiles.features + 1
    width, reactions = len(tiles.first) + 1, int(_SLOWEST_REACTION_S / tick_s) + 1
    return TeacherModel(
        tiles,
        coarse,
        tick_s,
        constant(prior),
        np.zeros((actions, features)),
        np.zeros(actions),
        np.zeros((actions, features)),
        np.zeros(features),
        np.full((span, width), -1, np.int32),
        np.zeros((_VERDICTS, span, width), np.int32),
        np.zeros((_VERDICTS, span)),
        scalars(weight=0.0, if_right=0.0, if_wrong=0.0).repeat(_VERDICTS),
        np.zeros((_DRIVEN_TICKS, width), np.int32),
        np.full(reactions, 1 / reactions),
        np.zeros((span, actions)),
        scalars(
            presses=0,
            blames=0.0,  # of the last hundred presses or so
            gap_s=_FIRST_GAP_S,  # the usual time between presses
            silence_s=math.inf,
            surprised=False,  # the last press went against the model
            first=0,  # verdicts from `first` to `heard` count
            heard=0,
            noted=0,  # silences up to here count once a press shows that the teacher was there
            unnoted_s=0.0,
            first_row=0,  # driven ticks from `first_row` to `rows` count
            rows=0,
            driving=False,  # the last tick was a demonstration
            shown_s=0.0,  # of demonstrations, in all
            doubt=0.0,  # the log odds that the teacher's mind changed at `doubted_from`
            doubted_from=0,
            doubted_row=0,
            counted=-1,  # `heard` when `visits` was last counted
            lesson_presses=0.0,  # the evidence that was counted then
            changes_of_mind=0,
            former_first=0,  # these four bound the evidence of the lesson before this one
            former_end=0,
            former_first_row=0,
            former_rows=0,
        ),
    )


@inner
def is_taught(model: TeacherModel) -> bool:
    return bool(model.state[0].presses + model.state[0].rows > 0)


@inner
def trust(model: TeacherModel) -> float:
    """How far `wanted` rests on teaching in states like the present one, from 0 to 1.

    The harmonic mean is ruled by the features with the least evidence, so many presses at walls
    earn little trust on open floor.
    """
    active, total = model.recent[0, : model.coarse], 0.0
    for feature in active:
        total += 1 / (1 + model.visits[feature])
    odds = (max(len(active) / total - 1, 0.0) / _HALF_TRUSTED) ** _TRUST_POWER
    return float(odds / (1 + odds))


@inner
def visit(model: TeacherModel, tick: Indices, presses: float) -> None:
    for feature in tick[: model.coarse]:
        model.visits[feature] += presses


@inner
def find_chances(model: TeacherModel, tick: Indices, chances: Floats) -> None:
    weights, total = model.weights, 0.0
    for action in range(len(weights)):
        log_odds = model.prior[action]
        for feature in tick[:-1]:
            log_odds += weights[action, feature]
        chances[action] = math.exp(log_odds)
        total += chances[action]
    for action in range(len(weights)):
        chances[action] /= total


@inner
def climb(model: TeacherModel, tick: Indices, done: int, share: float, chances: Floats) -> None:
    """Step up `share` of the gradient of log `chances[done]`."""
    weights, step = model.weights, ALPHA / (len(tick) - 1) * share
    for action in range(len(weights)):
        change = step * ((action == done) - chances[action])
        if abs(change) > _LEAST_CHANGE:
            for feature in tick[:-1]:
                weights[action, feature] += change
            weights[action, -1] = 0.0
