"""Worlds, the serial emulator and the experiment runner."""

lazy from robotd_sim.runner.pool import repeat, run
lazy from robotd_sim.runner.results import load

__all__ = ["load", "repeat", "run"]
