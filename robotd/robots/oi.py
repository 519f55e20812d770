"""iRobot's Open Interface: opcodes, sensor packets, and the stream that carries them."""

import re
import struct
from collections.abc import Sequence
from enum import IntEnum

from robotd.body.description import FIELD, GREEN, RED

HEADER = 19
OFF, PASSIVE, SAFE, FULL = range(4)


class Op(IntEnum):
    RESET = 7
    START = 128
    BAUD = 129
    CONTROL = 130
    SAFE = 131
    FULL = 132
    POWER = 133
    SPOT = 134
    CLEAN = 135
    MAX = 136
    DRIVE = 137
    LEDS = 139
    SONG = 140
    PLAY = 141
    SENSORS = 142
    SEEK_DOCK = 143
    DRIVE_DIRECT = 145
    DRIVE_PWM = 146
    STREAM = 148
    QUERY_LIST = 149
    PAUSE_STREAM = 150
    STOP = 173


# Packet id -> its code for `struct`.
FORMATS = (
    dict.fromkeys(range(7, 59), "B")
    | dict.fromkeys((22, 25, 26, 27, 28, 29, 30, 31, 33, *range(46, 52)), "H")
    | dict.fromkeys((19, 20, 23, *range(39, 45), *range(54, 58)), "h")
    | {24: "b"}
)


def dock_code(bits: int, old: bool) -> int:
    """The infrared byte for one receiver's dock bits, from a 600-series dock or an `old` one."""
    base, field = (240, 2) if old else (160, 1)
    return base + 8 * bool(bits & RED) + 4 * bool(bits & GREEN) + field * bool(bits & FIELD)


# The dock bits of each such byte. Any other is silence, a virtual wall or a remote control.
DOCK_CODES = {
    dock_code(bits, old): bits
    for bits in (r | g | f for r in (0, RED) for g in (0, GREEN) for f in (0, FIELD))
    for old in (False, True)
}

# The largest true values. Some 600s report each mode one too high.
_LARGEST = (
    dict.fromkeys(range(8, 14), 1)
    | dict.fromkeys((*range(27, 32), *range(46, 52)), 4095)
    | {7: 31, 14: 31, 21: 5, 34: 3, 35: FULL + 1, 58: 3}
)


class Stream:
    """Finds the frames of one list of packets, among text, garbage and broken frames.

    The checksum has only 8 bits, so every id must be in its place and every value in range.
    """

    def __init__(self, ids: Sequence[int]) -> None:
        self.request = bytes([Op.STREAM, len(ids), *ids])
        self.bad_frames = self.skipped_bytes = 0
        self._ids = ids
        self._layout = struct.Struct(">2x" + "".join("x" + FORMATS[i] for i in ids) + "x")
        self.size = self._layout.size
        self._start = bytes([HEADER, self.size - 3])
        packets = (re.escape(bytes([i])) + b"." * struct.calcsize(FORMATS[i]) for i in ids)
        self._shape = re.compile(re.escape(self._start) + b"".join(packets) + b".", re.DOTALL)
        self._limits = [(i, _LARGEST[i]) for i in ids if i in _LARGEST]
        self._tail = b""

    def read(self, data: bytes) -> list[dict[int, int]]:
        """The values, by packet id, of each frame that `data` completes."""
        data = self._tail + data
        frames = []
        used = at = 0
        while match := self._shape.search(data, at):
            values = dict(zip(self._ids, self._layout.unpack(match[0]), strict=True))
            if sum(match[0]) % 256 or any(values[i] > largest for i, largest in self._limits):
                at = match.start() + 1
                continue
            frames.append(values)
            self._skip(data, used, match.start())
            used = at = match.end()
        undecided = max(used, len(data) - self.size + 1)
        self._skip(data, used, undecided)
        self._tail = data[undecided:]
        return frames

    def _skip(self, data: bytes, start: int, end: int) -> None:
        self.skipped_bytes += end - start
        self.bad_frames += data.count(self._start, start, end + 1)


def holds_frames(data: bytes) -> bool:
    """Whether two frames of any list of packets follow one another somewhere in `data`."""
    for at in range(len(data) - 1):
        size = data[at + 1] + 3
        first, second = data[at : at + size], data[at + size : at + 2 * size]
        alike = data[at] == HEADER and len(second) == size and first[:2] == second[:2]
        if alike and sum(first) % 256 == sum(second) % 256 == 0:
            return True
    return False
