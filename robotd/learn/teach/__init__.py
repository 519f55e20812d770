"""Learning from a person."""
