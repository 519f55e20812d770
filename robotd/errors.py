"""Errors that a user can fix, shown without a traceback, and help with their wording."""

from collections.abc import Iterable


class UserError(Exception):
    """Its message names the cause and the way out, in a line or two."""

    exit_status = 1


class SettingsError(UserError):
    """Trying again cannot help, so systemd is told apart by the exit status."""

    exit_status = 2


class InUse(UserError):
    """Another program has the port, the socket or the state folder."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """The first `most` of `names`, and how many more there are."""
    every = [str(name) for name in names]
    shown = ", ".join(every[:most])
    return f"{shown} and {len(every) - most:,} more" if len(every) > most else shown


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal only shows it."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
