"""Predictions from a logged table."""

import typer

app = typer.Typer()
