"""Learning what a person wants from their presses.

As in TAMER (Knox & Stone 2009), a press is credited to the ticks 0.2 to 0.8 s before it. The model
is the chance that each action is the one wanted, so praise for one action counts against the
others. It is fitted to all stored presses, allowing for wrong ones.

A cumulative sum (CUSUM) of the evidence against the model detects a change of mind.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Indices, Scalars, constant, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform
from robotd.learn.spec import PRESS_DELAY_S
from robotd.learn.tiles import Tiles, encode

_STORED = 1024
_UPDATES = 12
_ALPHA = 0.3
_PRIOR_VARIANCE = 12.0  # of an action's log odds
_WRONG = 0.1
_HEAVIEST = 3.0  # the most that one verdict weighs
_REPEAT_S = 0.4  # like presses closer than this are one verdict, as when a key is held down
# Doubt is in log odds, and a press that flatly contradicts the model adds 2.2. The doubt that makes
# a change of mind grows with the lesson, from four such presses in a row to ten.
_LEAST_DOUBT, _MOST_DOUBT, _DOUBT_PER_PRESS = 7.5, 20.0, 0.2
_DOUBT_FADES_S = 600.0  # so that stray presses on different days do not add up
_ESTABLISHED = 50  # presses, over a minute's teaching, after which a lesson is guarded from strays
_USUALLY_RIGHT = 0.85  # how often the actions of such a lesson should be the ones wanted
_SUSPECT = 1.0  # the doubt above which its latest verdicts are held back from the fit
_MOST_HELD_BACK = 8  # verdicts: more than a few strays, and few enough that learning goes on
PLAUSIBLE = 0.14  # the least chance of being wanted at which a lesson may pick an action
# Presses in like states that earn half of the full trust. Six earn 1%, and forty earn 86%.
_HALF_TRUSTED, _TRUST_POWER = 24.0, 3.5
_SOON_S, _LATE_S = PRESS_DELAY_S
_WINDOW_S = _LATE_S - _SOON_S
_LONGEST_NOTED_S = 30.0


class TeacherModel(NamedTuple):
    """A verdict is a press or a silence, with the ticks that it is about, newest first."""

    tiles: Tiles
    tick_s: float
    prior: Floats  # [action], its log odds of being wanted, before any press
    weights: Floats  # [action, feature], and a last column for the absent feature
    wanted: Floats  # [action], the chance of each in the present state
    former_weights: Floats  # of the lesson that the last change of mind replaced
    visits: Floats  # [feature], how many undoubted presses were about states that have it
    recent: Indices  # [ticks ago, (tilings..., the action asked for there or -1)]
    ticks: Indices  # [verdict], a copy of `recent`
    credits: Floats  # [verdict, ticks ago]
    verdicts: Scalars  # [verdict]: its weight, and its chance if the action was right, or wrong
    chances: Floats  # scratch: [ticks ago, action]
    state: Scalars


def new_model(tiles: Tiles, prior: Sequence[float], tick_s: float) -> TeacherModel:
    span, actions, features = math.ceil(_LATE_S / tick_s) + 2, len(prior), tiles.features + 1
    return TeacherModel(
        tiles,
        tick_s,
        constant(prior),
        np.zeros((actions, features)),
        np.zeros(actions),
        np.zeros((actions, features)),
        np.zeros(features),
        np.full((span, len(tiles.first) + 1), -1, np.int32),
        np.zeros((_STORED, span, len(tiles.first) + 1), np.int32),
        np.zeros((_STORED, span)),
        scalars(weight=0.0, if_right=0.0, if_wrong=0.0).repeat(_STORED),
        np.zeros((span, actions)),
        scalars(
            presses=0,
            blames=0.0,  # of the last hundred presses or so
            gap_s=2.0,  # the usual time between presses
            silence_s=math.inf,
            after_lull=False,  # the last press ended an unusually long silence
            surprised=False,  # it went against the model
            first=0,  # verdicts from `first` to `heard` count
            heard=0,
            noted=0,  # silences up to here count once a press shows that the teacher was there
            unnoted_s=0.0,
            doubt=0.0,  # the log odds that the teacher's mind changed at `doubted_from`
            doubted_from=0,
            counted=-1,  # `heard` when `visits` was last counted
            lesson_presses=0.0,  # the presses that were counted then
            changes_of_mind=0,
            former_first=0,  # the verdicts of the lesson that the last one replaced
            former_end=0,
        ),
    )


@inner
def only_praises(model: TeacherModel) -> bool:
    """Such a teacher disapproves by silence."""
    return bool(model.state[0].presses >= 3 and model.state[0].blames < 0.5)


@inner
def trust(model: TeacherModel) -> float:
    """How far `wanted` rests on presses in states like the present one, from 0 to 1.

    The harmonic mean is ruled by the features with the fewest presses, so many presses at walls
    earn little trust on open floor.
    """
    active, total = model.recent[0, :-1], 0.0
    for feature in active:
        total += 1 / (1 + model.visits[feature])
    odds = (max(len(active) / total - 1, 0.0) / _HALF_TRUSTED) ** _TRUST_POWER
    return float(odds / (1 + odds))


def restore_former(model: TeacherModel) -> None:
    """Undo the last change of mind, and drop every verdict since it began."""
    state = model.state[0]
    if state.former_end <= state.former_first:
        return
    state.first = min(max(state.former_first, state.noted - _STORED), state.former_end)
    state.heard = state.noted = state.doubted_from = state.former_end
    state.doubt, state.silence_s, state.counted, state.former_end = 0.0, math.inf, -1, 0
    model.weights[:] = model.former_weights


@inner
def listen(
    model: TeacherModel, inputs: Floats, asked: int, press: float, age_s: float, rng: Rng
) -> None:
    """Take in a tick and its press, if any, and update `wanted`. `asked` is -1 after a cut.

    A press is credited to the action that was asked for. If blame for a refused action went to
    `stop`, the robot would go on asking for it.
    """
    state, recent = model.state[0], model.recent
    recent[0, -1] = asked
    for ago in range(len(recent) if asked < 0 else 0):
        recent[ago, -1] = -1
    state.silence_s += model.tick_s
    state.unnoted_s += model.tick_s
    latest = model.verdicts[(state.heard - 1) % _STORED]
    if state.silence_s < _REPEAT_S and press * (latest.if_right - latest.if_wrong) > 0:
        state.presses += 1
    elif press:
        _hear(model, press, age_s)
    elif (
        state.unnoted_s >= _WINDOW_S and state.silence_s < _LONGEST_NOTED_S and only_praises(model)
    ):
        pressed = min(_WINDOW_S / state.gap_s, 0.5)
        _note(model, 1 - pressed * (1 - _WRONG), 1 - pressed * _WRONG, 1.0, 0.0)

    for ago in range(len(recent) - 1, 0, -1):
        for place in range(recent.shape[1]):
            recent[ago, place] = recent[ago - 1, place]
    encode(model.tiles, inputs, recent[0])
    if state.counted != state.heard:
        _count_visits(model)
    if _fitted(model) > 0:
        _fit(model, rng)
    _chances(model, recent[0], model.wanted)


@inner
def _hear(model: TeacherModel, press: float, age_s: float) -> None:
    state = model.state[0]
    if_right, weight = 1 - _WRONG if press > 0 else _WRONG, min(abs(press), _HEAVIEST)
    _note(model, if_right, 1 - if_right, weight, age_s)
    state.after_lull = state.silence_s > 4 * state.gap_s
    state.surprised = _surprise(model, (state.noted - 1) % _STORED) > 1
    if press < 0 or (state.after_lull and not state.surprised):
        # The teacher was away, or content, or is one who blames aloud: the silence meant nothing.
        state.noted = state.heard
        _note(model, if_right, 1 - if_right, weight, age_s)
    state.doubt *= math.exp(-state.silence_s / _DOUBT_FADES_S)
    for verdict in range(state.heard, state.noted):
        state.doubt = max(state.doubt + _surprise(model, verdict % _STORED), 0.0)
        if state.doubt == 0:
            state.doubted_from = verdict + 1
    if state.doubt > min(max(_DOUBT_PER_PRESS * state.lesson_presses, _LEAST_DOUBT), _MOST_DOUBT):
        _change_mind(model)
    state.presses += 1
    state.blames = 0.99 * state.blames + (press < 0)
    state.gap_s += 0.1 * (min(state.silence_s, 2 * state.gap_s) - state.gap_s)
    state.heard, state.silence_s = state.noted, 0.0


@inner
def _change_mind(model: TeacherModel) -> None:
    """Start a new lesson from the verdicts that raised the doubt."""
    state, weights = model.state[0], model.weights
    state.changes_of_mind += (
        state.doubted_from > state.first
    )  # or else there was no lesson to replace
    state.former_first, state.former_end = state.first, state.doubted_from
    state.first, state.doubted_from, state.doubt = (
        max(state.doubted_from, state.first),
        state.noted,
        0.0,
    )
    for action in range(len(weights)):
        for feature in range(weights.shape[1]):
            model.former_weights[action, feature] = weights[action, feature]
            weights[action, feature] = 0.0


@inner
def _fitted(model: TeacherModel) -> int:
    """How many verdicts, from `first` on, the model is fitted to.

    The latest ones that go against an established lesson wait, until more presses show that they
    were not strays.
    """
    state = model.state[0]
    suspect = state.doubt > _SUSPECT and state.lesson_presses > _ESTABLISHED
    held_back = min(state.heard - state.doubted_from, _MOST_HELD_BACK) if suspect else 0
    return int(state.heard - held_back - state.first)


@inner
def _count_visits(model: TeacherModel) -> None:
    """A heavy press counts once, since it is still about one moment."""
    state, visits = model.state[0], model.visits
    state.counted, state.lesson_presses = state.heard, 0.0
    for feature in range(len(visits)):
        visits[feature] = 0.0
    for number in range(state.first, state.doubted_from):
        slot = number % _STORED
        verdict, credits = model.verdicts[slot], model.credits[slot]
        if min(verdict.if_right, verdict.if_wrong) > 2 * _WRONG:  # a silence
            continue
        state.lesson_presses += 1
        for ago in range(len(credits)):
            if credits[ago]:
                for feature in model.ticks[slot, ago, :-1]:
                    visits[feature] += min(verdict.weight, 1.0) * credits[ago]


@inner
def _note(
    model: TeacherModel, if_right: float, if_wrong: float, weight: float, age_s: float
) -> None:
    state, slot = model.state[0], model.state[0].noted % _STORED
    verdict, credits = model.verdicts[slot], model.credits[slot]
    verdict.weight, verdict.if_right, verdict.if_wrong = weight, if_right, if_wrong
    for ago in range(len(credits)):
        for place in range(model.recent.shape[1]):
            model.ticks[slot, ago, place] = model.recent[ago, place]
        ended_s = ago * model.tick_s - age_s
        overlap_s = min(ended_s + model.tick_s, _LATE_S) - max(ended_s, _SOON_S)
        credits[ago] = max(overlap_s, 0.0) / _WINDOW_S * (model.recent[ago, -1] >= 0)
    state.noted += 1
    state.first = max(state.first, state.noted - _STORED)
    state.unnoted_s = 0.0


@inner
def _chance_right(model: TeacherModel, slot: int) -> float:
    """The chance that the action which a verdict is about was the one wanted. Fills `chances`."""
    right, credits, ticks = 0.0, model.credits[slot], model.ticks[slot]
    for ago in range(len(credits)):
        if credits[ago]:
            _chances(model, ticks[ago], model.chances[ago])
            right += credits[ago] * model.chances[ago, ticks[ago, -1]]
    return right


@inner
def _surprise(model: TeacherModel, slot: int) -> float:
    """The log odds that a verdict gives against the model."""
    right, verdict = _chance_right(model, slot), model.verdicts[slot]
    if model.state[0].lesson_presses > _ESTABLISHED and right > PLAUSIBLE:
        # Otherwise a robot that is torn between two actions could be blamed for both without end.
        right = max(right, _USUALLY_RIGHT)
    gain = (verdict.if_right - verdict.if_wrong) * right
    return math.log((verdict.if_right - gain) / (verdict.if_wrong + gain))


@inner
def _fit(model: TeacherModel, rng: Rng) -> None:
    """Climb the posterior of the weights, by the gradient of a few verdicts evenly spread."""
    state, weights, chances = model.state[0], model.weights, model.chances
    count, tilings, offset = _fitted(model), model.recent.shape[1] - 1, uniform(rng)
    for update in range(_UPDATES):
        slot = (state.first + int((update + offset) / _UPDATES * count)) % _STORED
        verdict, credits, ticks = model.verdicts[slot], model.credits[slot], model.ticks[slot]
        spread = verdict.if_right - verdict.if_wrong
        slope = verdict.weight * spread / (verdict.if_wrong + spread * _chance_right(model, slot))
        for ago in range(len(credits)):
            if credits[ago]:
                done = ticks[ago, -1]
                step = _ALPHA / tilings * slope * credits[ago] * chances[ago, done]
                for action in range(len(weights)):
                    change = step * ((action == done) - chances[ago, action])
                    for feature in ticks[ago, :-1]:
                        weights[action, feature] += change
                    weights[action, -1] = 0.0
    _shrink(weights, math.exp(-_ALPHA * _UPDATES / (_PRIOR_VARIANCE * count)))


@inner
def _shrink(weights: Floats, kept: float) -> None:
    for action in range(len(weights)):
        for feature in range(weights.shape[1]):
            weight = weights[action, feature] * kept
            weights[action, feature] = 0.0 if abs(weight) < 1e-30 else weight  # denormals are slow


@inner
def _chances(model: TeacherModel, tick: Indices, chances: Floats) -> None:
    weights, total = model.weights, 0.0
    for action in range(len(weights)):
        log_odds = model.prior[action]
        for feature in tick[:-1]:
            log_odds += weights[action, feature]
        chances[action] = math.exp(log_odds)
        total += chances[action]
    for action in range(len(weights)):
        chances[action] /= total
