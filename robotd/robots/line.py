"""Home-made robots, on the text protocol of docs/line-protocol.md."""

import binascii
import re

from robotd.body.description import (
    FASTEST_HZ,
    LEAST_TOP_SPEED_MM_S,
    NARROWEST_MM,
    SLOWEST_HZ,
    WIDEST_MM,
    members,
)
from robotd.errors import SettingsError
from robotd.learn.spec import Signal
from robotd.robots.driver import Driver, Frame

MAX_LINE_BYTES = 8000
_FRAMING_BYTES = len("$*FFFF\r")  # around a line's text
_FIXED_WORDS = 4  # of a frame: two speeds and two switches

_LINE = re.compile(rb"\$([\w .:=,-]{1,%d})\*([0-9A-Fa-f]{4})" % MAX_LINE_BYTES)
_NUMBER = r"-?\d{1,10}(?:\.\d{1,10})?"
_FRAME = re.compile(rf"F -?\d{{1,4}} -?\d{{1,4}} [01] [01](?: {_NUMBER})*")
_SIGNAL = re.compile(rf"([a-z][a-z0-9_]{{0,31}}):({_NUMBER}):({_NUMBER})(:log)?")
_GROUP = re.compile(r"([a-z][a-z0-9_]{0,31})=([a-z].*)")
# What a board may state of itself, and the range of each.
_FIGURES = {
    "frame_hz": (SLOWEST_HZ, FASTEST_HZ),
    "wheel_base_mm": (NARROWEST_MM, WIDEST_MM),
    "top_speed_mm_s": (LEAST_TOP_SPEED_MM_S, 10_000),
}


def encode(text: str) -> bytes:
    return b"$%s*%04X\n" % (text.encode(), binascii.crc_hqx(text.encode(), 0))


class Lines:
    """Finds the lines whose checksums hold, among boot noise and broken lines."""

    def __init__(self) -> None:
        self.bad_lines = self.skipped_bytes = 0
        self._tail = b""

    def read(self, data: bytes) -> list[str]:
        *lines, tail = (self._tail + data).split(b"\n")
        self._tail = tail[-MAX_LINE_BYTES - _FRAMING_BYTES :]
        self.skipped_bytes += len(tail) - len(self._tail)
        texts = []
        for line in lines:
            match = _LINE.search(line, max(line.rfind(b"$"), 0))
            if match and binascii.crc_hqx(match[1], 0) == int(match[2], 16):
                texts.append(match[1].decode())
                self.skipped_bytes += match.start()
            else:
                self.bad_lines += b"$" in line
                self.skipped_bytes += len(line) + 1
        return texts


class Line(Driver):
    greeting = (encode("H"),)
    must_time_out = True

    def __init__(self) -> None:
        self._lines = Lines()
        self._names = ""  # the first good S line: the agent is built for its signals
        self._problem = ""
        self.restart()

    def restart(self) -> None:
        self._greeted = False

    def read(self, data: bytes) -> list[Frame]:
        frames = []
        for text in self._lines.read(data):
            kind, *words = text.split(" ")
            if kind == "S":
                self._problem = self._take_signals(text, words)
                self._greeted = not self._problem
            elif not self._greeted:
                self._problem = self._problem or "It never answers H with S: check its RX wire."
            elif _FRAME.fullmatch(text) and len(words) == _FIXED_WORDS + len(self.sensors):
                left, right = int(words[0]), int(words[1])
                travel = left / self.frame_hz, right / self.frame_hz
                values = tuple(map(float, words[_FIXED_WORDS:]))
                frames.append(
                    Frame(words[2] == "1", words[3] == "1", *travel, values, (left, right))
                )
            else:
                self._problem = (
                    f"Its line {text[:60]!r} should be F, two speeds, two switches of 0 or 1, "
                    f"and {len(self.sensors)} more numbers."
                )
        self.bad_frames, self.skipped_bytes = self._lines.bad_lines, self._lines.skipped_bytes
        return frames

    def drive(self, left_mm_s: int, right_mm_s: int) -> bytes:
        return encode(f"D {left_mm_s} {right_mm_s}")

    def explain(self, received: bytes) -> str:
        if not self._problem and _LINE.search(received):
            return "Its checksums are wrong: use CRC-16/XMODEM of the text between $ and *."
        return self._problem

    def _take_signals(self, text: str, words: list[str]) -> str:
        """Returns what is wrong with them, if anything."""
        if self._names:
            same = text == self._names
            return "" if same else "It now names other signals. Restart robotd to use them."
        if words[:2] != ["bump_left", "bump_right"]:
            return "Its S line must name bump_left and bump_right first."
        signals, figures, groups = [], {}, {}
        for word in words[2:]:
            key, equals, value = word.partition("=")
            if equals and key in _FIGURES:
                low, high = _FIGURES[key]
                if not (re.fullmatch(_NUMBER, value) and low <= float(value) <= high):
                    return f"Its {word[:60]!r} should be a number from {low} to {high}."
                figures[key] = round(float(value)) if key == "top_speed_mm_s" else float(value)
            elif _GROUP.fullmatch(word):
                groups[key] = value.split(",")
            elif equals:
                return (
                    f"Its {word[:60]!r} should list a group, or be one of: {', '.join(_FIGURES)}."
                )
            elif (match := _SIGNAL.fullmatch(word)) and float(match[2]) < float(match[3]):
                signals.append(Signal(match[1], float(match[2]), float(match[3]), bool(match[4])))
            else:
                return f"Its signal {word[:60]!r} should be name:low:high, in lower case."
        try:
            self.groups = {name: members(name, listed, signals) for name, listed in groups.items()}
        except SettingsError as error:
            return f"In its S line, {error}"
        vars(self).update(figures)
        self._names, self.sensors = text, tuple(signals)
        return ""
