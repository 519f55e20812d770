"""The daemon's ZeroMQ sockets, and who may use them."""

import errno
import os
import time
from collections import Counter
from pathlib import Path

import zmq

from robotd.client import WIRE_VERSION, Map, listening
from robotd.daemon.keys import require_keys
from robotd.daemon.log.records import pack
from robotd.daemon.settings import DaemonSettings
from robotd.errors import InUse, UserError

# By default a client tries to reconnect every 100 to 200 ms, then delivers all that it had queued.
_RECONNECT_S = 0.3
_MAX_FRAME_BYTES = 1 << 20
_LINGER_MS = 100  # at exit, for the last messages to go out
_MOST_QUEUED_REQUESTS = 8  # of each client
# A backlog is read until no request has come for so long, or for so long in all.
_BACKLOG_QUIET_MS, _LONGEST_BACKLOG_S = 10, 0.2
_SOCKET_UMASK = 0o117  # the daemon's user and group may connect


class Sockets:
    def __init__(self, settings: DaemonSettings, local: Path) -> None:
        self.local = f"ipc://{local}"
        self.started = time.time()
        self._sent: Counter[str] = Counter()
        self._files: list[Path] = []
        self._authenticator = None
        self._context = zmq.Context()
        self._context.linger = _LINGER_MS
        self._context.maxmsgsize = _MAX_FRAME_BYTES
        self._pub = self._context.socket(zmq.PUB)
        self.requests = self._context.socket(zmq.ROUTER)
        self.requests.rcvhwm = _MOST_QUEUED_REQUESTS
        try:
            try:
                local.parent.mkdir(parents=True, exist_ok=True)
                self._bind(self.requests, self.local, "XDG_RUNTIME_DIR")
            except UserError, OSError:
                if not settings.ctl:
                    raise
                self.local = settings.ctl
            remote = (settings.ctl or "").startswith("tcp:")
            # An endpoint keeps the options that its socket had when it was bound.
            locked = [self.requests] if remote else []
            if settings.encrypt_pub:
                locked.append(self._pub)
            if settings.keys and locked:
                self._authenticator = require_keys(self._context, settings.keys, locked)
            if settings.ctl and not (self._files and settings.ctl == self.local):
                self._bind(self.requests, settings.ctl, "--ctl")
            self._bind(self._pub, settings.pub, "--pub")
        except BaseException:
            self.close()
            raise
        self._bound = time.monotonic()

    def stamp(self, topic: str) -> Map:
        """The keys that the topic's next message starts with."""
        seq = self._sent[topic]
        self._sent[topic] += 1
        stamp = {"v": WIRE_VERSION, "seq": seq, "time": time.time(), "started": self.started}
        if topic in ("status", "event"):
            stamp["uptime_s"] = time.monotonic() - self._bound
        return stamp

    def publish(self, topic: str, message: Map) -> None:
        self._pub.send(topic.encode(), zmq.SNDMORE)
        self._pub.send(pack(message))

    def backlog(self) -> list[list[bytes]]:
        """The requests that were queued while the daemon was not reading, and may be very old."""
        time.sleep(max(0.0, self._bound + _RECONNECT_S - time.monotonic()))
        waiting, deadline = [], time.monotonic() + _LONGEST_BACKLOG_S
        while time.monotonic() < deadline and self.requests.poll(_BACKLOG_QUIET_MS):
            waiting.append(self.requests.recv_multipart())
        return waiting

    def reply(self, request: list[bytes], reply: Map) -> None:
        self.requests.send_multipart([*request[:-1], pack(reply)])

    def close(self) -> None:
        if self._authenticator:
            self._authenticator.stop()
        self._context.destroy()
        for path in self._files:
            path.unlink(missing_ok=True)

    def _bind(self, socket: zmq.Socket[bytes], endpoint: str, flag: str) -> None:
        path = Path(endpoint.removeprefix("ipc://")) if endpoint.startswith("ipc:") else None
        umask = os.umask(_SOCKET_UMASK)
        try:
            # Binding deletes whatever is at the path: a file, or a live daemon's socket.
            if path and path.exists() and (not path.is_socket() or listening(path)):
                raise zmq.ZMQError(errno.EADDRINUSE)
            if path and len(bytes(path)) > zmq.IPC_PATH_MAX_LEN:
                raise zmq.ZMQError(errno.ENAMETOOLONG)
            socket.bind(endpoint)
        except zmq.ZMQError as error:
            if error.errno == errno.EADDRINUSE:
                raise InUse(
                    f"{endpoint} is already in use, perhaps by another daemon.\n"
                    f"Stop that one, or give this one another {flag}."
                ) from None
            raise UserError(f"cannot listen at {endpoint}: {error}. Check {flag}.") from None
        finally:
            os.umask(umask)
        if path:
            self._files.append(path)
