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
from robotd.daemon.log import migration
from robotd.errors import SettingsError, UserError
from robotd.files import sync
from robotd.learn.spec import CUT, ENDED, GOES_ON, VECTOR, Action, Spec, Step

FORMAT = 2
NUMBER = "[0-9]" * 8  # the glob for the name of a part or a segment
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
    frozen: bool = False
    prediction_names: tuple[str, ...]
    parts: dict[str, str] = {}  # the version and meaning of each part of the agent
    view: Spec | None = None  # what the agent is told of the world, if that is not `spec`

    # The rest is in the log only.
    started: float = 0.0
    world: Map = {}
    world_arrays: dict[str, bytes] = {}
    # The number and length of the part whose end is this part's beginning.
    follows: tuple[int, int] | None = None

    @functools.cached_property
    def signal_names(self) -> tuple[str, ...]:
        return self.spec.signal_names

    @functools.cached_property
    def output_names(self) -> list[str]:
        return [output.name for output in self.spec.outputs]


class Tick(NamedTuple):
    seq: int
    time: float
    ticks: int
    signals: list[float]
    reward: float  # the world's
    applied: Action
    flow: int
    chosen: Action  # by the agent, for the next tick
    ordered: Action  # by the agent, or by a person driving
    predictions: list[float]
    values: list[float]
    asked: Action = VECTOR  # what safety made `applied` of. Format 1 lacks it: see `read_part`.
    waited_s: float = 0.0
    task_reward: float | None = None
    resetting: bool = False
    faulted: bool = False  # the task held the robot
    driven: bool = False  # `asked` was a person's

    @property
    def earned(self) -> float:
        return self.reward if self.task_reward is None else self.task_reward

    @property
    def step(self) -> Step:
        return Step(
            self.signals, self.reward, self.applied, self.flow, self.asked, driven=self.driven
        )

    def fields(self, header: Header) -> Map:
        """What the `tick` topic says of it."""
        spec = header.spec
        fields = {
            "ticks": self.ticks,
            "action": spec.nearest_named(self.applied),
            "next_action": spec.nearest_named(self.ordered),
            "reward": self.earned,
            "cut": self.flow == CUT,
            "sensors": dict(zip(header.signal_names, self.signals, strict=True)),
            "predictions": dict(zip(header.prediction_names, self.predictions, strict=False)),
            "values": dict(zip(spec.actions, self.values, strict=False)),
            "continuous": isinstance(self.applied, list),
            "driven": self.driven,
            "waited_s": self.waited_s,
            "resetting": self.resetting,
        }
        if names := header.output_names:
            fields["outputs"] = dict(zip(names, spec.vector(self.applied), strict=True))
            fields["next_outputs"] = dict(zip(names, spec.vector(self.ordered), strict=True))
        return fields


class Note(NamedTuple):
    topic: str  # "status", "event" or "request"
    fields: Map

    @property
    def event_kind(self) -> str | None:
        return self.fields.get("kind") if self.topic == "event" else None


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
    header = Header.model_validate(fields)
    if header.format == 1:
        header.spec = migration.upgrade_spec(header.spec, header.world)
    return header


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
            record = _check_record(value, part.header)
            if isinstance(record, Tick):
                if part.header.format == 1:
                    asked = migration.asked_action(record.applied, ordered, part.header.spec)
                    record = record._replace(asked=asked)
                ordered = record.ordered
            part.records.append(record)
    return part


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


def _check_record(value: Any, header: Header) -> Tick | Note:
    """Kernels check no bounds, so nothing that could lead one astray gets past here."""
    record = _checker(isinstance(value, list) and len(value) == len(Note._fields))(value)
    if isinstance(record, Tick):
        spec = header.spec
        fits = len(record.signals) == len(spec.signals) and record.flow in (GOES_ON, ENDED, CUT)
        asked = record.applied if header.format == 1 else record.asked
        for action in (record.applied, record.ordered, asked):
            if isinstance(action, list):
                fits &= len(action) == len(spec.outputs) > 0
            else:
                fits &= 0 <= action < len(spec.actions)
        if not fits:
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
