"""One tick of the robot agent: derive, predict, judge, control, listen, choose; then learn."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.agent.choices import allowed
from robotd.agent.naming import NEAR_SHARE, most_like, named
from robotd.agent.predictions import Predictions, gather
from robotd.agent.questions import (
    ANY_SOON,
    DIVERGED,
    LEFT_SOON,
    RIGHT_SOON,
    observe,
    observe_rolling,
)
from robotd.agent.replay import answer, learn_from_stored, remember
from robotd.agent.scripts import TEACH, Scripts, choose, heeds_driving, is_exploring, note_outcome
from robotd.agent.table import BEARING, BUMP_ANY, LAST_SIDE, NEARNESS, SIDE, TURNING, Table, derive
from robotd.agent.task.episodes import direct, judge, put_reward
from robotd.agent.verifier import verify
from robotd.body.signals import BACK, FORWARD, LEFT, RIGHT, STOP
from robotd.learn.agent import (
    Transition,
    bounded,
    flow_if_frozen,
    hear,
    learn,
    learns,
    takes_best_if_frozen,
    tick,
    ticks,
)
from robotd.learn.arrays import Floats, Indices, Scalars, Singles
from robotd.learn.control.policy import epsilon_greedy
from robotd.learn.jit import inner, kernel
from robotd.learn.predict.predictor import predict
from robotd.learn.rng import Rng
from robotd.learn.spec import APPLIED, ASKED, CUT, NEXT
from robotd.learn.teach.listening import listen
from robotd.learn.teach.model import TeacherModel
from robotd.learn.tiles import encode

_SLOWEST_PACE = 0.4  # of `forward`'s speed, for rolling that the bump questions learn from
_BUMPS_AVERAGED = 20
_FAINT = 0.02  # a prediction under this says little of which side


class Control(NamedTuple):
    """What passes to and from the controller."""

    places: Indices  # of its inputs, in the table
    inputs: Floats
    allowed: NDArray[np.bool_]  # the actions that the scripts will let it take
    understands_vectors: bool
    freezing: int
    presses_are_reward: bool  # in a task, if it has no better use for them
    caution: float  # the share of a bump's cost that a sure prediction of one costs
    horizon: float  # the most that a value can be, in largest rewards
    rewards: Scalars  # the largest seen, and the mean one of a bump


class Core(NamedTuple):
    """All of the agent but its replaceable parts."""

    table: Table
    vectors: Floats  # [named action, (left, right)]
    predictions: Predictions
    control: Control
    teacher: TeacherModel
    scripts: Scripts
    values: Floats
    rng: Rng


class Robot(NamedTuple):
    core: Core
    predictor: Any
    controller: Any
    task: Any
    predictions: Singles
    values: Floats


class _Answers(NamedTuple):
    predictions: Singles
    values: Floats


class RobotInPython(_Answers):
    """A Robot with a user's Python for a part. A compiled world sees only its two arrays."""

    core: Core
    predictor: Any
    controller: Any
    task: Any


@ticks.of(RobotInPython)
def _tick(robot: Robot, transition: Transition) -> int:
    core, outputs = robot.core, transition.outputs
    derive(core.table, transition)
    put_reward(robot.task, core.table, transition)
    replayed, unlearned = _answer_replayed(core, transition)
    if replayed < len(robot.predictions):
        state = core.predictions
        _, _, cumulants, gammas, ratios = state.questions
        rest = cumulants[replayed:], gammas[replayed:], ratios[replayed:]
        predict(robot.predictor, state.active, rest[0], rest[1], rest[2], unlearned)
    sound = _gather(core, transition, robot.predictor.predictions)
    reward, flow = judge(robot.task, core.table, core.scripts, transition)
    reward, flow, asked, applied = _inform_controller(core, transition, reward, flow)
    press, age_s, driven = _teaching(core, transition)
    reward += press * core.control.presses_are_reward
    told = Transition(core.control.inputs, reward, flow, asked, applied, outputs, driven)
    proposed = tick(robot.controller, told)
    if press and core.scripts.has_task and core.scripts.state[0].behaviour != TEACH:
        hear(robot.controller, press, age_s)
    action = _decide(core, transition, sound, proposed, robot.controller.values)
    return direct(robot.task, core.table, core.scripts, action, outputs[NEXT], core.rng)


ticks.of(Robot)(kernel(_tick))


@learns.of(RobotInPython)
def _learn(robot: Robot) -> None:
    learn(robot.controller)


learns.of(Robot)(kernel(_learn))


@kernel
def _answer_replayed(core: Core, transition: Transition) -> tuple[int, bool]:
    """Answer the replayed questions. Returns how many those are, and whether the transition is
    one not to learn from."""
    table, state, cut = core.table, core.predictions, transition.flow == CUT
    encode(state.tiles, table.values, state.active)
    applied, frozen = named(core.vectors, transition)[1], core.scripts.state[0].frozen
    observe(state.questions, table.values, applied, cut)
    left, right = transition.outputs[APPLIED, 0], transition.outputs[APPLIED, 1]
    if not cut and applied < 0 and abs(left - right) <= NEAR_SHARE * (left + right):
        pace = (left + right) / (core.vectors[FORWARD, 0] + core.vectors[FORWARD, 1])
        if pace >= _SLOWEST_PACE:
            observe_rolling(state.questions, pace)
    _, _, cumulants, gammas, ratios = state.questions
    if len(state.replay.predictions) and not frozen:
        buffer = 1 * is_exploring(core.scripts)
        remember(state.replay, buffer, state.active, cumulants, gammas, ratios)
        learn_from_stored(state.replay, core.rng)
    answer(state.replay, state.active, gammas, ratios)
    return len(state.replay.predictions), cut or frozen


@kernel
def _gather(core: Core, transition: Transition, online: Singles) -> bool:
    """Put the predictions in the table. Returns whether the agent is sound so far."""
    table, state = core.table, core.predictions
    sound = gather(state, online) and bounded(core.values)
    _, _, cumulants, gammas, ratios = state.questions
    verify(state.verifier, state.answers, cumulants, gammas, ratios)
    for q in range(len(table.predictions)):
        table.predictions[q] = state.answers[q]
    asked, soon = named(core.vectors, transition)[0], state.answers[ANY_SOON]
    # The square root gives the faint first signs of a wall their own tiles.
    table.derived[NEARNESS] = math.sqrt(soon) if sound else 0.0
    table.derived[SIDE] = (state.answers[LEFT_SOON] - state.answers[RIGHT_SOON]) / (soon + _FAINT)
    table.derived[TURNING] = (asked == LEFT) * 1.0 - (asked == RIGHT) * 1.0
    return sound


@kernel
def _inform_controller(
    core: Core, transition: Transition, reward: float, flow: int
) -> tuple[float, int, int, int]:
    """Gather the controller's inputs. Returns the reward, flow and actions to tell it of."""
    table, control = core.table, core.control
    asked, applied = named(core.vectors, transition)
    soon, bumped = core.predictions.answers[ANY_SOON], table.derived[BUMP_ANY] != 0
    for i in range(len(control.places)):
        control.inputs[i] = table.values[control.places[i]]
    for action in range(len(control.allowed)):
        control.allowed[action] = action not in (BACK, STOP) and allowed(action, asked, bumped)

    rewards = control.rewards[0]
    rewards.largest = max(rewards.largest, abs(reward))
    if applied == FORWARD and bumped:
        rewards.bumps += 1
        rewards.bump_reward += (reward - rewards.bump_reward) / min(rewards.bumps, _BUMPS_AVERAGED)
    elif _advanced(core, applied) and not bumped:
        # Accidents are too rare to teach a safe distance, so a near miss costs part of a bump.
        reward += control.caution * rewards.bump_reward * soon
    if core.scripts.state[0].frozen:
        flow = flow_if_frozen(control.freezing, flow)
    if control.understands_vectors:
        return reward, flow, transition.asked, transition.applied
    if asked < 0:  # a vector that is near no named action teaches this controller nothing
        flow = CUT
    return reward, flow, max(asked, 0), max(applied, 0)


@kernel
def _decide(core: Core, transition: Transition, sound: bool, proposed: int, values: Floats) -> int:
    """Given the controller's action and its values, if it has any, choose the robot's."""
    table, control = core.table, core.control
    for action in range(len(core.values)):
        core.values[action] = values[action] if len(values) else 0.0
        sound &= abs(core.values[action]) < DIVERGED * control.horizon * control.rewards[0].largest
    if not sound:
        # `Agent.healthy` and experiments see this, and so does every later tick, until a restore.
        for action in range(len(core.values)):
            core.values[action] = math.nan
        return STOP

    asked, applied = named(core.vectors, transition)
    press, age_s, driven = _teaching(core, transition)
    state = core.scripts.state[0]
    shown, frozen = driven and state.behaviour == TEACH, state.frozen
    judged = most_like(core.vectors, transition.outputs[ASKED]) if shown else asked
    # A task's presses are for its controller, unless the robot is following a lesson.
    press *= state.behaviour == TEACH or not core.scripts.has_task
    listen(core.teacher, table.values, judged, shown, press, age_s, core.rng)
    if frozen and takes_best_if_frozen(control.freezing, proposed, values):
        proposed = epsilon_greedy(core.values, 0.0, core.rng)
    note_outcome(core.scripts, asked, applied if asked >= 0 else -1, _advanced(core, applied))
    side, bumped = table.derived[LAST_SIDE], table.derived[BUMP_ANY] != 0
    answers, values, bright_side = core.predictions.answers, core.values, -table.derived[BEARING]
    return choose(
        core.scripts, core.teacher, answers, proposed, values, side, bright_side, bumped, core.rng
    )


@kernel
def _teaching(core: Core, transition: Transition) -> tuple[float, float, bool]:
    """The tick's press, its age, and whether a person drove it to show what they want."""
    table, state = core.table, core.scripts.state[0]
    if state.frozen:
        return 0.0, 0.0, False
    driven = transition.driven and transition.flow != CUT and heeds_driving(core.scripts)
    return table.values[table.places.human_reward], table.values[table.places.human_age_s], driven


@inner
def _advanced(core: Core, applied: int) -> bool:
    """Whether a named action has just taken the robot forward."""
    moved = core.table.values[core.table.places.forward_mm] > 0
    return applied == FORWARD or (applied > STOP and bool(moved))
