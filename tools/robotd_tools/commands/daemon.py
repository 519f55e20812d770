"""Commands for the daemon and its logs."""

import typer

app = typer.Typer()
