"""Requests: checking them, limiting their rate, and carrying them out."""

import re
import time
from collections import Counter
from typing import Any

import msgpack

from robotd.client import Map
from robotd.daemon.daemon import Daemon, Job
from robotd.daemon.life import Life
from robotd.daemon.log.records import Note
from robotd.errors import UserError
from robotd.learn.spec import PRESS_DELAY_S
from robotd.robots.holds import MANUAL
from robotd.settings import suggest

MAX_BYTES = 4096
MAX_PER_SECOND = 200
MAX_REWARD = 10
DRIVE_S = 0.5

# Each command's one argument, if it has any.
COMMANDS = {
    "status": None,
    "reward": "value",
    "pause": None,
    "resume": None,
    "drive": "action",
    "behaviour": "name",
    "save": "name",
    "load": "name",
    "forget": None,
}


def parse(body: bytes) -> tuple[str, Any]:
    """The command and its argument."""
    if len(body) > MAX_BYTES:
        raise UserError(f"a request is at most {MAX_BYTES} bytes.")
    try:
        request = msgpack.unpackb(body)
    except ValueError:
        request = None
    if not isinstance(request, dict) or not isinstance(cmd := request.pop("cmd", None), str):
        raise UserError('a request is one msgpack map, such as {"cmd": "status"}.')
    if cmd not in COMMANDS:
        raise UserError(f"there is no command {cmd!r:.40}. {suggest(cmd[:40], COMMANDS)}")
    key = COMMANDS[cmd]
    argument = request.pop(key, None)
    if request:
        raise UserError(f"{cmd} takes {key or 'nothing'}, not {next(iter(request))!r:.40}.")
    if key == "value":
        if type(argument) not in (int, float) or not abs(argument) <= MAX_REWARD:
            raise UserError(
                f"reward needs a value: a finite number from -{MAX_REWARD} to {MAX_REWARD}."
            )
    elif key and (cmd, argument) != ("save", None) and not _is_name(argument):
        raise UserError(f"{cmd} needs its {key}: up to 60 letters, digits, spaces, dots, - or _.")
    return cmd, argument


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"\w[\w .-]{0,59}", name))


class Requests:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._second = 0
        self._taken: Counter[str] = Counter()

    def handle(self, frames: list[bytes], stale: bool = False) -> None:
        """Answer now, or start a job that answers when it is done.

        A `stale` request has waited for nobody knows how long, and may not move or change anything.
        """
        daemon = self._daemon
        try:
            cmd, argument = parse(frames[-1])
            if (
                stale
                and cmd not in ("status", "pause")
                and (cmd, argument) != ("behaviour", MANUAL)
            ):
                raise UserError(
                    "this request came while the daemon was not running. Send it again."
                )
            self._limit_rate(cmd)
            key = COMMANDS[cmd]
            arguments = {key: argument} if key else {}
            if cmd != "status":
                daemon.store.append(Note("request", {"cmd": cmd, "time": time.time(), **arguments}))
            outcome = getattr(self, f"_{cmd}")(**arguments)
            if isinstance(outcome, dict):
                daemon.sockets.reply(frames, {"ok": True, **outcome})
            else:
                daemon.start(self._answer(frames, outcome))
        except UserError as error:
            daemon.sockets.reply(frames, {"ok": False, "error": str(error)})

    def _limit_rate(self, cmd: str) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._taken = second, Counter()
        self._taken[cmd] += 1
        if self._taken[cmd] > MAX_PER_SECOND and cmd != "pause":
            raise UserError(
                f"too many {cmd} requests: the rate limit is {MAX_PER_SECOND} a second."
            )

    def _answer(self, frames: list[bytes], job: Job) -> Job:
        try:
            reply = {"ok": True, **(yield from job)}
        except UserError as error:
            reply = {"ok": False, "error": str(error)}
        except OSError as error:
            reply = {
                "ok": False,
                "error": f"the state folder failed, so nothing was done: {error}.",
            }
        self._daemon.sockets.reply(frames, reply)

    def _status(self) -> Map:
        return self._daemon.status()

    def _reward(self, value: float) -> Map:
        self._daemon.world.press(float(value))
        return {"credited_s": PRESS_DELAY_S}

    def _pause(self) -> Map:
        self._daemon.pause("by request")
        self._daemon.require_holds_saved()
        return {"state": self._daemon.world.status()["state"]}

    def _resume(self) -> Map:
        self._daemon.resume()
        return {"state": self._daemon.world.status()["state"]}

    def _drive(self, action: str) -> Map:
        daemon, actions = self._daemon, self._daemon.world.spec.actions
        if action not in actions:
            raise UserError(f"there is no action {action!r}. {suggest(action, actions)}")
        if (state := daemon.world.status()["state"]) != "running":
            raise UserError(f"cannot drive while the state is {state}. Try `robotd ctl resume`.")
        daemon.driven = actions.index(action), time.monotonic() + DRIVE_S
        return {"expires_s": DRIVE_S}

    def _behaviour(self, name: str) -> Map:
        self._daemon.set_behaviour(name)
        if name == MANUAL:
            self._daemon.require_holds_saved()
        return {"behaviour": name}

    def _save(self, name: str | None) -> Job:
        daemon, store = self._daemon, self._daemon.store
        backup = (yield store.worker.submit(store.set_aside, name)) if name else None
        yield from daemon.checkpoint(name)
        replaced = f" The state that had this name is saved as {backup}." if backup else ""
        daemon.event("save", f"Saved as {name}.{replaced}" if name else "Saved.", name=name)
        return {"name": name, "backup": backup}

    def _load(self, name: str) -> Job:
        daemon, store, now = self._daemon, self._daemon.store, self._daemon.life
        yield store.worker.submit(store.list_saved)
        if name not in store.saved:
            hint = suggest(name, store.saved) if store.saved else "Nothing is saved yet."
            raise UserError(f"there is no saved state {name!r}. {hint}")
        life = saved = yield store.worker.submit(Life.load, store.saved_path(name), now.settings)
        if not now.agent.fits(saved.agent) or saved.misfits:
            raise UserError(
                f"{name} is of another agent, robot or tick length, or of other code, so nothing "
                "was loaded. Start the daemon as it was when that was saved, and load it there."
            )
        lost: list[str] = []
        if saved.has_settings(now.settings, now.spec, now.seed):
            life.settings = now.settings
        else:  # wherever the saved state does not fit, the present agent carries on
            yield from daemon.checkpoint()
            life = yield store.worker.submit(now.as_marked)
            lost = yield store.worker.submit(life.inherit, saved)
        backup = yield from daemon.take_on(life, "load")
        misfit = f" Not carried over: {'; '.join(lost)}." if lost else ""
        daemon.event(
            "load", f"Loaded {name}.{misfit} The old state is saved as {backup}.", name=name
        )
        return {"backup": backup, "lost": lost}

    def _forget(self) -> Job:
        daemon, now = self._daemon, self._daemon.life
        blank = yield daemon.store.worker.submit(Life, now.settings, now.spec, now.seed)
        backup = yield from daemon.take_on(blank, "forget")
        daemon.event(
            "forget", f"Forgot everything. The old state is saved as {backup}.", name=backup
        )
        return {"backup": backup}
