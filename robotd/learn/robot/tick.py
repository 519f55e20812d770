"""One tick of a bump robot: see, predict, check, value, listen, choose."""

import math
from typing import NamedTuple

from robotd.body.senses import FORWARD, FORWARD_MM, HUMAN_AGE_S, HUMAN_REWARD, STOP
from robotd.learn.agent import tame, ticks
from robotd.learn.arrays import Floats, Indices, Singles
from robotd.learn.jit import inner, kernel
from robotd.learn.predict.settings import Predictor
from robotd.learn.predictor import predict
from robotd.learn.rng import Rng
from robotd.learn.robot.behaviours import Habits, choose, committed, note_outcome
from robotd.learn.robot.driver import Driver, evaluate
from robotd.learn.robot.inputs import BUMP_ANY, BUMP_SOON, LAST_BUMP, REWARD, Inputs, derive
from robotd.learn.robot.lessons import Lessons, listen
from robotd.learn.robot.questions import ANY_SOON, DIVERGED, Questions, observe
from robotd.learn.robot.replay import Replay, rehearse, remember
from robotd.learn.robot.verifier import Verifier, verify
from robotd.learn.spec import CUT
from robotd.learn.tiles import Tiles, encode


class Robot(NamedTuple):
    """`replay` answers the first of the questions, and `online` the rest."""

    inputs: Inputs
    tiles: Tiles
    active: Indices
    questions: Questions
    replay: Replay
    online: Predictor
    verifier: Verifier
    driver: Driver
    lessons: Lessons
    habits: Habits
    largest: Floats  # [cumulant], the largest size that it is declared to have, or has had
    predictions: Singles
    values: Floats
    rng: Rng


@ticks.of(Robot)
@kernel
def _tick(robot: Robot, signals: Floats, reward: float, applied: int, flow: int, asked: int) -> int:
    cut, rng, inputs, predictions = flow == CUT, robot.rng, robot.inputs.values, robot.predictions
    asked, applied = (-1, -1) if cut else (asked, applied)
    sound = tame(robot.values)
    derive(robot.inputs, signals, reward, cut)
    encode(robot.tiles, inputs, robot.active)

    observe(robot.questions, inputs, applied, cut)
    cumulants, gammas, ratios = robot.questions[2:]
    split = len(robot.replay.predictions)
    if split:
        remember(robot.replay, 1 * committed(robot.habits), robot.active, cumulants, gammas, ratios)
        rehearse(robot.replay, rng)
    if split < len(predictions):
        predict(robot.online, robot.active, cumulants[split:], gammas[split:], ratios[split:], cut)
    for cumulant in range(len(robot.largest)):
        robot.largest[cumulant] = max(robot.largest[cumulant], abs(inputs[cumulant]))
    sound &= _gather_predictions(robot)
    verify(robot.verifier, predictions, cumulants, gammas, ratios)

    bumped, side = inputs[len(signals) + BUMP_ANY] != 0, inputs[len(signals) + LAST_BUMP]
    # Only its motion tells whether an added action goes forward.
    advanced = applied == FORWARD or (applied > STOP and signals[FORWARD_MM] > 0)
    evaluate(robot.driver, predictions, bumped, asked, advanced, reward, rng, robot.values)
    largest_return = robot.largest[len(signals) + REWARD] / (1 - robot.driver.gamma)
    for value in robot.values:
        sound &= abs(value) < DIVERGED * largest_return
    if not sound:
        # `Agent.healthy` and experiments see this, and so does every later tick, until a restore.
        for action in range(len(robot.values)):
            robot.values[action] = math.nan
        return STOP

    inputs[len(signals) + BUMP_SOON] = predictions[ANY_SOON]
    listen(robot.lessons, inputs, asked, signals[HUMAN_REWARD], signals[HUMAN_AGE_S], rng)
    habits, choices = robot.habits, robot.driver.choices
    note_outcome(habits, asked, applied, advanced)
    return choose(habits, robot.lessons, predictions, choices, robot.values, side, bumped, rng)


@inner
def _gather_predictions(robot: Robot) -> bool:
    """Fill `predictions` from both learners, and say whether none has diverged."""
    questions, split, sound = robot.questions, len(robot.replay.predictions), True
    for q in range(len(robot.predictions)):
        value = robot.replay.predictions[q] if q < split else robot.online.predictions[q - split]
        if q <= ANY_SOON:
            within = abs(value) < DIVERGED
            value = min(max(value, 0.0), 1.0) if within else value
        else:
            per_tick = abs(value) * (1 - questions.largest_gammas[q])
            within = per_tick < DIVERGED * robot.largest[questions.parts[q, 0]]
        robot.predictions[q] = value
        sound &= within
    return sound
