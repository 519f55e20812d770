"""Seeded runs of one agent in one world, in one compiled loop, and what is recorded of them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotd.agent.kinds import agent_settings
from robotd.agent.task.episodes import new_now
from robotd.errors import UserError
from robotd.learn.agent import Agent, Transition, bounded, learn, tick
from robotd.learn.arrays import Floats, Scalars
from robotd.learn.jit import inline, kernel, kernel_with
from robotd.learn.rng import restart, restarts
from robotd.learn.spec import CUT, ENDED, NEXT
from robotd_sim.runner.callbacks import for_kernels
from robotd_sim.runner.results import EPISODE, Condition, Runs, blank_runs
from robotd_sim.worlds.kinds import world_settings
from robotd_sim.worlds.stream import Stream, advance, asked_for, new_stream
from robotd_sim.worlds.world import score

MAX_EPISODES = 1 << 23
# With a budget in episodes, a run whose episode gets this long stops, and counts as diverged.
ENDLESS_STEPS = 1_000_000
_POINT, _ALL, _FINAL = range(3)
_NO_TASK = new_now()[:0]


class Job(NamedTuple):
    condition: Condition
    unit: str
    edges: list[int]
    table: NDArray[np.void]  # of RUN, with the run numbers and the seeds filled in


class Record(NamedTuple):
    by_episodes: bool
    edges: NDArray[np.int64]
    runs: Runs  # its `episodes` are those of the run under way
    sums: Floats  # [(point, all steps, last 10%), measure of the world]
    missed: Floats  # likewise: steps not scored
    task: Scalars  # what the agent's task made of the last tick; empty if it has none
    successes: bool  # whether the world's last measure is for them


def play(job: Job) -> tuple[Runs, Agent]:
    """Live each run of `job`. The agent is the last run's."""
    worlds = world_settings(job.condition.world_settings)
    agents = agent_settings(job.condition.agent_settings)
    measures, budget = job.condition.measures, job.edges[-1]
    runs = blank_runs(len(job.table), len(measures), len(job.edges) - 1)
    runs.table[:] = job.table
    room = np.empty(min(budget, MAX_EPISODES) + 1, EPISODE)
    edges, by_episodes = np.array(job.edges), job.unit == "episodes"
    episodes = [runs.episodes]
    for row, run in enumerate(runs.table):
        world = worlds.build(int(run["world_seed"]))
        agent = agents.build(world.spec, int(run["agent_seed"]))
        sums, missed = np.zeros((2, 3, len(world.measures)))
        part = getattr(agent, "task", None)
        task, successes = part.state.now if part else _NO_TASK, "success" in world.measures
        record = Record(
            by_episodes, edges, runs._replace(episodes=room), sums, missed, task, successes
        )
        stream = new_stream(world)
        if restarts.compiled_for(world.state) and restarts.compiled_for(agent.state):
            _live_all(stream, agent.state, record)
            break
        with for_kernels(stream, agent.state) as (stream, state):
            _live(stream, state, record, row)
        if fault := agent.fault():
            raise UserError(f"{fault.cause}, at step {run['steps']:,} of a run.")
        if run["episodes"] > MAX_EPISODES:
            raise UserError(f"a run has over {MAX_EPISODES:,} episodes. Use fewer steps.")
        episodes.append(room[: run["episodes"]].copy())
        if world.spec.episodic:
            score_returns(record.runs, row, edges, by_episodes)
    scores = runs.means[:, measures.index(job.condition.measure)]
    runs.table["auc"], runs.table["auc_final"] = scores.T
    return runs._replace(episodes=np.concatenate(episodes)), agent


@kernel_with(forceinline=True)
def _live(stream: Stream, agent: Any, record: Record, row: int) -> None:
    """One run."""
    world, runs, edges, task = stream.world, record.runs, record.edges, record.task
    by_episodes, budget = record.by_episodes, int(edges[-1])
    final_from = budget * 9 // 10
    action = steps = length = episodes = cutoffs = clock = final_steps = 0
    gain, diverged, stopped, stream_over = 0.0, False, False, stream.now["over"]
    for point in range(len(edges) - 1):
        steps_before, edge = steps, int(edges[point + 1])
        while clock < edge and not stopped:
            reward, applied, flow = advance(stream, action)
            if flow != CUT:
                score(world, agent, reward)
            asked, driven = asked_for(stream, action, applied)
            transition = Transition(
                world.signals, reward, flow, asked, applied, stream.outputs, driven
            )
            action = tick(agent, transition)
            learn(agent)
            over, ended = stream_over[0], flow == ENDED
            if len(task):
                reward, over, ended, stopped = _score_task(task, world.measures, record.successes)
                stream.override["resetting"][0] = task[0]["resets"] > 0
            if flow != CUT:
                _tally(record, world.measures, clock >= final_from)
                final_steps += clock >= final_from
                steps, length, gain = steps + 1, length + 1, gain + reward
                if over:
                    _note_episode(runs, row, episodes, length, gain, not ended)
                    episodes, cutoffs, length, gain = episodes + 1, cutoffs + (not ended), 0, 0.0
                    stopped = stopped or episodes > MAX_EPISODES
                elif by_episodes and not stream.cutoff and length >= ENDLESS_STEPS:
                    stopped = True
                clock = episodes if by_episodes else steps
            # What diverges stays so, and looking at every step would slow a bandit down.
            if steps % 16 == 0 or clock == budget:
                sound = bounded(agent.values) and bounded(agent.predictions)
                diverged = diverged or not (sound and bounded(stream.outputs[NEXT]))
        # The world's measures come last, after the return if there is one.
        for measure in range(-len(world.measures), 0):
            runs.curves[row, measure, point] = _mean(record, _POINT, measure, steps - steps_before)
    for measure in range(-len(world.measures), 0):
        runs.means[row, measure, 0] = _mean(record, _ALL, measure, steps)
        runs.means[row, measure, 1] = _mean(record, _FINAL, measure, final_steps)
    if episodes <= MAX_EPISODES:
        _note_episode(runs, row, episodes, length, gain, True)
    run = runs.table[row]
    run["steps"], run["episodes"], run["cutoffs"] = steps, episodes, cutoffs
    run["diverged"] = diverged or stopped


@kernel
def _live_all(stream: Stream, agent: Any, record: Record) -> None:
    for row in range(len(record.runs.table)):
        restart(stream.world, record.runs.table[row]["world_seed"])
        restart(agent, record.runs.table[row]["agent_seed"])
        stream.now[0].over = True
        _live(stream, agent, record, row)


@inline
def _score_task(task: Scalars, measures: Floats, successes: bool) -> tuple[float, bool, bool, bool]:
    """The reward, whether an episode is over and ended by itself, and whether the task is broken.

    A reset earns nothing, and its steps count towards the next episode's length.
    """
    now = task[0]
    measures[0] = 0.0 if now["in_reset"] else now["reward"]
    if successes:
        measures[-1] = 1.0 * now["succeeded"] if now["over"] else math.nan
    return measures[0], now["over"], now["ended"], now["fault"] != 0


@inline
def _tally(record: Record, measures: Floats, final: bool) -> None:
    for measure in range(len(measures)):
        value = measures[measure]
        if math.isnan(value):
            record.missed[_POINT, measure] += 1
            record.missed[_FINAL, measure] += final
        else:
            record.sums[_POINT, measure] += value
            if final:
                record.sums[_FINAL, measure] += value


@inline
def _mean(record: Record, span: int, measure: int, steps: int) -> float:
    """The mean over a span of `steps`, which it closes. A point's tally moves to that of all."""
    total, missed = record.sums[span, measure], record.missed[span, measure]
    record.sums[span, measure] = record.missed[span, measure] = 0.0
    if span == _POINT:
        record.sums[_ALL, measure] += total
        record.missed[_ALL, measure] += missed
    return float(total / (steps - missed)) if steps > missed else math.nan


@inline
def _note_episode(runs: Runs, row: int, place: int, length: int, gain: float, cut: bool) -> None:
    episode = runs.episodes[place]
    episode["run"], episode["cutoff"] = runs.table[row]["run"], cut
    episode["length"], episode["return"] = length, gain


def score_returns(runs: Runs, row: int, edges: NDArray[np.int64], by_episodes: bool) -> None:
    """Fill the first measure, which gives each step, or each episode, that episode's return.

    `runs.episodes` has that run's alone, and then its unfinished one.
    """
    episodes = runs.episodes[: runs.table[row]["episodes"] + 1]
    lengths, returns = episodes["length"], episodes["return"]
    # An unfinished episode is taken to be like the last, until it has outlasted that one.
    if len(lengths) > 1 and lengths[-1] < lengths[-2]:
        returns[-1] = returns[-2]

    widths = np.ones_like(lengths) if by_episodes else lengths
    ends, totals = np.append(0, widths.cumsum()), np.append(0, (widths * returns).cumsum())

    def means(edges: Any) -> Any:
        return np.diff(np.interp(edges, ends, totals, right=np.nan)) / np.diff(edges)

    total = min(ends[-1], edges[-1])
    runs.means[row, 0] = [means([start, total])[0] for start in (0, total * 9 // 10)]
    runs.curves[row, 0] = means(edges)
