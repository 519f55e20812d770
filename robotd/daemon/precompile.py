"""Compiling an agent before anything moves.

The compiler never gives back its 100 MB, so another process, which runs this file, fills the cache.
"""

import gc
import subprocess
import sys

import numpy as np

from robotd.agent.kinds import agent_settings
from robotd.daemon.life import Life
from robotd.daemon.log.records import Header
from robotd.learn.spec import CUT

_OBJECTS_A_COLLECTION = 50_000  # the compiler makes millions, and frees few


def precompile(spare: Life) -> None:
    """Run everything once on a spare agent, so that nothing compiles while the wheels turn."""
    if spare.agent.must_compile():
        header = spare.header().model_dump_json().encode()
        subprocess.run([sys.executable, "-P", "-m", __name__], input=header, capture_output=True)
    _exercise(spare)


def _exercise(spare: Life) -> None:
    spare.agent.tick(np.zeros(len(spare.agent.spec.signals)), 0.0, 0, CUT)
    spare.agent.healthy()
    spare.agent.status()


if __name__ == "__main__":
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    given = Header.model_validate_json(sys.stdin.read())
    _exercise(Life(agent_settings(given.agent), given.spec, given.seed))
