"""A daemon for a robot that learns while it runs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robotd.learn.predict.horde import Horde

__all__ = ["Horde"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # Importing numba takes longer than all of `robotd stop` may.
    if name != "Horde":
        raise AttributeError(f"module 'robotd' has no attribute {name!r}")
    from robotd.learn.predict.horde import Horde

    return Horde
