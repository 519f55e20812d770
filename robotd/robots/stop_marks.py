"""How a person's stop reaches a daemon that is frozen, starting or not yet started.

A stop leaves a mark on the open port, which anyone who may use the port can set, and a note under
the port's name, which outlasts a replug and a reboot. Both stay until a daemon is resumed.
"""

import contextlib
import os
import termios
import threading
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, unquote

from robotd.files import state_folder, sync

# The service lets its group write here, since it cannot see anyone's home folder.
SERVICE_NOTES = Path("/var/lib/robotd/stops")
# No stop; a stop that no daemon has seen; a stop that a daemon has carried out.
UNMARKED, ASKED, TAKEN = b"\0", b"\1", b"\2"
_EVERY_ROBOT, RESUMED = "all", "resumed"


def read_mark(descriptor: int) -> bytes:
    """The mark is kept in a control character that a raw line never uses.

    The kernel keeps it while the port is closed, and a new pseudo-terminal starts without it.
    """
    mark = termios.tcgetattr(descriptor)[6][termios.VEOL2]
    return mark if mark in (ASKED, TAKEN) else UNMARKED


def set_mark(descriptor: int, mark: bytes) -> None:
    attributes = termios.tcgetattr(descriptor)
    attributes[6][termios.VEOL2] = mark
    termios.tcsetattr(descriptor, termios.TCSANOW, attributes)


def is_pseudo_terminal(port: str) -> bool:
    return os.path.realpath(port).startswith("/dev/pts/")


def notes_folder() -> Path:
    return SERVICE_NOTES if os.access(SERVICE_NOTES, os.W_OK) else state_folder("stops")


def leave_note(port: str | None) -> bool:
    """Hold the robot on `port`, or else every robot. False if no note could be left."""
    name = str(Path(port).absolute()) if port else _EVERY_ROBOT
    if name.startswith("/dev/pts/"):  # the next emulator may get the same number
        return False
    folder = notes_folder()
    note = folder / quote(name, safe="")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not port:
            note.unlink(missing_ok=True)  # it may be another user's, and its date must change
        if not note.exists():
            note.touch()
            # The wheels must not wait for a slow disk.
            threading.Thread(target=sync, args=[folder]).start()
    except OSError:
        return False
    return True


def notes_for(port: str) -> list[Path]:
    """The notes for `port`, under any of its names."""
    found = []
    for note in _notes():
        name = unquote(note.name)
        same = os.path.realpath(name) == os.path.realpath(port) and not is_pseudo_terminal(port)
        if (same and name.startswith("/")) or name == str(Path(port).absolute()):
            found.append(note)
    return found


def clear_notes(port: str) -> None:
    for note in notes_for(port):
        note.unlink(missing_ok=True)


def every_robot_stopped_at() -> set[int]:
    """The dates, in nanoseconds, of the notes that `robotd stop` left with no port."""
    dates = set()
    for folder in _folders():
        with contextlib.suppress(OSError):
            dates.add((folder / _EVERY_ROBOT).stat().st_mtime_ns)
    return dates


def last_resumed_from() -> set[int]:
    """The dates of those stops of every robot that the last `resume` lifted."""
    return read_dates(folder / RESUMED for folder in _folders())


def read_dates(paths: Iterable[Path]) -> set[int]:
    dates: set[int] = set()
    for path in paths:
        with contextlib.suppress(OSError, ValueError):
            dates.update(map(int, path.read_text().split()))
    return dates


def write_dates(path: Path, dates: set[int]) -> None:
    with contextlib.suppress(OSError):  # the next start is then held once more, which is safe
        path.write_text(" ".join(map(str, dates)))


def _folders() -> tuple[Path, Path]:
    """Where a note may be: with the service, or with this user."""
    return SERVICE_NOTES, state_folder("stops")


def _notes() -> list[Path]:
    notes: list[Path] = []
    for folder in _folders():
        with contextlib.suppress(OSError):
            notes += folder.iterdir()
    return notes
