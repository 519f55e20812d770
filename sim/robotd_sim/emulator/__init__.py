"""The arena's robot as bytes on a pseudo-terminal, with faults to stage."""

from robotd_sim.emulator.terminal import Emulator

__all__ = ["Emulator"]
