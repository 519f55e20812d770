"""Each run's seeds, for the experiment runner and the daemon alike."""

import hashlib

import numpy as np
from numpy.typing import NDArray

WORLD, AGENT = range(2)


def seeds(seed: int, stream: int, runs: int, owner: str = "") -> NDArray[np.unsignedinteger]:
    """The seeds of runs 0 to `runs` - 1, which asking for more runs does not change.

    Everyone shares a stream that has no `owner`.
    """
    salt = int.from_bytes(hashlib.sha256(owner.encode()).digest()[:8])
    return np.random.SeedSequence(seed, spawn_key=(stream, salt)).generate_state(runs)


def run_seeds(seed: int) -> tuple[int, int]:
    """The world's and the agent's seed in run 0."""
    return int(seeds(seed, WORLD, 1)[0]), int(seeds(seed, AGENT, 1)[0])
