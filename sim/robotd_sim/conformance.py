"""Checks that an agent or a world keeps to the interface that the runner and daemon rely on."""

from typing import Any

import numpy as np

from robotd.agent.kinds import agent_settings
from robotd.errors import UserError
from robotd.learn.agent import Agent
from robotd.learn.spec import NEXT, VECTOR
from robotd.settings import Table
from robotd_sim.worlds.kinds import world_settings
from robotd_sim.worlds.stream import advance, new_stream

_TICKS = 1000


def check_agent(table: Table, world: Table | None = None) -> list[str]:
    """Raises UserError at the first fault. Returns the names of what is saved."""
    world = world or {"kind": "mountain-car", "cutoff": 100}
    settings, spec = agent_settings(table), world_settings(world).build(0).spec
    stream = _stream(world, 0)
    agent, twin, restored = (settings.build(spec, 1) for _ in range(3))
    shapes = _shapes(agent)
    for inputs in stream:
        if agent.tick(*inputs) != twin.tick(*inputs):
            raise UserError(
                "two agents with one seed chose differently. "
                "Draw every random number from the seed, and share nothing between instances."
            )
        if not agent.healthy():
            raise UserError("the agent's values or predictions are not finite.")
    if _shapes(agent) != shapes:
        raise UserError("the agent's arrays changed name or shape. Make them all in __init__.")
    restored.restore(agent.snapshot())
    for each in (agent, restored):
        each.tick(*stream[0])
    if not all(map(np.array_equal, _outputs(agent), _outputs(restored), strict=True)):
        raise UserError(
            "a restored agent has other values, so a restart would forget. Keep all that it learns "
            "in attributes of plain data, or in the NumPy arrays that arrays() returns."
        )
    return list(agent.snapshot())


def check_world(table: Table) -> None:
    """Raises UserError at the first fault."""
    for one, other in zip(_stream(table, 1), _stream(table, 1), strict=True):
        if not np.isfinite(one[0]).all():
            raise UserError(f"the world gave signals that are not finite: {one[0]}.")
        if not all(map(np.array_equal, one, other, strict=True)):
            raise UserError(
                "two worlds with one seed went differently. "
                "Draw every random number from the seed, and share nothing between instances."
            )


def _stream(table: Table, seed: int) -> list[tuple[Any, ...]]:
    """The inputs of each tick under random actions, as when a person overrules the agent."""
    world = world_settings(table).build(seed)
    ticks, stream = new_stream(world), []
    random, spec = np.random.default_rng(0), world.spec
    for _ in range(_TICKS):
        action = int(random.integers(len(spec.actions))) if spec.actions else VECTOR
        outputs = ticks.outputs[NEXT] = [random.uniform(o.low, o.high) for o in spec.outputs]
        reward, applied, flow = advance(ticks, action)
        done = (applied, flow, action) if spec.actions else (outputs, flow, outputs)
        stream.append((world.state.signals.copy(), reward, *done))
    return stream


def _shapes(agent: Agent) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in agent.arrays().items()}


def _outputs(agent: Agent) -> tuple[Any, Any]:
    return agent.state.values, agent.state.predictions
