"""Signals that other programs send, which follow the world's own in the table."""

import math
import time
from collections.abc import Mapping

import numpy as np

from robotd.body.signals import DERIVED
from robotd.errors import SettingsError, UserError, listed
from robotd.learn.spec import Signal, Spec, Step
from robotd.settings import suggest

STALE_S = 1.0


class Outside:
    def __init__(self, ranges: Mapping[str, tuple[float, float]]) -> None:
        self._signals = tuple(Signal(name, *bounds) for name, bounds in ranges.items())
        self._values = {signal.name: signal.low for signal in self._signals}
        self._sent_at = dict.fromkeys(ranges, -math.inf)

    def added_to(self, spec: Spec) -> Spec:
        for name in self._values.keys() & {*spec.signal_names, *spec.groups, *DERIVED}:
            raise SettingsError(f"signals.{name}: that name is taken. Choose another.")
        return spec._replace(signals=spec.signals + self._signals)

    def take(self, values: Mapping[str, float]) -> None:
        """Each is clipped to its range. Raises UserError, and takes none, if any is unknown."""
        for name in values.keys() - self._values.keys():
            hint = suggest(name, self._values) if self._values else "Declare it under [signals]."
            raise UserError(f"there is no outside signal {name!r:.40}. {hint}")
        for name, low, high, *_ in self._signals:
            self._values[name] = min(max(values.get(name, self._values[name]), low), high)
        self._sent_at.update(dict.fromkeys(values, time.monotonic()))

    def awaited(self) -> str:
        """Why the robot must stand, or else ""."""
        fresh_since = time.monotonic() - STALE_S
        late = [name for name, sent_at in self._sent_at.items() if sent_at < fresh_since]
        return f"no recent value of {listed(late, most=3)}" if late else ""

    def complete(self, step: Step) -> Step:
        if not self._values:
            return step
        return step._replace(signals=np.append(step.signals, [*self._values.values()]))
