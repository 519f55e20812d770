"""A simulated world for the daemon, stepped by the clock."""

import time
from typing import Any

import numpy as np

from robotd.body import senses
from robotd.daemon.live import Step
from robotd.errors import UserError
from robotd.learn.arrays import named_arrays
from robotd.learn.spec import CUT
from robotd.robots.holds import PAUSED, Holds
from robotd_sim.worlds.stream import advance, new_stream
from robotd_sim.worlds.world import WorldSettings, steps

_CATCH_UP_S = 0.05


class PacedWorld:
    """`pace` is in times real time, and 0 is flat out. This world waits, so a pause is no cut."""

    def __init__(self, settings: WorldSettings, seed: int, pace: float, holds: Holds) -> None:
        world = settings.build(seed)
        self.spec = world.spec
        self.events: list[dict[str, Any]] = []
        self._stream = new_stream(world)
        self._body = getattr(world.state, "body", None)
        self._arrays = named_arrays(self._stream) | {"action": np.zeros(1, np.int64)}
        self._period_s = self.spec.tick_s / pace if pace else 0.0
        self._due = 0.0
        self._holds, self._paused = holds, ""
        self._episodes = 0
        self._return, self._last_return = 0.0, 0.0
        # A world written in Python has state that no array holds, and nothing to compile.
        self._compiled = steps.compiled_for(world.state)
        if self._compiled:
            blank = self.save()
            self.restore(blank, [0, 0])
            if self._body:
                self.press(0.0)
            self.restore(blank, [])
        self.stand()

    def wait_for(self) -> tuple[None, float]:
        return None, 1.0 if self._paused else self._due - time.monotonic()

    def poll(self) -> Step | None:
        now = time.monotonic()
        if self._paused or now < self._due:
            return None
        reward, applied, flow = self._advance()
        if flow != CUT:
            self._due = max(self._due, now - _CATCH_UP_S) + self._period_s
            self._return += reward
            if self._stream.now[0]["over"]:
                self._episodes += 1
                self._return, self._last_return = 0.0, self._return
        return Step(
            self._stream.world.signals, reward, applied, flow, int(self._arrays["action"][0])
        )

    def act(self, action: int) -> None:
        self._arrays["action"][0] = action

    def press(self, value: float) -> None:
        if not self._body:
            raise UserError("this world takes no human reward. The arena and robots do.")
        if self._paused:
            raise UserError("there is nothing to reward: the world is paused.")
        senses.press(self._body, value)

    def stand(self) -> None:
        self._change(self._holds.get(PAUSED, ""))

    def remember_stop(self) -> None:
        pass

    def resume(self) -> None:
        self._change("")

    def status(self) -> dict[str, Any]:
        status = self._state()
        if self._episodes:
            status |= {"episodes": self._episodes, "last_return": self._last_return}
        if self._body:
            now = self._body.now[0]
            status |= {"bumps": int(now.bumps), "distance_m": float(now.distance_mm) / 1000}
        return status

    def close(self) -> None:
        pass

    def save(self) -> dict[str, bytes]:
        return {name: array.tobytes() for name, array in self._arrays.items() if self._compiled}

    def restore(self, saved: dict[str, bytes], actions: list[int]) -> None:
        sizes = {name: array.nbytes for name, array in self._arrays.items()}
        if sizes != {name: len(data) for name, data in saved.items()}:
            return
        for name, array in self._arrays.items():
            array[...] = np.frombuffer(saved[name], array.dtype).reshape(array.shape)
        for action in actions:
            self._advance()
            self.act(action)

    def _advance(self) -> tuple[float, int, int]:
        return advance(self._stream, int(self._arrays["action"][0]))

    def _state(self) -> dict[str, Any]:
        return {"state": "paused" if self._paused else "running", "reason": self._paused}

    def _change(self, paused: str) -> None:
        if bool(paused) != bool(self._paused):
            self._paused = paused
            text = f"paused: {paused}" if paused else "running: resumed"
            self.events.append({"kind": "state", "text": text, **self._state()})
