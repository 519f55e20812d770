"""The daemon's end of a person's stop: it watches for the marks and notes, and makes the hold."""

import contextlib
import os
import time
from pathlib import Path

from robotd.robots import stop_marks
from robotd.robots.holds import PAUSED, Holds
from robotd.robots.link import Link

_START_TIME_FIELD = 19  # of /proc/self/stat, counting from the one after the program's name
_NOTES_EVERY_S = 0.1  # sooner than a lost link can come back
_STOPPED, _EMULATOR_STOPPED = "robotd stop", "robotd stop, on a pseudo-terminal"


class StopWatcher:
    def __init__(self, link: Link, holds: Holds) -> None:
        self._link, self._holds, self._notes_due = link, holds, 0.0
        self._emulated = stop_marks.is_pseudo_terminal(link.path)
        # Another emulator may have been given the number of the one that was stopped.
        if holds.get(PAUSED) == _EMULATOR_STOPPED:
            del holds[PAUSED]
        # Resuming this robot must not release another that was held in the same folder.
        with contextlib.suppress(OSError):
            file, port = holds.folder / "port", str(Path(link.path).absolute())
            if holds.await_resume and file.exists() and file.read_text() not in (port, ""):
                stop_marks.leave_note(file.read_text())
            file.write_text(port)

        # A stop of every robot is known by its date. Each state folder lists those that it has
        # been resumed from, and a new one takes that from whichever robot was resumed last.
        self._file = holds.folder / stop_marks.RESUMED
        self._resumed = stop_marks.read_dates([self._file])
        if not self._file.exists() and not any(holds.folder.glob("log/*")):
            self._resumed = stop_marks.last_resumed_from()
            if self._emulated:  # a new robot, to which no earlier stop can have been meant
                dates, launched_ns = stop_marks.every_robot_stopped_at(), _launched_at() * 1e9
                self._resumed = {date for date in dates if date < launched_ns}
        stop_marks.write_dates(self._file, self._resumed)

    def poll(self) -> bool:
        """True if there is a new stop, for which the robot now has a hold."""
        paused, mark, now = PAUSED in self._holds, self._link.mark, time.monotonic()
        stopped = mark == stop_marks.ASKED or (mark == stop_marks.TAKEN and not paused)
        if not paused and now >= self._notes_due:
            self._notes_due = now + _NOTES_EVERY_S
            stopped |= bool(stop_marks.notes_for(self._link.path))
            stopped |= not stop_marks.every_robot_stopped_at() <= self._resumed
        if stopped:
            self._holds.setdefault(PAUSED, _EMULATOR_STOPPED if self._emulated else _STOPPED)
        return stopped

    def remember(self) -> None:
        """Hold this robot under any later daemon, whatever its state folder."""
        self._link.set_mark(stop_marks.TAKEN)
        stop_marks.leave_note(self._link.path)

    def clear(self) -> None:
        self._link.set_mark(stop_marks.UNMARKED)
        if (dates := stop_marks.every_robot_stopped_at()) != self._resumed:
            self._resumed = dates
            stop_marks.write_dates(self._file, dates)
            stop_marks.write_dates(stop_marks.notes_folder() / stop_marks.RESUMED, dates)
        with contextlib.suppress(OSError):  # a note that stays pauses it again, and says so
            stop_marks.clear_notes(self._link.path)


def _launched_at() -> float:
    """When this process began, in epoch seconds: well before its imports were done."""
    fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    since_boot = int(fields[_START_TIME_FIELD])
    age_s = time.clock_gettime(time.CLOCK_BOOTTIME) - since_boot / os.sysconf("SC_CLK_TCK")
    return time.time() - age_s
