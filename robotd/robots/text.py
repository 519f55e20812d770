"""Boards that print plain lines of numbers, and that settings alone describe: docs/boards.md."""

from collections.abc import Sequence

import numpy as np

from robotd.body.description import WHEELS
from robotd.body.expression import evaluate, parse
from robotd.errors import SettingsError
from robotd.learn.spec import Signal
from robotd.robots.columns import Columns, Row, TextLines, is_sound, is_text, quote
from robotd.robots.driver import Driver, Frame, Wheels
from robotd.robots.echoes import Echoes
from robotd.robots.text_command import Command
from robotd.robots.text_settings import IGNORE, CommandSettings, TextSettings

# Columns with these names are real switches, and `bump` is one that serves both sides.
SWITCH_COLUMNS = ("bump_left", "bump_right", "bump")
NEEDS_TIME_OUT = (
    "The board must stop its motors by itself when no command has come for 250 ms. Nothing else "
    "can if the cable comes out, and robotd cannot see whether it does. Test that with "
    "`robotd doctor --wiring`."
)
NO_SWITCHES = (
    "It has no bump switches, so nothing stops it at a wall, and it has no bumps to learn from. "
    "If it has rangers, set robot.bump_left and robot.bump_right."
)
# A switch stays closed this long. On a fast board, a noisy ranger would make one bump into many.
_DEBOUNCE_S = 0.05
ECHOES = "It answers commands with lines such as {}, which are skipped."
_MISSING = "setting robot.{} is missing. `robotd doctor --port PORT` prints settings to start from."


def command_of(settings: CommandSettings) -> Command:
    if not settings.command:
        raise SettingsError(_MISSING.format("command"))
    return Command(settings.command, settings.other_outputs())


class Text(Driver):
    prints_text = True
    senses_travel = False
    must_time_out = True
    if_silent = "Switch it on, and check the cable. It must print its lines without being asked."
    if_garbled = "Check robot.baud: `robotd doctor` finds the right one."

    def __init__(self, settings: TextSettings, frame_hz: float | None) -> None:
        ranges = {name: each for name, each in settings.columns.items() if each != IGNORE}
        for key, given in (("columns", ranges), ("frame_hz", frame_hz)):
            if not given:
                raise SettingsError(_MISSING.format(key))
        self.frame_hz = frame_hz or self.frame_hz
        self.command = command_of(settings)
        self.other_outputs, self.has_wheels = settings.other_outputs(), self.command.drives_wheels
        self.sensors = tuple(
            Signal(name, *each)
            for name, each in ranges.items()
            if name not in SWITCH_COLUMNS and not isinstance(each, str)
        )
        self.columns = Columns([*settings.columns], settings.columns.keys() - ranges)
        self.echoes = Echoes(self.frame_hz, self.has_wheels)
        self.switches = {}  # by side, for each side that has one
        for side in WHEELS:
            real = next((name for name in (f"bump_{side}", "bump") if name in ranges), None)
            if text := getattr(settings, f"bump_{side}") or real:
                self.switches[side] = parse(text, [*ranges], f"robot.bump_{side}")
        if self.switches and not self.has_wheels:
            raise SettingsError(
                "bump switches stop wheels, and robot.command drives none. Take out bump_left and "
                "bump_right, and give any such column another name."
            )
        self.cautions = (NEEDS_TIME_OUT, *[NO_SWITCHES] * (self.has_wheels and not self.switches))
        self._has_read = False
        self._closed_frames = [0, 0]  # for which each side is still to count as closed
        self.lose_place()

    def sent(self, command: bytes) -> None:
        if command:
            self.echoes.expect(command)

    def restart(self) -> None:
        self.lose_place()

    def lose_place(self) -> None:
        self._lines = TextLines()
        self.columns.restart()

    def read(self, data: bytes) -> list[Frame]:
        frames, echoed = [], self.echoes.example
        for line in self._lines.read(data):
            if self.echoes.is_answer(line):
                self.skipped_bytes += len(line) + 1
                continue
            bad_before, row = self.columns.bad_lines, self.columns.row(line)
            if row and is_sound(row):
                frames.append(self._debounce(self.frame(row)))
                self._has_read = True
            elif self.columns.bad_lines > bad_before:
                self.skipped_bytes += len(line) + 1
                if self._has_read and not self.bad_frames:  # what comes earlier is a banner
                    self.cautions += (f"{self.columns.fault} Lines like it are skipped.",)
                self.bad_frames += self._has_read
        if self.echoes.example != echoed:
            self.cautions += (ECHOES.format(quote(self.echoes.example)),)
        return frames

    def frame(self, row: Row) -> Frame:
        """Switches read the values as printed, and count as closed if they come to NaN."""
        values, switches = np.array([*row.values()]), self.switches
        left, right = (
            side in switches and evaluate(switches[side], values) != 0 for side in WHEELS
        )
        clipped = tuple(min(max(row[name], low), high) for name, low, high, _ in self.sensors)
        return Frame(left, right, 0.0, 0.0, clipped)

    def _debounce(self, frame: Frame) -> Frame:
        held = max(round(_DEBOUNCE_S * self.frame_hz), 1)
        pairs = zip((frame.bump_left, frame.bump_right), self._closed_frames, strict=True)
        left, right = self._closed_frames = [held if closed else n - 1 for closed, n in pairs]
        return frame._replace(bump_left=left > 0, bump_right=right > 0)

    def drive(self, left_mm_s: int, right_mm_s: int) -> bytes:
        return self.drive_all((left_mm_s, right_mm_s), [each.rest for each in self.other_outputs])

    def drive_all(self, wheels: Wheels, outputs: Sequence[float]) -> bytes:
        return self.command.fill([*wheels, *outputs])

    def explain(self, received: bytes) -> str:
        if not is_text(received):
            return ""
        if not TextLines().read(received):
            return f"It sends {quote(received.decode(errors='replace'))}. End each line with \\n."
        return self.columns.problem
