"""Telling systemd how the daemon is doing."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        if address.startswith("@"):
            address = "\0" + address[1:]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, contextlib.suppress(OSError):
            line.sendto(message.encode(), socket.MSG_DONTWAIT, address)
