"""The state folder of a running daemon. Its slow work is done on other threads.

log/SEGMENT/PART.npz   the agent as the part began
log/SEGMENT/PART.log   what happened next
saved/NAME.npz         named states and backups
damaged/               checkpoints that failed their checksums
"""

import errno
import fcntl
import itertools
import os
import re
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from robotd.daemon.life import Life
from robotd.daemon.log import checkpoint, records
from robotd.errors import InUse, UserError
from robotd.files import replacing
from robotd.learn.arrays import Arrays

_RECORD_REPLAY_S = 40e-6  # to read a record back and hand it to the agent
_USUAL_AGENT_BYTES = 16e6
_FIRST_RETRY_S, _RETRY_S = 0.1, 30.0
# The log is deleted a segment at a time, so the room that it has is cut into many.
_SEGMENTS_IN_ROOM, _PARTS_IN_ROOM = 16, 32
_LEAST_ROOM_BYTES, _LARGEST_PART_BYTES = 1e6, 4e6
_CHECKPOINTS_FREE = 3  # the disk must have room for this many, before another state is saved
_EVERY_FILE = f"log/{records.NUMBER}/{records.NUMBER}.*"
_BACKUPS_OF_A_NAME = 5
# Of the disk that the log could fill, this much is left to other programs.
_SPARED_SHARE, _MOST_SPARED_BYTES = 0.1, 100e6


def part_number(backup: Path) -> int:
    """The part of the log that was being written when a backup was made."""
    return int(backup.stem.rpartition("-")[2])


class Store:
    def __init__(self, folder: Path, cap_bytes: float, tail_s: float) -> None:
        self.folder, self._cap_bytes, self._tail_s = folder, cap_bytes, tail_s
        self._room_bytes = cap_bytes  # for the log: less than its cap, if the disk is small
        self._retry_s = _FIRST_RETRY_S
        self._lock = _lock(folder)
        for partial in folder.rglob("*.partial"):
            partial.unlink()
        files = sorted(folder.glob(_EVERY_FILE))
        self.list_saved()
        self.number = int(files[-1].name[:8]) if files else 0
        self._segment = files[-1].parent if files else folder / "log" / f"{1:08}"
        self._segment_bytes = sum(map(_size, self._segment.glob("*.log")))
        self.end: tuple[int, int] | None = None  # of the log, if the life is at that very point
        # How long a restart would take to replay the log since the last checkpoint, and may take.
        self.unsaved_s = self._allowed_s = 0.0
        self._part_bytes = self._began = 0.0
        self._checkpoint_error: str | None = None
        self._writer = records.Writer()
        self.worker = ThreadPoolExecutor(1)

    @property
    def error(self) -> str | None:
        return self._writer.error or self._checkpoint_error

    @property
    def _max_part_bytes(self) -> float:
        return min(max(self._room_bytes, _LEAST_ROOM_BYTES) / _PARTS_IN_ROOM, _LARGEST_PART_BYTES)

    def checkpoints(self) -> list[Path]:
        return sorted(self.folder.glob(f"log/{records.NUMBER}/{records.NUMBER}.npz"))

    def append(self, record: records.Tick | records.Note, replay_s: float = 0.0) -> None:
        assert self.end
        data = records.frame(records.pack(record))
        self._writer.append(data)
        self.end = self.number, self.end[1] + 1
        self._part_bytes += len(data)
        self._segment_bytes += len(data)
        self.unsaved_s += replay_s + _RECORD_REPLAY_S

    def due(self) -> bool:
        """Whether it is time for a new part."""
        if self.error:
            return time.monotonic() - self._began > self._retry_s
        return self.unsaved_s > self._allowed_s or self._part_bytes > self._max_part_bytes

    def begin(self, life: Life, about: dict[str, object], name: str | None) -> Future[None]:
        """Begin a part with a checkpoint, also kept as `name`. The worker must be idle."""
        header = life.header()
        self.number += 1
        failing = self.error and time.monotonic() - self._began < 2 * _RETRY_S
        self._retry_s = min(2 * self._retry_s, _RETRY_S) if failing else _FIRST_RETRY_S
        full = self._segment_bytes > self._room_bytes / _SEGMENTS_IN_ROOM
        if self.end is None or self.error or full:
            self._segment, self._segment_bytes = self.folder / "log" / f"{self.number:08}", 0
        path = self._segment / f"{self.number:08}.npz"
        self._writer.begin(path.with_suffix(".log"))
        fields = header.model_dump() | about | {"follows": self.end}
        self._writer.append(opening := records.frame(records.pack(fields)))
        self.end, self._began = (self.number, 0), time.monotonic()
        self.unsaved_s, self._part_bytes = 0.0, 0.0
        self._segment_bytes += len(opening)
        # A large agent trades a slower restart for less wear on the disk.
        size = sum(array.nbytes for array in life.agent.arrays().values())
        self._allowed_s = self._tail_s * max(1.0, size / _USUAL_AGENT_BYTES) ** 2
        # Copying a Python agent's lists can take long, and the robot stands meanwhile.
        self._allowed_s = max(self._allowed_s, life.mark_s)
        life.marked.clear()
        return self.worker.submit(self._checkpoint, life, header, path, name)

    def list_saved(self) -> None:
        self.saved = sorted(path.stem for path in self.folder.glob("saved/*.npz"))

    def saved_path(self, name: str) -> Path:
        return self.folder / "saved" / f"{name}.npz"

    def backup_name(self, why: str, part: int | None = None) -> str:
        # A board with no clock repeats its dates, but part numbers only grow.
        date = time.strftime("%Y%m%d-%H%M")
        names = (f"before-{why}-{date}-{n}" for n in itertools.count(part or self.number))
        return next(name for name in names if not self.saved_path(name).exists())

    def backups(self, *whys: str) -> list[Path]:
        """Those that were made for any of these reasons, oldest first."""
        name = re.compile(rf"before-(?:{'|'.join(map(re.escape, whys))})-\d{{8}}-\d{{4}}-\d+")
        paths = (path for path in self.folder.glob("saved/*.npz") if name.fullmatch(path.stem))
        return sorted(paths, key=part_number)

    def save(self, name: str, header: records.Header, arrays: Arrays) -> None:
        self._require_room()
        self._write(self.saved_path(name), header, arrays)
        self.list_saved()

    def set_aside(self, name: str) -> str | None:
        """Keep the state saved as `name`, if any, under a backup's name, which is returned."""
        if not (path := self.saved_path(name)).exists():
            return None
        why = f"save-{name[:24]}"  # so that the backup's name is short enough to load by
        self.keep(path, backup := self.backup_name(why))
        for old in self.backups(why)[:-_BACKUPS_OF_A_NAME]:
            old.unlink()
        return backup

    def keep(self, path: Path, name: str) -> None:
        """Save a copy of the checkpoint at `path`, whatever is in it."""
        self._require_room()
        with path.open("rb") as original, replacing(self.saved_path(name)) as copy:
            shutil.copyfileobj(original, copy)
        self.list_saved()

    def _require_room(self) -> None:
        """A saved state is never deleted, so it must not take the room that checkpoints need."""
        size = max(map(_size, self.checkpoints()[-1:]), default=0)
        if self._free_bytes() < _CHECKPOINTS_FREE * size:
            self.make_room(size)
        if self._free_bytes() < _CHECKPOINTS_FREE * size:
            raise UserError(
                f"the disk is too full to keep another state. Delete some in {self.folder}/saved."
            )

    def make_room(self, more_bytes: float = 0) -> None:
        """Delete the oldest log, to fit its cap and the disk until the next checkpoint."""
        if not (checkpoints := self.checkpoints()):
            return
        # Keep the two newest checkpoints, and each segment's first.
        for before, path in itertools.pairwise(checkpoints[:-2]):
            if before.parent == path.parent:
                path.unlink()
        segments = sorted(self.folder.glob(f"log/{records.NUMBER}"))
        sizes = [sum(map(_size, segment.iterdir())) for segment in segments]
        disk_bytes = sum(sizes) + self._free_bytes() - more_bytes
        spared = min(_SPARED_SHARE * disk_bytes, _MOST_SPARED_BYTES)
        self._room_bytes = min(self._cap_bytes, disk_bytes - spared)
        coming = 2 * (_size(checkpoints[-1]) + self._max_part_bytes)
        excess = sum(sizes) + coming - self._room_bytes
        for segment, size in zip(segments, sizes, strict=True):
            if excess <= 0 or segment >= checkpoints[-2:][0].parent:
                break
            shutil.rmtree(segment)
            excess -= size
        # If the disk is still short, the segment in use gives way too.
        for kept in checkpoints[-2:]:
            if self._free_bytes() < coming + more_bytes:
                for path in self.folder.glob(_EVERY_FILE):
                    if path.stem < kept.stem:
                        path.unlink()

    def close(self) -> None:
        self.worker.shutdown()
        self._writer.close()
        os.close(self._lock)

    def _checkpoint(self, life: Life, header: records.Header, path: Path, name: str | None) -> None:
        life.mark()
        try:
            self._write(path, header, life.good)
            self.make_room()
            self._checkpoint_error = None
        except OSError as error:
            self._checkpoint_error = error.strerror
            raise
        if name:
            self.save(name, header, life.good)

    def _write(self, path: Path, header: records.Header, arrays: Arrays) -> None:
        try:
            checkpoint.write(path, header, arrays)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.make_room(sum(array.nbytes for array in arrays.values()))
            checkpoint.write(path, header, arrays)

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self.folder).free


def _size(path: Path) -> int:
    return path.stat().st_size


def _lock(folder: Path) -> int:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise UserError(
            f"cannot use {folder} as the state folder: {error.strerror}. Give another --state-dir."
        ) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InUse(
            f"another daemon is using the state folder {folder}.\n"
            "Stop that one, or give this one another --state-dir."
        ) from None
    if not os.access(folder, os.W_OK):
        os.close(descriptor)
        raise UserError(f"no permission to write in {folder}. Give another --state-dir.")
    return descriptor
