"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

SEED_HELP = "The random seed."
PACE_HELP = "Speed of a simulated world, as a multiple of real time. 0 is as fast as possible."
ROOM_HELP = "furnished, pen, corridor, random, random-pen, random-dock, or a .toml file."

Port = Annotated[str | None, Option(metavar="DEVICE", help="The robot's serial port.")]
Kind = Annotated[
    str | None, Option(metavar="KIND", help="create2, create1, line, text, or module:Class.")
]
Task = Annotated[
    str | None,
    Option(metavar="NAME", help="A task to learn: roam, wall, mover, dock, or a .toml file."),
]
Behaviour = Annotated[
    str | None,
    Option(
        metavar="NAME", help="How to choose actions: auto, explore, learn, pavlov, teach or manual."
    ),
]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one setting. May be repeated."),
]
Seed = Annotated[int, Option(metavar="N", min=0, help=SEED_HELP)]
Pub = Annotated[str | None, Option(metavar="ENDPOINT", help="A ZeroMQ endpoint to publish on.")]
Ctl = Annotated[
    str | None, Option(metavar="ENDPOINT", help="A second ZeroMQ endpoint for requests.")
]
Key = Annotated[Path | None, Option(metavar="FILE", help="A key from `robotd keys`, for TCP.")]
