"""Holds: every reason for which the robot stands until a person says otherwise.

Each is a file in the state folder that contains its reason. An empty file holds too, so a hold
can be saved on a full disk.
"""

import contextlib
import os
import time
from pathlib import Path

from robotd.files import sync
from robotd.robots import stop_marks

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

        # The dates of the stops of every robot that a person has since resumed from.
        self._resumed_from = _read(folder / "resumed").split()
        if not (folder / "resumed").exists():  # a new folder is held by no stop before its time
            launched_ns = _launched_at() * 1e9
            self._resume_from(
                [date for date in stop_marks.every_robot_stopped_at() if date < launched_ns]
            )

    @property
    def unsaved(self) -> bool:
        return self != self._saved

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

    def every_robot_stopped(self) -> bool:
        """Whether `robotd stop` has been run with no port since the last `resume`."""
        return any(
            str(date) not in self._resumed_from for date in stop_marks.every_robot_stopped_at()
        )

    def resume(self) -> None:
        """Lift every hold but `manual`, which a change of behaviour lifts."""
        for kind in (PAUSED, STUCK, PARKED):
            self.pop(kind, None)
        if self.every_robot_stopped():
            self._resume_from(stop_marks.every_robot_stopped_at())
        self._forget_crashes()

    def count_start(self) -> None:
        """Each start leaves a file, named by its time, which only a clean exit removes."""
        starts = self.folder / "starts"
        with contextlib.suppress(OSError, ValueError):
            starts.mkdir(exist_ok=True)
            crashed = sorted(starts.iterdir())
            self._running = starts / f"{time.time():.6f}"
            self._running.touch()
            for old in crashed[:-MOST_CRASHES]:
                old.unlink()
            # A crash came just before the start that followed it.
            if len(crashed) >= MOST_CRASHES and (
                time.time() - float(crashed[1 - MOST_CRASHES].name) < CRASH_WINDOW_S
            ):
                self.setdefault(PAUSED, f"the daemon crashed {MOST_CRASHES} times within a minute")

    def count_clean_exit(self) -> None:
        if self._running:
            with contextlib.suppress(OSError):
                self._running.unlink()

    def _forget_crashes(self) -> None:
        with contextlib.suppress(OSError):
            for start in (self.folder / "starts").iterdir():
                if start != self._running:
                    start.unlink()

    def _resume_from(self, dates: list[int]) -> None:
        self._resumed_from = [str(date) for date in dates]
        with contextlib.suppress(OSError):
            (self.folder / "resumed").write_text(" ".join(self._resumed_from))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _launched_at() -> float:
    """When this process began, in epoch seconds: well before its imports were done."""
    since_boot = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
    age_s = time.clock_gettime(time.CLOCK_BOOTTIME) - since_boot / os.sysconf("SC_CLK_TCK")
    return time.time() - age_s
