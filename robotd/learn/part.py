"""Anything that learns and is saved: an agent, or one part of an agent."""

import json
import zlib
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotd.learn.arrays import Arrays, copy_arrays, named_arrays


class Fit(IntEnum):
    """How much of what one part learned serves another, whose settings or world differ."""

    NONE = 0
    PARTLY = 1  # the rest must be learned again, which the log may do
    WIDENED = 2  # all of it, and there are new inputs besides
    WHOLLY = 3


class Part:
    """Python's handle on a state: a NamedTuple or a dict of arrays.

    `layout` is plain data that gives the arrays their meaning, such as the inputs and how they are
    tiled. Raise `version` when the code gives the same layout another meaning.
    """

    version = 1
    unsaved: tuple[str, ...] = ()  # attributes that the last snapshot could not hold

    def __init__(self, state: Any, layout: object) -> None:
        self.state = state
        self.layout = layout

    def meaning(self) -> str:
        """Saved beside the arrays, which are read back only if it is still the same."""
        text = json.dumps(self.layout, default=float, sort_keys=True)
        return f"{self.version}-{zlib.crc32(text.encode()):08x}"

    def arrays(self) -> Arrays:
        """The arrays that hold what it knows, themselves and not copies."""
        return self.state if isinstance(self.state, dict) else named_arrays(self.state)

    def snapshot(self, reuse: Arrays | None = None) -> Arrays:
        """A copy of all that it knows. `reuse` is an earlier one, to write over."""
        if not reuse:
            return {name: array.copy() for name, array in self.arrays().items()}
        copy_arrays(self.arrays(), reuse)
        return reuse

    def restore(self, saved: Arrays) -> list[str]:
        """Take on a snapshot, and name its arrays that do not fit.

        Arrays and record fields are matched by name. Any that the snapshot lacks, as when the
        code has gained them since, keep their values.
        """
        arrays, misfits = self.arrays(), []
        for name, old in saved.items():
            array = arrays.get(name)
            if array is None or array.shape != old.shape:
                misfits.append(name)
            elif array.dtype == old.dtype:
                array[...] = old
            elif array.dtype.names and old.dtype.names:
                for field in set(array.dtype.names) & set(old.dtype.names):
                    array[field] = old[field]
            elif np.can_cast(old.dtype, array.dtype, "same_kind"):
                array[...] = old
            else:
                misfits.append(name)
        return misfits

    def fit(self, old: Part) -> Fit:
        same = type(old.state) is type(self.state) and old.layout == self.layout
        return Fit.WHOLLY if same else Fit.NONE

    def inherit(self, old: Part) -> list[str]:
        """Take over what fits from `old`, and name what does not. The rest stays as it is."""
        if not self.fit(old):
            return ["everything learned, since the kind of learner or its features changed"]
        return self.restore(old.snapshot())


def new_indices(old: Sequence[str], new: Sequence[str]) -> NDArray[np.intp]:
    """The index in `new` of each name in `old`, or -1 if it is gone.

    A last entry maps -1 to itself, so stored actions can be looked up even where they mark a cut.
    """
    return np.array([*(new.index(name) if name in new else -1 for name in old), -1])
