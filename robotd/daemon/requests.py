"""Requests: checking them, limiting their rate, and carrying them out."""

import re
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgpack

from robotd.client import Map
from robotd.daemon.daemon import Daemon
from robotd.daemon.jobs import Job
from robotd.daemon.life import Life
from robotd.daemon.log.records import Note
from robotd.daemon.outside import STALE_S
from robotd.daemon.override import DRIVE_S
from robotd.errors import UserError
from robotd.learn.spec import PRESS_DELAY_S, Action
from robotd.robots.holds import MANUAL
from robotd.settings import suggest

MAX_BYTES = 4096
MAX_PER_SECOND = 200
MAX_REWARD = 10

# The keys that each command may have. It takes one of them.
COMMANDS = {
    "status": (),
    "reward": ("value",),
    "pause": (),
    "resume": (),
    "drive": ("action", "wheels"),
    "release": (),
    "signal": ("values",),
    "behaviour": ("name",),
    "freeze": (),
    "thaw": (),
    "save": ("name",),
    "load": ("name",),
    "forget": (),
}
_LARGEST_NUMBER = 1e12


def parse(body: bytes) -> tuple[str, Map]:
    """The command and its arguments."""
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
    keys = COMMANDS[cmd]
    key = next((key for key in keys if key in request), keys[0] if keys else None)
    argument = request.pop(key, None)
    if request:
        taken = " or ".join(keys) or "nothing"
        raise UserError(f"{cmd} takes {taken}, not {next(iter(request))!r:.40}.")
    if key and (cmd, argument) != ("save", None):
        is_right, right = _ARGUMENTS.get(key, _ARGUMENTS["name"])
        if not is_right(argument):
            raise UserError(f"{cmd} needs its {key}: {right}.")
    return cmd, {key: argument} if key else {}


def _is_number(value: Any, largest: float = _LARGEST_NUMBER) -> bool:
    return type(value) in (int, float) and abs(value) <= largest


# The test of each argument, and what passes it in words. An action is tested as a name is.
_ARGUMENTS: dict[str, tuple[Callable[[Any], object], str]] = {
    "name": (
        lambda name: isinstance(name, str) and re.fullmatch(r"\w[\w .-]{0,59}", name),
        "up to 60 letters, digits, spaces, dots, - or _",
    ),
    "value": (
        lambda value: _is_number(value, MAX_REWARD),
        f"a finite number from -{MAX_REWARD} to {MAX_REWARD}",
    ),
    "wheels": (
        lambda speeds: isinstance(speeds, list) and all(map(_is_number, speeds)),
        "a list of finite numbers, one for each wheel or other output",
    ),
    "values": (
        lambda values: (
            isinstance(values, dict)
            and all(type(value) is bool or _is_number(value) for value in values.values())
        ),
        'a map of finite numbers, such as {"lamp": 0.7}',
    ),
}


def _refusal(why: str) -> Map:
    return {"ok": False, "error": why}


class Requests:
    """Each of COMMANDS is carried out by the method of its name, with an underscore in front."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._second = 0
        self._taken: Counter[str] = Counter()

    def handle(self, frames: list[bytes], stale: bool = False) -> None:
        """Answer now, or start a job that answers when it is done.

        A `stale` request may be very old, so it may only stop the robot or ask for the status.
        """
        daemon = self._daemon
        try:
            cmd, arguments = parse(frames[-1])
            holds = cmd == "pause" or (cmd, arguments) == ("behaviour", {"name": MANUAL})
            if stale and not (holds or cmd == "status"):
                raise UserError(
                    "this request came while the daemon was not running. Send it again."
                )
            if cmd in daemon.refusals:
                raise UserError(daemon.refusals[cmd])
            self._limit_rate(cmd)
            if cmd not in ("status", "signal"):  # each tick logs the signals that it was given
                daemon.store.append(Note("request", {"cmd": cmd, "time": time.time(), **arguments}))
            outcome = getattr(self, f"_{cmd}")(**arguments)
            if isinstance(outcome, dict):
                daemon.sockets.reply(frames, {"ok": True, **outcome})
            elif daemon.jobs.full:
                raise UserError("the daemon is busy saving. Try again in a moment.")
            else:
                daemon.jobs.add(self._answer(frames, outcome))
        except UserError as error:
            daemon.sockets.reply(frames, _refusal(str(error)))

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
            reply = _refusal(str(error))
        except OSError as error:
            reply = _refusal(f"the state folder failed, so nothing was done: {error}.")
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

    def _drive(self, action: str | None = None, wheels: list[float] | None = None) -> Map:
        daemon, spec = self._daemon, self._daemon.world.spec
        driven: Action
        if action and action.isdecimal() and len(spec.outputs) == 1 and action not in spec.actions:
            wheels = [float(action)]
        if wheels is not None:
            if not spec.outputs or len(wheels) != len(spec.outputs):
                names = ", ".join(output.name for output in spec.outputs) or "this world has none"
                raise UserError(f"wheels needs a number for each output: {names}.")
            driven = [*map(float, wheels)]
        elif action in spec.actions:
            driven = spec.actions.index(action)
        else:
            hint = suggest(action, spec.actions) if spec.actions else "Give its outputs as wheels."
            raise UserError(f"there is no action {action!r}. {hint}")
        if (status := daemon.world.status())["state"] != "running":
            hint = " Try `robotd ctl resume`." if daemon.holds.await_resume else ""
            raise UserError(
                f"cannot drive while the state is {status['state']}: {status['reason']}.{hint}"
            )
        daemon.override.take(driven)
        return {"expires_s": DRIVE_S}

    def _release(self) -> Map:
        self._daemon.override.release()
        return {}

    def _signal(self, values: dict[str, float]) -> Map:
        self._daemon.outside.take({name: float(value) for name, value in values.items()})
        return {"expires_s": STALE_S}

    def _behaviour(self, name: str) -> Map:
        self._daemon.set_behaviour(name)
        if name == MANUAL:
            self._daemon.require_holds_saved()
        return {"behaviour": name}

    def _freeze(self) -> Map:
        self._daemon.frozen = True
        return {"frozen": True}

    def _thaw(self) -> Map:
        self._daemon.frozen = False
        return {"frozen": False}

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
        saved = yield store.worker.submit(Life.load, store.saved_path(name), now.settings)
        life = yield store.worker.submit(saved.successor, now.settings, now.spec, now.seed)
        if not life.agent.fit(saved.agent) or (life is saved and saved.misfits):
            raise UserError(
                f"{name} is of another agent or robot, or of other code, so nothing was loaded. "
                "Start the daemon as it was when that was saved, and load it there."
            )
        lost: list[str] = []
        if life is not saved:  # wherever the saved state does not fit, the present agent carries on
            yield from daemon.checkpoint()
            yield store.worker.submit(lambda: life.inherit(now.as_marked()))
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
