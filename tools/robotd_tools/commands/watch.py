"""Commands that show a robot: demo and monitor."""

import typer

app = typer.Typer()
