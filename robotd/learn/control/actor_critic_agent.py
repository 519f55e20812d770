"""The actor-critic's settings, and Python's handle on it."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from robotd.errors import SettingsError
from robotd.learn.agent import FREEZES_ITSELF, Agent, AgentSettings, learns
from robotd.learn.arrays import Singles, aligned, constant, scalars
from robotd.learn.control.actor_critic import ActorCritic, Batch
from robotd.learn.control.experience import RATES, has_varied, new_experience
from robotd.learn.control.guidance import new_guidance
from robotd.learn.networks.mlp import Mlp, new_activations, new_mlp, new_single
from robotd.learn.part import Fit, Part
from robotd.learn.rng import seeded
from robotd.learn.spec import Signal, Spec

_MAX_BUFFER_BYTES = 1 << 28
_MOST_RELEARNED = 2000  # ticks' worth of updates, after learning from a log
_BETAS = 0.9, 0.999
_LAST_LAYER_SHARE = 0.1  # of the usual weights, so that actions and values start near 0


class ActorCriticSettings(AgentSettings):
    alpha: float = Field(0.001, gt=0)
    gamma: float = Field(0.98, ge=0, lt=1)
    n: int = Field(4, ge=1, le=100)  # ticks in a return
    updates: int = Field(16, ge=1, le=1024)  # of the critic, each tick
    noise: float = Field(0.2, ge=0, le=1)
    # What it prefers where the critic sees little difference: each output, from -1 to 1.
    # None is no lean, except that the robot agent fills one in for a task.
    lean: list[Annotated[float, Field(ge=-1, le=1)]] | None = None
    rewarded: bool = True  # if not, it has no critic, and learns only from a person
    layers: int = Field(2, ge=1, le=8)
    units: int = Field(64, ge=1, le=1024)
    buffer: int = Field(16_384, ge=128)
    batch: int = Field(64, ge=1, le=1024)

    def new_agent(self, spec: Spec, seed: int) -> Agent:
        features, outputs = len(spec.signals) * len(RATES), len(spec.outputs)
        if not (features and outputs):
            lacking = "signals" if outputs else "continuous outputs"
            raise SettingsError(f"actor-critic needs a world with {lacking}, and this has none.")
        if self.lean and len(self.lean) != outputs:
            raise SettingsError(f"lean needs a number for each of the {outputs} outputs, or none.")
        if self.buffer * features * 4 > _MAX_BUFFER_BYTES:
            raise SettingsError(f"the buffer needs over {_MAX_BUFFER_BYTES >> 20} MiB. Shrink it.")
        actor, average = self._network(features, outputs, 2 * seed)
        critic, target = self._network(features + outputs, 1, 2 * seed + 1)
        approval, _ = self._network(features + outputs, 1, 2 * seed + 1)
        batch = Batch(
            aligned(2, self.batch, features),
            aligned(self.batch),
            aligned(self.batch),
            aligned(outputs, self.batch),
            new_activations(critic, self.batch),
            new_activations(critic, self.batch),
            new_activations(actor, self.batch),
            new_activations(critic, self.batch, 0),
            np.zeros((outputs, self.batch)),
        )
        state = ActorCritic(
            self.gamma,
            self.n,
            self.updates,
            self.noise,
            self.rewarded,
            constant([output[1:3] for output in spec.outputs]),
            constant(self.lean or []),
            new_experience(spec.signals, outputs, self.buffer),
            actor,
            average,
            critic,
            target,
            batch,
            new_single(actor),
            np.zeros((3, outputs)),
            np.zeros(0),
            np.zeros(0),
            new_guidance(actor, approval, spec.tick_s, fades=self.rewarded),
            seeded(seed),
            scalars(
                frozen=False, has_news=False, hold_ticks=0, updates=0, slope=0.0, approval_slope=0.0
            ),
        )
        shape = self.layers, self.units, self.buffer, self.batch
        return ActorCriticAgent(state, (spec.signals, spec.outputs, spec.tick_s, shape))

    def _network(self, inputs: int, outputs: int, seed: int) -> tuple[Mlp, Singles]:
        """A new network, and a copy of its weights to serve as their running average."""
        sizes = [inputs, *[self.units] * self.layers, outputs]
        net = new_mlp(sizes, self.batch, (self.alpha, *_BETAS), seed, norm=True)
        net.weights[-1] *= _LAST_LAYER_SHARE
        copy = aligned(*net.weights.shape)
        copy[...] = net.weights
        return net, copy


class ActorCriticAgent(Agent):
    state: ActorCritic
    layout: tuple[object, ...]
    understands_vectors = learns_later = True
    freezing = FREEZES_ITSELF

    def learn(self) -> None:
        self._learn(self.state)

    @functools.cached_property
    def _learn(self) -> Callable[[ActorCritic], None]:
        return learns.fixed_to(self.state)

    @contextlib.contextmanager
    def relearning(self) -> Iterator[None]:
        counts = self.state.experience.counts[0]
        before = counts.transitions
        yield
        self.state.now[0].has_news = True
        for _ in range(min(counts.transitions - before, _MOST_RELEARNED)):
            self.learn()

    def status(self) -> dict[str, Any]:
        guidance = self.state.guidance
        shown_s = guidance.shown.counts[0].written * guidance.tick_s
        return {"presses": int(guidance.now[0].presses), "shown_s": float(shown_s)}

    def freeze(self, frozen: bool) -> None:
        self.frozen = self.state.now[0].frozen = frozen

    def fit(self, old: Part) -> Fit:
        """It may gain inputs, and lose any that never varied, such as those of an absent dock."""
        if not isinstance(old, ActorCriticAgent) or old.layout[1:] != self.layout[1:]:
            return Fit.NONE
        used = zip(old.spec.signals, has_varied(old.state.experience), strict=True)
        if any(varied and signal not in self.spec.signals for signal, varied in used):
            return Fit.NONE
        return Fit.WHOLLY if old.spec.signals == self.spec.signals else Fit.WIDENED

    def inherit(self, old: Part) -> list[str]:
        """Inputs keep their weights by name. A new one starts with none, and so changes nothing."""
        if not isinstance(old, ActorCriticAgent) or self.fit(old) != Fit.WIDENED:
            return super().inherit(old)
        was, state = old.state, self.state
        shared = [signal for signal in self.spec.signals if signal in old.spec.signals]
        here = _feature_places(shared, self.spec.signals)
        there = _feature_places(shared, old.spec.signals)
        for name in ("present", "features", "moments"):
            getattr(state.experience, name)[..., here] = getattr(was.experience, name)[..., there]
        state.experience.arrivals[:] = was.experience.arrivals
        state.experience.counts[:], state.now[:] = was.experience.counts, was.now
        taught, guidance = was.guidance, state.guidance
        guidance.now[:] = taught.now
        for examples, old_examples in (
            (guidance.shown, taught.shown),
            (guidance.pressed, taught.pressed),
        ):
            examples.features[:, here] = old_examples.features[:, there]
            examples.rows[:], examples.counts[:] = old_examples.rows, old_examples.counts
        features, old_features = len(state.experience.present), len(was.experience.present)
        for net, new, kept in (
            (state.actor, state.actor.weights, was.actor.weights),
            (state.actor, state.average, was.average),
            (state.critic, state.critic.weights, was.critic.weights),
            (state.critic, state.target, was.target),
            (guidance.approval, guidance.approval.weights, taught.approval.weights),
        ):
            # The first layer has a row for each feature, and then the `rest`: actions and bias.
            rest, rows = net.sizes[0] + 1 - features, net.sizes[1] + 1
            new[0], new[1:, :rows] = 0.0, kept[1:, :rows]
            new[0, here], new[0, features:][:rest] = kept[0, there], kept[0, old_features:][:rest]
        return []


def _feature_places(chosen: Sequence[Signal], signals: Sequence[Signal]) -> list[int]:
    """Of the running averages of `chosen`, among those of `signals`."""
    rates = range(len(RATES))
    return [rate * len(signals) + signals.index(signal) for rate in rates for signal in chosen]
