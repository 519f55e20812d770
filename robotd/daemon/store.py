"""The state folder of a running daemon. Its slow work is done on other threads.

log/SEGMENT/PART.npz   the agent as the part began
log/SEGMENT/PART.log   what happened next
saved/NAME.npz         named states and backups
damaged/               checkpoints that failed their checksums
paused                 exists during a pause, and holds its reason
"""

import contextlib
import fcntl
import itertools
import os
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from robotd.daemon import checkpoint, log
from robotd.daemon.folders import sync
from robotd.daemon.life import Life
from robotd.errors import UserError

_RECORD_REPLAY_S = 40e-6  # to read a record back and hand it to the agent
_USUAL_AGENT_BYTES = 16e6
_RETRY_S = 30.0


class Store:
    def __init__(self, folder: Path, cap_bytes: float, tail_s: float) -> None:
        self.folder, self._cap_bytes, self._tail_s = folder, cap_bytes, tail_s
        self._lock = _lock(folder)
        self._max_part_bytes = min(cap_bytes / 32, 4e6)
        for partial in folder.rglob("*.npz.partial"):
            partial.unlink()
        files = sorted(folder.glob(f"log/{log.NUMBER}/{log.NUMBER}.*"))
        self.list_saved()
        self.number = int(files[-1].name[:8]) if files else 0
        self._segment = files[-1].parent if files else folder / "log" / f"{1:08}"
        self._segment_bytes = sum(map(_size, self._segment.glob("*.log")))
        self.end: tuple[int, int] | None = None  # of the log, if the life is at that very point
        self.unsaved_s = self._part_bytes = self._began = self._allowed_s = 0.0
        self._checkpoint_error: str | None = None
        self._writer = log.Writer()
        self.worker = ThreadPoolExecutor(1)

    @property
    def error(self) -> str | None:
        return self._writer.error or self._checkpoint_error

    def checkpoints(self) -> list[Path]:
        return sorted(self.folder.glob(f"log/{log.NUMBER}/{log.NUMBER}.npz"))

    def append(self, record: log.Tick | log.Note, replay_s: float = 0.0) -> None:
        assert self.end
        data = log.frame(log.pack(record))
        self._writer.append(data)
        self.end = self.number, self.end[1] + 1
        self._part_bytes += len(data)
        self._segment_bytes += len(data)
        self.unsaved_s += replay_s + _RECORD_REPLAY_S

    def due(self) -> bool:
        """Whether it is time for a new part."""
        if self.error:
            return time.monotonic() - self._began > _RETRY_S
        return self.unsaved_s > self._allowed_s or self._part_bytes > self._max_part_bytes

    def begin(self, life: Life, about: dict[str, object], name: str | None) -> Future[None]:
        """Begin a part with a checkpoint, also kept as `name`. The worker must be idle."""
        header = life.header()
        self.number += 1
        if self.end is None or self.error or self._segment_bytes > self._cap_bytes / 16:
            self._segment, self._segment_bytes = self.folder / "log" / f"{self.number:08}", 0
        path = self._segment / f"{self.number:08}.npz"
        self._writer.begin(path.with_suffix(".log"))
        fields = header.model_dump() | about | {"follows": self.end}
        self._writer.append(opening := log.frame(log.pack(fields)))
        self.end, self._began = (self.number, 0), time.monotonic()
        self.unsaved_s, self._part_bytes = 0.0, 0.0
        self._segment_bytes += len(opening)
        # A large agent trades a slower restart for less wear on the disk.
        size = sum(array.nbytes for array in life.arrays().values())
        self._allowed_s = self._tail_s * max(1.0, size / _USUAL_AGENT_BYTES) ** 2
        life.marked.clear()
        return self.worker.submit(self._checkpoint, life, header, path, name)

    def list_saved(self) -> None:
        self.saved = sorted(path.stem for path in self.folder.glob("saved/*.npz"))

    def saved_path(self, name: str) -> Path:
        return self.folder / "saved" / f"{name}.npz"

    def backup_name(self, why: str) -> str:
        # A board with no clock repeats its dates, but part numbers only grow.
        return f"before-{why}-{time.strftime('%Y%m%d-%H%M')}-{self.number}"

    def saved_pause(self) -> str | None:
        path = self.folder / "paused"
        return path.read_text(errors="replace") or "paused earlier" if path.exists() else None

    def save_pause(self, reason: str | None) -> None:
        """A change waits for the disk, so make it only while the robot stands still."""
        path = self.folder / "paused"
        # On a full disk, the empty file that is left still marks the pause.
        with contextlib.suppress(OSError):
            if path.exists() != bool(reason):
                path.write_text(reason) if reason else path.unlink()
                sync(self.folder)

    def close(self) -> None:
        self.worker.shutdown()
        self._writer.close()
        os.close(self._lock)

    def _checkpoint(self, life: Life, header: log.Header, path: Path, name: str | None) -> None:
        life.mark()
        try:
            checkpoint.write(path, header, life.good)
            self._prune()
            self._checkpoint_error = None
        except OSError as error:
            self._checkpoint_error = error.strerror
            raise
        if name:
            checkpoint.write(self.saved_path(name), header, life.good)
            self.list_saved()

    def _prune(self) -> None:
        """Keep the two newest checkpoints and each segment's first, then drop old segments."""
        checkpoints = self.checkpoints()
        for before, path in itertools.pairwise(checkpoints[:-2]):
            if before.parent == path.parent:
                path.unlink()
        segments = sorted(self.folder.glob(f"log/{log.NUMBER}"))
        sizes = [sum(map(_size, segment.iterdir())) for segment in segments]
        # Leave room for all that is written before the next pruning.
        excess = sum(sizes) + 2 * (_size(checkpoints[-1]) + self._max_part_bytes) - self._cap_bytes
        for segment, size in zip(segments, sizes, strict=True):
            if excess <= 0 or segment >= checkpoints[-2:][0].parent:
                break
            shutil.rmtree(segment)
            excess -= size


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
        raise UserError(
            f"another daemon is using the state folder {folder}.\n"
            "Stop that one, or give this one another --state-dir."
        ) from None
    if not os.access(folder, os.W_OK):
        os.close(descriptor)
        raise UserError(f"no permission to write in {folder}. Give another --state-dir.")
    return descriptor
