"""A daemon for a robot that learns while it runs."""

# Importing numba takes longer than all of `robotd stop` may.
lazy from robotd.learn.predict.horde import Horde

__all__ = ["Horde"]
__version__ = "0.2.0"
