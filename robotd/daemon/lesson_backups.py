"""Saving a taught lesson before a person replaces it, by a change of mind or by driving."""

import math
import time
from collections.abc import Callable

from robotd.daemon.jobs import Job
from robotd.daemon.life import Life
from robotd.daemon.log.store import Store
from robotd.errors import UserError

_SPELL_GAP_S = 300.0  # without driving, after which more of it is a new spell


class LessonBackups:
    """`checkpoint` and `event` are the daemon's."""

    def __init__(
        self,
        life: Life,
        store: Store,
        checkpoint: Callable[[str | None], Job],
        event: Callable[..., None],
    ) -> None:
        self._store, self._checkpoint, self._event = store, checkpoint, event
        self.watch(life)

    def watch(self, life: Life) -> None:
        self._life, self._driven_at = life, -math.inf
        self._changes_of_mind, self._shown_s = life.agent.changes_of_mind, life.agent.shown_s

    def due(self) -> Job | None:
        """The backup that the last tick calls for, if any. Ask while the agent is between ticks."""
        agent, shown_s = self._life.agent, self._shown_s
        if agent.changes_of_mind > self._changes_of_mind:
            self._changes_of_mind = agent.changes_of_mind
            return self._tell(self._before_new_lesson(), "It follows a new lesson.")
        if agent.shown_s > shown_s:
            last_at, self._driven_at = self._driven_at, time.monotonic()
            self._shown_s = agent.shown_s
            if self._driven_at - last_at > _SPELL_GAP_S and (shown_s or agent.status()["presses"]):
                return self._tell(self._before_driving(), "Your driving changes its lesson.")
        return None

    def _tell(self, backup: Job, why: str) -> Job:
        try:
            name = yield from backup
            self._event("save", f"{why} The old one is saved as {name}.", name=name)
        except (OSError, UserError) as error:
            self._event("warning", f"{why} The old one was not saved: {error}")

    def _before_driving(self) -> Job:
        yield from self._checkpoint(name := self._store.backup_name("driving"))
        return name

    def _before_new_lesson(self) -> Job:
        def save(life: Life, name: str) -> None:
            earlier = life.as_marked()
            earlier.agent.restore_lesson()
            self._store.save(name, earlier.header(), earlier.agent.snapshot())

        yield from self._checkpoint(None)
        name = self._store.backup_name("new-lesson")
        yield self._store.worker.submit(save, self._life, name)
        return name
