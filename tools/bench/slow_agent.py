"""An agent for the stopping benchmark."""

import time


class Slow:
    """It always goes forward, and computes in Python, holding the GIL, for `tick_ms` each tick."""

    def __init__(self, spec, seed, tick_ms):
        self.tick_s = tick_ms / 1000

    def tick(self, signals, reward, applied, flow):
        done = time.monotonic() + self.tick_s
        while time.monotonic() < done:
            pass
        return 0
