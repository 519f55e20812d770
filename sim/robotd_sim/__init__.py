"""Simulated worlds, the serial emulator and the experiment runner."""
