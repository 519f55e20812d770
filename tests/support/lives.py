"""Lives of the robot agent in the arena, tick by tick, for the learning benchmarks and tests."""

import numpy as np

from robotd.agent.kinds import agent_settings
from robotd.body import frames
from robotd.learn.agent import Transition, tick
from robotd.learn.jit import kernel
from robotd.learn.spec import CUT
from robotd_sim.worlds.arena import ArenaSettings
from robotd_sim.worlds.world import World, reset, score, step

TICK = np.dtype(
    [
        ("truths", float, 4),
        ("predictions", float, 4),
        ("touching", bool),
        ("asked", int),
        ("action", int),
        ("reward", float),
        ("bumps", float),
        ("metres", float),
        ("followed", float),
        ("wanted", int),
        ("driven", bool),
        ("x", float),
        ("y", float),
    ]
)


@kernel
def _live(arena, robot, action, driven, ticks):
    for t in range(len(ticks)):
        now = ticks[t]
        for q in range(min(len(robot.predictions), 4)):
            now.truths[q], now.predictions[q] = arena.truths[q], robot.predictions[q]
        now.touching = arena.signals[0] + arena.signals[1] > 0
        now.x, now.y = arena.physics.now[0].x_mm, arena.physics.now[0].y_mm
        reward, applied, flow = step(arena, action)
        score(arena, robot, reward)
        now.action, now.bumps, now.metres = applied, arena.measures[1], arena.measures[2]
        now.driven, now.reward = driven or arena.override[0].driven, reward
        now.asked = arena.override[0].asked if arena.override[0].driven else action
        now.followed, now.wanted = arena.measures[4], arena.teacher.wishes[0, 0]
        action = tick(
            robot,
            Transition(arena.signals, reward, flow, now.asked, applied, arena.outputs, now.driven),
        )
    return action


class Life:
    def __init__(self, seed, world=None, **agent):
        """`world` is an arena, or the settings for one."""
        if not isinstance(world, World):
            world = ArenaSettings(**{"room": "random"} | (world or {})).build(seed)
        self.world = world
        self.agent = agent_settings({"kind": "robot"} | agent).build(self.world.spec, seed + 10**6)
        reset(self.world.state)
        self._action = self.agent.tick(self.world.state.signals, 0.0, 0, CUT)

    def go(self, minutes):
        """Live on, and return a record of each tick."""
        ticks = np.zeros(round(minutes * 60 / self.world.spec.tick_s), TICK)
        self._action = _live(self.world.state, self.agent.state, self._action, False, ticks)
        return ticks

    def drive(self, action):
        """One tick of a person's named action, or with None of the agent's own."""
        driven, ticks = action is not None, np.zeros(1, TICK)
        asked = action if driven else self._action
        self._action = _live(self.world.state, self.agent.state, asked, driven, ticks)
        return ticks

    def press(self, value):
        """A person's press, which lands in the next tick."""
        frames.press(self.world.state.body, float(value))


def explained(ticks):
    """R² of left, right and both against the true answers, in states not touching a wall."""
    truths, predictions = (ticks[~ticks["touching"]][part] for part in ("truths", "predictions"))
    return (1 - ((truths - predictions) ** 2).mean(0) / truths.var(0))[:3]


def bumps_per_metre(ticks):
    return ticks["bumps"].sum() / max(ticks["metres"].sum(), 1e-9)


def squares_visited(ticks):
    """Of half a metre a side."""
    return len(set(zip(ticks["x"] // 500, ticks["y"] // 500, strict=True)))


def driving(ticks):
    return bumps_per_metre(ticks), ticks["metres"].sum(), squares_visited(ticks)


def just_after_walls(ticks):
    """The ticks of the two seconds after each time that the robot left a wall."""
    return ticks[np.convolve(ticks["touching"], np.ones(22))[: len(ticks)] > 0]
