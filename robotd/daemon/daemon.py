"""What the daemon does with each tick, and between ticks. All of it runs on the control thread."""

import contextlib
import math
import time
from collections.abc import Callable

from robotd.client import Map
from robotd.daemon.agent_thread import AgentThread, Ticked
from robotd.daemon.jobs import Job, Jobs
from robotd.daemon.lesson_backups import LessonBackups
from robotd.daemon.life import Life
from robotd.daemon.live import LiveWorld, Simulated
from robotd.daemon.log.store import Store
from robotd.daemon.outside import Outside
from robotd.daemon.override import Override
from robotd.daemon.publisher import Publisher
from robotd.daemon.rollbacks import Rollbacks
from robotd.daemon.sockets import Sockets
from robotd.daemon.timing import Timing
from robotd.errors import UserError
from robotd.learn.spec import CUT, Action, Step, TaskFault
from robotd.robots.holds import CRASH_WINDOW_S, MANUAL, PAUSED, Holds

# Nearly every tick is done within this, which is all that a frame may be kept waiting.
PATIENCE_S = 0.002
_LAST_TICK_S = 1.0  # the wait, at exit, for a tick that is under way
_SLOW_TICK_S = 5.0
_JOB_POLL_S = 0.005  # at exit
# Between these many tick lengths after the last tick, the next is too near to start a checkpoint,
# whose copying of the agent it would have to wait for. Any later, and the robot is standing.
_NEXT_TICK_NEAR = (0.25, 1.5)


class Daemon:
    """A subclass that takes its actions from elsewhere, as `remote.py` does, may override
    `is_between_ticks`, `answer`, `order` and `hold_for`."""

    def __init__(
        self,
        life: Life,
        world: LiveWorld,
        holds: Holds,
        outside: Outside,
        store: Store,
        sockets: Sockets,
        about: Map,
        say: Callable[[str], object],
    ) -> None:
        """`about` has the world's settings, for the log, and `status` keys that never change."""
        self.life, self.world, self.store, self.sockets = life, world, store, sockets
        self.holds, self.outside, self._about = holds, outside, about
        self.publisher = Publisher(sockets, store, life.header(), say)
        self.event = self.publisher.event
        self.agent_thread, self.jobs = AgentThread(), Jobs()
        self.steps = 0
        # The agent hears of a change in either once it is between ticks.
        self.behaviour, self.frozen = life.behaviour, life.agent.frozen
        self._behaviour_untold = False
        self.override = Override()
        self.abandoning = False  # the episode under way is to be dropped, once between ticks
        self.refusals: dict[str, str] = {}  # why each of these requests is not taken
        self.descriptors: list[int] = []  # that wake the loop, besides the world's
        self._agent_status = life.agent.status()
        self.cut_next = store.end is None  # the agent is to be told that the next step is a cut
        self._next: Step | None = None  # it waits for the last tick's learning
        self._timing, self._rollbacks = Timing(), Rollbacks()
        self._backups = LessonBackups(life, store, self.checkpoint, self.event)
        self._awaited = ""
        self._holds_error: str | None = None
        self._disk_error: str | None = None
        self._stable_at = time.monotonic() + CRASH_WINDOW_S
        self._await_signals()
        self.jobs.add(self._try_checkpoint())
        self.jobs.work()
        life.marked.wait()

    def tick(self, step: Step, patience_s: float | None = PATIENCE_S) -> None:
        """Hand `step` to the agent. If it takes longer than `patience_s`, it is answered later."""
        driven = step.flow != CUT and (step.driven or self.override.driven)
        self._next = self.outside.complete(step._replace(driven=driven))
        if self._collect(patience_s):
            self._work()  # steps come as fast as it learns, so there is no better moment
        self._begin(patience_s)

    def between_ticks(self) -> None:
        self._await_signals()
        self._collect(0)
        # A hold is saved before it is announced, so that whoever hears of it can rely on it.
        if self.holds.unsaved and (not self._holds_error or self.publisher.status_is_due):
            self._save_holds()
        while self.world.events:
            event = self.world.events.pop(0)
            self.event(**event)
            self.publisher.hasten_status()
            if event["kind"] == "state":
                self.override.release()
            if event.get("save") and not self.jobs.full:
                self.jobs.add(self._try_checkpoint())
        if time.monotonic() > self._stable_at:
            self._stable_at = math.inf
            self.holds.forget_crashes()
        if self.store.error != self._disk_error:
            self._disk_error = error = self.store.error
            failing = f"Cannot write in {self.store.folder}: {error}. Learning goes on, unsaved."
            self.event("warning", failing if error else "Writing to disk works again.")
        if self.is_between_ticks:
            self._tell_agent(wait=False)
            self._work()
            self._begin(0)
        elif self.agent_thread.busy_s > _SLOW_TICK_S:
            self.publisher.warn_once(f"The agent is taking over {_SLOW_TICK_S:g} s for a tick.")
        if self.publisher.status_is_due:
            self.publisher.status(self.status(), self.steps)

    def status(self) -> Map:
        life = self.life
        if not self.agent_thread.busy:
            self._agent_status = life.agent.status()
        return {
            **self._agent_status,
            **self.world.status(),
            **self._about["status"],
            "ticks": life.ticks,
            "tick_s": life.spec.tick_s,
            "actions": life.spec.actions,
            "vectors": life.spec.vectors,
            "outputs": {output.name: output[1:3] for output in life.spec.outputs},
            "behaviour": self.behaviour,
            "behaviours": life.agent.behaviours,
            "frozen": self.frozen,
            "timing": self._timing.status(),
            "holds": dict(self.holds),
            "saved": self.store.saved,
            "rollbacks": self._rollbacks.count,
            "disk_error": self.store.error,
        }

    @property
    def frozen_text(self) -> str:
        way_out = "" if "thaw" in self.refusals else ", until `robotd ctl thaw`"
        return f"Frozen: it neither learns nor explores{way_out}."

    def pause(self, reason: str) -> None:
        self.holds[PAUSED] = reason
        self.override.release()
        self.world.obey_holds()
        self.world.remember_stop()

    def resume(self) -> None:
        self.holds.resume()
        if self.behaviour != MANUAL:  # an earlier agent's, which this one lacks
            self.holds.pop(MANUAL, None)
        self._rollbacks.forgive()
        self.world.resume()
        self._save_holds()

    def set_behaviour(self, name: str) -> None:
        self.life.check_behaviour(name)
        self.behaviour, was_manual = name, MANUAL in self.holds
        if name == MANUAL:
            self.holds[MANUAL] = "it moves only when driven, until another behaviour is chosen"
        else:
            self.holds.pop(MANUAL, None)
        begins, ends = name == MANUAL and not was_manual, was_manual and name != MANUAL
        if begins or (ends and not self.holds):
            self.world.obey_holds()
        self._behaviour_untold = True
        self._tell_agent(wait=False)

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
        life.freeze(self.life.agent.frozen)
        self.life, self.cut_next, self.store.end = life, True, None
        self.publisher.header = life.header()
        self._backups.watch(life)
        yield from self._try_checkpoint()
        return backup

    def checkpoint(self, name: str | None = None) -> Job:
        arrays = self.world.save() if isinstance(self.world, Simulated) else {}
        about = {"started": self.sockets.started, "world": self._about["world"]}
        written = self.store.begin(self.life, about | {"world_arrays": arrays}, name)
        # Each part of the log opens with a status, so that it can be read alone.
        self.publisher.hasten_status(logged=True)
        yield written

    def finish(self) -> None:
        """Complete every job, and leave no tail for the next start to replay."""
        while self._collect(_LAST_TICK_S, act=False):
            pass
        self.event("exit", f"Stopped at tick {self.life.ticks}.")
        if self.agent_thread.busy:
            return  # the agent hangs, and the log has every tick before this one
        self._tell_agent(wait=True)
        self.jobs.add(self._try_checkpoint())
        while self.jobs.work():
            time.sleep(_JOB_POLL_S)
        if error := self.store.error:
            self.publisher.say(f"The latest learning could not be saved: {error}.")

    @property
    def is_between_ticks(self) -> bool:
        """Whether the agent is idle, and the log has all that it has lived."""
        return not self.agent_thread.busy

    def order(self, chosen: Action) -> Action:
        """The next tick's action, given the agent's."""
        manual = self.behaviour == MANUAL  # which the agent may not have heard of yet
        return self.override.order(self.life.spec.stop if manual else chosen)

    def answer(self, step: Step, ticked: Ticked, act: bool) -> None:
        """Log and publish the tick that the agent has made of `step`. With `act`, obey it too."""
        life, (_, chosen, began, took_s) = self.life, ticked
        ordered = self.order(chosen)
        if life.rolled_back:
            self._rollbacks.add(self.steps)
            self.event("rollback", "The learner diverged, and went back to its last checkpoint.")
        if life.rolled_back and (self._rollbacks.in_vain or not life.agent.healthy()):
            ordered = step.applied
            self.pause("the learner keeps diverging: lower its step size, or load or forget")
        if fault := life.agent.fault():
            ordered = chosen
            self.hold_for(fault)
        if act:
            self.world.act(ordered)
        self._timing.acted(began, step.waited_s > 0)
        self.steps += step.flow != CUT
        self.publisher.tick(life, step, chosen, ordered, took_s)
        if backup := self._backups.due():
            self.jobs.add(backup)
        if life.agent.learns_later:
            self.agent_thread.begin(life, None)

    def hold_for(self, fault: TaskFault) -> None:
        self.pause(str(fault))

    def _begin(self, patience_s: float | None) -> None:
        if self._next is None or self.agent_thread.busy:
            return
        self._tell_agent(wait=True)
        step = self._next._replace(flow=CUT) if self.cut_next else self._next
        self._next, self.cut_next = None, False
        self.agent_thread.begin(self.life, step)
        self._collect(patience_s)

    def _collect(self, patience_s: float | None, act: bool = True) -> bool:
        """Take the half of a tick that is under way, if it is done in time."""
        if not (ticked := self.agent_thread.result(patience_s)):
            return False
        if ticked.step:
            self.answer(ticked.step, ticked, act)
        else:
            self._timing.learned(ticked.took_s)
            self.store.unsaved_s += ticked.took_s
            self._agent_status = self.life.agent.status()  # it may seldom be idle otherwise
        return True

    def _await_signals(self) -> None:
        if (awaited := self.outside.awaited()) != self._awaited:
            self._awaited = awaited
            self.world.wait(awaited)

    def _tell_agent(self, wait: bool) -> None:
        """Pass on any new behaviour, freeze, thaw or dropped episode.

        That is done only between ticks, so that the log has each just where the agent had it.
        Without `wait`, it is also put off while a checkpoint is copying the agent.
        """
        free = self.is_between_ticks and (wait or self.life.marked.is_set())
        if self._behaviour_untold and free and (name := self.behaviour):
            self._behaviour_untold = False
            self.publisher.hasten_status()
            self.life.set_behaviour(name)
            self.event("behaviour", f"The behaviour is now {name}.", name=name)
        if free and self.frozen != self.life.agent.frozen:
            self.life.freeze(self.frozen)
            self.cut_next |= not self.frozen
            self.publisher.hasten_status()
            text = self.frozen_text if self.frozen else "It learns again."
            self.event("freeze" if self.frozen else "thaw", text)
        if free and self.abandoning:
            self.abandoning, self.cut_next = False, True
            if self.life.abandon_episode():
                self.event("abandon", "The episode under way is dropped.")

    def _work(self) -> None:
        if self.jobs.idle and self.store.due():
            self.jobs.add(self._try_checkpoint())
        soon, overdue = _NEXT_TICK_NEAR
        if not soon < self._timing.rested_s / self.life.spec.tick_s < overdue:
            self.jobs.work()

    def _try_checkpoint(self) -> Job:
        with contextlib.suppress(OSError):  # `store.error` tells of it
            yield from self.checkpoint()
        if names := self.life.agent.unsaved:
            self.publisher.warn_once(
                f"A restart will lose the agent's {', '.join(names)}, which robotd cannot save. "
                "Give its class an arrays() method that returns what it learns."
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
