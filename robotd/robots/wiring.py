"""The doctor's test of switches, motors and the board's own time-out. It asks before each move."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from robotd.body.description import WHEELS, Output
from robotd.errors import UserError
from robotd.learn.spec import Signal
from robotd.robots import stop_marks
from robotd.robots.commander import Commander, Mode
from robotd.robots.driver import STILL, Frame, Wheels
from robotd.robots.findings import Finding, finding
from robotd.robots.link import Link
from robotd.robots.text import Text

Ask = Callable[[str], bool]

_PRESS_S = 20.0
MOVE_S = 1.0
SILENCE_S = 3.0  # the first third is for the board to time out, and the rest for watching it
_SPEED_MM_S = 100
_NUDGE = 0.15  # of an output's range
# A reading shows motion if it moves by this share of its range, and by so many times its noise.
_MOVED_SHARE, _MOVED_NOISES = 0.02, 3.0
_WINDOWS = 4  # into which the silence is cut, to see whether a reading keeps moving


def check_wiring(link: Link, ask_user: Ask) -> Iterator[Finding]:
    def ask(question: str) -> bool:
        link.rest()
        return ask_user(question)

    driver = link.driver
    place = "on open floor, with nothing touching it" if driver.has_wheels else "free to move"
    if not ask(f"Is the robot {place}?"):
        return
    standing = list(frames(link, MOVE_S))
    if not standing:
        raise UserError("the robot's frames stopped. Check its cable and its power.")
    if _closed(standing[-1]):
        yield False, "switches", "one reads 1 untouched: it is inverted, or its wire is loose."
        return
    for side in driver.switches if isinstance(driver, Text) else WHEELS:
        yield _switch(link, side)
    all_moved = True
    for result in itertools.chain(_wheels(link, ask), _outputs(link, ask)):
        if result is None:
            return
        all_moved &= bool(result[0])
        yield result
    jumps = "".join(
        f" Then {output.name} will JUMP from {_away(output, MOVE_S):g} to {output.rest:g}, unless "
        "it is back by then."
        for output in driver.other_outputs
    )
    if driver.must_time_out and not all_moved:
        yield None, "time-out", "not checked, since the motors must obey first."
    elif driver.must_time_out and ask(
        f"Test the board's time-out? It will move, and then get no command for {SILENCE_S:g} s."
        f"{jumps} Stand back, and watch."
    ):
        yield _time_out(link, ask)


def frames(
    link: Link, duration_s: float, wheels: Wheels | None = STILL, nudged: Sequence[Output] = ()
) -> Iterator[Frame]:
    """Those that come while `wheels` are ordered, or with None while nothing is sent.

    Meanwhile each of `nudged` leaves its rest, within its rate, and after MOVE_S comes back.
    """
    commander, began = Commander(link), time.monotonic()
    link.on_loss = lambda reason: commander.reset()
    while (elapsed_s := time.monotonic() - began) < duration_s:
        link.wait()
        for frame in link.read():
            if link.mark == stop_marks.ASKED:
                raise UserError("`robotd stop` was run on this port.")
            if wheels is not None:
                commander.observe(frame)
                out_s = min(elapsed_s, 2 * MOVE_S - elapsed_s)
                mode = Mode.RELEASED if frame.docked or frame.lifted or frame.cliff else Mode.HELD
                values = (_away(o, out_s * (o in nudged)) for o in link.driver.other_outputs)
                commander.order(mode, STILL if _closed(frame) else wheels, outputs=tuple(values))
            yield frame


def _away(output: Output, elapsed_s: float) -> float:
    """The value of an output that has been leaving its rest for so long."""
    _, low, high, rate_per_s, rest = output
    way = min(rate_per_s * elapsed_s, _NUDGE * (high - low))
    return rest + way if rest + _NUDGE * (high - low) <= high else rest - way


def _switch(link: Link, side: str) -> Finding:
    is_text = isinstance(link.driver, Text)
    how = "Press the switch, or hold a hand before the ranger," if is_text else "Press the bumper"
    print(f"{how} on the robot's own {side}, and let go.", flush=True)
    pressed: set[str] = set()
    for frame in frames(link, _PRESS_S):
        pressed |= _closed(frame)
        if pressed and not _closed(frame):
            break
    found = f"the {side} closed {' and '.join(sorted(pressed)) or 'nothing'}"
    if is_text and len(pressed) > 1:  # as one switch or ranger for both sides does
        return None, "switches", f"{found}, so the sides were not checked"
    fix = "Swap the two switches." if len(pressed) == 1 else "Check its wires, and try again."
    if is_text:
        fix = "Check robot.bump_left, robot.bump_right, and the order of robot.columns."
    return finding("switches", found, pressed == {side}, fix)


def _wheels(link: Link, ask: Ask) -> Iterator[Finding | None]:
    """None once the person declines."""
    or_command = " Or mend robot.command." if isinstance(link.driver, Text) else ""
    tries = ("left", (_SPEED_MM_S, 0)), ("right", (0, _SPEED_MM_S))
    for side, wheels in tries if link.driver.has_wheels else ():
        if not ask(f"Turn the {side} wheel forward for a second?"):
            yield None
        list(frames(link, MOVE_S, wheels))
        if ask(f"Was it the {side} wheel that turned?"):
            fix = f"Swap that motor's wires.{or_command}"
            yield finding("wheels", side, ask("Did it turn forward?"), fix)
        else:
            fix = f"Swap the two motors.{or_command}"
            yield False, "wheels", f"they are swapped, or have no power. {fix}"


def _outputs(link: Link, ask: Ask) -> Iterator[Finding | None]:
    for output in link.driver.other_outputs:
        goal = _away(output, MOVE_S)
        if not ask(f"Move {output.name} from {output.rest:g} to {goal:g}, and back?"):
            yield None
        list(frames(link, 2 * MOVE_S, nudged=[output]))
        moved = ask(f"Was it {output.name} that moved?")
        yield finding("outputs", output.name, moved, "Check its power, and robot.command.")


def _time_out(link: Link, ask: Ask) -> Finding:
    driver, reconnects = link.driver, link.reconnects
    turn = (-_SPEED_MM_S, _SPEED_MM_S) if driver.has_wheels else STILL
    moving = list(frames(link, MOVE_S, turn, driver.other_outputs))
    silent = list(frames(link, SILENCE_S, None))
    link.rest()
    late = silent[len(silent) // 3 :]
    if link.reconnects > reconnects or len(late) < _WINDOWS or not moving or _closed(moving[-1]):
        return None, "time-out", "not checked, since a switch closed or frames stopped. Try again."
    if late[0].echo is not None:
        stopped, found = all(frame.echo == STILL for frame in late), "it kept its speeds"
    else:
        did = "stop" if driver.has_wheels else "go back to rest, or go limp,"
        stopped, found = ask(f"Did it {did} by itself, within a second?"), "it did not stop"
        if stopped and (names := ", ".join(_moved_only_in(link, late))):
            stopped = not ask(f"Yet {names} kept changing. Can only the robot's motion do that?")
            found = f"it kept moving, to judge by {names}"
    fix = (
        "If its cable comes out, nothing will stop it. Have its sketch stop the motors when no "
        "command has come for 250 ms."
    )
    return finding("time-out", "it stops by itself" if stopped else found, stopped, fix)


def _moved_only_in(link: Link, late: Sequence[Frame]) -> list[str]:
    """The readings that keep changing in `late`, and not at rest too, as a target's may."""
    if not (names := _changing(link.driver.sensors, late)):
        return []
    at_rest = list(frames(link, SILENCE_S))[-len(late) :]
    drifting = _changing(link.driver.sensors, at_rest) if len(at_rest) >= _WINDOWS else []
    return [name for name in names if name not in drifting]


def _changing(sensors: Sequence[Signal], late: Sequence[Frame]) -> list[str]:
    """The readings that move again and again. Medians ignore stray echoes."""
    readings = np.array([frame.sensors for frame in late])
    medians = [np.median(window, 0) for window in np.array_split(readings, _WINDOWS)]
    # Second differences leave out a steady drift.
    noises = np.median(abs(np.diff(readings, 2, 0)), 0)
    spans = np.array([sensor.high - sensor.low for sensor in sensors])
    moves = abs(np.diff(medians, 1, 0)) > np.maximum(_MOVED_SHARE * spans, _MOVED_NOISES * noises)
    return [sensor.name for sensor, count in zip(sensors, moves.sum(0), strict=True) if count > 1]


def _closed(frame: Frame) -> set[str]:
    return {side for side, on in (("left", frame.bump_left), ("right", frame.bump_right)) if on}
