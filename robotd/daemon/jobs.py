"""Slow work, such as saving, as jobs that the control thread moves on without ever waiting."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

# A generator that yields each future it waits for, and is sent its result.
Job = Generator[Future[Any], Any, Any]

_MOST_JOBS = 4


class Jobs:
    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        self._awaited: Future[Any] | None = None

    @property
    def idle(self) -> bool:
        return not self._jobs

    @property
    def full(self) -> bool:
        return len(self._jobs) >= _MOST_JOBS

    def add(self, job: Job) -> None:
        self._jobs.append(job)

    def work(self) -> bool:
        """Take the jobs, one after another, as far as they go at once. True if any is left."""
        while self._jobs and (self._awaited is None or self._awaited.done()):
            job, done, self._awaited = self._jobs[0], self._awaited, None
            try:
                if done and (error := done.exception()):
                    self._awaited = job.throw(error)
                else:
                    self._awaited = job.send(done and done.result())
            except StopIteration:
                self._jobs.popleft()
        return bool(self._jobs)
