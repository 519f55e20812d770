"""Offline experiments."""

import typer

app = typer.Typer()
