"""Outputs other than wheels: their limits, and their place in a robot's actions and signals.

The body knows only of wheels. This stands between it and the agent, whose actions are the wheels'
speeds, if there are wheels, and then a value for each of the other outputs.
"""

import math
import time
from collections.abc import Sequence

import numpy as np

from robotd.body.description import WHEELLESS, WHEELS, Description, sensor_names
from robotd.body.signals import PRESSES, STOP
from robotd.learn.arrays import Floats
from robotd.learn.spec import Action, Signal, Spec

_BURST_S = 0.05  # frames may come this much early, and still move an output in full


class Outputs:
    def __init__(self, robot: Description, wheeled: Spec, by_wall_clock: bool) -> None:
        """`wheeled` is the body's spec. Only an emulator may outrun the wall clock."""
        self._outputs, self._wheeled = robot.other_outputs, wheeled
        self._wheels = len(WHEELS) * robot.has_wheels
        self.values = self._targets = self._rests = tuple(each.rest for each in self._outputs)
        self._frame_s, self._by_wall_clock = 1 / robot.frame_hz, by_wall_clock
        self._allowed_s = self._saved_s = 0.0
        self._counted_at = time.monotonic()

        kept = {*wheeled.signal_names} if self._wheels else {*PRESSES, *sensor_names(wheeled)}
        self._kept = [i for i, name in enumerate(wheeled.signal_names) if name in kept]
        ranges = [Signal(*each[:3]) for each in self._outputs]
        in_force = (each._replace(name=f"{each.name}.sent") for each in ranges)
        spec = wheeled._replace(
            signals=(*(wheeled.signals[place] for place in self._kept), *in_force),
            outputs=(*wheeled.outputs[: self._wheels], *ranges),
            vectors=tuple((*wheels, *self._rests) for wheels in wheeled.vectors),
        )
        alone = spec._replace(actions=("stop",), vectors=(self._rests,), constants=WHEELLESS)
        self.spec = spec if self._wheels else alone
        self.stop = self.spec.stop

    @property
    def at_rest(self) -> bool:
        return self.values == self._rests

    def aim(self, action: Action) -> Action:
        """Head for the action's values, and return what it asks of the wheels."""
        wanted = action[self._wheels :] if isinstance(action, list) else self._rests
        self._targets = tuple(
            min(max(value, low), high) if math.isfinite(value) else rest
            for value, (_, low, high, _, rest) in zip(wanted, self._outputs, strict=True)
        )
        if not self._wheels:
            return STOP
        return action[: self._wheels] if isinstance(action, list) else action

    def asks_of_wheels(self, action: Action) -> Sequence[float]:
        return self.spec.vector(action)[: self._wheels]

    def allow_frame(self) -> None:
        """A frame has come, so the next `move` may go one frame's way."""
        self._allowed_s = self._frame_s
        if self._by_wall_clock:
            then, self._counted_at = self._counted_at, time.monotonic()
            saved_s = min(self._saved_s + self._counted_at - then, self._frame_s + _BURST_S)
            self._allowed_s = min(self._frame_s, saved_s)
            self._saved_s = saved_s - self._allowed_s

    def move(self) -> None:
        steps = (each.rate_per_s * self._allowed_s for each in self._outputs)
        self.values = tuple(
            min(max(target, value - step), value + step)
            for value, target, step in zip(self.values, self._targets, steps, strict=True)
        )
        self._allowed_s = 0.0

    def put_at_rest(self) -> None:
        """The board has been sent the rest values, or has timed out."""
        self.values, self._allowed_s = self._rests, 0.0

    def applied(self, asked: Action, of_wheels: Action) -> Action:
        """What became of `asked`, at the end of its tick."""
        if self._outputs and (isinstance(asked, list) or isinstance(of_wheels, list)):
            return [*self._wheeled.vector(of_wheels)[: self._wheels], *self.values]
        return of_wheels if self._wheels else self.stop

    def signals(self, of_body: Floats) -> Floats:
        return np.append(of_body[self._kept], self.values) if self._outputs else of_body.copy()
