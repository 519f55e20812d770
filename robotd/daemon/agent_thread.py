"""The thread on which the agent ticks, so that frames never wait for it."""

import contextlib
import queue
import threading
import time
from typing import NamedTuple

from robotd.daemon.life import Life
from robotd.learn.spec import Action, Step


class Ticked(NamedTuple):
    """Half a tick. The second half, which learns, has no step."""

    step: Step | None
    chosen: Action
    began: float  # when the step was handed over
    took_s: float  # of the agent's own time


_Half = tuple[Life, Step | None, float]


class AgentThread:
    """One half of a tick at a time. While it is `busy`, no other thread may touch the agent."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._steps: queue.SimpleQueue[_Half | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[Ticked | BaseException] = queue.SimpleQueue()
        # An agent that hangs must not keep the process alive.
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def busy(self) -> bool:
        return self._began is not None

    @property
    def busy_s(self) -> float:
        return 0.0 if self._began is None else time.monotonic() - self._began

    def begin(self, life: Life, step: Step | None) -> None:
        """Act on `step`, or with none, learn."""
        self._began = time.monotonic()
        self._steps.put((life, step, self._began))

    def result(self, patience_s: float | None) -> Ticked | None:
        """The half that is under way, if it is done in time. Raises whatever the agent raised."""
        if not self.busy:
            return None
        with contextlib.suppress(queue.Empty):
            result = self._results.get(timeout=patience_s)
            self._began = None
            if isinstance(result, BaseException):
                raise result
            return result
        return None

    def close(self) -> None:
        self._steps.put(None)

    def _run(self) -> None:
        for life, step, began in iter(self._steps.get, None):
            try:
                life.marked.wait()
                started = time.monotonic()
                chosen: Action = 0
                if step:
                    chosen = life.act(step)
                else:
                    life.agent.learn()
                self._results.put(Ticked(step, chosen, began, time.monotonic() - started))
            except BaseException as error:
                self._results.put(error)
