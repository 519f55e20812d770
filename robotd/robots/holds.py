"""Holds: every reason for which the robot stands until a person says otherwise.

Each is a file in the state folder that contains its reason. An empty file holds too, so a hold
can be saved on a full disk.
"""

import contextlib
import os
import time
from pathlib import Path

from robotd.files import sync

PAUSED, STUCK, PARKED, MANUAL = KINDS = ("paused", "stuck", "parked", "manual")
MOST_CRASHES, CRASH_WINDOW_S = 5, 60


class Holds(dict[str, str]):
    """Each hold's reason, by its kind. A change reaches the disk at the next `save`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for kind in KINDS:
            if os.path.lexists(folder / kind):
                self[kind] = _read(folder / kind) or f"{kind} earlier"
        self._saved = dict(self)
        self._running: Path | None = None

    @property
    def unsaved(self) -> bool:
        return self != self._saved

    @property
    def await_resume(self) -> bool:
        """Whether there is any hold but `manual`."""
        return any(kind != MANUAL for kind in self)

    def save(self) -> None:
        """Raises OSError if a restart would miss a hold. A new one waits for the disk."""
        for kind in self._saved.keys() - self.keys():
            with contextlib.suppress(OSError):  # a restart would then stand still, which is safe
                (self.folder / kind).unlink(missing_ok=True)
            del self._saved[kind]
        for kind, reason in self.items() - self._saved.items():
            (self.folder / kind).touch()
            with contextlib.suppress(OSError):
                (self.folder / kind).write_text(reason)
            sync(self.folder)
            self._saved[kind] = reason

    def resume(self) -> None:
        """Lift every hold but `manual`, which a change of behaviour lifts."""
        for kind in (PAUSED, STUCK, PARKED):
            self.pop(kind, None)
        self.forget_crashes()

    def count_start(self) -> None:
        """Each start leaves a file, named by its time, which only a clean exit removes."""
        starts = self.folder / "starts"
        with contextlib.suppress(OSError, ValueError):
            starts.mkdir(exist_ok=True)
            crashed = sorted(float(start.name) for start in starts.iterdir())[-MOST_CRASHES:]
            # The first crash came just before the second start, and the last soon after its own.
            if len(crashed) == MOST_CRASHES and crashed[-1] - crashed[1] < CRASH_WINDOW_S:
                self.setdefault(PAUSED, f"the daemon crashed {MOST_CRASHES} times within a minute")
            self._running = starts / f"{time.time():.6f}"
            self._running.touch()

    def count_clean_exit(self) -> None:
        if self._running:
            with contextlib.suppress(OSError):
                self._running.unlink()

    def forget_crashes(self) -> None:
        """On `resume`, and once a daemon has run for CRASH_WINDOW_S."""
        with contextlib.suppress(OSError):
            for start in (self.folder / "starts").iterdir():
                if start != self._running:
                    start.unlink()


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
