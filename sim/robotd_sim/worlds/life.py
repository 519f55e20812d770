"""A world's episodes and cut-offs as one stream of ticks, for the runner and the daemon alike."""

from typing import Any, NamedTuple

from robotd.learn.arrays import Scalars, scalars
from robotd.learn.jit import inline
from robotd.learn.spec import CUT, ENDED, GOES_ON
from robotd_sim.worlds.world import World, reset, step


class Life(NamedTuple):
    world: Any
    cutoff: int
    now: Scalars


def new_life(world: World) -> Life:
    return Life(world.state, world.cutoff, scalars(over=True, length=0))


@inline
def advance(life: Life, action: int) -> tuple[float, int, int]:
    """The next tick's reward, applied action and flow. Its signals are `life.world.signals`.

    A CUT begins an episode, ignores `action`, and is not a step.
    """
    now = life.now[0]
    if now.over:
        reset(life.world)
        now.over, now.length = False, 0
        return 0.0, 0, CUT
    reward, applied, flow = step(life.world, action)
    now.length += 1
    now.over = flow != GOES_ON or now.length == life.cutoff
    return reward, applied, ENDED if flow == ENDED else GOES_ON
