"""Telling the world: each tick, event and status goes to the subscribers and to the log."""

import time
from collections.abc import Callable

from robotd.agent.task.part import episode_text
from robotd.client import Map
from robotd.daemon.life import Life
from robotd.daemon.log.records import Header, Note, Tick
from robotd.daemon.log.store import Store
from robotd.daemon.sockets import Sockets
from robotd.learn.spec import PRESS_DELAY_S, Action, Step

_STATUS_EVERY_S = 1.0
_LOG_STATUS_EVERY_S, _LOG_STATUS_EVERY_STEPS = 60.0, 50  # whichever comes first
_UNSAID = ("press", "episode", "abandon")  # events too frequent for the terminal


class Publisher:
    def __init__(
        self, sockets: Sockets, store: Store, header: Header, say: Callable[[str], object]
    ) -> None:
        self._sockets, self._store, self.header, self.say = sockets, store, header, say
        self.on_record: Callable[[Tick | Note], object] = lambda record: None  # ticks and events
        self._warned: set[str] = set()
        self._status_at = self._logged_at = 0.0
        self._logged_steps = 0

    def event(self, kind: str, text: str, **fields: object) -> None:
        message = self._sockets.stamp("event") | {"kind": kind, "text": text, **fields}
        self._sockets.publish("event", message)
        self._store.append(record := Note("event", message))
        self.on_record(record)
        if kind not in _UNSAID:
            self.say(text)

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.event("warning", text)

    def tick(self, life: Life, step: Step, chosen: Action, ordered: Action, took_s: float) -> None:
        """The tick that `life` has just lived, and the events that it held."""
        stamp = self._sockets.stamp("tick")
        predictions, values = life.answers()
        outcome = life.agent.outcome()
        record = Tick(
            seq=stamp["seq"],
            time=stamp["time"],
            ticks=life.ticks,
            signals=step.signals.tolist(),
            reward=float(step.reward),
            applied=step.applied,
            flow=int(step.flow),
            chosen=chosen,
            ordered=ordered,
            predictions=predictions,
            values=values,
            asked=step.asked,
            waited_s=step.waited_s,
            task_reward=outcome.reward if outcome else None,
            resetting=bool(outcome and outcome.in_reset),
            faulted=bool(life.agent.fault()),
            driven=step.driven,
        )
        fields = record.fields(self.header)
        self._sockets.publish("tick", stamp | fields)
        self._store.append(record, took_s)
        self.on_record(record)
        if life.agent.set_names:
            message = self._sockets.stamp("questions")
            self._sockets.publish("questions", message | life.questions_message(message["seq"]))
        if value := fields["sensors"].get("human_reward"):
            self.event("press", f"Reward {value:+g}.", value=value, credited_s=PRESS_DELAY_S)
        if outcome and outcome.episode:
            self.event("episode", episode_text(outcome.episode), **outcome.episode)

    @property
    def status_is_due(self) -> bool:
        return time.monotonic() >= self._status_at

    def hasten_status(self, logged: bool = False) -> None:
        """Make the next one due at once, and with `logged` have it go to the log too."""
        self._status_at = 0.0
        if logged:
            self._logged_at = 0.0

    def status(self, status: Map, steps: int) -> None:
        now = time.monotonic()
        self._status_at = now + _STATUS_EVERY_S
        message = self._sockets.stamp("status") | status
        self._sockets.publish("status", message)
        stepped = steps - self._logged_steps >= _LOG_STATUS_EVERY_STEPS
        if stepped or now - self._logged_at > _LOG_STATUS_EVERY_S:
            self._logged_at, self._logged_steps = now, steps
            self._store.append(Note("status", message))
