"""Commands that talk to a serial port or play a robot on one."""

import typer

app = typer.Typer()
