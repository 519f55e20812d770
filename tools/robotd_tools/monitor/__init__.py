"""The terminal monitor, and the demo that runs it."""
