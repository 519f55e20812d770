"""A robot as a Gymnasium environment: `gymnasium.make("robotd.gym:robotd/Robot-v0", port=...)`.

The daemon runs in a process of its own (`daemon/remote.py`), so no learner can delay a frame.
"""

import contextlib
import math
import os
import socket
import subprocess
import sys
import warnings
import weakref
from abc import abstractmethod
from collections.abc import MutableMapping, Sequence
from typing import Any, ClassVar

import gymnasium
import msgpack
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray
from pydantic import TypeAdapter

from robotd.client import MAX_MESSAGE_BYTES, Map
from robotd.errors import InUse, SettingsError, UserError
from robotd.learn.spec import LOG_STEPS, Action, Spec
from robotd.settings import suggest

MAX_EPISODE_STEPS = 6400  # ten minutes of a Create's ticks
_EXIT_S = 30.0  # for the daemon's last checkpoint
_KEYWORDS = {"--state-dir": "state_dir", "--pub": "pub"}  # for the flags that errors name

Observation = NDArray[Any]


class TaskEnv(gymnasium.Env[Observation, Any]):
    """What the robot's environment and the arena's share: the spaces, and the form of a step."""

    def __init__(self, spec: Spec, continuous: bool, inputs: Sequence[str] | None) -> None:
        known = spec.signal_names
        if inputs is not None and not len(inputs):
            raise SettingsError("inputs is empty. Leave it out to observe every signal.")
        if continuous not in (True, False):
            raise SettingsError(f"continuous is True or False, not {continuous!r:.60}.")
        if not continuous and len(spec.actions) < 2:
            raise SettingsError("this robot has no named action but stop. Use continuous=True.")
        self.inputs = spec.expand([inputs] if isinstance(inputs, str) else inputs or known)
        for name in {*self.inputs} - {*known}:
            hint = suggest(name, [*spec.groups, *known])
            raise SettingsError(f"inputs: there is no signal {name!r}. {hint}")
        self.actions, self.outputs = spec.actions, [output.name for output in spec.outputs]
        self.tick_s, self._spec, self._names = spec.tick_s, spec, known
        self._places = np.array([known.index(name) for name in self.inputs])
        ranges = [spec.signals[place][1:] for place in self._places]
        self._low, self._high, self._log = np.array(ranges, np.float64).T
        low, high = np.array([output[1:3] for output in spec.outputs], np.float64).T
        self._middle, self._reach = (high + low) / 2, (high - low) / 2
        self._continuous = continuous
        self._last: Map | None = None  # the last verdict, while an episode is under way
        self.observation_space = Box(-1, 1, self._places.shape, np.float32)
        self.action_space = (
            Box(-1, 1, low.shape, np.float32) if continuous else Discrete(len(spec.actions))
        )

    @abstractmethod
    def _reset(self, seeded: bool) -> Map:
        """Begin an episode. Returns the `daemon.referee.verdict` on the tick before it."""

    @abstractmethod
    def _step(self, action: Action) -> Map:
        """The verdict on a tick of `action`, or else why there was none, as `interrupted`."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Map]:
        super().reset(seed=seed)
        self._last = None
        self._last = self._reset(seed is not None)
        signals = self._last["signals"]
        return self._observe(signals), {"signals": dict(zip(self._names, signals, strict=True))}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Map]:
        if not (last := self._last):
            raise gymnasium.error.ResetNeeded("no episode is under way. Call reset().")
        ordered, self._last = self._checked(action), None
        verdict = self._step(ordered)
        if interrupted := verdict.get("interrupted", ""):
            standing = {"applied": self._spec.stop, "waited_s": 0.0, "late": False}
            verdict = last | standing | {"reward": 0.0, "episode": None}
        signals, episode = verdict["signals"], verdict["episode"]
        info = {
            "signals": dict(zip(self._names, signals, strict=True)),
            "applied": self._as_given(verdict["applied"]),
            "waited_s": verdict["waited_s"],
            "late": verdict["late"],
            "interrupted": interrupted,
        }
        if episode and episode["success"] is not None:
            info["is_success"] = episode["success"]
        over, ended = bool(episode or interrupted), bool(episode and episode["ended"])
        self._last = None if over else verdict
        return self._observe(signals), verdict["reward"], ended, over and not ended, info

    def _observe(self, signals: list[float]) -> Observation:
        observed = np.array(signals)[self._places]
        shares = _clip((observed - self._low) / (self._high - self._low), 0, 1)
        spread = np.log1p(LOG_STEPS * shares) / math.log1p(LOG_STEPS)
        return np.array(2 * np.where(self._log, spread, shares) - 1, np.float32)

    def _checked(self, action: Any) -> Action:
        given = np.ravel(action)
        if not self._continuous:
            is_number = given.size == 1 and given.dtype.kind in "biuf"
            if is_number and given.item() in range(len(self.actions)):
                return int(given[0])
            names = ", ".join(self.actions)
            raise UserError(f"an action is an index into ({names}), not {action!r:.60}.")
        is_vector = given.size == len(self.outputs) and given.dtype.kind in "iuf"
        if is_vector and all(np.isfinite(given)):
            vector: list[float] = (self._middle + self._reach * _clip(given, -1, 1)).tolist()
            return vector
        raise UserError(
            f"an action is a number from -1 to 1 for each of ({', '.join(self.outputs)}), not "
            f"{action!r:.60}. For named actions, make the environment with continuous=False."
        )

    def _as_given(self, action: Action) -> Any:
        """`action` in the form that `step` takes."""
        if not self._continuous:
            return self._spec.nearest_named(action)
        return ((self._spec.vector(action) - self._middle) / self._reach).astype(np.float32)


class RobotEnv(TaskEnv):
    """Other keywords are `port`, `config`, and the daemon's settings, such as `task`."""

    def __init__(
        self,
        continuous: bool = True,
        inputs: Sequence[str] | None = None,
        render_mode: None = None,
        **settings: Any,
    ) -> None:
        if render_mode:  # Stable-Baselines3 tries one, and does without after this error
            raise TypeError("robotd/Robot-v0 has no render_mode. Watch it with `robotd monitor`.")
        self._daemon = _DaemonProcess.shared(settings)
        self._daemon.users.add(self)
        self.ctl = self._daemon.ctl
        try:
            super().__init__(self._daemon.spec, continuous, inputs)
        except UserError:
            self.close()
            raise

    def close(self) -> None:
        self._daemon.users.discard(self)
        self._last = None
        if not self._daemon.users:
            self._daemon.close()

    def _reset(self, seeded: bool) -> Map:
        if self not in self._daemon.users:
            raise UserError("this environment is closed. Make another.")
        self._daemon.driver = id(self)
        return self._daemon.ask("reset")

    def _step(self, action: Action) -> Map:
        if self._daemon.driver != id(self):
            warnings.warn(
                "environments on one robot take turns: a reset truncates the others", stacklevel=1
            )
            return {"interrupted": "another environment has reset the robot"}
        return self._daemon.ask("step", action)


class _DaemonProcess:
    """Environments with the same settings share one, as a port cannot be opened twice. Libraries
    make a second environment to evaluate on, and so does Gymnasium's `check_env`."""

    _running: ClassVar[MutableMapping[bytes, _DaemonProcess]] = weakref.WeakValueDictionary()

    @classmethod
    def shared(cls, settings: Map) -> _DaemonProcess:
        message = msgpack.packb(dict(sorted(settings.items())), default=_plain)
        if len(message) > MAX_MESSAGE_BYTES:
            raise SettingsError(
                f"the keywords are over {MAX_MESSAGE_BYTES >> 10} KiB. Use config=."
            )
        daemon = cls._running.get(message)
        if daemon is None or daemon._process.poll() is not None:
            try:
                daemon = cls._running[message] = cls(message)
            except UserError as error:
                raise type(error)(cls._for_a_script(error)) from None
        return daemon

    @classmethod
    def _for_a_script(cls, error: UserError) -> str:
        """The error's text, with advice for a script in place of that for the command line."""
        text = str(error)
        others = any(each._process.poll() is None for each in cls._running.values())
        if others and isinstance(error, InUse):
            cause = text.splitlines()[0]
            return (
                f"{cause}\nThis script has another environment open, with other keywords. Call "
                "its close() first, or give each robot its own port, state_dir and pub."
            )
        for flag, keyword in _KEYWORDS.items():
            text = text.replace(flag, keyword)
        return text

    def __init__(self, settings: bytes) -> None:
        self.users: weakref.WeakSet[RobotEnv] = weakref.WeakSet()
        self.driver = self._number = 0  # the `id` of the user that reset last, and its request
        self._maker = os.getpid()
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # The daemon knows of this process's death by the socket, which no child may keep open.
        os.register_at_fork(after_in_child=self._line.close)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "robotd.daemon.remote"],
                stdin=theirs.fileno(),
                # It imports what the script can, such as a reward function beside it.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is the script's to handle
            )
        self.close = weakref.finalize(self, _end, self._line, self._process)
        try:
            greeting = self._exchange(settings)
        except BaseException:
            self.close()
            raise
        self.spec, self.ctl = TypeAdapter(Spec).validate_python(greeting["spec"]), greeting["ctl"]

    def ask(self, command: str, action: Action | None = None) -> Map:
        if os.getpid() != self._maker:
            raise UserError("only the process that made this environment can use it, not a fork.")
        self._number += 1
        try:
            return self._exchange(msgpack.packb([self._number, command, action]))
        except BaseException:  # such as Ctrl-C in a notebook, after which nothing may drive on
            with contextlib.suppress(OSError):
                self._line.send(msgpack.packb([self._number, "cancel", None]))
            raise

    def _exchange(self, message: bytes) -> Map:
        """Replies to requests that were cancelled are passed over."""
        with contextlib.suppress(ConnectionError):
            self._line.send(message)
            while data := self._line.recv(MAX_MESSAGE_BYTES):
                reply: Map = msgpack.unpackb(data)
                if "error" in reply:
                    raise _error(reply)
                if reply["number"] == self._number:
                    return reply
        raise UserError("the robot's daemon has exited. Make the environment again.")


def _clip(values: NDArray[Any], low: int, high: int) -> NDArray[Any]:
    """On a few numbers, NumPy's own `clip` takes several times as long."""
    clipped: NDArray[Any] = np.minimum(np.maximum(values, low), high)
    return clipped


def _error(reply: Map) -> UserError:
    if reply["in_use"]:
        return InUse(reply["error"])
    return (SettingsError if reply["in_settings"] else UserError)(reply["error"])


def _end(line: socket.socket, process: subprocess.Popen[bytes]) -> None:
    line.close()
    process.terminate()  # it may still be starting, and not listening
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_EXIT_S)
    process.kill()


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise SettingsError(
        f'{value!r:.60} cannot be a setting. Name a function or a class as "module:name".'
    )


gymnasium.register(
    "robotd/Robot-v0",
    f"{__name__}:RobotEnv",
    nondeterministic=True,
    max_episode_steps=MAX_EPISODE_STEPS,
)
