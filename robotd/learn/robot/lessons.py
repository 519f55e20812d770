"""Learning what a person wants from their presses.

As in TAMER (Knox & Stone 2009), a press is credited to the ticks 0.2 to 0.8 s before it. The model
is the chance that each action is the one wanted, so praise for one action counts against the
others. It is fitted to all stored presses, allowing for wrong ones.
"""

import math
from typing import NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Indices, Scalars, scalars
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, below
from robotd.learn.spec import PRESS_DELAY_S
from robotd.learn.tiles import Tiles, encode

_STORED = 512
_UPDATES = 12
_ALPHA = 0.3
_PRIOR_VARIANCE = 12.0  # of an action's log odds
_WRONG = 0.1
_OVERRULED = 0.2  # the weight that an old press loses to a contrary one in the same state
_SOON_S, _LATE_S = PRESS_DELAY_S
# A teacher who never blames disapproves by silence: this share of good stretches gets a press.
_PRAISED = 0.4
LONGEST_SILENCE_S = 25.0


class Lessons(NamedTuple):
    """A verdict is a press or a silence, with the ticks that it is about, newest first."""

    tiles: Tiles
    tick_s: float
    weights: Floats  # [action, feature]
    wanted: Floats  # [action], the chance of each in the present state
    recent: Indices  # [ticks ago, (tilings..., the action applied there or -1)]
    ticks: Indices  # [verdict], a copy of `recent`
    credits: Floats  # [verdict, ticks ago]
    verdicts: Scalars
    chances: Floats  # scratch: [ticks ago, action]
    now: Scalars


def new_lessons(tiles: Tiles, actions: int, tick_s: float) -> Lessons:
    span = math.ceil(_LATE_S / tick_s) + 2
    return Lessons(
        tiles,
        tick_s,
        np.zeros((actions, tiles.features)),
        np.full(actions, 1 / actions),
        np.full((span, len(tiles.first) + 1), -1, np.int32),
        np.zeros((_STORED, span, len(tiles.first) + 1), np.int32),
        np.zeros((_STORED, span)),
        scalars(sign=0, weight=0.0, action=0, main=0).repeat(_STORED),
        np.zeros((span, actions)),
        # `heard` verdicts count. Silences are `noted`, and count once a later press shows that
        # the teacher was still there.
        scalars(presses=0, heard=0, noted=0, silence_s=math.inf, unnoted_s=0.0, blames=0.0),
    )


@inner
def only_praises(lessons: Lessons) -> bool:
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
        if now.silence_s > LONGEST_SILENCE_S:
            now.noted = now.heard
        now.presses += 1
        now.blames = 0.99 * now.blames + (press < 0)
        _note(lessons, 1 if press > 0 else -1, min(abs(press), 3.0), age_s)
        for verdict in range(now.heard, now.noted):
            _overrule(lessons, verdict)
        now.heard, now.silence_s = now.noted, 0.0
    elif now.unnoted_s >= _LATE_S - _SOON_S and now.silence_s < LONGEST_SILENCE_S:
        if only_praises(lessons):
            _note(lessons, 0, 1.0, 0.0)

    for ago in range(len(recent) - 1, 0, -1):
        for place in range(recent.shape[1]):
            recent[ago, place] = recent[ago - 1, place]
    encode(lessons.tiles, inputs, recent[0])
    if now.heard:
        _rehearse(lessons, rng)
        _chances(lessons.weights, recent[0], lessons.wanted)


@inner
def _note(lessons: Lessons, sign: int, weight: float, age_s: float) -> None:
    now, slot = lessons.now[0], lessons.now[0].noted % _STORED
    verdict, credits = lessons.verdicts[slot], lessons.credits[slot]
    verdict.sign, verdict.weight, verdict.main = sign, weight, 0
    for ago in range(len(credits)):
        for place in range(lessons.recent.shape[1]):
            lessons.ticks[slot, ago, place] = lessons.recent[ago, place]
        ended_s = ago * lessons.tick_s - age_s
        overlap_s = min(ended_s + lessons.tick_s, _LATE_S) - max(ended_s, _SOON_S)
        credits[ago] = max(overlap_s, 0.0) / (_LATE_S - _SOON_S) * (lessons.recent[ago, -1] >= 0)
        if ended_s <= (_SOON_S + _LATE_S) / 2:
            verdict.main = ago
    verdict.action = lessons.recent[verdict.main, -1]
    now.noted += 1
    now.unnoted_s = 0.0


@inner
def _overrule(lessons: Lessons, newest: int) -> None:
    """Weaken what was said to the contrary in like states, so that a teacher can change their
    mind at once, while lessons about other states stay."""
    new = lessons.verdicts[newest % _STORED]
    state = lessons.ticks[newest % _STORED, new.main, :-1]
    for slot in range(min(newest, _STORED) if new.sign and new.action >= 0 else 0):
        old = lessons.verdicts[slot]
        if old.action == new.action:
            contrary = (old.sign > 0) != (new.sign > 0)
        else:
            contrary = old.sign > 0 and new.sign > 0
        if contrary:
            shared = 0
            for tiling in range(len(state)):
                shared += state[tiling] == lessons.ticks[slot, old.main, tiling]
            old.weight *= 1 - _OVERRULED * (shared / len(state)) ** 4


@inner
def _rehearse(lessons: Lessons, rng: Rng) -> None:
    """Climb the posterior of the weights, by the gradient of a few random verdicts."""
    now, weights, chances = lessons.now[0], lessons.weights, lessons.chances
    count = min(now.heard, _STORED - (now.noted - now.heard))
    tilings = lessons.recent.shape[1] - 1
    for _ in range(_UPDATES):
        slot = (now.heard - 1 - below(rng, count)) % _STORED
        verdict, credits, ticks = lessons.verdicts[slot], lessons.credits[slot], lessons.ticks[slot]
        right = 0.0
        for ago in range(len(credits)):
            if credits[ago]:
                _chances(weights, ticks[ago], chances[ago])
                right += credits[ago] * chances[ago, ticks[ago, -1]]
        # How likely this verdict is if the action was right, and if it was wrong.
        if_right, if_wrong = (1 - _WRONG, _WRONG) if verdict.sign >= 0 else (_WRONG, 1 - _WRONG)
        if verdict.sign == 0:
            if_right, if_wrong = 1 - _PRAISED * if_right, 1 - _PRAISED * if_wrong
        slope = (if_right - if_wrong) / (if_wrong + (if_right - if_wrong) * right)
        for ago in range(len(credits)):
            if credits[ago]:
                done = ticks[ago, -1]
                step = _ALPHA / tilings * verdict.weight * slope * credits[ago] * chances[ago, done]
                for action in range(len(weights)):
                    change = step * ((action == done) - chances[ago, action])
                    for feature in ticks[ago, :-1]:
                        weights[action, feature] += change
    kept = math.exp(-_ALPHA * _UPDATES / (_PRIOR_VARIANCE * count))
    for action in range(len(weights)):
        for feature in range(weights.shape[1]):
            weight = weights[action, feature] * kept
            weights[action, feature] = 0.0 if abs(weight) < 1e-30 else weight


@inner
def _chances(weights: Floats, tick: Indices, chances: Floats) -> None:
    total = 0.0
    for action in range(len(weights)):
        log_odds = 0.0
        for feature in tick[:-1]:
            log_odds += weights[action, feature]
        chances[action] = math.exp(log_odds)
        total += chances[action]
    for action in range(len(weights)):
        chances[action] /= total
