"""What each key does."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from robotd.client import Map
from robotd.errors import UserError, printable
from robotd_tools.monitor.draw import Line, fit
from robotd_tools.monitor.driving import DriveSender
from robotd_tools.monitor.sources import Playback, Source

NOTICE_S = 6.0
_JUMP_S = 60
_REWARDS = {"g": 1.0, "+": 1.0, "=": 1.0, "b": -1.0, "-": -1.0}
# In these states the pause key resumes. In any other, such as at a cliff, it must stop the robot.
_WAITING = ("paused", "stuck", "docked", "parked")
# A slow link splits an arrow's escape sequence, and its last letter then looks like a key.
_ARROW_ENDINGS = ("A", "B", "C", "D")
_DRIVES = {"w": "forward", "a": "left", "s": "back", "d": "right", "x": "stop"}


class Hint(NamedTuple):
    key: str
    word: str
    meaning: str


_ROBOT_HINTS = (
    Hint("g", "good", "reward what it just did (or +)"),
    Hint("b", "bad", "blame what it just did (or -)"),
    Hint("p", "pause", "pause, or resume"),
    Hint("z", "freeze", "stop learning and exploring, or thaw"),
    Hint("m", "mode", "change behaviour"),
    Hint("wasd", "drive", "drive while held; x stands"),
    Hint("k", "keep", "save what it knows by name"),
    Hint("l", "load", "load a saved state"),
    Hint("f", "forget", "start blank; asks first"),
)
_LOG_HINTS = (Hint("p", "pause", "hold, or play on"), Hint("j", "jump", "jump a minute ahead"))


class Prompt(NamedTuple):
    """A question. With `choices`, one key answers it. Without, a line of text does."""

    text: str
    answer: Callable[[str], None]
    choices: dict[str, str] | None = None


class Keys:
    def __init__(self, source: Source, leave: Callable[[], None]) -> None:
        self.source, self._leave = source, leave
        self.page, self.helping = 0, False
        self._prompt: Prompt | None = None
        self._typed = ""
        self._notice: tuple[float, Line] = (0.0, [])
        self._presses = 0
        self._sender = DriveSender(source.request, self._complain)

    def press(self, key: str) -> None:
        if self._prompt:
            self._answer(self._prompt, key)
            return
        if key in _ARROW_ENDINGS:
            self._say(f"A capital {key} does nothing. Is Caps Lock on?", "bold")
            return
        source, key = self.source, key.lower()
        self.helping = key in ("?", "h") and not self.helping
        if key == "q":
            self._sender.let_go()
            self._leave()
        elif key == "n":
            self.page += 1
        elif key == "t" and source.pace:
            source.next_pace()
        elif not isinstance(source, Playback):
            self._command(key, source.seen.status)
        elif key in ("p", " "):
            source.paused = not source.paused
        elif key == "j":
            source.skip(_JUMP_S)

    def _say(self, text: str, style: str) -> None:
        self._notice = time.monotonic(), [(" " + printable(text.replace("\n", " ")), style)]

    def notice(self) -> Line:
        if prompt := self._prompt:
            cursor = "" if prompt.choices else f" {self._typed}▏"
            return [(f" {printable(prompt.text)}{cursor} ", "bold reverse yellow")]
        said, line = self._notice
        return line if time.monotonic() < said + NOTICE_S else []

    def hints(self, width: int) -> Line:
        """As many as fit, always ending with help and quit."""
        hints = self._hints()
        while len(hints) > 2 and sum(len(hint.key + hint.word) + 3 for hint in hints) > width:
            del hints[-3]
        return [p for key, word, _ in hints for p in ((f" {key}", "bold cyan"), (f" {word} ", ""))]

    def help(self, width: int) -> list[Line]:
        hints = [hint for hint in self._hints() if hint.key not in "?q"]
        return [[(f"{key:>5}  ", "bold cyan"), (fit(text, width), "")] for key, _, text in hints]

    def _hints(self) -> list[Hint]:
        seen = self.source.seen
        if isinstance(self.source, Playback):
            hints = list(_LOG_HINTS)
        else:
            words = {
                "p": "resume" if seen.status.get("state") in _WAITING else "pause",
                "z": "thaw" if seen.frozen else "freeze",
            }
            hints = [hint._replace(word=words.get(hint.key, hint.word)) for hint in _ROBOT_HINTS]
        if self.source.pace:
            hints.insert(3, Hint("t", "speed", "speed time up: 1, 3, 10, 30 times"))
        more = Hint("n", "next", "show the next three predictions")
        return [*hints, more, Hint("?", "help", ""), Hint("q", "quit", "")]

    def _command(self, key: str, status: Map) -> None:
        if key in _REWARDS:
            self._presses += 1
            word, colour = ("GOOD", "green") if _REWARDS[key] > 0 else ("BAD", "red")
            credit = "{value:+g}, credited to {credited_s[1]:g} to {credited_s[0]:g} s before"
            success = f"{word} {credit} the press (press {self._presses}) "
            self._request("reward", success, f"bold reverse {colour}", value=_REWARDS[key])
        elif key in _DRIVES:
            self._drive(_DRIVES[key], status)
        elif key in ("p", " "):
            if status.get("state") in _WAITING:
                self._request("resume", "Resumed.")
            else:
                self._request("pause", "Paused. p resumes.")
        elif key == "z":
            if status.get("frozen"):
                self._request("thaw", "Thawed: it learns again.")
            else:
                self._request("freeze", "Frozen. z thaws.")
        elif key == "m":
            names = {str(n): name for n, name in enumerate(status.get("behaviours", []), 1)}
            self._prompt = Prompt(
                "  ".join(f"{n} {name}" for n, name in names.items()) or "It has no behaviours.",
                lambda name: self._request("behaviour", "Behaviour: {name}.", name=name),
                names or {"": ""},
            )
        elif key == "k":
            self._prompt = Prompt(
                "Save as:", lambda name: self._request("save", "Saved as {name}.", name=name)
            )
        elif key == "l":
            saved = sorted(status.get("saved", []), key=lambda name: name.startswith("before-"))
            self._prompt = Prompt(
                f"Load ({fit(', '.join(saved) or 'none saved', 50).strip()}):",
                lambda name: self._request("load", "Loaded {name}.", name=name),
            )
        elif key == "f":
            self._prompt = Prompt(
                "Forget everything it has learned? y forgets, any other key does not.",
                lambda _: self._request("forget", "Forgotten. l can load the backup, {backup}."),
                {"y": "yes"},
            )

    def _drive(self, action: str, status: Map) -> None:
        if action not in status.get("actions", ()) or status.get("state") != "running":
            self._request("drive", "", action=action)  # for the reason why it cannot
            return
        ticks = self.source.seen.ticks
        wheels = list((ticks[-1].outputs or {}).values()) if ticks else []
        self._sender.press(action, status, wheels or [0.0, 0.0])
        self._say(f"Driving by hand: {action}.", "bold")

    def _complain(self, error: UserError) -> None:
        self._say(f"Not done: {error}", "bold red")

    def _answer(self, prompt: Prompt, key: str) -> None:
        if prompt.choices:
            self._close(prompt, prompt.choices.get(key.lower(), ""))
        elif key in ("enter", "escape"):
            self._close(prompt, self._typed if key == "enter" else "")
        elif key == "backspace":
            self._typed = self._typed[:-1]
        elif len(key) == 1:
            self._typed += key

    def _close(self, prompt: Prompt, answer: str) -> None:
        self._prompt, self._typed = None, ""
        if answer:
            prompt.answer(answer)

    def _request(self, cmd: str, success: str, style: str = "bold", **arguments: object) -> None:
        """`success` may name the arguments and the reply's keys, in braces.

        Each request has a thread, so that a pause waits for nothing and the screen for no one.
        """

        def ask() -> None:
            try:
                self._say(
                    success.format(**arguments | self.source.request(cmd, **arguments)), style
                )
            except UserError as error:
                self._complain(error)

        threading.Thread(target=ask, daemon=True).start()
