"""Watch a daemon and send it requests. Needs only pyzmq and msgpack.

from robotd.client import Subscriber

for tick in Subscriber().ticks():
    print(tick.predictions)
"""

import os
import socket
from collections import deque
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self
lazy import asyncio

import msgpack
import zmq
lazy from zmq.asyncio import Socket

from robotd.errors import UserError

WIRE_VERSION = 1
DEFAULT_PUB = "tcp://127.0.0.1:9872"
SERVICE_FOLDER = Path("/run/robotd")
MAX_MESSAGE_BYTES = 1 << 16  # between a Gymnasium environment and its daemon
# These requests are answered only once their files are on disk, which may take so much longer.
_SAVING, _SAVING_S = ("save", "load", "forget"), 60

Map = dict[str, Any]


class Tick(NamedTuple):
    seq: int
    time: float
    ticks: int
    action: int  # for a vector of outputs, the nearest named action
    next_action: int
    reward: float
    cut: bool
    sensors: dict[str, float]
    predictions: dict[str, float]
    values: dict[str, float]
    outputs: dict[str, float] | None = None  # in a world that has any
    next_outputs: dict[str, float] | None = None
    continuous: bool = False  # the action was a vector, and no named one
    waited_s: float = 0.0
    resetting: bool = False  # a task's reset drove, between episodes
    driven: bool = False  # a person drove


class Status(NamedTuple):
    seq: int
    time: float
    state: str
    ticks: int
    fields: Map  # the whole message


class Event(NamedTuple):
    seq: int
    time: float
    kind: str
    text: str
    fields: Map  # the whole message


class Questions(NamedTuple):
    seq: int
    time: float
    ticks: int
    predictions: list[float]
    names: list[str] | None  # sent now and then


class Gap(NamedTuple):
    """Messages that never arrived. `missed` is None if the daemon restarted."""

    topic: str
    missed: int | None


Message = Tick | Status | Event | Questions | Gap
_TYPES: Map = {"tick": Tick, "status": Status, "event": Event, "questions": Questions}


class NoDaemon(UserError):
    """Nothing answered."""


class Refused(UserError):
    """The daemon answered with an error."""


def typed(topic: str, fields: Map) -> Message:
    """A published or logged map as a message."""
    if fields["v"] > WIRE_VERSION:
        raise UserError(f"the daemon speaks wire version {fields['v']}. Upgrade robotd here.")
    kind = _TYPES[topic]
    message: Message = kind(
        *(fields if key == "fields" else fields.get(key) for key in kind._fields)
    )
    return message


class Subscriber:
    """The daemon's messages, by `for` or `async for`. It reconnects by itself."""

    def __init__(
        self,
        endpoint: str | None = None,
        topics: tuple[str, ...] = ("tick", "status", "event"),
        key: Path | str | None = None,
    ) -> None:
        self.endpoint = endpoint or DEFAULT_PUB
        self.socket = _connect(zmq.SUB, self.endpoint, key)
        for topic in topics:
            self.socket.subscribe(topic)
        self._last: dict[str, tuple[float, int]] = {}
        self._ready: deque[Message] = deque()

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """The next message, or None if none comes in time."""
        timeout_ms = None if timeout_s is None else round(timeout_s * 1000)
        if not self._ready and self.socket.poll(timeout_ms):
            self._take(self.socket.recv_multipart())
        return self._ready.popleft() if self._ready else None

    def ticks(self) -> Iterator[Tick]:
        return (message for message in self if isinstance(message, Tick))

    def __iter__(self) -> Iterator[Message]:
        return iter(self.receive, None)

    async def __aiter__(self) -> AsyncIterator[Message]:
        awaitable = Socket.from_socket(self.socket)
        while True:
            self._take(await awaitable.recv_multipart())
            while self._ready:
                yield self._ready.popleft()

    def _take(self, frames: list[bytes]) -> None:
        topic, fields = frames[0].decode(), msgpack.unpackb(frames[1])
        message = typed(topic, fields)
        started, seq = fields["started"], fields["seq"]
        last_started, last_seq = self._last.get(topic, (started, seq - 1))
        self._last[topic] = started, seq
        if started != last_started:
            self._ready.append(Gap(topic, None))
        elif seq != last_seq + 1:
            self._ready.append(Gap(topic, seq - last_seq - 1))
        self._ready.append(message)

    def close(self) -> None:
        self.socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Controller:
    """Sends requests. With no endpoint, each goes to the daemon that `find_daemon` gives."""

    def __init__(
        self, endpoint: str | None = None, key: Path | str | None = None, timeout_s: float = 3.0
    ) -> None:
        self.endpoint, self.key, self.timeout_s = endpoint, key, timeout_s

    def request(self, cmd: str, **arguments: object) -> Map:
        """The reply to, say, `request("reward", value=1)`. Raises NoDaemon or Refused."""
        endpoint = self.endpoint or find_daemon()
        if endpoint.startswith("ipc://") and not listening(Path(endpoint.removeprefix("ipc://"))):
            raise NoDaemon(f"no daemon is listening at {endpoint}. Start one with `robotd run`.")
        wait_s = self.timeout_s + (_SAVING_S if cmd in _SAVING else 0)
        # Each request has a socket of its own, so none is left queued for a later daemon.
        with _connect(zmq.REQ, endpoint, self.key) as line:
            line.sndtimeo, line.rcvtimeo = round(self.timeout_s * 1000), round(wait_s * 1000)
            try:
                line.send(msgpack.packb({"cmd": cmd, **arguments}))
                reply: Map = msgpack.unpackb(line.recv())
            except zmq.Again:
                hint = "Is it running, and is --key a key that it allows?"
                if endpoint.startswith("ipc://"):
                    hint = "It may still be starting."
                raise NoDaemon(f"the daemon at {endpoint} did not answer. {hint}") from None
        if not reply["ok"]:
            raise Refused(reply["error"])
        return reply

    async def ask(self, cmd: str, **arguments: object) -> Map:
        """`request`, for asyncio."""
        return await asyncio.to_thread(self.request, cmd, **arguments)


def runtime_folder() -> Path:
    """Where this user's daemons keep their request sockets."""
    if session := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(session, "robotd")
    folder = Path(f"/tmp/robotd-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise UserError(f"{folder} belongs to another user. Set XDG_RUNTIME_DIR to your own.")
    return folder


def local_daemons() -> list[str]:
    """The request endpoints of this user's running daemons, and of the service."""
    paths = sorted(runtime_folder().glob("*.ctl"))
    return [f"ipc://{path}" for path in (*paths, SERVICE_FOLDER / "robot.ctl") if listening(path)]


def find_daemon() -> str:
    """The request endpoint of the robot's daemon, or else of the only one running."""
    running = local_daemons()
    found = [endpoint for endpoint in running if endpoint.endswith("/robot.ctl")] or running
    if not found:
        raise NoDaemon("no daemon is running. Start one with `robotd run`, or name one with --ctl.")
    if len(found) > 1:
        raise NoDaemon(f"several daemons are running. Choose with --ctl: {', '.join(found)}")
    return found[0]


def listening(path: Path) -> bool:
    """Whether a process has the socket at `path` open. The file alone outlives a crash."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except OSError as error:
            return isinstance(error, PermissionError | BlockingIOError)
    return True


def _connect(kind: int, endpoint: str, key: Path | str | None) -> zmq.Socket[bytes]:
    path = endpoint.removeprefix("ipc://")
    if path != endpoint and listening(Path(path)) and not os.access(path, os.W_OK):
        raise NoDaemon(
            f"no permission to use {path}.\n"
            "Join the daemon's group (`sudo usermod -aG robotd $USER`), then log in again."
        )
    line: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    line.linger, line.immediate = 0, kind == zmq.REQ
    try:
        if key and endpoint.startswith("tcp://"):
            keys = Path(key).read_bytes().split()
            line.curve_serverkey, line.curve_publickey, line.curve_secretkey = keys
    except (OSError, ValueError, zmq.ZMQError) as error:
        line.close()
        raise UserError(f"{key} is not a key file from `robotd keys`: {error}.") from None
    try:
        line.connect(endpoint)
    except zmq.ZMQError:
        line.close()
        raise UserError(
            f"{endpoint} is not an endpoint: use tcp://HOST:PORT or ipc://PATH."
        ) from None
    return line
