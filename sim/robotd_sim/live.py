"""A simulated world for the daemon, stepped by the clock."""

import time
from typing import Any

import numpy as np

from robotd.body import frames
from robotd.errors import SettingsError, UserError
from robotd.learn.arrays import named_arrays
from robotd.learn.jit import fixed_to, kernel
from robotd.learn.spec import APPLIED, ASKED, CUT, NEXT, VECTOR, Action, Step
from robotd.robots.holds import PAUSED, Holds
from robotd_sim.worlds.stream import advance, asked_for, new_stream
from robotd_sim.worlds.world import WorldSettings, steps

_CATCH_UP_S = 0.05
_compiled_advance = kernel(advance)


class PacedWorld:
    """`pace` is in times real time, and 0 is flat out. This world waits, so a pause is no cut."""

    def __init__(self, settings: WorldSettings, seed: int, pace: float, holds: Holds) -> None:
        world = settings.build(seed)
        task, teacher = getattr(settings, "task", None), getattr(settings, "teacher", None)
        if task and task.reset and teacher and teacher.lessons and teacher.by != "pressing":
            raise SettingsError(
                "in the daemon, the scripted teacher would drive through a task's resets. "
                "Run it with `robotd sim`."
            )
        self.spec = world.spec
        self.events: list[dict[str, Any]] = []
        self._stream = new_stream(world)
        self._body = getattr(world.state, "body", None)
        self._arrays = named_arrays(self._stream) | {"action": np.zeros(1, np.int64)}
        self._period_s = self.spec.tick_s / pace if pace else 0.0
        self._due = 0.0
        self._holds, self._awaited, self._awaits_action = holds, "", False
        self._state = {"state": "running", "reason": ""}
        self._episodes = 0
        self._return, self._last_return = 0.0, 0.0
        # A world written in Python has state that no array holds, and nothing to compile.
        self._compiled = steps.compiled_for(world.state)
        self._step = fixed_to(_compiled_advance, self._stream, 0) if self._compiled else advance
        if self._body:
            blank = self.save()
            self.press(0.0)  # so that it is compiled now
            self.restore(blank, [])
        self.obey_holds()

    def wait_for(self) -> tuple[None, float]:
        return None, 1.0 if self._stands else self._due - time.monotonic()

    def poll(self) -> Step | None:
        now = time.monotonic()
        if self._stands or self._awaits_action or now < self._due:
            return None
        reward, applied, flow = self._advance()
        if flow != CUT:
            self._due = max(self._due, now - _CATCH_UP_S) + self._period_s
            self._return += reward
            if self._stream.now[0]["over"]:
                self._episodes += 1
                self._return, self._last_return = 0.0, self._return
        self._awaits_action, signals = True, self._stream.world.signals.copy()
        action = int(self._arrays["action"][0])
        index, driven = asked_for(self._stream, action, applied)
        asked = self._action(int(index), ASKED)
        return Step(signals, reward, self._action(applied, APPLIED), flow, asked, driven=driven)

    def act(self, action: Action) -> None:
        self._awaits_action = False
        self._arrays["action"][0] = VECTOR if isinstance(action, list) else action
        if isinstance(action, list):
            self._stream.outputs[NEXT] = action

    def press(self, value: float) -> None:
        if not self._body:
            raise UserError("this world takes no human reward. The arena and robots do.")
        if self._stands:
            raise UserError(f"there is nothing to reward: the world is {self._state['state']}.")
        frames.press(self._body, value)

    def obey_holds(self) -> None:
        paused = self._holds.get(PAUSED)
        name = "paused" if paused else "waiting" if self._awaited else "running"
        if (state := {"state": name, "reason": paused or self._awaited}) != self._state:
            self._state, text = state, f"{name}: {state['reason'] or 'resumed'}"
            self.events.append({"kind": "state", "text": text, **state})

    def wait(self, reason: str) -> None:
        self._awaited = reason
        self.obey_holds()

    def remember_stop(self) -> None:
        pass

    def resume(self) -> None:
        self.obey_holds()

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = dict(self._state)
        if self._episodes:
            status |= {"episodes": self._episodes, "last_return": self._last_return}
        if self._body:
            now = self._body.totals[0]
            status |= {"bumps": int(now.bumps), "distance_m": float(now.distance_mm) / 1000}
        return status

    def close(self) -> None:
        pass

    def save(self) -> dict[str, bytes]:
        return {name: array.tobytes() for name, array in self._arrays.items() if self._compiled}

    def restore(self, saved: dict[str, bytes], actions: list[Action]) -> None:
        sizes = {name: array.nbytes for name, array in self._arrays.items()}
        if sizes != {name: len(data) for name, data in saved.items()}:
            return
        for name, array in self._arrays.items():
            array[...] = np.frombuffer(saved[name], array.dtype).reshape(array.shape)
        for action in actions:
            self._advance()
            self.act(action)

    def _advance(self) -> tuple[float, int, int]:
        return self._step(self._stream, int(self._arrays["action"][0]))

    def _action(self, index: int, row: int) -> Action:
        is_vector = index == VECTOR or not self.spec.actions
        return self._stream.outputs[row].tolist() if is_vector else index

    @property
    def _stands(self) -> bool:
        return self._state["state"] != "running"
