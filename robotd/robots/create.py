"""The iRobot Create 2 and Create 1, streaming in Safe mode. Full mode is never used."""

import math
import struct
from abc import abstractmethod

from robotd.body.description import CREATE1, CREATE2, MM_PER_COUNT, RECEIVER_BITS
from robotd.robots import oi
from robotd.robots import packets as ids
from robotd.robots.columns import prints_numbers
from robotd.robots.driver import STILL, Battery, Driver, Frame, Wheels
from robotd.robots.oi import Op

# A robot waits for ever for the rest of a command. This completes the longest, a song.
_FILLER = bytes(34)
_GREEN, _RED, _BRIGHTEST = 0, 255, 255  # of the power light
# Two songs of one note: its MIDI number, and its length in 64ths of a second. They are stored while
# the robot stands, since a song that loses its length swallows the next commands.
_HIGH_BEEP, _LOW_BEEP = range(2)
_BEEPS = bytes([Op.SONG, _HIGH_BEEP, 1, 88, 6, Op.SONG, _LOW_BEEP, 1, 52, 6])
_SHARED_PACKETS = (
    *(ids.BUMPS_AND_DROPS, *ids.CLIFFS, ids.OVERCURRENTS, ids.BUTTONS, ids.CHARGING_STATE),
    *(ids.VOLTAGE, ids.CHARGE, ids.CAPACITY, ids.CHARGING_SOURCES, ids.ASKED_RIGHT, ids.ASKED_LEFT),
)
_MOST_COUNTS = 200  # of an encoder in one frame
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
    probe = (_FILLER + bytes([Op.START]), bytes([Op.STREAM, 1, ids.MODE]))
    boots_on_open = False
    if_silent = "Switch it on or wake it (press Clean on a Create 2). Check the cable and --robot."
    if_garbled = "A Create 2 talks at 115200 and a Create 1 at 57600: check --robot and the baud."
    _own_packets: tuple[int, ...]
    _sensor_packets: tuple[int, ...]  # one for each of `sensors`
    _receiver_packets: tuple[int, ...]  # omni, left and right
    _praise_button: int

    def __init__(self) -> None:
        own = (*self._own_packets, *self._sensor_packets, *self._receiver_packets)
        # The mode goes last, since its narrow range exposes a frame whose end is another's start.
        self._stream = oi.Stream((*_SHARED_PACKETS, *own, ids.MODE))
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
        colour, song = (_GREEN, _HIGH_BEEP) if reward > 0 else (_RED, _LOW_BEEP)
        return bytes([Op.LEDS, 0, colour, _BRIGHTEST, Op.PLAY, song])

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
        self._passive = max(min(self._passive, packets[ids.MODE]), oi.PASSIVE)
        in_control = packets[ids.MODE] > self._passive
        echo = (packets[ids.ASKED_LEFT], packets[ids.ASKED_RIGHT]) if in_control else STILL
        travel = self._travel_mm(packets, echo)
        for wheel in (0, 1):
            idle = abs(echo[wheel]) >= _SURE_SPEED_MM_S and not travel[wheel]
            self._idle_frames[wheel] = self._idle_frames[wheel] + 1 if idle else 0
        overcurrent = packets[ids.OVERCURRENTS] & ids.WHEEL_OVERCURRENT_BITS
        held = overcurrent or max(self._idle_frames) >= _STALL_FRAMES
        pressed, self._buttons = packets[ids.BUTTONS] & ~self._buttons, packets[ids.BUTTONS]
        switches, bumper = packets[ids.BUMPS_AND_DROPS], ids.BUMP_LEFT_BIT | ids.BUMP_RIGHT_BIT
        return Frame(
            bump_left=bool(switches & ids.BUMP_LEFT_BIT),
            bump_right=bool(switches & ids.BUMP_RIGHT_BIT),
            left_mm=travel[0],
            right_mm=travel[1],
            sensors=tuple([packets[i] for i in self._sensor_packets]),
            echo=echo,
            in_control=in_control,
            lifted=bool(switches & ~bumper),  # a wheel has dropped, or a Create 1's caster
            cliff=any(packets[i] for i in ids.CLIFFS),
            docked=bool(packets[ids.CHARGING_SOURCES]),
            stalled=self._slipping(packets, echo) or bool(held),
            press=float(bool(pressed & self._praise_button) - bool(pressed & _BLAME_BUTTON)),
            battery=_battery(packets),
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
    """Also the Roomba 500 to 800 series. Its distance and angle are wrong on old firmware."""

    sensors, groups, senses_dock = CREATE2.sensors, CREATE2.groups, CREATE2.senses_dock
    frame_hz, wheel_base_mm = CREATE2.frame_hz, CREATE2.wheel_base_mm
    top_speed_mm_s = CREATE2.top_speed_mm_s
    wakes_on_rts = True
    _own_packets = (*ids.ENCODERS, ids.STASIS)
    _sensor_packets = ids.LIGHTS
    _receiver_packets = (ids.INFRARED_OMNI, ids.INFRARED_LEFT, ids.INFRARED_RIGHT)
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
        left, right = ids.ENCODERS
        counts = packets[left], packets[right]
        before, self._counts = self._counts or counts, counts
        return _encoder_mm(before[0], counts[0]), _encoder_mm(before[1], counts[1])

    def _slipping(self, packets: Packets, echo: Wheels) -> bool:
        """The caster shows forward progress, but on some robots never does, or is disabled."""
        stasis = packets[ids.STASIS]
        self._caster_rolling_frames = self._caster_rolling_frames + 1 if stasis == 1 else 0
        if stasis > 1 or self._caster_rolling_frames >= _CASTER_PROOF_FRAMES:
            self._caster_works = stasis == 1 and self._checks_slip
        idle = not stasis and echo[0] == echo[1] >= _SURE_SPEED_MM_S
        self._caster_idle_frames = self._caster_idle_frames + 1 if idle else 0
        return self._caster_works and self._caster_idle_frames > _SLIP_FRAMES


class Create1(_Create):
    baud = 57600
    sensors, groups, senses_dock = CREATE1.sensors, CREATE1.groups, CREATE1.senses_dock
    frame_hz, wheel_base_mm = CREATE1.frame_hz, CREATE1.wheel_base_mm
    top_speed_mm_s = CREATE1.top_speed_mm_s
    _own_packets = (ids.DISTANCE, ids.ANGLE)
    _sensor_packets = (ids.WALL_SIGNAL,)
    _receiver_packets = (ids.INFRARED_OMNI,)
    _praise_button = 0b1  # Play
    _MM_PER_DEGREE = math.radians(CREATE1.wheel_base_mm / 2)  # of each wheel, in a turn on the spot

    def _travel_mm(self, packets: Packets, echo: Wheels) -> tuple[float, float]:
        turn_mm = packets[ids.ANGLE] * self._MM_PER_DEGREE
        ordered_mm = (echo[1] - echo[0]) / 2 / self.frame_hz
        # Each frame drops the fraction of a degree, so a slow turn reads as none.
        if 0 < abs(ordered_mm) < 2 * self._MM_PER_DEGREE:
            turn_mm = ordered_mm
        return packets[ids.DISTANCE] - turn_mm, packets[ids.DISTANCE] + turn_mm


def _battery(packets: Packets) -> Battery | None:
    charge_mah, capacity_mah = packets[ids.CHARGE], packets[ids.CAPACITY]
    if not capacity_mah:
        return None
    # On an empty battery the count wraps below zero.
    charge = 0.0 if charge_mah & 0x8000 else min(charge_mah / capacity_mah, 1.0)
    charging = packets[ids.CHARGING_STATE] in ids.CHARGING_STATES
    return Battery(charge, packets[ids.VOLTAGE] / 1000, charging)


def _encoder_mm(before: int, now: int) -> float:
    """Signed travel between readings of a 16-bit counter. A leap means a gap in the stream."""
    counts = (now - before + 0x8000) % 0x10000 - 0x8000
    return counts * MM_PER_COUNT if abs(counts) < _MOST_COUNTS else 0.0


def _harmless(speed_mm_s: int) -> int:
    """A speed, less than a control step away, whose low byte cannot start a clean or a reset.

    After a lost byte, a command's data are run as opcodes.
    """
    low = speed_mm_s & 0xFF
    if Op.START <= low <= Op.DRIVE_PWM:
        return speed_mm_s - low + (Op.START - 1 if low < Op.DRIVE else Op.DRIVE_PWM + 1)
    return speed_mm_s - (low == Op.RESET)
