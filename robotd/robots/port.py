"""Opening a serial port, and stopping the robot on one that a daemon may hold."""

import contextlib
import errno
import grp
import os
import termios
from pathlib import Path

import serial

from robotd.errors import UserError


class PortInUse(UserError):
    pass


def open_port(path: str, baud: int) -> serial.Serial:
    """The port, locked. Its descriptor does not block."""
    try:
        port = serial.Serial(path, baud, exclusive=True)
    except (OSError, ValueError, OverflowError, termios.error) as error:
        raise _explain(path, error) from None
    # FTDI adapters hold input for 16 ms, and forget this when replugged. Others refuse it.
    with contextlib.suppress(ValueError):
        port.set_low_latency_mode(True)
    return port


def stop_mark(descriptor: int) -> int:
    """A count of the `robotd stop`s on this port.

    It is kept as the terminal's width, which a serial line has no use for. So whoever may open
    the port can pause its daemon, even a frozen one, without knowing the daemon's sockets.
    """
    return termios.tcgetwinsize(descriptor)[1]


def open_to_stop(path: str, baud: int) -> int:
    """A descriptor for the port. If a daemon holds it, its baud is kept and it is told to pause."""
    try:
        with open_port(path, baud) as port:
            return os.dup(port.fileno())
    except PortInUse:
        descriptor = os.open(path, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
        termios.tcsetwinsize(descriptor, (0, (stop_mark(descriptor) + 1) % 0x10000))
        return descriptor


def _explain(path: str, error: Exception) -> UserError:
    number = getattr(error, "errno", None)
    if number == errno.ENOENT:
        found = ", ".join(sorted(map(str, Path("/dev").glob("tty[UA][SC][BM]*"))))
        fix = f"These exist: {found}." if found else "Plug in the robot's cable, or check --port."
        return UserError(f"there is no port {path}.\n{fix}")
    if number == errno.EACCES:
        group = "dialout"
        with contextlib.suppress(OSError, KeyError):
            group = grp.getgrgid(Path(path).stat().st_gid).gr_name
        return UserError(
            f"no permission to open {path}.\n"
            f"Run `sudo usermod -aG {group} $USER`, then log out and in again."
        )
    if number in (errno.EAGAIN, errno.EBUSY):
        return PortInUse(
            f"{path} is in use, perhaps by another robotd.\n"
            f"Stop that program first: `fuser -v {path}` names it."
        )
    return UserError(f"cannot use {path} as a serial port: {error}.\nCheck --port and the baud.")
