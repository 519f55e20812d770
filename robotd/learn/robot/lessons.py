"""Learning what a person wants from their presses.

As in TAMER (Knox & Stone 2009), a press is credited to the ticks 0.2 to 0.8 s before it. The model
is the chance that each action is the one wanted, so praise for one action counts against the
others. It is fitted to all stored presses, allowing for wrong ones.
"""

import math
from typing import NamedTuple

import numpy as np

from robotd.body.senses import BACK, STOP
from robotd.learn.arrays import Floats, Indices, Scalars, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform
from robotd.learn.spec import PRESS_DELAY_S
from robotd.learn.tiles import Tiles, encode

_STORED = 1024
_UPDATES = 12
_ALPHA = 0.3
_PRIOR_VARIANCE = 12.0  # of an action's log odds
_SELDOM_WANTED = -2.0  # the log odds, at first, of backing up and of standing still
_WRONG = 0.1
_CHANGE_OF_MIND = 7.5  # log odds: four surprising presses in a row
_SOON_S, _LATE_S = PRESS_DELAY_S
_WINDOW_S = _LATE_S - _SOON_S
_LONGEST_NOTED_S = 30.0


class Lessons(NamedTuple):
    """A verdict is a press or a silence, with the ticks that it is about, newest first."""

    tiles: Tiles
    tick_s: float
    weights: Floats  # [action, feature]
    wanted: Floats  # [action], the chance of each in the present state
    recent: Indices  # [ticks ago, (tilings..., the action applied there or -1)]
    ticks: Indices  # [verdict], a copy of `recent`
    credits: Floats  # [verdict, ticks ago]
    verdicts: Scalars  # [verdict]: its weight, and its chance if the action was right, or wrong
    chances: Floats  # scratch: [ticks ago, action]
    now: Scalars


def new_lessons(tiles: Tiles, actions: int, tick_s: float) -> Lessons:
    span = math.ceil(_LATE_S / tick_s) + 2
    return Lessons(
        tiles,
        tick_s,
        np.zeros((actions, tiles.features)),
        np.zeros(actions),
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
        ),
    )


@inner
def only_praises(lessons: Lessons) -> bool:
    """Such a teacher disapproves by silence."""
    return bool(lessons.now[0].presses >= 3 and lessons.now[0].blames < 0.5)


@inner
def listen(
    lessons: Lessons, inputs: Floats, applied: int, press: float, age_s: float, rng: Rng
) -> None:
    """Take in a tick and its press, if any, and update `wanted`. `applied` is -1 after a cut."""
    now, recent = lessons.now[0], lessons.recent
    recent[0, -1] = applied
    for ago in range(len(recent) if applied < 0 else 0):
        recent[ago, -1] = -1
    now.silence_s += lessons.tick_s
    now.unnoted_s += lessons.tick_s
    if press:
        _hear(lessons, press, age_s)
    elif now.unnoted_s >= _WINDOW_S and now.silence_s < _LONGEST_NOTED_S and only_praises(lessons):
        pressed = min(_WINDOW_S / now.gap_s, 0.5)
        _note(lessons, 1 - pressed * (1 - _WRONG), 1 - pressed * _WRONG, 1.0, 0.0)

    for ago in range(len(recent) - 1, 0, -1):
        for place in range(recent.shape[1]):
            recent[ago, place] = recent[ago - 1, place]
    encode(lessons.tiles, inputs, recent[0])
    if now.heard > now.first:
        _rehearse(lessons, rng)
    _chances(lessons.weights, recent[0], lessons.wanted)


@inner
def _hear(lessons: Lessons, press: float, age_s: float) -> None:
    now = lessons.now[0]
    if_right = 1 - _WRONG if press > 0 else _WRONG
    _note(lessons, if_right, 1 - if_right, min(abs(press), 3.0), age_s)
    now.after_lull = now.silence_s > 4 * now.gap_s
    now.surprised = _surprise(lessons, (now.noted - 1) % _STORED) > 1
    if now.after_lull and not now.surprised:
        # The teacher was away, or content: the silence meant nothing.
        now.noted = now.heard
        _note(lessons, if_right, 1 - if_right, min(abs(press), 3.0), age_s)
    for verdict in range(now.heard, now.noted):
        now.doubt = max(now.doubt + _surprise(lessons, verdict % _STORED), 0.0)
        if now.doubt == 0:
            now.doubted_from = verdict + 1
    if now.doubt > _CHANGE_OF_MIND:
        now.first, now.doubted_from, now.doubt = now.doubted_from, now.noted, 0.0
        _shrink(lessons.weights, 0.0)
    now.presses += 1
    now.blames = 0.99 * now.blames + (press < 0)
    now.gap_s += 0.1 * (min(now.silence_s, 2 * now.gap_s) - now.gap_s)
    now.heard, now.silence_s = now.noted, 0.0


@inner
def _note(lessons: Lessons, if_right: float, if_wrong: float, weight: float, age_s: float) -> None:
    now, slot = lessons.now[0], lessons.now[0].noted % _STORED
    verdict, credits = lessons.verdicts[slot], lessons.credits[slot]
    verdict.weight, verdict.if_right, verdict.if_wrong = weight, if_right, if_wrong
    for ago in range(len(credits)):
        for place in range(lessons.recent.shape[1]):
            lessons.ticks[slot, ago, place] = lessons.recent[ago, place]
        ended_s = ago * lessons.tick_s - age_s
        overlap_s = min(ended_s + lessons.tick_s, _LATE_S) - max(ended_s, _SOON_S)
        credits[ago] = max(overlap_s, 0.0) / _WINDOW_S * (lessons.recent[ago, -1] >= 0)
    now.noted += 1
    now.first = max(now.first, now.noted - _STORED)
    now.unnoted_s = 0.0


@inner
def _chance_right(lessons: Lessons, slot: int) -> float:
    """The chance that the action which a verdict is about was the one wanted. Fills `chances`."""
    right, credits, ticks = 0.0, lessons.credits[slot], lessons.ticks[slot]
    for ago in range(len(credits)):
        if credits[ago]:
            _chances(lessons.weights, ticks[ago], lessons.chances[ago])
            right += credits[ago] * lessons.chances[ago, ticks[ago, -1]]
    return right


@inner
def _surprise(lessons: Lessons, slot: int) -> float:
    """The log odds that a verdict gives against the model."""
    right, verdict = _chance_right(lessons, slot), lessons.verdicts[slot]
    gain = (verdict.if_right - verdict.if_wrong) * right
    return math.log((verdict.if_right - gain) / (verdict.if_wrong + gain))


@inner
def _rehearse(lessons: Lessons, rng: Rng) -> None:
    """Climb the posterior of the weights, by the gradient of a few verdicts evenly spread."""
    now, weights, chances = lessons.now[0], lessons.weights, lessons.chances
    count, tilings, offset = now.heard - now.first, lessons.recent.shape[1] - 1, uniform(rng)
    for update in range(_UPDATES):
        slot = (now.first + int((update + offset) / _UPDATES * count)) % _STORED
        verdict, credits, ticks = lessons.verdicts[slot], lessons.credits[slot], lessons.ticks[slot]
        spread = verdict.if_right - verdict.if_wrong
        slope = verdict.weight * spread / (verdict.if_wrong + spread * _chance_right(lessons, slot))
        for ago in range(len(credits)):
            if credits[ago]:
                done = ticks[ago, -1]
                step = _ALPHA / tilings * slope * credits[ago] * chances[ago, done]
                for action in range(len(weights)):
                    change = step * ((action == done) - chances[ago, action])
                    for feature in ticks[ago, :-1]:
                        weights[action, feature] += change
    _shrink(weights, math.exp(-_ALPHA * _UPDATES / (_PRIOR_VARIANCE * count)))


@inner
def _shrink(weights: Floats, kept: float) -> None:
    for action in range(len(weights)):
        for feature in range(weights.shape[1]):
            weight = weights[action, feature] * kept
            weights[action, feature] = 0.0 if abs(weight) < 1e-30 else weight  # denormals are slow


@inner
def _chances(weights: Floats, tick: Indices, chances: Floats) -> None:
    total = 0.0
    for action in range(len(weights)):
        log_odds = _SELDOM_WANTED if action in (BACK, STOP) else 0.0
        for feature in tick[:-1]:
            log_odds += weights[action, feature]
        chances[action] = math.exp(log_odds)
        total += chances[action]
    for action in range(len(weights)):
        chances[action] /= total
