"""The monitor's screen and keys."""

import gc
import time
from collections.abc import Callable
from functools import cache
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.app import App, ComposeResult
from textual.containers import Horizontal
from textual.events import Key
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from robotd.errors import UserError, printable
from robotd_tools.monitor import panels, task_panels
from robotd_tools.monitor.draw import Line
from robotd_tools.monitor.keys import Keys
from robotd_tools.monitor.sources import Playback, Source

Drawing = Callable[[int, int], list[Line]]

FRAME_S, _LONGEST_FRAME_S = 0.125, 0.5
# On a slow computer or a large screen, frames are spaced out to keep to this share of a core.
CPU_SHARE = 0.06
# With a task, a screen narrower than this has no room for the sensors.
WIDE_COLUMNS = 110

_style = cache(Style.parse)


class Panel(Widget):
    """Lines from `drawing`, redrawn at most `every` so many frames, and only where they changed."""

    def __init__(self, name: str, drawing: Drawing, title: str = "", every: int = 1) -> None:
        super().__init__(id=name, classes="boxed" if title else "")
        self.border_title, self.drawing, self.every = title, drawing, every
        self._lines: list[Line] = []

    def redraw(self) -> None:
        width, height = self.size
        if width and height:
            old, self._lines = self._lines, [*self.drawing(width, height), *[[]] * height][:height]
            changed = [y for y in range(height) if old[y : y + 1] != [self._lines[y]]]
            if changed:
                self.refresh(*(Region(0, y, width, 1) for y in changed))

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        pieces = self._lines[y] if y < len(self._lines) else []
        strip = Strip([Segment(text, _style(style)) for text, style in pieces])
        return strip.adjust_cell_length(self.size.width, _style(""))


class Monitor(App[UserError]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar = [("ctrl+c", "quit")]
    CSS = """
    Screen { overflow: hidden; }
    .boxed { border: round ansi_bright_black; border-title-color: ansi_default;
             border-title-style: bold; height: 100%; }
    #vitals, #notice, #keys { height: 1; }
    #top { height: 1fr; }
    #traces { width: 2fr; }
    #room { width: 1fr; }
    #middle { height: 25%; min-height: 8; }
    #actions { width: 25fr; max-width: 44; }
    #sensors { width: 29fr; max-width: 50; }
    #learning { width: 26fr; }
    #events { height: 7%; min-height: 1; }

    #life, #bumps, #wheels { display: none; }
    .task #traces, .task #actions, .task #learning, .task.narrow #sensors { display: none; }
    .task #life, .task #bumps, .task #wheels { display: block; }
    .task #middle { height: 33%; min-height: 9; }
    #life { width: 2fr; }
    #bumps { width: 54fr; }
    #wheels { width: 27fr; min-width: 28; max-width: 44; }
    """

    def __init__(self, source: Source, room: Drawing | None = None) -> None:
        super().__init__(ansi_color=True)
        self.source, self.room = source, room
        self.keys = Keys(source, self.exit)
        self._titles: dict[str, str] = {}
        self._frames, self._cpu_s = 0, time.thread_time()

    def compose(self) -> ComposeResult:
        seen = self.source.seen
        yield Panel("vitals", self._vitals, every=2)
        with Horizontal(id="top"):
            yield Panel("traces", self._traces, "Predictions")
            yield Panel("life", self._life, "Is it learning?", 4)
            if self.room:
                yield Panel("room", self.room, "Room")
        with Horizontal(id="middle"):
            yield Panel("bumps", self._traces, "Predictions")
            yield Panel("wheels", self._wheels, "Wheels, mm/s", 2)
            yield Panel("actions", self._actions, "Action values", 2)
            yield Panel("sensors", lambda *size: panels.sensors(seen, *size), "Sensors", 2)
            yield Panel("learning", lambda *size: panels.learning(seen, *size), "Learning", 8)
        yield Panel("events", lambda *size: panels.events(seen, *size), every=2)
        yield Panel("notice", lambda *_: [self.keys.notice()])
        yield Panel("keys", lambda width, _: [self.keys.hints(width)], every=8)

    def on_mount(self) -> None:
        # A full collection of all that was imported would stall the demo's emulator.
        gc.freeze()
        self._panels = list(self.query(Panel))
        self._frame()

    def on_key(self, event: Key) -> None:
        self.keys.press(event.character if event.is_printable and event.character else event.key)
        self._redraw(0)

    def _frame(self) -> None:
        try:
            self.source.poll()
        except UserError as error:  # a newer log or daemon
            self.exit(error)
        if self.source.over and not isinstance(self.source, Playback):
            self.exit()
        self._frames += 1
        self._redraw(self._frames)
        spent_s, self._cpu_s = time.thread_time() - self._cpu_s, time.thread_time()
        hurried = (self.source.pace or 1) > 1
        thrifty_s = min(max(FRAME_S, spent_s / CPU_SHARE), _LONGEST_FRAME_S)
        self.set_timer(FRAME_S if hurried else thrifty_s, self._frame)

    def _redraw(self, frame: int) -> None:
        self.screen.set_class(bool(self.source.seen.task) and not self.keys.helping, "task")
        self.screen.set_class(self.size.width < WIDE_COLUMNS, "narrow")
        for panel in self._panels:
            if panel.display and frame % panel.every == 0:
                panel.redraw()

    def _vitals(self, width: int, _: int) -> list[Line]:
        source, trouble = self.source, self.source.trouble()
        if trouble or not source.seen.status:
            return [[(f" {printable(trouble)}".ljust(width), "bold reverse red")]]
        parts, kept = panels.vitals(source.seen), panels.essential_vitals(source.seen)
        if source.pace:
            parts.insert(kept, (f"{source.pace:g}×", "bold cyan"))
        if isinstance(source, Playback) and source.seen.ticks:
            when = time.strftime("%d %b %H:%M:%S", time.localtime(source.seen.ticks[-1].time))
            held = " HELD" if source.paused else ""
            parts.insert(0, (f" LOG {when}{held} ", "bold reverse blue"))
        line: Line = []
        for text, style in parts:
            if len(line) < 2 * kept or sum(len(piece) for piece, _ in line) + len(text) <= width:
                line += [(printable(text), style), ("  ", "")]
        return [line]

    def _traces(self, width: int, height: int) -> list[Line]:
        seen = self.source.seen
        if self.keys.helping:
            return self.keys.help(width)
        if seen.ticks:
            title = "Predictions" if seen.ticks[-1].predictions else "Signals"
            title += f", last {panels.traced_seconds(seen, width):.0f} s"
            if "bump_left" in seen.ticks[-1].sensors:
                title += " ([ansi_bright_red]┃[/] a real bump)"
            self._set_title("bumps" if seen.task else "traces", title)
        return panels.traces(seen, width, height, self.keys.page)

    def _actions(self, width: int, height: int) -> list[Line]:
        ticks = self.source.seen.ticks
        self._set_title("actions", "Outputs" if ticks and ticks[-1].continuous else "Action values")
        return panels.actions(self.source.seen, width, height)

    def _wheels(self, width: int, height: int) -> list[Line]:
        self._set_title("wheels", "Wheels, mm/s" if self.source.seen.only_wheels else "Outputs")
        return task_panels.wheels(self.source.seen, width, height)

    def _life(self, width: int, height: int) -> list[Line]:
        if task := self.source.seen.task:
            minutes = sum(task["life"]["seconds"]) / 60
            self._set_title("life", f"Is it learning? Its whole life, {minutes:.1f} min")
        return task_panels.life(self.source.seen, width, height)

    def _set_title(self, panel: str, title: str) -> None:
        if self._titles.get(panel) != title:
            self._titles[panel] = self.query_one(f"#{panel}").border_title = title
