"""What the daemon does with each tick, and between ticks. All of it runs on the control thread."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any

from robotd.client import Map
from robotd.daemon.life import Life
from robotd.daemon.live import LiveWorld, Simulated, Step
from robotd.daemon.log.records import Note, Tick
from robotd.daemon.log.store import Store
from robotd.daemon.sockets import Sockets
from robotd.errors import UserError
from robotd.learn.spec import CUT, PRESS_DELAY_S
from robotd.robots.holds import MANUAL, PAUSED, Holds

# Slow work, as a generator that yields each future it waits for and is sent its result.
Job = Generator[Future[Any], Any, Any]

_MAX_JOBS = 4
_NAMES_EVERY = 50
# Diverging this often within so many ticks means that going back does not help.
_ROLLBACKS, _ROLLBACK_TICKS = 3, 2000


class Daemon:
    def __init__(
        self,
        life: Life,
        world: LiveWorld,
        holds: Holds,
        store: Store,
        sockets: Sockets,
        about: Map,
        say: Callable[[str], object],
    ) -> None:
        """`about` has the world's settings, for the log, and `status` keys that never change."""
        self.life, self.world, self.store, self.sockets = life, world, store, sockets
        self.holds, self._about, self._say = holds, about, say
        self._holds_error: str | None = None
        self._changes_of_mind = life.agent.changes_of_mind
        self._unsaved: set[str] = set()  # the attributes that have been warned of
        self._header = life.header()
        self.steps = 0
        self.driven = 0, 0.0  # an action, and until when it overrides the agent
        self._cut = store.end is None
        self._jobs: deque[Job] = deque()
        self._awaited: Future[Any] | None = None
        self._timings: deque[tuple[float, float]] = deque(maxlen=1000)
        self._rollbacks = 0
        self._recent_rollbacks: deque[int] = deque(maxlen=_ROLLBACKS)
        self._disk_error: str | None = None
        self._status_due = self._logged_at = 0.0
        self._logged_steps = 0
        self.start(self._try_checkpoint())
        self._work()
        life.marked.wait()

    def tick(self, step: Step) -> None:
        life = self.life
        if self._cut:
            step, self._cut = step._replace(flow=CUT), False
        began, began_cpu = time.monotonic(), time.thread_time()
        chosen = life.tick(step)
        cpu_s = time.thread_time() - began_cpu
        ordered = self.driven[0] if began < self.driven[1] else chosen
        if life.rolled_back and not self._survives_rollback():
            ordered = step.applied
            self.pause("the learner keeps diverging: lower its step size, or load or forget")
        signals = step.signals.tolist()
        self.world.act(ordered)
        self._timings.append((began, time.monotonic() - began))
        self.steps += step.flow != CUT

        stamp = self.sockets.stamp("tick")
        inputs = signals, float(step.reward), int(step.applied), int(step.flow)
        outputs = chosen, ordered, *life.outputs()
        record = Tick(stamp["seq"], stamp["time"], life.ticks, *inputs, *outputs, int(step.asked))
        fields = record.fields(self._header)
        self.sockets.publish("tick", stamp | fields)
        self.store.append(record, cpu_s)
        if life.agent.set_names:
            self._publish_questions()
        if value := fields["sensors"].get("human_reward"):
            self.event("press", f"Reward {value:+g}.", value=value, credited_s=PRESS_DELAY_S)
        if life.agent.changes_of_mind > self._changes_of_mind:
            self._changes_of_mind = life.agent.changes_of_mind
            self._jobs.append(self._keep_old_lesson())

    def between_ticks(self) -> None:
        while self.world.events:
            event = self.world.events.pop(0)
            self.event(**event)
            self._status_due = 0.0
            if event["kind"] == "state":
                self.driven = 0, 0.0
            if event.get("save") and len(self._jobs) < _MAX_JOBS:
                self.start(self._try_checkpoint())
        if self.holds.unsaved and (not self._holds_error or time.monotonic() >= self._status_due):
            self._save_holds()
        if self.store.error != self._disk_error:
            self._disk_error = error = self.store.error
            failing = f"Cannot write in {self.store.folder}: {error}. Learning goes on, unsaved."
            self.event("warning", failing if error else "Writing to disk works again.")
        if not self._jobs and self.store.due():
            self.start(self._try_checkpoint())
        # A checkpoint starts by copying the agent, which the next tick would have to wait for.
        since_tick_s = time.monotonic() - self._timings[-1][0] if self._timings else 0.0
        if not 0.25 < since_tick_s / self.life.spec.tick_s < 1.5:
            self._work()
        if time.monotonic() >= self._status_due:
            self._publish_status()

    def status(self) -> Map:
        life, timings = self.life, self._timings
        took_ms = sorted(1000 * took_s for _, took_s in timings) or [0.0]
        span_s = time.monotonic() - timings[0][0] if timings else 1.0
        return {
            **life.agent.status(),
            **self.world.status(),
            **self._about["status"],
            "ticks": life.ticks,
            "tick_s": life.spec.tick_s,
            "actions": life.spec.actions,
            "behaviour": life.behaviour,
            "behaviours": life.agent.behaviours,
            "timing": {
                "p50_ms": took_ms[len(took_ms) // 2],
                "p99_ms": took_ms[len(took_ms) * 99 // 100],
                "max_ms": took_ms[-1],
                "rate_hz": len(timings) / span_s,
            },
            "holds": dict(self.holds),
            "saved": self.store.saved,
            "rollbacks": self._rollbacks,
            "disk_error": self.store.error,
        }

    def event(self, kind: str, text: str, **fields: object) -> None:
        message = self.sockets.stamp("event") | {"kind": kind, "text": text, **fields}
        self.sockets.publish("event", message)
        self.store.append(Note("event", message))
        if kind != "press":
            self._say(text)

    def pause(self, reason: str) -> None:
        self.holds[PAUSED], self.driven = reason, (0, 0.0)
        self.world.stand()
        self.world.remember_stop()

    def resume(self) -> None:
        self.holds.resume()
        if self.life.behaviour != MANUAL:  # an earlier agent's, which this one lacks
            self.holds.pop(MANUAL, None)
        self._recent_rollbacks.clear()
        self.world.resume()

    def set_behaviour(self, name: str) -> None:
        self.life.set_behaviour(name)
        if name != MANUAL:
            self.holds.pop(MANUAL, None)
        elif MANUAL not in self.holds:
            self.holds[MANUAL] = "it moves only when driven, until another behaviour is chosen"
            self.world.stand()
        self.event("behaviour", f"The behaviour is now {name}.", name=name)
        self._status_due = 0.0

    def require_holds_saved(self) -> None:
        """Raises UserError unless a restart would find every hold."""
        self._save_holds()
        if self._holds_error:
            raise UserError(self._holds_error)

    def take_on(self, life: Life, why: str) -> Job:
        """Swap the agent for another with the same settings. Returns the name of its backup."""
        yield self.store.worker.submit(life.mark)
        yield from self.checkpoint(backup := self.store.backup_name(why))
        life.keep_behaviour(self.life.behaviour)
        self.life, self._cut, self.store.end = life, True, None
        self._changes_of_mind = life.agent.changes_of_mind
        yield from self._try_checkpoint()
        return backup

    def checkpoint(self, name: str | None = None) -> Job:
        arrays = self.world.save() if isinstance(self.world, Simulated) else {}
        about = {"started": self.sockets.started, "world": self._about["world"]}
        written = self.store.begin(self.life, about | {"world_arrays": arrays}, name)
        # Each part of the log opens with a status, so that it can be read alone.
        self._status_due = self._logged_at = 0.0
        yield written

    def start(self, job: Job) -> None:
        if len(self._jobs) >= _MAX_JOBS:
            raise UserError("the daemon is busy saving. Try again in a moment.")
        self._jobs.append(job)

    def finish(self) -> None:
        """Complete every job, and leave no tail for the next start to replay."""
        self._jobs.append(self._try_checkpoint())
        while self._jobs:
            self._work()
            time.sleep(0.005)
        if error := self.store.error:
            self._say(f"The latest learning could not be saved: {error}.")

    def _try_checkpoint(self) -> Job:
        with contextlib.suppress(OSError):  # `store.error` tells of it
            yield from self.checkpoint()
        if names := sorted(set(self.life.agent.unsaved) - self._unsaved):
            self._unsaved.update(names)
            self.event(
                "warning",
                f"A restart will lose the agent's {', '.join(names)}, which robotd cannot save. "
                "Give its class an arrays() method that returns what it learns.",
            )

    def _keep_old_lesson(self) -> Job:
        def save(life: Life, name: str) -> None:
            earlier = life.as_marked()
            earlier.agent.restore_lesson()
            self.store.save(name, earlier.header(), earlier.agent.snapshot())

        with contextlib.suppress(OSError):  # `store.error` tells of it
            yield from self.checkpoint()
            name = self.store.backup_name("new-lesson")
            yield self.store.worker.submit(save, self.life, name)
            self.event(
                "save", f"It follows a new lesson. The old one is saved as {name}.", name=name
            )

    def _save_holds(self) -> None:
        try:
            self.holds.save()
            self._holds_error = None
        except OSError as error:
            if not self._holds_error:
                self._holds_error = (
                    f"the hold could not be saved in {self.store.folder} ({error.strerror}), so "
                    "it may not outlast a restart. The robot is paused: mend the disk."
                )
                # A pause is also marked on the robot's port, which needs no disk.
                self.pause(self.holds.get(PAUSED, "a hold could not be saved"))
                self.event("warning", f"Warning: {self._holds_error}")

    def _work(self) -> None:
        """Take the jobs, one after another, as far as they go without waiting."""
        while self._jobs and (self._awaited is None or self._awaited.done()):
            job, done, self._awaited = self._jobs[0], self._awaited, None
            try:
                if done and (error := done.exception()):
                    self._awaited = job.throw(error)
                else:
                    self._awaited = job.send(done and done.result())
            except StopIteration:
                self._jobs.popleft()

    def _survives_rollback(self) -> bool:
        self._rollbacks += 1
        self.event("rollback", "The learner diverged, and went back to its last checkpoint.")
        recent = self._recent_rollbacks
        recent.append(self.steps)
        in_vain = len(recent) == _ROLLBACKS and self.steps - recent[0] < _ROLLBACK_TICKS
        return self.life.agent.healthy() and not in_vain

    def _publish_questions(self) -> None:
        agent = self.life.agent
        message = self.sockets.stamp("questions")
        message["ticks"] = self.life.ticks
        message["predictions"] = agent.state.predictions[len(agent.prediction_names) :]
        if message["seq"] % _NAMES_EVERY == 0:
            message["names"] = agent.set_names
        self.sockets.publish("questions", message)

    def _publish_status(self) -> None:
        now = time.monotonic()
        self._status_due = now + 1.0
        message = self.sockets.stamp("status") | self.status()
        self.sockets.publish("status", message)
        if now - self._logged_at > 60 or self.steps - self._logged_steps >= 50:
            self._logged_at, self._logged_steps = now, self.steps
            self.store.append(Note("status", message))
