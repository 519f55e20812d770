"""A world's episodes and cut-offs as one stream of ticks, for the runner and the daemon alike."""

from typing import Any, NamedTuple

import numpy as np

from robotd.learn.arrays import Floats, Scalars, scalars
from robotd.learn.jit import inline
from robotd.learn.spec import CUT, ENDED, GOES_ON
from robotd_sim.worlds.world import World, reset, step


class Stream(NamedTuple):
    world: Any
    cutoff: int
    has_safety: bool
    outputs: Floats  # the world's: [(ASKED, APPLIED, NEXT), output]
    override: Scalars  # the world's
    now: Scalars


def new_override() -> Scalars:
    """Between a scripted teacher, who may take the wheels, and whatever runs its world."""
    return scalars(
        driven=False,  # it drove the last step,
        asked=0,  # and asked for this
        resetting=False,  # set while a task's reset script has the wheels, which it leaves alone
    )


def new_stream(world: World) -> Stream:
    outputs = getattr(world.state, "outputs", np.zeros((3, 0)))
    override, now = getattr(world.state, "override", new_override()), scalars(over=True, length=0)
    return Stream(world.state, world.cutoff, world.has_safety, outputs, override, now)


@inline
def advance(stream: Stream, action: int) -> tuple[float, int, int]:
    """The next tick's reward, applied action and flow. Its signals are `stream.world.signals`.

    A CUT begins an episode, ignores `action`, and is not a step.
    """
    # Fields are subscripted, which is much the faster way when this runs as Python.
    over, length = stream.now["over"], stream.now["length"]
    if over[0]:
        reset(stream.world)
        over[0], length[0] = False, 0
        return 0.0, 0, CUT
    reward, applied, flow = step(stream.world, action)
    length[0] += 1
    over[0] = flow != GOES_ON or length[0] == stream.cutoff
    return reward, applied, ENDED if flow == ENDED else GOES_ON


@inline
def asked_for(stream: Stream, action: int, applied: int) -> tuple[int, bool]:
    """The action that was asked for, and whether a teacher drove.

    Safety refuses an action, which was still asked for. Any other world that applies another
    action than the agent's is choosing for it.
    """
    if stream.override["driven"][0]:
        return stream.override["asked"][0], True
    return action if stream.has_safety else applied, False
