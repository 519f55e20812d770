"""A task's tick: its reward, the end of an episode, and who drives next."""

from collections.abc import Callable
from typing import Any, NamedTuple

from robotd.agent.scripts import EXPLORE, LEARN, MANUAL, Scripts
from robotd.agent.table import BUMP_ANY, LAST_SIDE, REFUSED, REWARD, Table
from robotd.agent.task import reset
from robotd.agent.task.babble import Babble, babble, note_reward
from robotd.agent.task.progress import Progress, tally
from robotd.body.expression import Expression, evaluate
from robotd.body.signals import STOP
from robotd.learn.agent import Transition
from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.jit import Method, inner, kernel
from robotd.learn.rng import Rng
from robotd.learn.spec import CUT, ENDED, GOES_ON, VECTOR

# What holds the robot: an expression that gave no usable number, or a reset that does not work.
NO_FAULT, BAD_REWARD, BAD_ENDS, BAD_SUCCESS, RESET_FAILED = range(5)
LARGEST_REWARD = 1e12
RESET_TRIES = 3
_TURNING_DEG_S = 30.0  # a robot that turns this fast is not stuck, whatever it touches


class Task(NamedTuple):
    reward: Expression
    in_python: bool  # a function gives the reward instead
    ends: Expression
    success: Expression
    cutoff_ticks: int  # 0 for none
    docked: int  # that signal's place in the table, or -1
    reset: reset.Reset
    babble: Babble
    progress: Progress
    now: Scalars


class TaskInPython(NamedTuple):
    task: Task
    reward: Callable[[Floats], float]


class NoTask(NamedTuple):
    """The reward is the world's. None of a task's code is compiled for it."""

    nothing: int = 0


def new_now() -> Scalars:
    return scalars(
        # Of the last tick:
        reward=0.0,
        in_reset=False,  # it was part of a reset, and so of no episode
        over=False,  # an episode finished on it,
        ended=False,  # by `ends`, and not by the cut-off
        succeeded=False,
        fault=NO_FAULT,
        # Of the episode under way, or the one that has just finished:
        ticks=0,
        gain=0.0,  # its return
        episodes=0,  # finished
        resets=0,  # tries at the reset under way; 0 if there is none
        given=0.0,  # the reward that a Python function gave
        cut_next=False,  # the controller is to be told that the next tick is a cut
        at_end=False,  # `ends` holds
    )


@Method
def rewards(task: Any, table: Table, transition: Transition) -> None:
    """Put the reward in the table, before the questions are answered."""
    table.derived[REWARD] = transition.reward


@Method
def judges(task: Any, table: Table, scripts: Scripts, transition: Transition) -> tuple[float, int]:
    """The reward and the flow that the controller is told of, once the table is filled."""
    return transition.reward, transition.flow


@Method
def directs(
    task: Any, table: Table, scripts: Scripts, action: int, wheels: Floats, rng: Rng
) -> int:
    """The next action: `action`, unless one of the task's scripts takes the wheels."""
    return action


put_reward, judge, direct = rewards.call, judges.call, directs.call


@rewards.of(Task)
@kernel
def _put_reward(task: Task, table: Table, transition: Transition) -> None:
    """Questions about the reward need it before this tick's predictions are made. So it is worked
    out here from the last tick's, and again in `_judge`."""
    reward = evaluate(task.reward, table.values)
    table.derived[REWARD] = 0.0 if _fault(reward, BAD_REWARD) else reward


@judges.of(Task)
@kernel
def _judge(task: Task, table: Table, scripts: Scripts, transition: Transition) -> tuple[float, int]:
    now, values, state = task.now[0], table.values, scripts.state[0]
    reward = now.given if task.in_python else evaluate(task.reward, values)
    table.derived[REWARD] = 0.0 if _fault(reward, BAD_REWARD) else reward
    ends = evaluate(task.ends, values)
    now.fault = _fault(reward, BAD_REWARD) or _fault(ends, BAD_ENDS)
    if now.over:
        now.ticks, now.gain = 0, 0.0
    # With no script to reset it, the next episode begins once the robot has left the ending.
    lingers = now.at_end and not (len(task.reset.moves) or task.reset.scatters)
    now.in_reset, now.at_end, now.over = now.resets > 0 or lingers, ends != 0, False
    state.in_reset = now.in_reset
    forward_mm, turn_deg = values[table.places.forward_mm], values[table.places.turn_deg]
    reset.reckon(task.reset, forward_mm, turn_deg, _docked(task, table))
    now.reward = 0.0 if now.fault or transition.flow == CUT else reward
    # A robot that waits in `manual` for someone to drive it is not failing at its task.
    parked = state.behaviour == MANUAL and transition.asked == STOP
    if now.fault or parked or transition.flow == CUT:
        now.cut_next = bool(now.fault) or now.at_end
        return 0.0, CUT

    flow = CUT if now.cut_next else ENDED if now.at_end else GOES_ON
    if not now.in_reset:
        now.ticks, now.gain = now.ticks + 1, now.gain + reward
        now.ended, now.over = now.at_end, now.at_end or now.ticks == task.cutoff_ticks
    if now.over:
        success = evaluate(task.success, values)
        now.fault = _fault(success, BAD_SUCCESS)
        now.succeeded = success != 0 and not now.fault
        now.episodes, now.resets = now.episodes + 1, 1
        reset.begin(task.reset)
    now.cut_next = now.over or now.at_end
    earned, episodes = 0.0 if now.in_reset else reward, 1.0 * now.over
    amounts = table.tick_s, earned, episodes, episodes * now.gain, episodes * now.succeeded
    tally(task.progress, amounts, state.frozen)
    if not (state.frozen or now.in_reset):
        note_reward(task.babble, reward)
    return reward, flow


@directs.of(Task)
@kernel
def _direct(
    task: Task, table: Table, scripts: Scripts, action: int, wheels: Floats, rng: Rng
) -> int:
    now, state, bumped = task.now[0], scripts.state[0], table.derived[BUMP_ANY] != 0
    if state.behaviour == MANUAL:
        now.resets = 0
    if now.fault or state.behaviour == MANUAL:
        return STOP
    refused = table.derived[REFUSED] != 0
    undocking = _docked(task, table) and not refused
    while now.resets:
        if reset.drive(task.reset, bumped, undocking, rng, wheels):
            return VECTOR
        if now.at_end and not now.over:  # the next episode would end before it began
            now.resets += 1
            reset.begin(task.reset)
            if now.resets > RESET_TRIES:
                now.resets, now.fault = 1, RESET_FAILED
                return STOP
        else:
            now.resets, now.cut_next = 0, True
    side, turn_deg = table.derived[LAST_SIDE], table.values[table.places.turn_deg]
    turning = abs(turn_deg) > _TURNING_DEG_S * table.tick_s
    stuck = (bumped or refused) and not turning
    if state.acting == LEARN and babble(
        task.babble, state.frozen, side, bumped, stuck, rng, wheels
    ):
        state.acting = EXPLORE
        return VECTOR
    return action


@rewards.of(TaskInPython)
def _keep_reward(task: TaskInPython, table: Table, transition: Transition) -> None:
    """The function is called once a tick, after the predictions. Questions see it a tick late."""


@judges.of(TaskInPython)
def _judge_in_python(
    task: TaskInPython, table: Table, scripts: Scripts, transition: Transition
) -> tuple[float, int]:
    task.task.now["given"] = 0.0 if transition.flow == CUT else task.reward(table.values)
    return _judge(task.task, table, scripts, transition)


@directs.of(TaskInPython)
def _direct_in_python(task: TaskInPython, *rest: Any) -> int:
    return _direct(task.task, *rest)


@inner
def _fault(value: float, fault: int) -> int:
    return NO_FAULT if abs(value) < LARGEST_REWARD else fault


@inner
def _docked(task: Task, table: Table) -> bool:
    return task.docked >= 0 and bool(table.values[task.docked])
