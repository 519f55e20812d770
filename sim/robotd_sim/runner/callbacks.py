"""States that let the compiled loop call a world or an agent that is written in Python.

Each holds the addresses of Python functions, and is good only while its `with` block lasts.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from robotd.learn.agent import Transition, learn, tick, ticks
from robotd.learn.arrays import Floats
from robotd.learn.jit import kernel
from robotd_sim.worlds.stream import Stream
from robotd_sim.worlds.world import reset, resets, score, scores, step, steps


class _World(NamedTuple):
    signals: Floats
    measures: Floats
    on_reset: int
    on_step: int
    on_score: int


class _Agent(NamedTuple):
    values: Floats
    predictions: Floats
    on_tick: int


@contextlib.contextmanager
def for_kernels(stream: Stream, agent: Any) -> Iterator[tuple[Stream, Any]]:
    """`stream` and the agent's state, with a stand-in for whichever is not compiled."""
    world, signals, outputs = stream.world, stream.world.signals, stream.outputs

    def on_tick(reward: float, flow: int, asked: int, applied: int, driven: bool) -> int:
        action = tick(agent, Transition(signals, reward, flow, asked, applied, outputs, driven))
        learn(agent)
        return action

    callbacks = (
        lambda: reset(world),
        lambda action: step(world, action),
        lambda reward: score(world, agent, reward),
    )
    if not steps.compiled_for(world):
        stream = stream._replace(world=_World(signals, world.measures, *map(id, callbacks)))
    if ticks.compiled_for(agent):
        yield stream, agent
    else:
        yield stream, _Agent(agent.values, agent.predictions, id(on_tick))


@resets.of(_World)
@kernel
def _reset(world: _World) -> None:
    _call(world.on_reset, (), None)


@steps.of(_World)
@kernel
def _step(world: _World, action: int) -> Any:
    return _call(world.on_step, (action,), (0.0, 0, 0))


@scores.of(_World)
@kernel
def _score(world: _World, agent: Any, reward: float) -> None:
    if len(world.measures):
        _call(world.on_score, (reward,), None)


@ticks.of(_Agent)
@kernel
def _tick(agent: _Agent, transition: Transition) -> Any:
    _, reward, flow, asked, applied, _, driven = transition
    return _call(agent.on_tick, (reward, flow, asked, applied, driven), 0)


@intrinsic  # type: ignore[untyped-decorator]
def _call(typing: Any, address: Any, numbers: Any, example: Any) -> Any:
    """Call the Python function at `address` with a tuple of numbers.

    Its result has the type of `example`. What it raises passes through the kernels to Python.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()

        def raise_if(failed: Any) -> None:
            with builder.if_then(failed, likely=False):
                python.gil_release(lock)
                context.call_conv.return_exc(builder)

        arguments = python.from_native_value(numbers, values[1])
        returned = python.call(builder.inttoptr(values[0], python.pyobj), arguments)
        python.decref(arguments)
        raise_if(cgutils.is_null(builder, returned))
        result = python.to_native_value(example, returned)
        python.decref(returned)
        raise_if(result.is_error)
        python.gil_release(lock)
        return result.value

    return example(types.intp, numbers, example), generate
