"""What the daemon needs of a robot's protocol: bytes in and bytes out, with no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from robotd.body.description import Description, Output
from robotd.learn.spec import Signal

Wheels = tuple[int, int]  # left and right, in mm/s
STILL: Wheels = (0, 0)
_USUAL = Description()


class Battery(NamedTuple):
    charge: float  # 0 to 1
    volts: float
    charging: bool


class Frame(NamedTuple):
    """One reading. A robot that cannot sense something leaves its default."""

    bump_left: bool
    bump_right: bool
    left_mm: float  # each wheel's travel since the last frame
    right_mm: float
    sensors: tuple[float, ...] = ()
    echo: Wheels | None = None  # the speeds that the robot believes it was told
    in_control: bool = True  # it is in a mode that obeys `drive`
    lifted: bool = False
    cliff: bool = False
    docked: bool = False
    stalled: bool = False  # the wheels are held, or turn to no effect
    press: float = 0.0  # the reward of a button that has just gone down
    battery: Battery | None = None
    beams: int = 0  # the dock bits of its receivers: see `body/description.py`

    @property
    def rests_on_dock(self) -> bool:
        return self.docked and not (self.left_mm or self.right_mm)


class Driver(ABC):
    """Built with no arguments. Only `read` and `drive` are required."""

    baud = 115200
    frame_bytes = 0  # if known, a baud too slow for them is refused
    # These eight describe the robot, and are fixed by the time `read` returns a frame.
    sensors: tuple[Signal, ...] = ()
    groups: Mapping[str, tuple[str, ...]] = _USUAL.groups
    frame_hz = _USUAL.frame_hz  # robotd writes a user's own setting over it
    wheel_base_mm = _USUAL.wheel_base_mm
    top_speed_mm_s = _USUAL.top_speed_mm_s
    senses_dock = _USUAL.senses_dock
    other_outputs: tuple[Output, ...] = ()  # with any, override `drive_all`
    has_wheels = True

    greeting: tuple[bytes, ...] = ()  # sent with a pause between, to start the frames
    probe: tuple[bytes, ...] = ()  # a Create's: goes first if the kind of robot was only guessed
    prints_text = False  # it is a text board
    seek_dock = b""
    wakes_on_rts = False
    boots_on_open = True  # as an Arduino does: it is sent nothing until it has spoken, or for 2 s
    senses_travel = True  # if not, the wheels are taken to do as they are told
    must_time_out = False  # the board should stop when commands cease, which the doctor tests
    if_silent = "Switch it on. Check the cable and --robot."
    if_garbled = "Check --robot and the baud."
    cautions: tuple[str, ...] = ()  # each is told to the user once. More may be added at any time.
    bad_frames = 0
    skipped_bytes = 0

    @property
    def description(self) -> Description:
        return Description(*(getattr(self, field) for field in Description._fields))

    @abstractmethod
    def read(self, data: bytes) -> list[Frame]:
        """The frames that `data` completes. Never raises, whatever the bytes."""

    @abstractmethod
    def drive(self, left_mm_s: int, right_mm_s: int) -> bytes:
        """The command for these speeds."""

    def drive_all(self, wheels: Wheels, outputs: Sequence[float]) -> bytes:
        """With a value for each of `other_outputs`, which `drive` puts at rest."""
        return self.drive(*wheels)

    def brake(self) -> bytes:
        """Take control and stop, whatever the robot is doing or has half received."""
        return self.drive(*STILL)

    def release(self) -> bytes:
        """Stand still, in the mode in which the robot charges and sleeps."""
        return self.drive(*STILL)

    def acknowledge(self, reward: float) -> bytes:
        """A light or a beep in answer to a person's press."""
        return b""

    def sent(self, command: bytes) -> None:  # noqa: B027
        """These bytes have just gone out."""

    def restart(self) -> None:  # noqa: B027
        """Forget the stream so far: what follows answers a new greeting."""

    def lose_place(self) -> None:  # noqa: B027
        """Bytes were dropped, so what follows may begin in mid-frame."""

    def distrust_slip_sensor(self, for_good: bool) -> None:  # noqa: B027
        """Report no slip, for good or until the sensor next shows progress."""

    def explain(self, received: bytes) -> str:
        """Why these bytes held no frame, and the fix, if the baud is not to blame."""
        return ""
