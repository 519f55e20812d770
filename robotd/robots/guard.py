"""The wheel guard: a second process that stops the wheels when the daemon dies or hangs.

It runs this file with the standard library alone. It shares the daemon's descriptor, since
opening a port again flushes it and can reset a board.
"""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time

TIMEOUT_S = 0.25
REVERSING_TIMEOUT_S = 0.1  # late in a reverse, so that a hang cannot stretch it past its limit
BEAT_S = 0.02
MODE_CHANGE_S = 0.03
_ABOUT_TO_TRIP_S = 0.01  # before the time-out, from when a command could land after the guard's
_MAX_MESSAGE_BYTES = 1 << 16
_MOST_UNANSWERED = 50  # beats, after which the guard itself is taken to hang
_ALIVE, _TRIPPED = b"+", b"!"
_BEATS = {TIMEOUT_S: b".", REVERSING_TIMEOUT_S: b":"}  # each says how long to wait for the next


def halt(descriptor: int, brake: bytes, release: bytes) -> None:
    """Stop the wheels and leave the robot at rest. Raises OSError if the port is gone."""
    for command, wait_s in ((brake, MODE_CHANGE_S), (release, 0)):
        wait_s *= bool(command)
        while command:
            select.select([], [descriptor], [], TIMEOUT_S)
            command = command[os.write(descriptor, command) :]
        time.sleep(wait_s)


class Guard:
    """The daemon's end. The guard's clock starts at the first `beat` after each `hold`."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # In a session of its own, what is sent to the daemon's terminal or group misses it.
            self.process = subprocess.Popen(
                [sys.executable, "-IS", __file__], stdin=theirs.fileno(), start_new_session=True
            )
        self._socket.setblocking(False)
        self.ready = False
        self._unanswered, self._timeout_s = 0, TIMEOUT_S
        self._beat_at: float | None = None

    @property
    def overdue(self) -> bool:
        """Whether the guard has tripped by now, or is just about to."""
        waited_s = 0.0 if self._beat_at is None else time.monotonic() - self._beat_at
        return waited_s > self._timeout_s - _ABOUT_TO_TRIP_S

    def hold(self, descriptor: int | None, brake: bytes = b"", release: bytes = b"") -> None:
        """Hand over a port and the commands that halt its robot, or with None take it back."""
        self._beat_at = None
        message = f"{brake.hex()},{release.hex()}".encode()
        with contextlib.suppress(ConnectionError):  # the next beat finds the guard dead
            socket.send_fds(self._socket, [message], [] if descriptor is None else [descriptor])

    def beat(self, timeout_s: float) -> bool:
        """Say that the daemon lives. False if too late; raises ConnectionError with no guard."""
        now, in_time = time.monotonic(), not self.overdue
        if self._beat_at is not None and now - self._beat_at < BEAT_S:
            return True
        self._beat_at, self._timeout_s = now, timeout_s
        self._unanswered += 1
        with contextlib.suppress(BlockingIOError):
            self._socket.send(_BEATS[timeout_s])
            while answer := self._socket.recv(1):
                self.ready, self._unanswered = True, 0
                in_time &= answer != _TRIPPED
            raise ConnectionResetError
        if self._unanswered > _MOST_UNANSWERED:
            raise ConnectionAbortedError
        return in_time

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._socket.close()


def _watch(daemon: socket.socket) -> None:
    ports: list[int] = []
    commands: list[bytes] = []
    timeout_s, timeouts_s = None, {beat: seconds for seconds, beat in _BEATS.items()}

    def trip() -> None:
        for port in ports:
            with contextlib.suppress(OSError):
                halt(port, *commands)

    try:
        while True:
            if not select.select([daemon], [], [], timeout_s)[0]:
                trip()
                daemon.send(_TRIPPED)
            message, handed, _, _ = socket.recv_fds(daemon, _MAX_MESSAGE_BYTES, 1)
            if not message:
                return
            if message in timeouts_s:
                timeout_s = timeouts_s[message]
                daemon.send(_ALIVE)
            else:
                # An unplugged adapter that is still held open comes back under another name.
                for port in ports:
                    os.close(port)
                ports, timeout_s = handed, None
                commands = [bytes.fromhex(part) for part in message.decode().split(",")]
    finally:
        trip()


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    with contextlib.suppress(ConnectionError):
        _watch(socket.socket(fileno=0))
