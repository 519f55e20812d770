"""Agents that ignore the signals (Sutton & Barto 2018, chapter 2)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robotd.learn.agent import STAYS_RANDOM, Agent, Transition, ticks
from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.control.policy import best, greedy
from robotd.learn.grid import DiscreteSettings
from robotd.learn.jit import inline, kernel, kernel_with
from robotd.learn.rng import Rng, below, reseed, restarts, seeded, uniform
from robotd.learn.spec import CUT, Spec

_UNTRIED = 1e100  # the doubt of an arm that was never pulled, so that UCB tries each first


class Estimates(NamedTuple):
    alpha: float  # 0 for sample averages
    initial: float
    epsilon: float
    c: float
    values: Floats
    pulls: Floats
    doubts: Floats  # 1 / sqrt(pulls)
    bounds: Floats
    predictions: Floats
    rng: Rng
    now: Scalars


class _EstimateSettings(DiscreteSettings):
    alpha: float | None = Field(None, gt=0)
    initial: float = 0.0

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        arms = len(spec.actions)
        state = Estimates(
            alpha=self.alpha or 0.0,
            initial=self.initial,
            epsilon=getattr(self, "epsilon", float(self.kind == "random")),
            c=getattr(self, "c", 0.0),
            values=np.zeros(arms),
            pulls=np.zeros(arms),
            doubts=np.zeros(arms),
            bounds=np.zeros(arms),
            predictions=np.zeros(0),
            rng=seeded(seed),
            now=scalars(steps=0, leader=0, rival=math.inf),
        )
        _restart_estimates(state, seed)
        agent = Agent(state, spec.actions)
        if self.kind == "random":
            agent.freezing = STAYS_RANDOM
        return agent


class GreedySettings(_EstimateSettings):
    """The kinds "greedy" and "random"."""


class EpsilonGreedySettings(_EstimateSettings):
    epsilon: float = Field(0.1, ge=0, le=1)


class OptimisticSettings(EpsilonGreedySettings):
    alpha: float | None = Field(0.1, gt=0)
    initial: float = 5.0
    epsilon: float = Field(0.0, ge=0, le=1)


class UcbSettings(_EstimateSettings):
    c: float = Field(2.0, ge=0)


@restarts.of(Estimates)
@kernel
def _restart_estimates(state: Estimates, seed: int) -> None:
    reseed(state.rng, seed)
    state.values[:] = state.initial
    state.pulls[:] = 0.0
    state.doubts[:] = _UNTRIED
    state.now[0].steps, state.now[0].rival = 0, math.inf


@ticks.of(Estimates)
@kernel_with(forceinline=True)
def _tick_estimates(state: Estimates, transition: Transition) -> int:
    _, reward, flow, asked, _, _, _ = transition
    values, now = state.values, state.now[0]
    if flow != CUT:
        now.steps += 1
        state.pulls[asked] += 1
        values[asked] += (state.alpha or 1 / state.pulls[asked]) * (reward - values[asked])
        if state.c:
            state.doubts[asked] = 1 / math.sqrt(state.pulls[asked])
    if not state.c:
        if asked != now.leader:
            now.rival = max(now.rival, values[asked])
        if uniform(state.rng) < state.epsilon:
            return below(state.rng, len(values))
        if not values[now.leader] > now.rival:
            _find_leader(state)
        return int(now.leader)
    width = state.c * math.sqrt(math.log(now.steps + 1))
    for action in range(len(values)):
        state.bounds[action] = values[action] + width * state.doubts[action]
    return greedy(state.bounds, state.rng)


@inline
def _find_leader(state: Estimates) -> None:
    """The search is needed only once the leader is no longer above `rival`, the others' bound."""
    values, now = state.values, state.now[0]
    leader, rival = greedy(values, state.rng), -math.inf
    for action in range(len(values)):
        rival = max(rival, -math.inf if action == leader else values[action])
    now.leader, now.rival = leader, rival


class Preferences(NamedTuple):
    alpha: float
    baseline_alpha: float  # 0 for a sample average
    values: Floats  # the preferences
    policy: Floats
    predictions: Floats
    rng: Rng
    now: Scalars


class GradientBanditSettings(DiscreteSettings):
    alpha: float = Field(0.1, gt=0)
    baseline_alpha: float | None = Field(None, gt=0, le=1)

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        values, policy = np.zeros((2, len(spec.actions)))
        rate, now = self.baseline_alpha or 0.0, scalars(steps=0, baseline=0.0)
        state = Preferences(self.alpha, rate, values, policy, np.zeros(0), seeded(seed), now)
        return Agent(state, spec.actions)


@restarts.of(Preferences)
@kernel
def _restart_preferences(state: Preferences, seed: int) -> None:
    reseed(state.rng, seed)
    state.values[:] = 0.0
    state.now[0].steps, state.now[0].baseline = 0, 0.0


@ticks.of(Preferences)
@kernel_with(forceinline=True)
def _tick_preferences(state: Preferences, transition: Transition) -> int:
    _, reward, flow, asked, _, _, _ = transition
    values, policy, now = state.values, state.policy, state.now[0]
    if flow != CUT:
        now.steps += 1
        # The first reward is its own baseline.
        rate = max(state.baseline_alpha, 1 / now.steps)
        now.baseline += rate * (reward - now.baseline)
        change = state.alpha * (reward - now.baseline)
        for action in range(len(values)):
            values[action] += change * ((action == asked) - policy[action])
    _softmax(values, policy)
    draw, chosen = uniform(state.rng), 0
    for action in range(len(policy) - 1):
        draw -= policy[action]
        chosen += draw >= 0
    return chosen


@inline
def _softmax(values: Floats, policy: Floats) -> None:
    top, total = best(values)[0], 0.0
    for action in range(len(values)):
        policy[action] = math.exp(values[action] - top)
        total += policy[action]
    for action in range(len(values)):
        policy[action] *= 1 / total
