"""Worlds, the serial emulator and the experiment runner."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robotd_sim.runner.pool import repeat, run
    from robotd_sim.runner.results import load

__all__ = ["load", "repeat", "run"]


def __getattr__(name: str) -> Any:
    """Only those who run experiments wait for numba to load."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "runner.results" if name == "load" else "runner.pool"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
