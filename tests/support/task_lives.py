"""Lives with a task in the arena, tick by tick, for tests and benchmarks."""

import contextlib

import numpy as np

from robotd.agent.kinds import agent_settings
from robotd.agent.task.settings import doing
from robotd.learn.arrays import copy_arrays, named_arrays
from robotd.learn.spec import APPLIED, ASKED, CUT, GOES_ON, NEXT, VECTOR, Signal
from robotd_sim.worlds.arena import ArenaSettings
from robotd_sim.worlds.world import reset, steps

TICKS_A_MINUTE = 640
# With these settings the agent only judges, resets, and turns the robot out of ruts.
REFEREE = {"controller": {"kind": "random"}, "explore_s": 0}


class TaskLife:
    """`lamp`, if given, is an outside signal from -1 to 1, as a function of the tick."""

    def __init__(self, task, seed, world=None, agent=None, lamp=None):
        settings = ArenaSettings(task=task, **world or {})
        built = settings.build(seed)
        self.arena, self.lamp, self.ticks = built.state, lamp, 0
        self.spec = built.spec._replace(
            signals=built.spec.signals + (Signal("lamp", -1, 1),) * bool(lamp)
        )
        self.agent = agent_settings(doing(settings.task, agent or {})).build(
            self.spec, seed + 10**6
        )
        self.physics, self._step = self.arena.physics, steps.fixed_to(self.arena, 0)
        reset(self.arena)
        self.action = self.agent.tick(self._sense(), 0.0, 0, CUT)

    def step(self, action=None, driven=False):
        """One tick, of `action` if a person drives it or no script of the task's has the wheels."""
        asked = self.action if action is None or (self.scripted and not driven) else action
        if isinstance(asked, list):
            self.arena.outputs[NEXT] = asked
        self.arena.override["resetting"] = self.agent.task.state.now["resets"] > 0
        reward, applied, _ = self._step(self.arena, VECTOR if isinstance(asked, list) else asked)
        if self.arena.override["driven"][0]:
            asked, driven = self.arena.outputs[ASKED].tolist(), True
        applied = self.arena.outputs[APPLIED].tolist() if applied == VECTOR else applied
        self.ticks += 1
        self.told = self._sense(), reward, applied, GOES_ON, asked, driven
        self.action = self.agent.tick(*self.told)
        return self.agent.outcome()

    @property
    def scripted(self):
        """For a REFEREE, whose own controller gives only named actions."""
        return isinstance(self.action, list)

    def go(self, minutes=None, episodes=None, policy=None):
        """Live on. Returns each signal and more, by tick, and the episodes that finished."""
        rows, finished, pose = [], [], self.physics.now
        while len(finished) < episodes if episodes else len(rows) < minutes * TICKS_A_MINUTE:
            outcome = self.step(policy and policy(self.signals))
            more = pose["x_mm"][0], pose["y_mm"][0], outcome.reward, outcome.in_reset
            rows.append([*self.signals, *more])
            finished += [outcome.episode] * bool(outcome.episode)
        assert not self.agent.fault(), self.agent.fault()
        names = (*self.spec.signal_names, "x", "y", "reward", "in_reset")
        return dict(zip(names, np.reshape(rows, (-1, len(names))).T, strict=True)), finished

    @contextlib.contextmanager
    def aside(self):
        """Afterwards the life goes on as if the block had not been."""
        arena = named_arrays(self.arena)
        world, agent = {name: a.copy() for name, a in arena.items()}, self.agent.snapshot()
        kept = self.action, self.ticks, self.signals
        yield self
        self.agent.restore(agent)
        copy_arrays(world, arena)
        self.action, self.ticks, self.signals = kept

    @contextlib.contextmanager
    def frozen(self):
        """A test, aside from the life, and with no teacher."""
        with self.aside():
            self.arena.teacher.now["taught"] = 2**40
            self.agent.freeze(True)
            self.agent.begin_test()
            yield self
            self.agent.freeze(False)

    def _sense(self):
        self.signals = self.arena.signals.tolist() + ([self.lamp(self.ticks)] if self.lamp else [])
        return self.signals


def along_wall(ticks):
    """The share of ticks spent rolling at over 50 mm/s, with the right light in `wall`'s band."""
    band = (ticks["light_right"] > 100) & (ticks["light_right"] < 1000)
    return float(np.mean(band & (ticks["forward_mm"] > 4.7)))


def flipping(seed):
    """A lamp that changes sign every 3 to 8 s."""
    ends = np.random.default_rng(seed).integers(32, 85, 2000).cumsum()
    return lambda tick: 1.0 - 2 * (int(ends.searchsorted(tick)) % 2)


def spins_rightly(ticks):
    """The share of ticks that turn the lamp's way at over 20°/s, but for 0.75 s after it flips."""
    return float(np.mean((ticks["turn_deg"] * ticks["lamp"] > 1.9)[settled(ticks["lamp"])]))


def settled(lamp):
    return np.convolve(np.diff(lamp, prepend=0) != 0, np.ones(8))[: len(lamp)] == 0
