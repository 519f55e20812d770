"""The iRobot Create 2 and Create 1, streaming in Safe mode. Full mode is never used."""

import math
import struct
from abc import abstractmethod

from robotd.body.description import CREATE1, CREATE2, MM_PER_COUNT, RECEIVER_BITS
from robotd.robots import oi
from robotd.robots.columns import prints_numbers
from robotd.robots.driver import STILL, Battery, Driver, Frame, Wheels
from robotd.robots.oi import Op

# A robot waits for ever for the rest of a command. This completes the longest, a song.
_FILLER = bytes(34)
# Stored while the robot stands: a song that loses its length swallows the next commands.
_BEEPS = bytes([Op.SONG, 0, 1, 88, 6, Op.SONG, 1, 1, 52, 6])
_SHARED_PACKETS = (7, 9, 10, 11, 12, 14, 18, 21, 22, 25, 26, 34, 41, 42)
_MODE = 35  # goes last: its narrow range exposes a frame whose end is another's start
_WHEEL_OVERCURRENT = 0b11000
_BLAME_BUTTON = 0b100  # Dock, or Advance
# Wheels answer within 8 frames, and below this speed a frame may show no travel.
_STALL_FRAMES = 16
_SURE_SPEED_MM_S = 80
# From a turn or a reverse, the caster takes up to 20 frames to be rolling forward.
_SLIP_FRAMES = 24
_CASTER_PROOF_FRAMES = 3  # a dead sensor may still give a stray reading

Packets = dict[int, int]


class _Create(Driver):
    seek_dock = bytes([Op.SEEK_DOCK])
    # The greeting holds digits and a line's end, which a text board could take for speeds. This
    # has neither, and only asks for a stream of the mode.
    probe = (_FILLER + bytes([Op.START]), bytes([Op.STREAM, 1, _MODE]))
    boots_on_open = False
    if_silent = "Switch it on or wake it (press Clean on a Create 2). Check the cable and --robot."
    if_garbled = "A Create 2 talks at 115200 and a Create 1 at 57600: check --robot and the baud."
    _own_packets: tuple[int, ...]
    _sensor_packets: tuple[int, ...]  # one for each of `sensors`
    _receiver_packets: tuple[int, ...]  # omni, left and right
    _praise_button: int

    def __init__(self) -> None:
        own = (*self._own_packets, *self._sensor_packets, *self._receiver_packets)
        self._stream = oi.Stream((*_SHARED_PACKETS, *own, _MODE))
        self.frame_bytes = self._stream.size
        self.greeting = (_FILLER + bytes([Op.START]), _BEEPS + self._stream.request)
        self.restart()

    def restart(self) -> None:
        self._passive = oi.FULL + 1
        self._buttons = 0xFF
        self._idle_frames = [0, 0]

    def read(self, data: bytes) -> list[Frame]:
        frames = [self._frame(packets) for packets in self._stream.read(data)]
        self.bad_frames, self.skipped_bytes = self._stream.bad_frames, self._stream.skipped_bytes
        return frames

    def drive(self, left_mm_s: int, right_mm_s: int) -> bytes:
        return struct.pack(">Bhh", Op.DRIVE_DIRECT, _harmless(right_mm_s), _harmless(left_mm_s))

    def brake(self) -> bytes:
        # The command that the filler completes is carried out, so zero speed follows at once.
        # A robot that drives itself in Passive ignores that, and needs Safe first.
        return _FILLER + self.drive(*STILL) + bytes([Op.SAFE]) + self.drive(*STILL)

    def release(self) -> bytes:
        return _FILLER + self.drive(*STILL) + bytes([Op.START])

    def acknowledge(self, reward: float) -> bytes:
        colour, song = (0, 0) if reward > 0 else (255, 1)
        return bytes([Op.LEDS, 0, colour, 255, Op.PLAY, song])

    def explain(self, received: bytes) -> str:
        if prints_numbers(received):
            return (
                "It prints lines of numbers, so it is no Create. Run `robotd doctor` on its port."
            )
        if not oi.holds_frames(received):
            return ""
        return (
            "It streams valid frames, but with another list of packets than was asked for. "
            "Check --robot: some models know only create1's packets."
        )

    def _frame(self, packets: Packets) -> Frame:
        # Some robots number their modes from 1, so Passive is the lowest since the greeting. A
        # deaf robot, whose mode never changes, is thus never taken to be in control.
        self._passive = max(min(self._passive, packets[_MODE]), oi.PASSIVE)
        in_control = packets[_MODE] > self._passive
        echo = (packets[42], packets[41]) if in_control else STILL
        travel = self._travel_mm(packets, echo)
        for wheel in (0, 1):
            idle = abs(echo[wheel]) >= _SURE_SPEED_MM_S and not travel[wheel]
            self._idle_frames[wheel] = self._idle_frames[wheel] + 1 if idle else 0
        held = packets[14] & _WHEEL_OVERCURRENT or max(self._idle_frames) >= _STALL_FRAMES
        pressed, self._buttons = packets[18] & ~self._buttons, packets[18]
        battery = None
        if packets[26]:
            # On an empty battery the count wraps below zero.
            charge = 0.0 if packets[25] & 0x8000 else min(packets[25] / packets[26], 1.0)
            battery = Battery(charge, packets[22] / 1000, 1 <= packets[21] <= 3)
        return Frame(
            bump_left=bool(packets[7] & 2),
            bump_right=bool(packets[7] & 1),
            left_mm=travel[0],
            right_mm=travel[1],
            sensors=tuple([packets[i] for i in self._sensor_packets]),
            echo=echo,
            in_control=in_control,
            lifted=packets[7] > 3,
            cliff=bool(packets[9] or packets[10] or packets[11] or packets[12]),
            docked=bool(packets[34]),
            stalled=self._slipping(packets, echo) or bool(held),
            press=float(bool(pressed & self._praise_button) - bool(pressed & _BLAME_BUTTON)),
            battery=battery,
            beams=sum(
                oi.DOCK_CODES.get(packets[i], 0) << RECEIVER_BITS * receiver
                for receiver, i in enumerate(self._receiver_packets)
            ),
        )

    @abstractmethod
    def _travel_mm(self, packets: Packets, echo: Wheels) -> tuple[float, float]: ...

    def _slipping(self, packets: Packets, echo: Wheels) -> bool:
        return False


class Create2(_Create):
    """Also the Roomba 500 to 800 series. Its packets 19 and 20 are wrong on old firmware."""

    sensors, groups, frame_hz, wheel_base_mm, top_speed_mm_s, senses_dock = CREATE2[:6]
    wakes_on_rts = True
    _own_packets = (43, 44, 58)
    _sensor_packets = (46, 47, 48, 49, 50, 51)
    _receiver_packets = (17, 52, 53)
    _praise_button = 0b10  # Spot
    _checks_slip = True

    def restart(self) -> None:
        super().restart()
        self._counts: tuple[int, int] | None = None
        self._caster_works = False
        self._caster_idle_frames = self._caster_rolling_frames = 0

    def distrust_slip_sensor(self, for_good: bool) -> None:
        self._caster_works = False
        self._checks_slip &= not for_good

    def _travel_mm(self, packets: Packets, echo: Wheels) -> tuple[float, float]:
        counts = packets[43], packets[44]
        before, self._counts = self._counts or counts, counts
        return _encoder_mm(before[0], counts[0]), _encoder_mm(before[1], counts[1])

    def _slipping(self, packets: Packets, echo: Wheels) -> bool:
        """The caster shows forward progress, but on some robots never does, or is disabled."""
        self._caster_rolling_frames = self._caster_rolling_frames + 1 if packets[58] == 1 else 0
        if packets[58] > 1 or self._caster_rolling_frames >= _CASTER_PROOF_FRAMES:
            self._caster_works = packets[58] == 1 and self._checks_slip
        idle = not packets[58] and echo[0] == echo[1] >= _SURE_SPEED_MM_S
        self._caster_idle_frames = self._caster_idle_frames + 1 if idle else 0
        return self._caster_works and self._caster_idle_frames > _SLIP_FRAMES


class Create1(_Create):
    baud = 57600
    sensors, groups, frame_hz, wheel_base_mm, top_speed_mm_s, senses_dock = CREATE1[:6]
    _own_packets = (19, 20)
    _sensor_packets = (27,)
    _receiver_packets = (17,)
    _praise_button = 0b1  # Play
    _MM_PER_DEGREE = math.radians(CREATE1.wheel_base_mm / 2)  # of each wheel, in a turn on the spot

    def _travel_mm(self, packets: Packets, echo: Wheels) -> tuple[float, float]:
        turn_mm = packets[20] * self._MM_PER_DEGREE
        ordered_mm = (echo[1] - echo[0]) / 2 / self.frame_hz
        # Each frame drops the fraction of a degree, so a slow turn reads as none.
        if 0 < abs(ordered_mm) < 2 * self._MM_PER_DEGREE:
            turn_mm = ordered_mm
        return packets[19] - turn_mm, packets[19] + turn_mm


def _encoder_mm(before: int, now: int) -> float:
    """Signed travel between readings of a 16-bit counter. A leap means a gap in the stream."""
    counts = (now - before + 0x8000) % 0x10000 - 0x8000
    return counts * MM_PER_COUNT if abs(counts) < 200 else 0.0


def _harmless(speed_mm_s: int) -> int:
    """A speed, less than a control step away, whose low byte cannot start a clean or a reset.

    After a lost byte, a command's data are run as opcodes.
    """
    low = speed_mm_s & 0xFF
    if Op.START <= low <= Op.DRIVE_PWM:
        return speed_mm_s - low + (Op.START - 1 if low < Op.DRIVE else Op.DRIVE_PWM + 1)
    return speed_mm_s - (low == Op.RESET)
