"""Commands that talk to a serial port or play a robot on one."""

import contextlib
import os
import signal
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from robotd.errors import SettingsError, UserError, printable
from robotd_tools.commands.options import ROOM_HELP, Kind, Port, Seed
lazy from robotd import client
lazy from robotd.files import state_folder
lazy from robotd.robots.doctor import examine
lazy from robotd.robots.findings import SETTINGS
lazy from robotd.robots.kinds import DRIVERS
lazy from robotd.robots.stop import driver_to_stop, stop_after_exit, stop_and_hold
lazy from robotd.robots.stop_marks import leave_note
lazy from robotd_sim.emulator import Emulator
lazy from robotd_sim.emulator.faults import stage_at_random

app = typer.Typer()

Baud = Annotated[
    int | None, Option(metavar="N", min=300, help="The baud rate, if not the robot's usual one.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A settings file, for its [robot] table.")
]

_PAUSE_TIMEOUT_S = 1.0
_VERDICTS = {True: "ok", False: "FAIL", None: "--"}


@app.command()
def stop(port: Port = None, robot: Kind = None, baud: Baud = None, config: Config = None) -> None:
    """Stop the wheels, and keep the robot still until it is resumed.

    This works with or without a daemon, and `robotd ctl resume` undoes it. Without --port, it stops
    every robot that you run on this machine. With no daemon running, give --robot or --config for
    any robot but a Create 2.
    """
    port, robot, baud, table = _choose(port, robot, baud, config)
    # systemd sets this for the commands that it runs after a service has exited, and no others.
    if result := os.environ.get("SERVICE_RESULT"):
        driver, killed = driver_to_stop(robot, table), result not in ("success", "exit-code")
        if port:
            stop_after_exit(driver, port, baud or driver.baud, killed)
        return
    noted = leave_note(port)
    try:
        if not port:
            raise UserError("no daemon answers. To stop a robot without one, give its --port.")
        driver = driver_to_stop(robot, table)
        answered = stop_and_hold(driver, port, baud or driver.baud, guessed=not robot)
    except UserError as error:
        if not _pause_daemons(port):
            held = "\nThe next start will wait for `robotd ctl resume`." if noted else ""
            raise type(error)(f"{error}{held}") from None
    else:
        print(f"Told the robot on {printable(port)} to stop, until `robotd ctl resume`.")
        if not answered:
            print("No Create 2 answered. Unless it is one, asleep, give --robot or --config.")


@app.command()
def doctor(
    port: Port = None,
    robot: Kind = None,
    baud: Baud = None,
    config: Config = None,
    state_dir: Annotated[
        Path | None, Option(metavar="DIR", help="The state folder to check.")
    ] = None,
    wiring: Annotated[
        bool,
        Option(
            "--wiring", help="Also test the switches, motors and time-out. This MOVES the robot."
        ),
    ] = False,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the settings that it prints for a text board."),
    ] = None,
) -> None:
    """Check a robot and this computer before a run. Moves nothing.

    It checks the port, baud, model, frame rate, battery, cache and disk. For a board that prints
    lines of numbers, it prints settings to start from.
    """
    if out and out.exists():
        raise UserError(f"{out} already exists. Give --out another name.")
    if out and not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise UserError(f"cannot write {out}: its folder is missing or read-only. Check --out.")
    port, robot, baud, table = _choose(port, robot, baud, config)
    ask = (lambda question: typer.confirm(question, default=None)) if wiring else None
    healthy, settings = True, ""
    state = state_dir or state_folder("robot")
    for ok, topic, text in examine(port, robot, baud, state, ask, table):
        if topic == SETTINGS:
            settings = text
        else:
            print(f"{_VERDICTS[ok]:4}  {topic:10}  {printable(' '.join(text.split()))}", flush=True)
            healthy &= ok is not False
    if settings:
        print("\n# Settings to start from. Check each guess, and then test them with:")
        print(f"# robotd doctor --config {printable(str(out or 'FILE'))} --wiring")
        print("\n".join(map(printable, settings.splitlines())))
    if out and not settings:
        raise UserError(f"{out} was not written: settings are only for a text board that has none.")
    if out:
        out.write_text(settings, "utf-8")
    raise typer.Exit(0 if healthy else 1)


@app.command()
def emulate(
    robot: Annotated[
        str,
        Option(
            metavar="KIND", help="create2, create1, line, text (three rangers) or arm (a servo)."
        ),
    ] = "create2",
    room: Annotated[str, Option(metavar="NAME", help=ROOM_HELP)] = "furnished",
    seed: Seed = 0,
    pace: Annotated[
        float, Option(metavar="X", min=0.1, max=1000, help="A multiple of real time.")
    ] = 1.0,
    link: Annotated[
        Path | None, Option(metavar="PATH", help="Make a symbolic link to the port here.")
    ] = None,
    sensors: Annotated[
        str | None,
        Option(metavar="KIND", help="For --robot line: range (the default), lidar or none."),
    ] = None,
    frame_hz: Annotated[
        float | None, Option(metavar="HZ", help="For a board: frames a second.")
    ] = None,
    wheel_base_mm: Annotated[
        float | None, Option(metavar="MM", help="For a board: the distance between its wheels.")
    ] = None,
    faults: Annotated[
        float,
        Option(metavar="S", min=0, max=1e6, help="Inject random faults, about S seconds apart."),
    ] = 0,
) -> None:
    """Emulate a robot on a pseudo-terminal, and print its port.

    SIGUSR1 wakes a sleeping Create.
    """
    figures = {"frame_hz": frame_hz, "wheel_base_mm": wheel_base_mm}
    given = {name: value for name, value in figures.items() if value is not None}
    emulator = Emulator(robot, room, seed, pace, link, sensors, **given)
    if faults:
        stage_at_random(emulator, faults, seed, lambda name: typer.echo(name, err=True))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGUSR1, lambda *_: emulator.wake())
    asleep = f"The robot is asleep. To press its Clean button: kill -USR1 {os.getpid()}"
    emulator.on_sleep = lambda sleeps: typer.echo(asleep if sleeps else "It is awake.", err=True)
    with contextlib.suppress(KeyboardInterrupt), emulator:
        print(emulator.port, flush=True)
        hint = f"Drive it with: robotd run --robot {robot}"
        if robot not in DRIVERS:
            hint = "Get its settings with: robotd doctor --robot text"
        typer.echo(f"{hint} --port {emulator.port}", err=True)
        while True:
            signal.pause()


def _choose(
    port: str | None, robot: str | None, baud: int | None, config: Path | None
) -> tuple[str | None, str | None, int | None, dict[str, Any]]:
    """The port, kind and baud, from the flags or else from `[robot]`, and then that whole table.

    A fault elsewhere in the file must not prevent a stop.
    """
    try:
        table = tomllib.loads(config.read_text("utf-8-sig")).get("robot", {}) if config else {}
        port, kind = port or table.get("port"), robot or table.get("kind")
        baud = int(baud or table.get("baud", 0)) or None
        return port and str(port), kind and str(kind), baud, table
    except (ValueError, TypeError, AttributeError) as error:
        raise SettingsError(f"cannot read [robot] in {config}: {error}. Give --port.") from None


def _pause_daemons(port: str | None) -> bool:
    """Pause the daemons of `port`, which they may have lost, or else all. True if any answered."""
    paused = False
    for endpoint in client.local_daemons():
        daemon = client.Controller(endpoint, timeout_s=_PAUSE_TIMEOUT_S)
        with contextlib.suppress(client.NoDaemon, client.Refused):
            if not port or daemon.request("status").get("port") == port:
                daemon.request("pause")
                print(f"Paused the daemon at {endpoint}. `robotd ctl resume` carries on.")
                paused = True
    return paused
