"""Smooth wheel speeds from a terminal's keys.

A terminal tells of no key's release. It repeats a held key, after a first pause of about half a
second, so a key counts as held until its next repeat is overdue.
"""

import math
import threading
import time
from collections.abc import Callable

from robotd.client import Map
from robotd.errors import UserError

FIRST_REPEAT_S = 0.55
NEXT_REPEAT_S = 0.2  # repeats are some 0.03 s apart, and a slow link bunches them
_RAMP_S = 0.25  # from standing to `forward`'s speed
_SEND_S = 0.05


class Stick:
    """The speeds that the keys ask for, as a gamepad's stick would give them."""

    def __init__(self, status: Map, wheels: list[float]) -> None:
        """`wheels` are the robot's present speeds, from which the person takes over."""
        self._vectors = dict(zip(status["actions"], status.get("vectors") or (), strict=False))
        self._wheels, self.action = wheels, ""
        self._until = self._read_at = -math.inf

    def press(self, action: str, now: float) -> None:
        repeated = action == self.action and now < self._until
        self._until = now + (NEXT_REPEAT_S if repeated else FIRST_REPEAT_S)
        self.action = action

    def let_go(self) -> None:
        self._until = -math.inf

    def read(self, now: float) -> Map | None:
        """The arguments of a `drive` request, or None once the key is let go."""
        if now >= self._until:
            return None
        elapsed_s, self._read_at = min(now - self._read_at, _SEND_S), now
        if self._vectors and self.action != "stop":  # which never waits for a ramp
            target = self._vectors[self.action]
            step = math.hypot(*self._vectors["forward"]) * elapsed_s / _RAMP_S
            if (gap := math.dist(target, self._wheels)) > step:
                pairs = zip(self._wheels, target, strict=True)
                self._wheels = [speed + (end - speed) * step / gap for speed, end in pairs]
                return {"wheels": self._wheels}
        self._wheels = list(self._vectors.get(self.action, ()))
        return {"action": self.action}


class DriveSender:
    """Sends a Stick's speeds from a thread, for as long as a key is held."""

    def __init__(self, request: Callable[..., Map], complain: Callable[[UserError], None]) -> None:
        self._request, self._complain = request, complain
        self._stick: Stick | None = None
        self._lock, self._sending = threading.Lock(), threading.Lock()
        self._woken = threading.Event()

    def press(self, action: str, status: Map, wheels: list[float]) -> None:
        with self._lock:
            begins = self._stick is None
            self._stick = stick = self._stick or Stick(status, wheels)
            if action != stick.action:
                self._woken.set()
            stick.press(action, time.monotonic())
        if begins:
            threading.Thread(target=self._send, args=(stick,), daemon=True).start()

    def let_go(self) -> None:
        with self._lock:
            if self._stick:
                self._stick.let_go()
        self._woken.set()

    def _send(self, stick: Stick) -> None:
        with self._sending:  # the last drive's `release` must not end this one
            try:
                while arguments := self._read(stick):
                    self._request("drive", **arguments)
                    self._woken.wait(_SEND_S)
                self._request("release")
            except UserError as error:
                with self._lock:
                    self._stick = None if self._stick is stick else self._stick
                self._complain(error)

    def _read(self, stick: Stick) -> Map | None:
        with self._lock:
            self._woken.clear()
            if not (arguments := stick.read(time.monotonic())):
                self._stick = None
            return arguments
