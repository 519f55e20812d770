"""A person's driving as evidence: each tick shows what they wanted a moment before, or is a slip.

How long before is learned too, by stochastic expectation maximisation.
"""

import math

from robotd.learn.jit import inline, inner
from robotd.learn.teach.model import TeacherModel, climb, find_chances, visit

_PRESSES_PER_S = 3.0  # what driving is worth. Neighbouring ticks say much the same.
_HALF_LIFE_S = 60.0  # of further driving, for all earlier evidence. So new driving prevails.
_SLIPS = 0.15  # the odds that an action was driven at random
_REACTION_RATE = 0.002  # for each update
_LEAST_REACTION = 1e-3  # the chance that each delay keeps, so that another person's can be learned
_NEGLIGIBLE_WEIGHT = 1e-9  # under this a verdict's becomes 0, since subnormal numbers are slow


@inner
def show(model: TeacherModel, action: int) -> None:
    """The person drove `action` in the newest state of `recent`."""
    state, recent = model.state[0], model.recent
    # The states that led up to a demonstration are stored with it, with no action.
    for ago in range(0 if state.driving else len(model.reactions) - 1, -1, -1):
        seen, row = ago, model.driven[state.rows % len(model.driven)]
        while seen and recent[seen, -1] < 0:  # there was a cut since
            seen -= 1
        for place in range(len(row) - 1):
            row[place] = recent[seen, place]
        row[-1] = -1 if ago else action
        state.rows += 1
    state.shown_s += model.tick_s
    visit(model, recent[0], _PRESSES_PER_S * model.tick_s)
    kept = 0.5 ** (model.tick_s / _HALF_LIFE_S)
    for slot in range(len(model.verdicts)):
        model.verdicts[slot].weight *= kept * (model.verdicts[slot].weight > _NEGLIGIBLE_WEIGHT)


@inner
def worth(model: TeacherModel) -> float:
    """How many presses all the demonstrations together are worth."""
    age_s = _stored(model) * model.tick_s
    return float(_endless_worth() * (1 - 0.5 ** (age_s / _HALF_LIFE_S)))


@inner
def count_visits(model: TeacherModel) -> None:
    state = model.state[0]
    for row in range(state.rows - _stored(model), state.rows):
        visit(model, model.driven[row % len(model.driven)], _PRESSES_PER_S * model.tick_s)


@inner
def fit_one(model: TeacherModel, presses: float) -> None:
    """Climb the likelihood of one driven tick. `presses`, from 0 to `worth`, picks it: 0 is the
    newest, and an even draw picks each tick as often as its age deserves."""
    age_s = -_HALF_LIFE_S * math.log(1 - presses / _endless_worth()) / math.log(2)
    row = model.state[0].rows - 1 - int(age_s / model.tick_s)
    driven, reactions, chances = model.driven, model.reactions, model.chances
    done, meant = driven[row % len(driven), -1], 0.0
    if done < 0:
        return
    for ago in range(len(reactions)):
        find_chances(model, driven[(row - ago) % len(driven)], chances[ago])
        meant += reactions[ago] * chances[ago, done]
    likelihood = meant + _SLIPS / len(model.weights)
    for ago in range(len(reactions)):
        share = reactions[ago] * chances[ago, done] / likelihood
        climb(model, driven[(row - ago) % len(driven)], done, share, chances[ago])
        reactions[ago] += _REACTION_RATE * (share - meant / likelihood * reactions[ago])
        reactions[ago] = max(reactions[ago], _LEAST_REACTION)


@inline
def _stored(model: TeacherModel) -> int:
    state = model.state[0]
    return int(min(state.rows - state.first_row, len(model.driven) - len(model.reactions)))


@inline
def _endless_worth() -> float:
    """The limit of `worth`, as driving goes on for ever."""
    return _PRESSES_PER_S * _HALF_LIFE_S / math.log(2)
