"""One tick of the teacher's model: take in the evidence, and refit to all that is stored."""

import math

from robotd.learn.arrays import Floats
from robotd.learn.jit import inner
from robotd.learn.rng import Rng, uniform
from robotd.learn.teach import demonstrations, verdicts
from robotd.learn.teach.model import ALPHA, TeacherModel, find_chances
from robotd.learn.tiles import encode

_UPDATES = 12
_PRIOR_VARIANCE = 18.0  # of an action's log odds
_NEGLIGIBLE = 1e-30  # a weight under this becomes 0, since subnormal numbers are slow


@inner
def listen(
    model: TeacherModel,
    inputs: Floats,
    asked: int,
    shown: bool,
    press: float,
    age_s: float,
    rng: Rng,
) -> None:
    """Take in a tick and its press, if any, and update `wanted`. `asked` is -1 after a cut.

    `shown`: a person drove it as a demonstration. A press is credited to the action that was asked
    for. If blame for a refused action went to `stop`, the robot would go on asking for it.
    """
    recent = model.recent
    recent[0, -1] = asked
    for ago in range(len(recent) if asked < 0 else 0):
        recent[ago, -1] = -1
    if shown:
        demonstrations.show(model, asked)
    model.state[0].driving = shown
    verdicts.hear(model, press, age_s)

    for ago in range(len(recent) - 1, 0, -1):
        for place in range(recent.shape[1]):
            recent[ago, place] = recent[ago - 1, place]
    encode(model.tiles, inputs, recent[0])
    _fit(model, rng)
    find_chances(model, recent[0], model.wanted)


@inner
def _fit(model: TeacherModel, rng: Rng) -> None:
    """Climb the posterior of the weights, by the gradient of a few samples evenly spread."""
    pressed, weights = verdicts.fitted(model), model.weights
    evidence = pressed + demonstrations.worth(model)
    if not evidence:
        return
    offset = uniform(rng)
    for update in range(_UPDATES):
        place = (update + offset) / _UPDATES * evidence
        if place < pressed:
            verdicts.fit_one(model, int(place))
        else:
            demonstrations.fit_one(model, place - pressed)
    kept = math.exp(-ALPHA * _UPDATES / (_PRIOR_VARIANCE * evidence))
    for action in range(len(weights)):
        for feature in range(weights.shape[1]):
            weight = weights[action, feature] * kept
            weights[action, feature] = 0.0 if abs(weight) < _NEGLIGIBLE else weight
