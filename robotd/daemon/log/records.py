"""The log: numbered parts, each a header and then records, every one with its own checksum."""

import contextlib
import functools
import itertools
import queue
import struct
import threading
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgpack
from pydantic import BaseModel, TypeAdapter

from robotd import __version__
from robotd.client import Map
from robotd.errors import SettingsError, UserError
from robotd.files import sync
from robotd.learn.spec import CUT, ENDED, GOES_ON, Spec

FORMAT = 2
NUMBER = "[0-9]" * 8
_FRAME = struct.Struct("<II")  # a record's length and CRC-32
_MAX_RECORD_BYTES = 1 << 24
_MAX_QUEUED = 20_000
_SYNC_S = 5.0


class Header(BaseModel):
    """An agent's settings and age. It opens each checkpoint, and each part of the log."""

    format: int = FORMAT
    version: str = __version__
    agent: Map
    seed: int
    spec: Spec
    ticks: int
    behaviour: str | None
    prediction_names: tuple[str, ...]

    # The rest is in the log only.
    started: float = 0.0
    world: Map = {}
    world_arrays: dict[str, bytes] = {}
    # The number and length of the part whose end is this part's beginning.
    follows: tuple[int, int] | None = None


class Tick(NamedTuple):
    seq: int
    time: float
    ticks: int
    signals: list[float]
    reward: float
    applied: int
    flow: int
    chosen: int  # by the agent
    ordered: int  # by the agent, or by a person driving
    predictions: list[float]
    values: list[float]
    asked: int = -1  # what safety made `applied` of; format 1 lacks it

    def fields(self, header: Header) -> Map:
        """What the `tick` topic says of it."""
        return {
            "ticks": self.ticks,
            "action": self.applied,
            "next_action": self.ordered,
            "reward": self.reward,
            "cut": self.flow == CUT,
            "sensors": dict(zip(header.spec.signal_names, self.signals, strict=True)),
            "predictions": dict(zip(header.prediction_names, self.predictions, strict=False)),
            "values": dict(zip(header.spec.actions, self.values, strict=False)),
        }


class Note(NamedTuple):
    topic: str  # "status", "event" or "request"
    fields: Map


class Part(NamedTuple):
    number: int
    header: Header
    records: list[Tick | Note]

    @property
    def end(self) -> tuple[int, int]:
        return self.number, len(self.records)


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value, default=lambda x: x.tolist(), unicode_errors="replace")
    return packed


def check_header(fields: Any, path: Path) -> Header:
    """Raises ValueError if `fields` is no header."""
    if isinstance(fields, dict) and type(found := fields.get("format")) is int and found > FORMAT:
        raise SettingsError(f"{path} has format {found}, from a newer robotd. Upgrade robotd.")
    return Header.model_validate(fields)


def part_paths(path: Path) -> list[Path]:
    """The parts, oldest first, of a state folder, of its log, of one segment, or `path` itself."""
    if path.is_file():
        return [path] if path.match(f"{NUMBER}.log") else []
    places = ("", f"{NUMBER}/", f"log/{NUMBER}/")
    return sorted(part for place in places for part in path.glob(f"{place}{NUMBER}.log"))


def is_log(path: Path) -> bool:
    return bool(part_paths(path))


def read_part(path: Path, limit: int | None = None) -> Part | None:
    """A part up to its first damaged record, or None if even its header is lost."""
    part = None
    # A running daemon may delete its oldest parts at any time.
    with contextlib.suppress(ValueError, FileNotFoundError), path.open("rb") as file:
        values = _unframe(file)
        part = Part(int(path.stem), check_header(next(values, None), path), [])
        ordered = None
        for value in itertools.islice(values, limit):
            record = _check_record(value, part.header.spec)
            if isinstance(record, Tick):
                if record.asked < 0:
                    record = record._replace(asked=_asked_in_format_1(record, ordered, part.header))
                ordered = record.ordered
            part.records.append(record)
    return part


def _asked_in_format_1(tick: Tick, last_ordered: int | None, header: Header) -> int:
    """Safety turns a refused action into `stop`, so only then do the two differ."""
    refused = header.spec.actions[tick.applied] == "stop"
    return last_ordered if refused and last_ordered is not None else tick.applied


def parts(path: Path, limit: int | None = None) -> Iterator[tuple[Path, Part]]:
    """Each readable part under `path`, with at most `limit` of its records."""
    if not (paths := part_paths(path)):
        raise UserError(
            f"there is no log in {path}. Name a state folder, or a segment in its log/."
        )
    return ((each, part) for each in paths if (part := read_part(each, limit)))


def frame(data: bytes) -> bytes:
    return _FRAME.pack(len(data), zlib.crc32(data)) + data


def _unframe(file: BinaryIO) -> Iterator[Any]:
    while len(head := file.read(_FRAME.size)) == _FRAME.size:
        size, checksum = _FRAME.unpack(head)
        data = file.read(min(size, _MAX_RECORD_BYTES))
        if zlib.crc32(data) != checksum:
            return
        yield msgpack.unpackb(data)


@functools.cache
def _checker(is_note: bool) -> Callable[[Any], Tick | Note]:
    """A union of the two would try both on every record."""
    return TypeAdapter(Note if is_note else Tick).validator.validate_python


def _check_record(value: Any, spec: Spec) -> Tick | Note:
    """Kernels check no bounds, so nothing that could lead one astray gets past here."""
    record = _checker(isinstance(value, list) and len(value) == len(Note._fields))(value)
    if isinstance(record, Tick) and not (
        len(record.signals) == len(spec.signals)
        and 0 <= record.applied < len(spec.actions)
        and 0 <= record.ordered < len(spec.actions)
        and record.asked < len(spec.actions)
        and record.flow in (GOES_ON, ENDED, CUT)
    ):
        raise ValueError("the tick does not fit its header")
    return record


class Writer:
    """Appends on a thread of its own. Records reach the system at once, and the disk within 5 s.

    After a failed write, it drops records until the next part: a log never has a hidden gap.
    """

    def __init__(self) -> None:
        self.error: str | None = None
        self._path: Path | None = None
        self._dropping = False
        self._queue: queue.SimpleQueue[Path | bytes | None] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._threads = [threading.Thread(target=job) for job in (self._write, self._sync)]
        for thread in self._threads:
            thread.start()

    def begin(self, path: Path) -> None:
        self._dropping = False
        self._queue.put(path)

    def append(self, data: bytes) -> None:
        if self._queue.qsize() > _MAX_QUEUED:
            self._dropping, self.error = True, "the disk is too slow"
        if not self._dropping:
            self._queue.put(data)

    def close(self) -> None:
        self._queue.put(None)
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def _write(self) -> None:
        item = self._queue.get()
        while isinstance(item, Path):
            path, item = item, b""
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    self._path, self.error = path, None
                    while isinstance(item := self._queue.get(), bytes):
                        file.write(item)
                        if self._queue.empty():
                            file.flush()
            except OSError as error:
                self.error = error.strerror
                while isinstance(item, bytes):
                    item = self._queue.get()

    def _sync(self) -> None:
        # An SD card can take seconds to sync, which must not hold up the writes.
        while not self._closed.wait(_SYNC_S):
            if path := self._path:
                with contextlib.suppress(OSError):
                    sync(path, path.parent)
