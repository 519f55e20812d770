"""A person's presses as evidence. A verdict is a press, or a silence of one who only praises.

A cumulative sum (CUSUM) of the evidence against the model detects a change of mind.
"""

import math

from robotd.learn.jit import inner
from robotd.learn.teach import demonstrations
from robotd.learn.teach.model import TeacherModel, climb, find_chances, visit
from robotd.learn.teach.presses import HEAVIEST, WINDOW_S, credit, is_repeat

_WRONG = 0.1  # the share of presses that a teacher gets wrong
_BLAMES_KEPT = 0.99  # with each press, so that `blames` counts over the last hundred or so
_FEW_BLAMES = 0.5  # with fewer, the teacher is one who only praises
_MOST_PRESSED = 0.5  # the largest chance that such a teacher presses within one credit window
_SURPRISING = 1  # the log odds against the model, above which a press is a surprise
# Doubt is in log odds, and a press that flatly contradicts the model adds 2.2. The doubt that makes
# a change of mind grows with the lesson, from four such presses in a row to nine.
_LEAST_DOUBT, _MOST_DOUBT, _DOUBT_PER_PRESS = 7.5, 18.0, 0.2
_DOUBT_FADES_S = 600.0  # so that stray presses on different days do not add up
_ESTABLISHED = 25  # presses, after which a lesson is guarded from strays
_USUALLY_RIGHT = 0.85  # how often the actions of such a lesson should be the ones wanted
_PLAUSIBLE = 0.14  # the least chance of being wanted at which an action is taken for the lesson's
_SUSPECT = 1.0  # the doubt above which its latest verdicts are held back from the fit
_MOST_HELD_BACK = 8  # verdicts: more than a few strays, and few enough that learning goes on
_LONGEST_NOTED_S = 30.0  # of a silence
# The usual gap between presses grows slowly. Otherwise a robot that seldom earns praise would take
# its teacher for one who seldom presses, and learn nothing from the silence.
_GAP_RATE, _LONGEST_GAP = 0.04, 1.5  # for each press; and in usual gaps
LULL_GAPS = 4  # a silence of this many usual gaps between presses is a lull


@inner
def only_praises(model: TeacherModel) -> bool:
    """Such a teacher disapproves by silence."""
    return bool(model.state[0].presses and model.state[0].blames < _FEW_BLAMES)


def restore_former(model: TeacherModel) -> None:
    """Undo the last change of mind, and drop all evidence since it began."""
    state = model.state[0]
    if state.former_end <= state.former_first and state.former_rows <= state.former_first_row:
        return
    state.first = min(max(state.former_first, state.noted - len(model.verdicts)), state.former_end)
    state.heard = state.noted = state.doubted_from = state.former_end
    state.first_row, state.rows = state.former_first_row, state.former_rows
    state.doubt, state.silence_s, state.counted = 0.0, math.inf, -1
    state.former_end = state.former_rows = 0
    model.weights[:] = model.former_weights


@inner
def hear(model: TeacherModel, press: float, age_s: float) -> None:
    """Take in the newest tick's press, or 0."""
    state = model.state[0]
    state.silence_s += model.tick_s
    state.unnoted_s += model.tick_s
    latest = model.verdicts[(state.heard - 1) % len(model.verdicts)]
    if is_repeat(press, latest.if_right - latest.if_wrong, state.silence_s):
        state.presses += 1
    elif press:
        _hear_press(model, press, age_s)
    elif state.unnoted_s >= WINDOW_S and state.silence_s < _LONGEST_NOTED_S and only_praises(model):
        pressed = min(WINDOW_S / state.gap_s, _MOST_PRESSED)
        _note(model, 1 - pressed * (1 - _WRONG), 1 - pressed * _WRONG, 1.0, 0.0)
    if state.counted != state.heard:
        _count_visits(model)


@inner
def fitted(model: TeacherModel) -> int:
    """How many verdicts, from `first` on, the model is fitted to.

    The latest ones that go against an established lesson wait, until more presses show that they
    were not strays.
    """
    state = model.state[0]
    suspect = state.doubt > _SUSPECT and state.lesson_presses > _ESTABLISHED
    held_back = min(state.heard - state.doubted_from, _MOST_HELD_BACK) if suspect else 0
    return int(max(state.heard - held_back - state.first, 0))


@inner
def fit_one(model: TeacherModel, number: int) -> None:
    """Climb the likelihood of the lesson's verdict of that number."""
    slot = (model.state[0].first + number) % len(model.verdicts)
    verdict, credits, ticks = model.verdicts[slot], model.credits[slot], model.ticks[slot]
    spread = verdict.if_right - verdict.if_wrong
    slope = verdict.weight * spread / (verdict.if_wrong + spread * _chance_right(model, slot))
    for ago in range(len(credits)):
        if credits[ago]:
            done, chances = ticks[ago, -1], model.chances[ago]
            climb(model, ticks[ago], done, slope * credits[ago] * chances[done], chances)


@inner
def _hear_press(model: TeacherModel, press: float, age_s: float) -> None:
    state, stored = model.state[0], len(model.verdicts)
    if state.counted < 0 or state.rows > state.doubted_row:
        _count_visits(model)
    if_right = 1 - _WRONG if press > 0 else _WRONG
    weight = min(abs(press), HEAVIEST)
    _note(model, if_right, 1 - if_right, weight, age_s)
    state.surprised = _surprise(model, (state.noted - 1) % stored) > _SURPRISING
    if press < 0 or (state.silence_s > LULL_GAPS * state.gap_s and not state.surprised):
        # The teacher was away, or content, or is one who blames aloud: the silence meant nothing.
        state.noted = state.heard
        _note(model, if_right, 1 - if_right, weight, age_s)
    state.doubt *= math.exp(-state.silence_s / _DOUBT_FADES_S)
    if state.rows > state.doubted_row:  # driving since then has settled it
        state.doubt, state.doubted_from, state.doubted_row = 0.0, state.heard, state.rows
    for verdict in range(state.heard, state.noted):
        state.doubt = max(state.doubt + _surprise(model, verdict % stored), 0.0)
        if state.doubt == 0:
            state.doubted_from = verdict + 1
    if state.doubt > min(max(_DOUBT_PER_PRESS * state.lesson_presses, _LEAST_DOUBT), _MOST_DOUBT):
        _change_mind(model)
    state.presses += 1
    state.blames = _BLAMES_KEPT * state.blames + (press < 0)
    state.gap_s += _GAP_RATE * (min(state.silence_s, _LONGEST_GAP * state.gap_s) - state.gap_s)
    state.heard, state.silence_s = state.noted, 0.0


@inner
def _change_mind(model: TeacherModel) -> None:
    """Start a new lesson from the verdicts that raised the doubt."""
    state, weights = model.state[0], model.weights
    there_was_a_lesson = state.doubted_from > state.first or state.rows > state.first_row
    state.changes_of_mind += there_was_a_lesson
    state.former_first, state.former_end = state.first, state.doubted_from
    state.former_first_row, state.former_rows = state.first_row, state.rows
    state.first, state.first_row = max(state.doubted_from, state.first), state.rows
    state.doubted_from, state.doubt, state.driving = state.noted, 0.0, False
    for action in range(len(weights)):
        for feature in range(weights.shape[1]):
            model.former_weights[action, feature] = weights[action, feature]
            weights[action, feature] = 0.0


@inner
def _count_visits(model: TeacherModel) -> None:
    """Count afresh how much evidence the lesson has about each feature.

    A heavy press counts once, since it is still about one moment.
    """
    state, visits = model.state[0], model.visits
    state.counted, state.lesson_presses = state.heard, demonstrations.worth(model)
    for feature in range(len(visits)):
        visits[feature] = 0.0
    demonstrations.count_visits(model)
    for number in range(state.first, state.doubted_from):
        slot = number % len(model.verdicts)
        verdict, credits = model.verdicts[slot], model.credits[slot]
        if min(verdict.if_right, verdict.if_wrong) > 2 * _WRONG:  # a silence
            continue
        state.lesson_presses += 1
        for ago in range(len(credits)):
            if credits[ago]:
                visit(model, model.ticks[slot, ago], min(verdict.weight, 1.0) * credits[ago])


@inner
def _note(
    model: TeacherModel, if_right: float, if_wrong: float, weight: float, age_s: float
) -> None:
    """Store a verdict on the latest ticks, with its chance if their action was right, or wrong."""
    state, slot = model.state[0], model.state[0].noted % len(model.verdicts)
    verdict, credits = model.verdicts[slot], model.credits[slot]
    verdict.weight, verdict.if_right, verdict.if_wrong = weight, if_right, if_wrong
    for ago in range(len(credits)):
        for place in range(model.recent.shape[1]):
            model.ticks[slot, ago, place] = model.recent[ago, place]
        credits[ago] = credit(ago, model.tick_s, age_s) * (model.recent[ago, -1] >= 0)
    state.noted += 1
    state.first = max(state.first, state.noted - len(model.verdicts))
    state.unnoted_s = 0.0


@inner
def _chance_right(model: TeacherModel, slot: int) -> float:
    """The chance that the action which a verdict is about was the one wanted. Fills `chances`."""
    right, credits, ticks = 0.0, model.credits[slot], model.ticks[slot]
    for ago in range(len(credits)):
        if credits[ago]:
            find_chances(model, ticks[ago], model.chances[ago])
            right += credits[ago] * model.chances[ago, ticks[ago, -1]]
    return right


@inner
def _surprise(model: TeacherModel, slot: int) -> float:
    """The log odds that a verdict gives against the model."""
    right, verdict = _chance_right(model, slot), model.verdicts[slot]
    if model.state[0].lesson_presses > _ESTABLISHED and right > _PLAUSIBLE:
        # Otherwise a robot that is torn between two actions could be blamed for both without end.
        right = max(right, _USUALLY_RIGHT)
    gain = (verdict.if_right - verdict.if_wrong) * right
    return math.log((verdict.if_right - gain) / (verdict.if_wrong + gain))
