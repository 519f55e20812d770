"""A daemon for a robot that learns while it runs."""

__version__ = "0.1.0"
