"""Serial protocols and drivers."""
