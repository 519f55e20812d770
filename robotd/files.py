"""Where robotd keeps its files, and writing them safely."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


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


@contextlib.contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that becomes `path` only once it is whole and, if `durable`, on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
        if durable:
            sync(partial)
        partial.replace(path)
        if durable:
            sync(path.parent, path.parent.parent)
    finally:
        partial.unlink(missing_ok=True)


def csv_text(text: str) -> str:
    """`text` as a cell that no spreadsheet takes for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
