"""Where the monitor's messages come from: a daemon, or a log."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from robotd import client
from robotd.client import Map, Tick
from robotd.errors import UserError
from robotd_tools.monitor.seen import Seen
lazy from robotd.daemon.log import messages
lazy from robotd.daemon.log.records import parts

STALE_S = 2.5
GONE_S = 6.0
PACES = (1, 3, 10, 30)
# Reading stops after this long, so that a flood of messages cannot freeze the keys.
_READ_S = 0.05


class Source:
    """`pace` is robot seconds to a real one, where the monitor has a say in that."""

    pace: float | None = None
    over = False  # no message will ever come again

    def __init__(self) -> None:
        self.seen = Seen()

    def poll(self) -> None:
        """Bring `seen` up to date."""
        raise NotImplementedError

    def trouble(self) -> str:
        """Why the screen does not show a robot as it is now, or else ""."""
        raise NotImplementedError

    def request(self, cmd: str, **arguments: object) -> Map:
        raise NotImplementedError

    def next_pace(self) -> None:
        self.pace = next((pace for pace in PACES if pace > (self.pace or 0)), PACES[0])


def find_stream(ctl: str | None) -> str:
    """Where the daemon at `ctl` publishes, or else this machine's, or else the next to start."""
    if ctl and not ctl.startswith("ipc://"):
        raise UserError("with a --ctl over TCP, also give that daemon's --pub.")
    if not ctl and not client.local_daemons():
        return client.DEFAULT_PUB
    pub = client.Controller(ctl).request("status")["pub"]
    return re.sub(r"//(\*|0\.0\.0\.0):", "//127.0.0.1:", pub)


class Live(Source):
    def __init__(self, pub: str, ctl: str | None, key: Path | None = None) -> None:
        super().__init__()
        # A stream is encrypted or not, and nothing says which, so with a key both are tried.
        keys = {None, key if pub.startswith("tcp:") else None}
        self._subscribers = [client.Subscriber(pub, key=each) for each in keys]
        self._ctl, self._key = ctl, key
        self._heard = self._ticked = time.monotonic()

    def poll(self) -> None:
        now = time.monotonic()
        for subscriber in self._subscribers:
            while time.monotonic() < now + _READ_S and (message := subscriber.receive(0)):
                self.seen.take(message)
                self._heard = now
                if isinstance(message, Tick) or self.seen.status.get("state") != "running":
                    self._ticked = now

    def trouble(self) -> str:
        endpoint, now = self._subscribers[0].endpoint, time.monotonic()
        silent_s = now - self._heard
        if not self.seen.status:
            return f"WAITING for a daemon at {endpoint}. `robotd run` starts one."
        if self.seen.ended or silent_s > GONE_S:
            return f"DAEMON GONE for {silent_s:.0f} s. Waiting for it at {endpoint}."
        if now - self._ticked > max(STALE_S, 3 * self.seen.tick_s):
            return f"STALE: no tick for {now - self._ticked:.0f} s."
        return ""

    def request(self, cmd: str, **arguments: object) -> Map:
        # Without --ctl, requests go to the daemon on the screen and to no other.
        if not (endpoint := self._ctl or self.seen.status.get("ctl")):
            raise client.NoDaemon("there is no daemon yet.")
        host = self._subscribers[0].endpoint.removeprefix("tcp://")
        if not self._ctl and not host.startswith(("ipc://", "127.", "localhost:")):
            raise UserError("to control a daemon on another machine, give --ctl and --key.")
        return client.Controller(endpoint, self._key).request(cmd, **arguments)


class Playback(Source):
    def __init__(self, path: Path, pace: float) -> None:
        super().__init__()
        parts(path)  # refuses a path with no log, before the screen is taken over
        self.pace, self.paused = pace, False
        self._messages: Iterator[tuple[str, Map]] = messages(path)
        self._due_s, self._polled = 0.0, time.monotonic()

    def poll(self) -> None:
        now = time.monotonic()
        if not self.paused:
            self._due_s += (now - self._polled) * (self.pace or 1)
        self._polled = now
        while self._due_s > 0 and not self.over and time.monotonic() < now + _READ_S:
            if (logged := next(self._messages, None)) is None:
                self.over = True
                return
            self.seen.take(message := client.typed(*logged))
            if isinstance(message, Tick):
                self._due_s -= self.seen.tick_s

    def skip(self, robot_s: float) -> None:
        self._due_s += robot_s

    def trouble(self) -> str:
        return "END OF LOG" if self.over else ""

    def request(self, cmd: str, **arguments: object) -> Map:
        raise UserError("this is a log, so there is no robot to ask.")
