"""Opening a serial port, and saying why one cannot be opened."""

import contextlib
import errno
import grp
import os
import select
import termios
import time
from pathlib import Path

import serial

from robotd.errors import InUse, UserError
from robotd.robots.columns import prints_numbers
from robotd.robots.oi import holds_frames

# Opening its port reboots an Arduino, and a byte in the next second keeps a Mega 2560 in its
# bootloader. So a board is sent nothing until it has spoken, or for BOOT_S. What arrives within
# RESET_S was sent before the reboot.
BOOT_S, RESET_S = 2.0, 0.05
THREE_LINES_S = 0.3  # of the slowest text board
_KEPT_BYTES = 1024
# What is known to be on a port. Like a stop's mark, each label is kept in a control character that
# a raw line never uses, and lasts until a replug.
TEXT_BOARD, EMULATOR = termios.VEOL, termios.VREPRINT
_LABELLED = b"\1"


class PortInUse(InUse):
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


def has_label(descriptor: int, label: int) -> bool:
    return bool(termios.tcgetattr(descriptor)[6][label] == _LABELLED)


def set_label(descriptor: int, label: int, is_so: bool = True) -> None:
    with contextlib.suppress(termios.error):  # it has been unplugged
        if has_label(descriptor, label) != is_so:
            attributes = termios.tcgetattr(descriptor)
            attributes[6][label] = _LABELLED if is_so else b"\0"
            termios.tcsetattr(descriptor, termios.TCSANOW, attributes)


def overhear(descriptor: int, wait_s: float) -> bytes:
    """What comes in that time, or until it is plainly a Create's or a text board's."""
    termios.tcflush(descriptor, termios.TCIFLUSH)
    data, deadline = b"", time.monotonic() + wait_s
    while (left_s := deadline - time.monotonic()) > 0:
        if select.select([descriptor], [], [], left_s)[0]:
            with contextlib.suppress(BlockingIOError):
                data = (data + os.read(descriptor, 1 << 16))[-_KEPT_BYTES:]
        if holds_frames(data) or prints_numbers(data):
            set_label(descriptor, TEXT_BOARD, prints_numbers(data))
            break
    return data


def hears_text_board(descriptor: int, wait_s: float) -> bool:
    """Where a text board was last heard, this also waits for it to boot."""
    wait_s += (BOOT_S + THREE_LINES_S) * has_label(descriptor, TEXT_BOARD)
    return wait_s > 0 and prints_numbers(overhear(descriptor, wait_s))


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
