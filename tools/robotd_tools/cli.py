"""The `robotd` command."""

import io
import os
import signal
import sys
from typing import Annotated, cast

import typer

from robotd import __version__
from robotd.errors import UserError, printable
from robotd_tools.commands import daemon, learn, report, robot, sim, watch

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for topic in (watch, daemon, robot, learn, sim, report):
    app.add_typer(topic.app)


@app.callback(invoke_without_command=True)
def robotd(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A robot that learns while it runs. Start with `robotd demo`."""
    if version:
        print(f"robotd {__version__}")
        raise typer.Exit


def main() -> None:
    # Work is spread over processes, and idle BLAS threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        match sys.argv[1:]:
            # Typer imports pydantic to parse anything, which nearly doubles the wait for a stop.
            case ["stop"]:
                robot.stop()
            case ["stop", "--port", port]:
                robot.stop(port)
            case _:
                app(prog_name="robotd")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (UserError, OSError) as error:
        lines = map(printable, str(error).split("\n"))
        print("robotd: " + "\n".join(lines), file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, UserError) else 1)
