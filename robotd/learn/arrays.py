"""State as NamedTuples of arrays.

Writable arrays are what has been learned or drawn, and are saved. Read-only arrays and plain
numbers come from the settings, and are built afresh.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.int32]
Scalars = NDArray[Any]
Arrays = Mapping[str, NDArray[Any]]


_CACHE_LINE_BYTES, _SINGLE_BYTES = 64, 4


def constant(values: ArrayLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    array = np.array(values, dtype, order="C")
    array.flags.writeable = False
    return array


def aligned(*shape: int) -> Singles:
    """Zeros that start on a cache line, so that no vector instruction's operand straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + _CACHE_LINE_BYTES // _SINGLE_BYTES, np.float32)
    start = -room.ctypes.data % _CACHE_LINE_BYTES // _SINGLE_BYTES
    return room[start : start + size].reshape(shape)


def scalars(**initial: float) -> Scalars:
    """Named numbers that a kernel can change, as `record[0].name`. Types follow the values."""
    fields = [(name, type(value)) for name, value in initial.items()]
    dtype = np.dtype((np.record, np.dtype(fields, align=True)))
    return np.array([tuple(initial.values())], dtype)


def named_arrays(state: Any, prefix: str = "") -> dict[str, NDArray[Any]]:
    """The writable arrays of `state`, themselves and not copies, by dotted path."""
    found: dict[str, NDArray[Any]] = {}
    for name, value in state._asdict().items():
        if hasattr(value, "_asdict"):
            found |= named_arrays(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.flags.writeable:
            found[prefix + name] = value
    return found


def copy_arrays(source: Arrays, target: Arrays) -> None:
    for name, array in target.items():
        array[...] = source[name]
