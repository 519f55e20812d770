"""Where a daemon keeps its state, and making what it writes there last."""

import os
from pathlib import Path


def state_folder(name: str) -> Path:
    """The default folder for `name`: "robot", or a simulated world's kind."""
    home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(home, "robotd", name)


def sync(*paths: Path) -> None:
    """Force files, or folders' lists of names, out to the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
