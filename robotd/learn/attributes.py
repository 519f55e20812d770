"""The attributes of a user's class as bytes and back, without pickle.

Reading builds only numbers, text, containers, arrays, the states of random generators, and
instances of the plain classes that the agent's own module names. It calls none of their code.
"""

import random
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

Classes = Mapping[str, type]

_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict, Counter, defaultdict)}
_PLAIN = (type(None), bool, int, float, str, bytes)


def pack(value: object, classes: Classes) -> bytes:
    """Raises TypeError if `value` holds anything that cannot be read back."""
    try:
        packed: bytes = msgpack.packb(_tree(value, classes))
    except (RecursionError, ValueError) as error:
        raise TypeError(error) from None
    return packed


def unpack(data: bytes, present: object, classes: Classes) -> Any:
    """The packed value. `present` is the one that it replaces, and is filled in where it can be.

    Raises TypeError if the two do not fit.
    """
    try:
        return _value(msgpack.unpackb(data), present, classes)
    except (LookupError, ValueError, AttributeError) as error:
        raise TypeError(error) from None


def merge(then: bytes, learned: bytes, fresh: bytes) -> bytes:
    """`fresh`, with the changes that turned `then` into `learned`.

    So whatever is still as the constructor left it, such as a step size, follows today's code and
    settings. Raises TypeError if something that was learned has since been resized.
    """
    packed: bytes = msgpack.packb(_merge(*map(msgpack.unpackb, (then, learned, fresh))))
    return packed


def _merge(then: Any, learned: Any, fresh: Any) -> Any:
    if learned == then:
        return fresh
    if then == fresh or not all(isinstance(tree, list) for tree in (then, learned, fresh)):
        return learned
    kind, body, *more = learned
    if not then[0] == kind == fresh[0]:
        return learned
    if kind == "object":
        return [kind, _merge(then[1], body, fresh[1]), *more]
    if kind in _MAPPINGS:
        was, new = ({repr(key): [key, item] for key, item in tree[1]} for tree in (then, fresh))
        pairs = {key: pair for key, pair in new.items() if key not in was}
        for key, item in body:
            both = (name := repr(key)) in was and name in new
            pairs[name] = [key, _merge(was[name][1], item, new[name][1]) if both else item]
        return [kind, [*pairs.values()]]
    if kind == "deque":
        return [kind, body, fresh[2]]
    listed = kind in ("list", "tuple")
    if (kind == "array" and then[2] != fresh[2]) or (listed and len(then[1]) != len(fresh[1])):
        raise TypeError("resized")
    if listed and len(body) == len(then[1]):
        return [kind, [*map(_merge, then[1], body, fresh[1], strict=False)]]
    return learned


def _tree(value: Any, classes: Classes) -> Any:
    """A plain value as it is, and any other as a list that starts with its kind."""
    kind, name = type(value), type(value).__name__
    if kind is int and value.bit_length() > 63:
        return ["int", hex(value)]
    if kind in _PLAIN:
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OV":
        return ["array", value.dtype.str, value.shape, value.tobytes(), kind is not np.ndarray]
    if isinstance(value, np.random.Generator):
        return ["Generator", _tree(value.bit_generator.state, classes)]
    if isinstance(value, np.random.RandomState):
        return ["RandomState", _tree(value.get_state(), classes)]
    if isinstance(value, random.Random):
        return ["Random", _tree(value.getstate(), classes)]
    if kind is deque:
        return ["deque", [_tree(item, classes) for item in value], value.maxlen]
    if kind in _MAPPINGS.values():
        return [name, [[_tree(key, classes), _tree(item, classes)] for key, item in value.items()]]
    if kind in _SEQUENCES.values():
        items = [_tree(item, classes) for item in value]
        return [name, sorted(items, key=repr) if kind in (set, frozenset) else items]
    if classes.get(name) is kind and isinstance(value, tuple):
        return ["named tuple", [_tree(item, classes) for item in value], name]
    plain_class = getattr(kind, "__new__", None) is object.__new__ and hasattr(value, "__dict__")
    if classes.get(name) is kind and plain_class:
        data = {key: item for key, item in vars(value).items() if not is_code(item)}
        return ["object", _tree(data, classes), name]
    raise TypeError(name)


def is_code(value: object) -> bool:
    """Whether `value` is a function, a class or a module, and so learns nothing."""
    names = ("function", "method", "builtin_function_or_method", "ufunc", "partial", "module")
    return isinstance(value, type) or type(value).__name__ in names


def _value(tree: Any, present: Any, classes: Classes) -> Any:
    if not isinstance(tree, list):
        return tree
    kind, body, *more = tree
    if kind == "int":
        return int(body, 16)
    if kind == "array":
        shape, data, scalar = more
        array = np.frombuffer(data, body).reshape(shape)
        alike = type(present) is np.ndarray and present.shape == array.shape
        # It is filled in place, since other attributes may be views of it.
        if alike and present.dtype == array.dtype and present.flags.writeable:
            present[...] = array
            return present
        return array[()] if scalar else array.copy()
    if kind == "Generator":
        present.bit_generator.state = _value(body, None, classes)
    elif kind == "RandomState":
        present.set_state(_value(body, None, classes))
    elif kind == "Random":
        present.setstate(_value(body, None, classes))
    elif kind == "object":
        if type(present) is not classes[more[0]]:
            present = object.__new__(classes[more[0]])
        vars(present).update(_value(body, vars(present), classes))
    elif kind in _MAPPINGS:
        return _mapping(kind, body, present, classes)
    else:
        alike = isinstance(present, list | tuple) and len(present) == len(body)
        olds = _unshared(present) if alike else [None] * len(body)
        items = [_value(item, old, classes) for item, old in zip(body, olds, strict=True)]
        if kind == "named tuple":
            return tuple.__new__(classes[more[0]], items)
        return deque(items, *more) if kind == "deque" else _SEQUENCES[kind](items)
    return present


def _mapping(kind: str, pairs: list[Any], present: Any, classes: Classes) -> Any:
    # Only the agent's own defaultdict knows how to make a missing value.
    filled: Any = (
        defaultdict(present.default_factory) if kind == "defaultdict" else _MAPPINGS[kind]()
    )
    olds = {}
    if isinstance(present, dict):
        olds = dict(zip(present, _unshared(present.values()), strict=True))
    for key_tree, item in pairs:
        key = _value(key_tree, None, classes)
        if key not in olds and kind == "defaultdict":
            olds[key] = filled[key]
        filled[key] = _value(item, olds.get(key), classes)
    return filled


def _unshared(values: Any) -> list[Any]:
    """With None for each repeat of an object, as in `[np.zeros(3)] * 5`. Filling that one array
    in place five times would leave only the last value."""
    seen: dict[int, int] = {}
    return [v if seen.setdefault(id(v), place) == place else None for place, v in enumerate(values)]
