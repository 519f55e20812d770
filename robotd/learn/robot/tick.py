"""One tick of a bump robot: see, predict, check, value, listen, choose."""

from typing import NamedTuple

from robotd.body.senses import HUMAN_AGE_S, HUMAN_REWARD
from robotd.learn.agent import ticks
from robotd.learn.arrays import Floats, Indices, Singles
from robotd.learn.jit import kernel
from robotd.learn.predict.predictor import predict
from robotd.learn.predict.settings import Predictor
from robotd.learn.rng import Rng
from robotd.learn.robot.behaviours import Habits, choose, committed
from robotd.learn.robot.driver import Driver, evaluate
from robotd.learn.robot.inputs import BUMP_ANY, BUMP_SOON, LAST_BUMP, Inputs, derive
from robotd.learn.robot.lessons import Lessons, listen
from robotd.learn.robot.questions import ANY_SOON, Questions, observe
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
    predictions: Singles
    values: Floats
    rng: Rng


@ticks.of(Robot)
@kernel
def _tick(robot: Robot, signals: Floats, reward: float, applied: int, flow: int, asked: int) -> int:
    cut, rng, inputs, predictions = flow == CUT, robot.rng, robot.inputs.values, robot.predictions
    applied = -1 if cut else applied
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
    for q in range(len(predictions)):
        value = robot.replay.predictions[q] if q < split else robot.online.predictions[q - split]
        diverged = not abs(value) < 1e3
        predictions[q] = value if q > ANY_SOON or diverged else min(max(value, 0.0), 1.0)
    verify(robot.verifier, predictions, cumulants, gammas, ratios)

    bumped, side = inputs[len(signals) + BUMP_ANY] != 0, inputs[len(signals) + LAST_BUMP]
    evaluate(robot.driver, predictions, bumped, applied, reward, rng, robot.values)
    inputs[len(signals) + BUMP_SOON] = predictions[ANY_SOON]
    listen(robot.lessons, inputs, applied, signals[HUMAN_REWARD], signals[HUMAN_AGE_S], rng)
    habits, choices = robot.habits, robot.driver.choices
    return choose(
        habits, robot.lessons, predictions, choices, robot.values, side, bumped, applied, rng
    )
