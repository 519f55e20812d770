"""One life each of the real daemon on the emulator's Create 2, in a room not tuned on. The scripted
teacher watches the published ticks. It acts through the request socket, or by typing into
`robotd monitor` in tmux, where it drives in real time and has only `w`, `a`, `s`, `d` and `x`.
Shares are as in the two sections above. Mashing is compared with the two minutes before it.
"""

import contextlib
import itertools
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from daemons import ROBOTD, Daemon
from robotd.agent.naming import most_like
from robotd.client import Event, Tick
from robotd.learn.jit import kernel
from robotd.learn.spec import APPLIED, NEXT, VECTOR
from robotd_sim.emulator import Emulator
from robotd_sim.worlds import arena, teacher
from table import row
from teachers import mashing, shares
from waiting import wait_until

SEED, UNWATCHED_PACE, PRESSING_PACE = 1000, 10, 3
_KEYS = {"forward": "w", "left": "a", "right": "d", "back": "s", "stop": "x"}


class Socket:
    name = "the socket"

    def __init__(self, daemon, spec, stack):
        self.request = daemon.request

    def drive(self, wheels):
        self.request("drive", wheels=wheels)

    def press(self, value):
        self.request("reward", value=value)


class Keys:
    name = "keys"

    def __init__(self, daemon, spec, stack):
        self.tmux, self.spec = ["tmux", "-S", daemon.state.with_name("tmux")], spec
        monitor = [*ROBOTD, "monitor", "--pub", daemon.pub, "--ctl", daemon.ctl]
        self._run("new-session", "-d", "-x", "120", "-y", "40", *monitor)
        stack.callback(self._run, "kill-server")
        wait_until(lambda: "forward" in self._run("capture-pane", "-p"))

    def drive(self, wheels):
        action = most_like(np.array(self.spec.vectors), np.array(wheels))
        self._run("send-keys", _KEYS[self.spec.actions[action]])

    def press(self, value):
        self._run("send-keys", "g" if value > 0 else "b")

    def _run(self, *words):
        return subprocess.run([*self.tmux, *words], check=True, capture_output=True).stdout.decode()


@kernel
def _react(twin, applied):
    """The teacher's press over the last tick, and whether it drives the next."""
    press = 0.0
    for _ in range(twin.body.tick_frames):
        press += teacher.watch(twin.teacher, applied, twin.outputs)
    arena._show_teacher(twin)
    return press, teacher.drive(twin.teacher, 0, twin.outputs) == VECTOR


class Sitting:
    """A daemon and its teacher, who sees the robot in a twin of the emulator's room."""

    def __init__(self, stack, hands, room, lesson, seconds, flags, **manner):
        self.emulator = stack.enter_context(Emulator("create2", room, SEED, 1))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.daemon = Daemon(folder, "--port", self.emulator.port, "--behaviour", "manual", *flags)
        stack.enter_context(self.daemon)
        # Its answer to a tick comes after the next has begun, which makes up its usual 0.3 s.
        manner |= {"lessons": [(lesson, seconds)], "near_by": "light", "reaction_s": 0.2}
        world = arena.ArenaSettings(room=room, teacher=manner).build(SEED)
        self.twin, self.spec = world.state, world.spec
        self.hands = hands(self.daemon, self.spec, stack)
        self.ticks = self._ticks(stack.enter_context(self.daemon.subscribe("tick", "event")))
        self.daemon.request("behaviour", name="auto" if flags else "teach")

    def _ticks(self, messages):
        """As a person would, it resumes a robot that has parked."""
        for message in messages:
            if isinstance(message, Tick):
                yield message
            elif isinstance(message, Event) and message.fields.get("state") in ("docked", "stuck"):
                self.daemon.request("resume")

    def take(self, seconds, pace):
        self.emulator.pace = pace
        return itertools.islice(self.ticks, round(seconds / self.spec.tick_s))

    def watch(self, seconds, pace):
        """Returns each tick's `followed` and `wanted`, until its lesson ends if it has not yet."""
        twin, now, scores = self.twin, self.twin.teacher.now[0], []
        teaches = now["taught"] < twin.teacher.ends[-1]
        for tick in self.take(seconds, pace):
            twin.physics.now[:] = self.emulator.physics.now
            twin.signals[:] = [tick.sensors[name] for name in self.spec.signal_names]
            twin.physics.readings[:] = [tick.sensors[name] for name in self.spec.groups["lights"]]
            twin.outputs[APPLIED] = [*tick.outputs.values()]
            twin.override["resetting"], wanted = tick.resetting, twin.teacher.wishes[0, 0]
            press, drives = _react(twin, VECTOR if tick.continuous else tick.action)
            scores.append((now["followed"], wanted))
            if press:
                self.hands.press(press)
            if drives:
                self.hands.drive(twin.outputs[NEXT].tolist())
            elif twin.override["resetting"][0]:
                self.daemon.request("release")
            if teaches and now["taught"] >= twin.teacher.ends[-1]:
                break
        return np.array(scores, [("followed", float), ("wanted", int)])

    def reward(self, seconds):
        return np.mean([tick.reward for tick in self.take(seconds, UNWATCHED_PACE)])


def lesson(hands, name, seconds, manner):
    with contextlib.ExitStack() as stack:
        sitting = Sitting(stack, hands, "random", name, seconds, [], **manner)
        sitting.watch(2 * seconds, 1 if "by" in manner else PRESSING_PACE)
        return "{:.0%}; {:.0%}, {:.0%}".format(*shares(sitting.watch(120, UNWATCHED_PACE)))


def dock(hands):
    with contextlib.ExitStack() as stack:
        flags = "--task", "dock"
        sitting = Sitting(stack, hands, "random-dock", "dock", 120, flags, by="driving")
        taught_s = len(sitting.watch(600, 1)) * sitting.spec.tick_s
        sitting.reward(max(300 - taught_s, 1))
        sitting.daemon.request("freeze")
        while (test := sitting.daemon.status()["task"].get("test") or {}).get("episodes", 0) < 30:
            sitting.reward(10)
        return f"{test['successes']:.0f} of {test['episodes']:.0f}"


def mash(hands):
    with contextlib.ExitStack() as stack:
        sitting = Sitting(stack, hands, "pen", "spin-left", 1, ("--task", "mover"))
        sitting.reward(300)
        before, keys = sitting.reward(120), mashing(SEED, sitting.spec.tick_s)
        for action, _ in zip(keys, sitting.take(len(keys), 1), strict=False):
            if action is not None:
                sitting.hands.drive([*sitting.spec.vectors[action]])
        sitting.reward(240)
        return f"{sitting.reward(120) / before:.0%}"


CHECKS = (
    ("90 s of driving `avoid`", "90% each", lesson, "avoid", 90, {"by": "driving"}),
    ("90 s of driving `follow-right`", "80%", lesson, "follow-right", 90, {"by": "driving"}),
    ("4 minutes of presses, `long-way`", "80%", lesson, "long-way", 240, {}),
    ("8 minutes of praise alone, `long-way`", "80%", lesson, "long-way", 480, {"bias": 1}),
    ("`dock` after 2 minutes of driving: docked at minute 5", "90%", dock),
    ("Mashing in `mover`: kept", "90%", mash),
)

if __name__ == "__main__":
    for what, target, check, *arguments in CHECKS:
        with ThreadPoolExecutor() as pool:
            lives = {hands: pool.submit(check, hands, *arguments) for hands in (Socket, Keys)}
        for hands, life in lives.items():
            row(f"{what}, by {hands.name}", life.result(), target)
