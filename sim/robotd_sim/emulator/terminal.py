"""The pseudo-terminal: its clock, its baud, and what can go wrong on the wire."""

import contextlib
import os
import random
import select
import termios
import threading
import time
import tty
from collections.abc import Callable
from pathlib import Path
from typing import Self

from robotd.errors import SettingsError, UserError
from robotd.robots.driver import Wheels
from robotd.robots.kinds import DRIVERS, TEXT
from robotd.robots.port import EMULATOR, set_label
from robotd.robots.stop_marks import clear_notes
from robotd.settings import check, suggest
from robotd_sim.emulator.board import Board
from robotd_sim.emulator.chassis import Chassis
from robotd_sim.emulator.create import Create
from robotd_sim.emulator.text_boards import FIGURES, Arm, Rangers
from robotd_sim.worlds.physics import PhysicsSettings, new_physics

_IDLE_S = 0.02
_MOST_FRAMES_BEHIND = 4
_OUTPUT_SPEED = 5  # its place among a terminal's attributes
ARM = "arm"
ROBOTS = (*DRIVERS, TEXT, ARM)


class Emulator:
    """A robot on `port`, served on a thread inside `with`. `robot` holds its state and faults.

    At a `pace` of 0 its clock stands still, and `step` moves it on. A line robot takes
    `frame_hz`, `wheel_base_mm` and `top_speed_mm_s`, and states them. The text boards, `text`
    and `arm`, take them too.
    """

    def __init__(
        self,
        robot: str = "create2",
        room: str = "furnished",
        seed: int = 0,
        pace: float = 1.0,
        link: Path | str | None = None,
        sensors: str | None = None,
        **figures: float,
    ) -> None:
        self.robot = _new_robot(robot, room, seed, sensors, figures)
        self.physics = self.robot.physics
        self.pace = pace
        self.frames = 0
        self.burst = 1  # frames are held back, and released this many at a time
        self.damage: Callable[[bytes], bytes] | None = None  # done to each frame as it is sent
        self.each_frame: Callable[[], object] = lambda: None
        self.on_sleep: Callable[[bool], object] = lambda asleep: None  # and on waking
        self.lock = threading.RLock()
        self.port = ""
        self.link = Path(link) if link else None
        self._ends: tuple[int, ...] = ()
        self._held, self._slept = b"", False
        self._noise = random.Random(seed)
        self._serving = True
        self._thread = threading.Thread(target=self._serve, daemon=True)

    @property
    def wheels(self) -> Wheels:
        """The command in force: left and right, in mm/s."""
        return self.robot.wheels

    def __enter__(self) -> Self:
        self.robot.frame()  # compiles
        self.plug()
        clear_notes(self.port)  # this is another robot than any that was stopped under its name
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._serving = False
        self._thread.join()
        self.unplug()

    def plug(self) -> None:
        """Make a new pseudo-terminal. Only with a `link` does `port` keep its name."""
        with self.lock:
            if self.link and self.link.is_symlink() and self.link.readlink().match("/dev/pts/*"):
                self.link.unlink()  # left by an emulator that was killed
            if self.link and self.link.exists():
                raise UserError(f"{self.link} already exists. Give --link another path.")
            # The host's end stays open here too, so that hosts can come and go.
            ours, theirs = self._ends = os.openpty()
            tty.setraw(theirs)
            set_label(theirs, EMULATOR)  # so its outputs may outrun the wall clock
            os.set_blocking(ours, False)
            self.port = str(self.link or os.ttyname(theirs))
            if self.link:
                self.link.symlink_to(os.ttyname(theirs))

    def unplug(self) -> None:
        """The robot carries on as it was told."""
        with self.lock:
            if self.link and self._ends:
                self.link.unlink(missing_ok=True)
            for end in self._ends:
                os.close(end)
            self._ends = ()

    def wake(self) -> None:
        """As pressing Clean does."""
        with self.lock:
            self.robot.wake()

    def step(self) -> None:
        """Hear what the host has sent, and live for one frame."""
        with self.lock:
            self._hear()
            self.each_frame()
            self.frames += 1
            data = b"" if self.robot.asleep else self.robot.frame()
            if self.robot.asleep != self._slept:
                self._slept = self.robot.asleep
                self.on_sleep(self._slept)
            self._held += self.damage(data) if self.damage else data
            if self.frames % self.burst == 0:
                self._send(self._held)
                self._held = b""

    def _serve(self) -> None:
        due = time.monotonic()
        while self._serving:
            now, pace = time.monotonic(), self.pace
            if pace and now >= due:
                self.step()
                # A starved emulator slows its robot's time, and does not catch up in a rush.
                period_s = self.physics.frame_s / pace
                due = max(due + period_s, now - _MOST_FRAMES_BEHIND * period_s)
                continue
            with contextlib.suppress(OSError):  # unplugged meanwhile
                select.select(self._ends[:1], [], [], min(due - now, _IDLE_S) if pace else _IDLE_S)
            with self.lock:
                self._hear()

    def _hear(self) -> None:
        if not self._ends:
            return
        try:
            data = os.read(self._ends[0], 4096)
        except BlockingIOError:
            return
        if self.robot.asleep and self.robot.wakes_to(data):
            self.robot.wake()
        if self.robot.asleep or self.robot.deaf:
            return
        self._send(self.robot.receive(data) if self._baud_agrees() else data)

    def _send(self, data: bytes) -> None:
        if data and self._ends:
            if not self._baud_agrees():
                data = self._noise.randbytes(len(data))
            with contextlib.suppress(BlockingIOError):  # nobody reads, so it is lost
                os.write(self._ends[0], data)

    def _baud_agrees(self) -> bool:
        ours = getattr(termios, f"B{self.robot.baud}", None)
        return ours is None or termios.tcgetattr(self._ends[1])[_OUTPUT_SPEED] == ours


def _new_robot(
    robot: str, room: str, seed: int, sensors: str | None, figures: dict[str, float]
) -> Chassis:
    if robot not in ROBOTS:
        raise SettingsError(f"there is no emulator of {robot!r}. {suggest(robot, ROBOTS)}")
    is_text = robot in (TEXT, ARM)
    if robot != "line" and (sensors or (figures and not is_text)):
        raise SettingsError(
            "only --robot line has a choice of sensors, and only a board of frame rate and size."
        )
    sensors = (sensors or "range") if robot == "line" or is_text else robot
    table = {"room": room, "sensors": sensors, **(FIGURES if is_text else {}), **figures}
    settings = check(PhysicsSettings, table)
    physics = new_physics(settings, seed)
    if is_text:
        return Arm(physics, seed) if robot == ARM else Rangers(physics)
    if robot == "line":
        return Board(physics, settings.robot(), figures)
    return Create(physics, int(robot[-1]))
