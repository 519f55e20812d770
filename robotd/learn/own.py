"""Building a user's own class from its import path, and saving what it learns."""

import contextlib
import inspect
import sys
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from robotd.errors import SettingsError
from robotd.learn import attributes
from robotd.learn.arrays import Arrays
from robotd.learn.part import Fit, Part
from robotd.learn.spec import PredictionTask, Signal, Spec
from robotd.settings import load_object

_ATTRIBUTES = "other attributes"  # the name in a snapshot of all that is not an array


def load_from_here(path: str) -> Any:
    """The object at an import path, which may be in a module of the current folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    return load_object(path)


def instantiate(path: str, given: tuple[Any, ...], keys: dict[str, Any], needs: list[str]) -> Any:
    make = load_from_here(path)
    try:
        inspect.signature(make).bind(*given, **keys)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"{path} does not fit its settings: {error}.") from None
    instance = make(*given, **keys)
    if missing := [name for name in needs if not hasattr(instance, name)]:
        raise SettingsError(f"{path} has no `{missing[0]}`. It needs: {', '.join(needs)}.")
    return instance


class OwnPart(Part):
    """Unless the class has `arrays()`, a snapshot holds every attribute that it has changed."""

    def __init__(self, state: Any, layout: object) -> None:
        self._instance = instance = state.instance
        self._given = layout
        module = vars(sys.modules.get(type(instance).__module__, sys))
        classes = (*module.values(), Spec, Signal, PredictionTask)
        self._classes = {each.__name__: each for each in classes if isinstance(each, type)}
        # Restoring into copies would restore nothing.
        twice = (dict(instance.arrays()).values() for _ in range(2))
        self._names_arrays = hasattr(instance, "arrays") and all(
            map(np.may_share_memory, *twice, strict=False)
        )
        self._forms = {name: (a.shape, a.dtype) for name, a in self.arrays().items()}
        self._shared = self._packed_class_attributes()
        self._blank = self._packed_attributes()
        shapes = {name: shape for name, (shape, _) in self._forms.items()}
        super().__init__(state, (layout, shapes))

    def meaning(self) -> str:
        """Without the arrays' shapes, since a class may gain an array and keep the rest."""
        return Part(None, self._given).meaning()

    def arrays(self) -> Arrays:
        if self._names_arrays:
            return dict(self._instance.arrays())
        return {
            name: array
            for name, array in self._attributes().items()
            if isinstance(array, np.ndarray) and array.flags.writeable and not array.dtype.hasobject
        }

    def snapshot(self, reuse: Arrays | None = None) -> Arrays:
        changed = {
            name: [self._blank.get(name), data]
            for name, data in self._packed_attributes().items()
            if data != self._blank.get(name)
        }
        arrays = {name: array.copy() for name, array in self._fixed_arrays().items()}
        if changed:
            arrays[_ATTRIBUTES] = np.frombuffer(msgpack.packb(changed), np.uint8)
        return arrays

    def restore(self, saved: Arrays) -> list[str]:
        arrays = dict(saved)
        changed = msgpack.unpackb(arrays.pop(_ATTRIBUTES).tobytes()) if _ATTRIBUTES in saved else {}
        misfits, merged = super().restore(arrays), self._merged(changed)
        # An index into a table that has since been resized would be out of its range.
        if merged is None or {*misfits} & {*self._forms}:
            return [*misfits, *changed]
        for name, data in merged.items():
            try:
                value = attributes.unpack(data, getattr(self._instance, name, None), self._classes)
                setattr(self._instance, name, value)
            except TypeError:
                misfits.append(name)
        return misfits

    def fit(self, old: Part) -> Fit:
        if not (super().fit(old) and isinstance(old, OwnPart)):
            return Fit.NONE
        changed = {
            name: [old._blank.get(name), new] for name, new in old._packed_attributes().items()
        }
        return Fit.NONE if self._merged(changed) is None else Fit.WHOLLY

    def _merged(self, changed: dict[str, list[Any]]) -> dict[str, bytes] | None:
        """Every attribute, given those that had changed. None if one has been resized since."""
        merged = dict(self._blank)
        try:
            for name, (then, learned) in changed.items():
                fresh = self._blank.get(name)
                merged[name] = attributes.merge(then, learned, fresh) if then and fresh else learned
        except TypeError:
            return None
        return merged

    def _attributes(self) -> dict[str, Any]:
        kinds = type(self._instance).__mro__
        slots = (name for kind in kinds for name in vars(kind).get("__slots__", ()))
        names = [*getattr(self._instance, "__dict__", ()), *slots]
        return {name: getattr(self._instance, name, None) for name in names}

    def _fixed_arrays(self) -> Arrays:
        """Those that a blank agent has too, with the same shapes and types."""
        arrays = self.arrays().items()
        if self._names_arrays:
            return {name: array for name, array in arrays if name in self._forms}
        return {name: a for name, a in arrays if (a.shape, a.dtype) == self._forms.get(name)}

    def _packed_attributes(self) -> dict[str, bytes]:
        if self._names_arrays:
            return {}
        fixed = self._fixed_arrays()
        packed = self._pack({n: v for n, v in self._attributes().items() if n not in fixed})
        # What a class itself holds is shared by its instances, so no one of them can restore it.
        shared = self._packed_class_attributes().items()
        unsaved = [name for name, data in packed.items() if data is None]
        self.unsaved = (
            *unsaved,
            *(name for name, data in shared if data != self._shared.get(name)),
        )
        return {name: data for name, data in packed.items() if data is not None}

    def _packed_class_attributes(self) -> dict[str, bytes | None]:
        members = vars(type(self._instance)).items()
        return self._pack({name: value for name, value in members if not name.startswith("__")})

    def _pack(self, values: dict[str, Any]) -> dict[str, bytes | None]:
        """None for each that cannot be packed."""
        packed: dict[str, bytes | None] = {}
        for name, value in values.items():
            if not attributes.is_code(value):
                packed[name] = None
                with contextlib.suppress(TypeError):
                    packed[name] = attributes.pack(value, self._classes)
        return packed
