"""Learning what a person wants from their presses.

As in TAMER (Knox & Stone 2009), a press is credited to the ticks 0.2 to 0.8 s before it. The model
is the chance that each action is the one wanted, so praise for one action counts against the
others. It is fitted to all stored presses, allowing for wrong ones.

A cumulative sum (CUSUM) of the evidence against the model detects a change of mind.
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


class Lessons(NamedTuple):
    """A verdict is a press or a silence, with the ticks that it is about, newest first."""

    tiles: Tiles
    tick_s: float
    weights: Floats  # [action, feature]
    wanted: Floats  # [action], the chance of each in the present state
    former_weights: Floats  # of the lesson that the last change of mind replaced
    visits: Floats  # [feature], how many undoubted presses were about states that have it
    recent: Indices  # [ticks ago, (tilings..., the action asked for there or -1)]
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
        np.zeros((actions, tiles.features)),
        np.zeros(tiles.features),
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
            counted=0,  # `heard` when `visits` was last counted
            lesson_presses=0.0,  # the presses that were counted then
            changes_of_mind=0,
            former_first=0,  # the verdicts of the lesson that the last one replaced
            former_end=0,
        ),
    )


@inner
def only_praises(lessons: Lessons) -> bool:
    """Such a teacher disapproves by silence."""
    return bool(lessons.now[0].presses >= 3 and lessons.now[0].blames < 0.5)


@inner
def trust(lessons: Lessons) -> float:
    """How far `wanted` rests on presses in states like the present one, from 0 to 1.

    The harmonic mean is ruled by the features with the fewest presses, so many presses at walls
    earn little trust on open floor.
    """
    active, total = lessons.recent[0, :-1], 0.0
    for feature in active:
        total += 1 / (1 + lessons.visits[feature])
    odds = (max(len(active) / total - 1, 0.0) / _HALF_TRUSTED) ** _TRUST_POWER
    return float(odds / (1 + odds))


def restore_former(lessons: Lessons) -> None:
    """Undo the last change of mind, and drop every verdict since it began."""
    now = lessons.now[0]
    if now.former_end <= now.former_first:
        return
    now.first = min(max(now.former_first, now.noted - _STORED), now.former_end)
    now.heard = now.noted = now.doubted_from = now.former_end
    now.doubt, now.silence_s, now.counted, now.former_end = 0.0, math.inf, -1, 0
    lessons.weights[:] = lessons.former_weights


@inner
def listen(
    lessons: Lessons, inputs: Floats, asked: int, press: float, age_s: float, rng: Rng
) -> None:
    """Take in a tick and its press, if any, and update `wanted`. `asked` is -1 after a cut.

    A press is credited to the action that was asked for. If blame for a refused action went to
    `stop`, the robot would go on asking for it.
    """
    now, recent = lessons.now[0], lessons.recent
    recent[0, -1] = asked
    for ago in range(len(recent) if asked < 0 else 0):
        recent[ago, -1] = -1
    now.silence_s += lessons.tick_s
    now.unnoted_s += lessons.tick_s
    latest = lessons.verdicts[(now.heard - 1) % _STORED]
    if now.silence_s < _REPEAT_S and press * (latest.if_right - latest.if_wrong) > 0:
        now.presses += 1
    elif press:
        _hear(lessons, press, age_s)
    elif now.unnoted_s >= _WINDOW_S and now.silence_s < _LONGEST_NOTED_S and only_praises(lessons):
        pressed = min(_WINDOW_S / now.gap_s, 0.5)
        _note(lessons, 1 - pressed * (1 - _WRONG), 1 - pressed * _WRONG, 1.0, 0.0)

    for ago in range(len(recent) - 1, 0, -1):
        for place in range(recent.shape[1]):
            recent[ago, place] = recent[ago - 1, place]
    encode(lessons.tiles, inputs, recent[0])
    if now.counted != now.heard:
        _count_visits(lessons)
    if _fitted(lessons) > 0:
        _rehearse(lessons, rng)
    _chances(lessons.weights, recent[0], lessons.wanted)


@inner
def _hear(lessons: Lessons, press: float, age_s: float) -> None:
    now = lessons.now[0]
    if_right, weight = 1 - _WRONG if press > 0 else _WRONG, min(abs(press), _HEAVIEST)
    _note(lessons, if_right, 1 - if_right, weight, age_s)
    now.after_lull = now.silence_s > 4 * now.gap_s
    now.surprised = _surprise(lessons, (now.noted - 1) % _STORED) > 1
    if press < 0 or (now.after_lull and not now.surprised):
        # The teacher was away, or content, or is one who blames aloud: the silence meant nothing.
        now.noted = now.heard
        _note(lessons, if_right, 1 - if_right, weight, age_s)
    now.doubt *= math.exp(-now.silence_s / _DOUBT_FADES_S)
    for verdict in range(now.heard, now.noted):
        now.doubt = max(now.doubt + _surprise(lessons, verdict % _STORED), 0.0)
        if now.doubt == 0:
            now.doubted_from = verdict + 1
    if now.doubt > min(max(_DOUBT_PER_PRESS * now.lesson_presses, _LEAST_DOUBT), _MOST_DOUBT):
        _change_mind(lessons)
    now.presses += 1
    now.blames = 0.99 * now.blames + (press < 0)
    now.gap_s += 0.1 * (min(now.silence_s, 2 * now.gap_s) - now.gap_s)
    now.heard, now.silence_s = now.noted, 0.0


@inner
def _change_mind(lessons: Lessons) -> None:
    """Start a new lesson from the verdicts that raised the doubt."""
    now, weights = lessons.now[0], lessons.weights
    now.changes_of_mind += now.doubted_from > now.first  # or else there was no lesson to replace
    now.former_first, now.former_end = now.first, now.doubted_from
    now.first, now.doubted_from, now.doubt = max(now.doubted_from, now.first), now.noted, 0.0
    for action in range(len(weights)):
        for feature in range(weights.shape[1]):
            lessons.former_weights[action, feature] = weights[action, feature]
            weights[action, feature] = 0.0


@inner
def _fitted(lessons: Lessons) -> int:
    """How many verdicts, from `first` on, the model is fitted to.

    The latest ones that go against an established lesson wait, until more presses show that they
    were not strays.
    """
    now = lessons.now[0]
    suspect = now.doubt > _SUSPECT and now.lesson_presses > _ESTABLISHED
    held_back = min(now.heard - now.doubted_from, _MOST_HELD_BACK) if suspect else 0
    return int(now.heard - held_back - now.first)


@inner
def _count_visits(lessons: Lessons) -> None:
    """A heavy press counts once, since it is still about one moment."""
    now, visits = lessons.now[0], lessons.visits
    now.counted, now.lesson_presses = now.heard, 0.0
    for feature in range(len(visits)):
        visits[feature] = 0.0
    for number in range(now.first, now.doubted_from):
        slot = number % _STORED
        verdict, credits = lessons.verdicts[slot], lessons.credits[slot]
        if min(verdict.if_right, verdict.if_wrong) > 2 * _WRONG:  # a silence
            continue
        now.lesson_presses += 1
        for ago in range(len(credits)):
            if credits[ago]:
                for feature in lessons.ticks[slot, ago, :-1]:
                    visits[feature] += min(verdict.weight, 1.0) * credits[ago]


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
    if lessons.now[0].lesson_presses > _ESTABLISHED and right > PLAUSIBLE:
        # Otherwise a robot that is torn between two actions could be blamed for both without end.
        right = max(right, _USUALLY_RIGHT)
    gain = (verdict.if_right - verdict.if_wrong) * right
    return math.log((verdict.if_right - gain) / (verdict.if_wrong + gain))


@inner
def _rehearse(lessons: Lessons, rng: Rng) -> None:
    """Climb the posterior of the weights, by the gradient of a few verdicts evenly spread."""
    now, weights, chances = lessons.now[0], lessons.weights, lessons.chances
    count, tilings, offset = _fitted(lessons), lessons.recent.shape[1] - 1, uniform(rng)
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
