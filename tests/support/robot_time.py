"""The daemon's end of a robot on an emulator's clock, so that no load changes what happens."""

import contextlib
import importlib
import itertools
import math
import select
import sys
import time
from concurrent.futures import Executor, Future
from types import SimpleNamespace
from unittest import mock

from robotd_sim.emulator import Emulator

_ON_THE_CLOCK = "robotd.daemon.", "robotd.robots.", "robotd_sim.emulator."
# Loaded first, with all that they import, so that their clocks are replaced too.
_ENTRIES = "daemon.requests", "daemon.startup", "robots.doctor", "robots.stop"


class _AtOnce(Executor):
    def submit(self, function, *arguments, **keys):
        future = Future()
        try:
            future.set_result(function(*arguments, **keys))
        except Exception as error:
            future.set_exception(error)
        return future


class RobotTime(contextlib.ExitStack):
    """Until it is closed, robotd's wall clock counts the frames of `emulator`, whose pace is 0.

    A wait steps the emulator. To robotd, the robot seems to run at `pace`. The wheel guard's
    process keeps true time, so unless there is to be a `real_guard`, this object stands in for it.
    """

    def __init__(self, emulator, pace=1, real_guard=False):
        super().__init__()
        for name in _ENTRIES:
            importlib.import_module(f"robotd.{name}")
        self._emulator, self._frame_s = emulator, emulator.physics.frame_s / pace
        self.enter_context(emulator.lock)  # its own thread would hear commands at chance moments
        self._guarded, self._tripped, self._owed_s, self._timeout_s = None, False, 0.0, math.inf
        clock = SimpleNamespace(**vars(time))
        readings = itertools.count()  # like a real clock, it never reads the same twice
        clock.monotonic = lambda: self.clock_s() + 1e-9 * next(readings)
        clock.sleep = self._sleep
        clock.time = lambda began=time.time(): began + self.clock_s()  # noqa: B008
        stand_ins = {"time": clock, "select": SimpleNamespace(select=self._select)}
        for name, module in list(sys.modules.items()):
            true_time = name.endswith(".terminal") or (real_guard and name.endswith(".guard"))
            if name.startswith(_ON_THE_CLOCK) and not true_time:
                for used in stand_ins.keys() & vars(module).keys():
                    self.enter_context(mock.patch.object(module, used, stand_ins[used]))
        for name in ("robotd.daemon.log.store", "robotd.daemon.startup"):
            self.enter_context(mock.patch(f"{name}.ThreadPoolExecutor", lambda _: _AtOnce()))
        if not real_guard:
            guard = SimpleNamespace(ready=True, overdue=False, hold=self._guard, beat=self._beat)
            guard.close = lambda: self._guard(None)
            self.enter_context(mock.patch("robotd.robots.link.Guard", lambda: guard))

    def clock_s(self):
        return self._emulator.frames * self._frame_s

    def wait(self, frames):
        for _ in range(int(frames)):
            self._emulator.step()

    def _sleep(self, seconds):
        frames, self._owed_s = divmod(self._owed_s + seconds, self._frame_s)
        self.wait(frames)

    def _select(self, readers, writers, errors, timeout_s):
        deadline = self.clock_s() + timeout_s
        while not any(ready := select.select(readers, writers, errors, 0)):
            if self.clock_s() >= deadline:
                break
            self.wait(1)
        return ready

    def _guard(self, descriptor, *commands):
        self._guarded = descriptor and (descriptor, *commands)

    def _beat(self, timeout_s):
        self._timeout_s = timeout_s
        in_time, self._tripped = not self._tripped, False
        return in_time


@contextlib.contextmanager
def in_robot_time(*arguments, pace=1, real_guard=False, **keys):
    """An emulator, with this process in its `RobotTime`."""
    with Emulator(*arguments, pace=0, **keys) as emulator, RobotTime(emulator, pace, real_guard):
        yield emulator
