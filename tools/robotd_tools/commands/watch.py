"""Commands that show a robot: demo and monitor."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from robotd_tools.commands.options import ROOM_HELP, Behaviour, Key, Pub, Seed, Sets, Task
lazy from robotd_sim.emulator import Emulator
lazy from robotd_tools.commands.daemon import read_settings
lazy from robotd_tools.monitor.app import Drawing, Monitor
lazy from robotd_tools.monitor.demo import running
lazy from robotd_tools.monitor.plain import print_lines
lazy from robotd_tools.monitor.room_map import RoomMap
lazy from robotd_tools.monitor.sources import Live, Playback, Source, find_stream

app = typer.Typer()


@app.command()
def demo(
    steps: Annotated[
        int | None, Option(metavar="N", min=1, help="Stop after this many ticks.")
    ] = None,
    pace: Annotated[
        float,
        Option(
            "--pace",
            "--speed",
            metavar="X",
            min=0.1,
            max=100,
            help="A multiple of real time. The t key changes it.",
        ),
    ] = 1,
    behaviour: Behaviour = None,
    task: Task = None,
    room: Annotated[str | None, Option(metavar="NAME", help=ROOM_HELP)] = None,
    robot: Annotated[str, Option(metavar="KIND", help="create2, create1 or line.")] = "create2",
    seed: Seed = 0,
    sets: Sets = None,
    state_dir: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep what it learns here. By default it starts blank."),
    ] = None,
    pub: Pub = None,
) -> None:
    """Watch an emulated robot learn, with no hardware."""
    print("Starting an emulated robot.", flush=True)
    given = {"robot": robot, "seed": seed, "steps": steps, "behaviour": behaviour, "task": task}
    options = [f"--{flag}={value}" for flag, value in given.items() if value is not None]
    options += [f"--set={assignment}" for assignment in sets or []]
    chosen = read_settings(None, sets, {}, task)[0].task
    emulator = Emulator(robot, room or (chosen and chosen.room) or "furnished", seed, pace)
    with running(emulator, options, state_dir, pub) as source:
        _show(source, RoomMap(emulator))


@app.command()
def monitor(
    log: Annotated[
        Path | None, Argument(help="A state folder, or a segment of its log, to play back.")
    ] = None,
    pub: Annotated[
        str | None, Option(metavar="ENDPOINT", help="Where the daemon publishes.")
    ] = None,
    ctl: Annotated[
        str | None, Option(metavar="ENDPOINT", help="Where it takes requests, if not locally.")
    ] = None,
    key: Key = None,
    pace: Annotated[
        float, Option(metavar="X", min=0.1, help="Playback speed, as a multiple of real time.")
    ] = 1,
) -> None:
    """Watch a running daemon and teach it, or play back a log."""
    _show(Playback(log, pace) if log else Live(pub or find_stream(ctl), ctl, key))


def _show(source: Source, room: Drawing | None = None) -> None:
    if sys.stdin.isatty() and sys.stdout.isatty():
        screen = Monitor(source, room)
        # Without the mouse, text can be selected as usual, and moving it costs nothing.
        if error := screen.run(mouse=False):
            raise error
        if screen.return_code:
            raise typer.Exit(screen.return_code)
    else:
        print_lines(source)
