"""Saving a taught lesson before a person replaces it, by a change of mind or by driving."""

import math
import time
from collections.abc import Callable

from robotd.daemon.jobs import Job
from robotd.daemon.life import Life
from robotd.daemon.log.store import Store
from robotd.errors import UserError

# Driving that follows so long a break is a new takeover, or a new spell of takeovers.
_TAKEOVER_GAP_S, _SPELL_GAP_S = 1.0, 300.0
_LEAST_SHOWN_S = 20.0  # of driving, between two backups in one spell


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
        self._spell_from_s = self._next_backup_s = 0.0  # values of `shown_s`
        self._changes_of_mind, self._shown_s = life.agent.changes_of_mind, life.agent.shown_s

    def due(self) -> Job | None:
        """The backup that the last tick calls for, if any. Ask while the agent is between ticks."""
        agent = self._life.agent
        if agent.changes_of_mind > self._changes_of_mind:
            self._changes_of_mind = agent.changes_of_mind
            return self._tell(self._before_new_lesson(), "A new lesson.")
        before_s, self._shown_s = self._shown_s, agent.shown_s
        if self._shown_s > before_s and self._takeover_needs_backup(before_s):
            return self._tell(self._before_driving(), "You drive.")
        return None

    def _takeover_needs_backup(self, shown_s: float) -> bool:
        """A spell's first takeover needs one, and so does the next whenever the spell's driving
        has doubled. `shown_s` is all the driving before this tick."""
        last_at, self._driven_at = self._driven_at, time.monotonic()
        if self._driven_at - last_at > _SPELL_GAP_S:
            self._spell_from_s = shown_s
        elif self._driven_at - last_at < _TAKEOVER_GAP_S or shown_s < self._next_backup_s:
            return False
        self._next_backup_s = shown_s + max(shown_s - self._spell_from_s, _LEAST_SHOWN_S)
        return bool(shown_s or self._life.agent.status()["presses"])

    def _tell(self, backup: Job, why: str) -> Job:
        try:
            name = yield from backup
            self._event("save", f"{why} The old lesson is {name}.", name=name)
        except (OSError, UserError) as error:
            self._event("warning", f"{why} The old lesson was not saved: {error}")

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
