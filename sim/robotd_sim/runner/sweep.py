"""Tables of settings in which a list stands for each of its values in turn."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel

from robotd.errors import SettingsError
from robotd.settings import Table, fields_by_key, load_object

Keys = tuple[str, ...]
_DEEPEST = 8


class Sweep(NamedTuple):
    name: str
    where: str
    table: Table
    axes: dict[Keys, list[Any]]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def tables(self) -> Iterator[tuple[Table, Table]]:
        """Each combination, and its swept values by dotted key."""
        for values in itertools.product(*self.axes.values()):
            table = copy.deepcopy(self.table)
            for (*parents, last), value in zip(self.axes, values, strict=True):
                reduce(getitem, parents, table)[last] = value
            yield table, dict(zip(map(".".join, self.axes), values, strict=True))


def sweep(name: str, where: str, table: Table, kinds: Callable[[Any], Mapping[str, str]]) -> Sweep:
    """A setting that itself takes a list is swept by a list of lists."""
    kind = table.get("kind")
    kind = str(kind[0] if isinstance(kind, list) and kind else kind)
    model = load_object(kinds(kind)[kind]) if kind in kinds(kind) else None
    axes = {keys: value for keys, value in _leaves(table) if _nesting(value) > _takes(model, keys)}
    for keys, values in axes.items():
        if not values or len(set(map(repr, values))) < len(values):
            raise SettingsError(
                f"{where}.{'.'.join(keys)} must list one or more values, each once."
            )
    return Sweep(name, where, table, axes)


def _leaves(table: Table, parents: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    if len(parents) > _DEEPEST:
        raise SettingsError(f"{'.'.join(parents)} is nested over {_DEEPEST} tables deep.")
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*parents, key))
        else:
            yield (*parents, key), value


def _nesting(value: Any) -> int:
    return 1 + max(map(_nesting, value), default=0) if isinstance(value, list) else 0


def _takes(annotation: Any, keys: Keys) -> int:
    """How deep the lists may be that the setting at `keys` takes."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if keys and origin is dict:
        return _takes(arguments[1], keys[1:])
    if keys and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = fields_by_key(annotation)
        return _takes(fields[keys[0]].annotation, keys[1:]) if keys[0] in fields else 0
    return (origin in (list, tuple)) + max((_takes(a, keys) for a in arguments), default=0)
