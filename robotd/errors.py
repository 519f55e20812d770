"""Errors that a user can fix, shown without a traceback."""


class UserError(Exception):
    """Its message names the cause and the way out, in a line or two."""

    exit_status = 1


class SettingsError(UserError):
    """Trying again cannot help, so systemd is told apart by the exit status."""

    exit_status = 2


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal only shows it."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
