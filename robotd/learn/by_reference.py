"""A numba type that passes a large state to a function as one pointer.

numba passes a NamedTuple as every field of every array in it, which for the robot agent is some
thousand arguments to each call, and most of what LLVM has to compile. Here the state is laid out
once, as Python calls the kernel, and a field is loaded where it is used. A kernel can read and
unpack such a state, but cannot build one or return one to Python.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_PACKAGES = ("robotd.", "robotd_sim.")  # anyone else's tuples stay as numba has them
_MOST_ARRAYS_BY_VALUE = 2  # as in a Transition, which kernels do build
_WORD_BYTES = 8
_WORD = ir.IntType(8 * _WORD_BYTES)


class _State(types.NamedTuple):  # type: ignore[misc]
    def __init__(self, fields: Sequence[Any], state_class: type) -> None:
        super().__init__(fields, state_class)
        # The name goes into every symbol, so it is kept short.
        digest = hashlib.sha256(f"{state_class.__module__}.{self.name}".encode()).hexdigest()
        self.name: str = f"{state_class.__name__}_{digest[:16]}"

    @property
    def key(self) -> object:
        return self.instance_class, self.name


_typeof_tuple = typeof_impl.dispatch(tuple)


@typeof_impl.register(tuple)  # type: ignore[untyped-decorator]
def _typeof(value: tuple[Any, ...], context: Any) -> Any:
    usual = _typeof_tuple(value, context)
    if isinstance(usual, types.NamedTuple) and type(value).__module__.startswith(_PACKAGES):
        arrays = sum(isinstance(field, types.Array) for field in usual)
        if arrays > _MOST_ARRAYS_BY_VALUE or any(isinstance(field, _State) for field in usual):
            return _State(usual.types, type(value))
    return usual


def _words(manager: Any, field: Any) -> int:
    """The room that a value takes: a word for each number in it. A state holds its parts whole."""
    if isinstance(field, _State):
        return sum(_words(manager, each) for each in field)
    return _count_numbers(manager[field].get_value_type())


def _count_numbers(kind: Any) -> int:
    return sum(map(_count_numbers, kind.elements)) if isinstance(kind, ir.Aggregate) else 1


@register_model(_State)
class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, state: _State) -> None:
        super().__init__(manager, state, _WORD.as_pointer())
        self._bytes = _WORD_BYTES * _words(manager, state)

    def from_argument(self, builder: Any, value: Any) -> Any:
        # So that LLVM may load a field before a loop, even one that the loop may never reach.
        value.attributes.dereferenceable, value.attributes.align = self._bytes, _WORD_BYTES
        value.attributes.add("noalias")
        return value


def _place(context: Any, builder: Any, state: _State, start: Any, index: int) -> Any:
    before = sum(_words(context.data_model_manager, field) for field in state.types[:index])
    return builder.gep(start, [_WORD(before)], inbounds=True)


@unbox(_State)  # type: ignore[untyped-decorator]
def _unbox(state: _State, given: Any, call: Any) -> Any:
    context, builder = call.context, call.builder
    start = cgutils.alloca_once(builder, _WORD, _words(context.data_model_manager, state))
    failed = cgutils.alloca_once_value(builder, cgutils.false_bit)

    def lay_out(kind: Any, value: Any, place: Any) -> None:
        if isinstance(kind, _State):
            for index, field in enumerate(kind):
                item = call.pyapi.tuple_getitem(value, index)
                lay_out(field, item, _place(context, builder, kind, place, index))
        elif isinstance(kind, types.Array):  # which cannot fail, since its type has been read
            call.pyapi.numba_array_adaptor(value, builder.bitcast(place, cgutils.voidptr_t))
        else:
            native = call.unbox(kind, value)
            builder.store(native.value, builder.bitcast(place, native.value.type.as_pointer()))
            builder.store(builder.or_(builder.load(failed), native.is_error), failed)

    lay_out(state, given, start)
    return NativeValue(start, is_error=builder.load(failed))


def _field(context: Any, builder: Any, state: _State, start: Any, index: int) -> Any:
    place = _place(context, builder, state, start, index)
    if isinstance(state[index], _State):
        return place
    return _load(builder, builder.bitcast(place, context.get_value_type(state[index]).as_pointer()))


def _load(builder: Any, place: Any) -> Any:
    """Number by number, each marked as constant, so that no write to an array seems to alter it."""
    kind = place.type.pointee
    if not isinstance(kind, ir.Aggregate):
        number = builder.load(place)
        number.set_metadata("invariant.load", builder.module.add_metadata([]))
        return number
    whole = kind(ir.Undefined)
    for index in range(len(kind.elements)):
        part = _load(builder, cgutils.gep_inbounds(builder, place, 0, index))
        whole = builder.insert_value(whole, part, index)
    return whole


@lower_getattr_generic(_State)  # type: ignore[untyped-decorator]
def _by_name(context: Any, builder: Any, state: _State, start: Any, name: str) -> Any:
    return _field(context, builder, state, start, state.fields.index(name))


@lower_builtin("static_getitem", _State, types.IntegerLiteral)  # type: ignore[untyped-decorator]
def _by_index(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _field(context, builder, signature.args[0], *values)
