"""CURVE keys. A key folder has the daemon's own pair, and the public keys that it allows."""

import os
import re
from pathlib import Path

import zmq
lazy from zmq import auth
lazy from zmq.auth.thread import ThreadAuthenticator

from robotd.errors import SettingsError, UserError


def make_key(folder: Path, name: str) -> Path:
    """Allow a new client, and return its key file."""
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise UserError(f"{name!r} cannot name a key. Use letters, digits, - and _.")
    key, allowed = folder / f"{name}.client", folder / "allowed"
    if key.exists() or (allowed / f"{name}.key").exists():
        raise UserError(f"{folder} already has a key for {name}. Choose another name.")
    umask = os.umask(0o027)
    try:
        allowed.mkdir(parents=True, exist_ok=True)
        if not (folder / "daemon.key_secret").exists():
            auth.create_certificates(folder, "daemon")
        _, secret = auth.create_certificates(allowed, name)
    finally:
        os.umask(umask)
    public, private = auth.load_certificate(secret)
    Path(secret).unlink()
    key.touch(0o600)
    daemons, _ = auth.load_certificate(folder / "daemon.key_secret")
    key.write_bytes(b"\n".join([daemons, public, private or b"", b""]))
    return key


def require_keys(
    context: zmq.Context[zmq.Socket[bytes]], folder: Path, sockets: list[zmq.Socket[bytes]]
) -> ThreadAuthenticator:
    """Admit only the allowed keys to the endpoints that `sockets` bind from now on."""
    try:
        _, secret = auth.load_certificate(folder / "daemon.key_secret")
        if not auth.load_certificates(folder / "allowed"):
            raise ValueError("it allows no key")
        for socket in sockets:
            socket.curve_secretkey, socket.curve_server = secret or b"", True
    except (OSError, ValueError, zmq.ZMQError) as error:
        raise SettingsError(
            f"cannot use the keys in {folder}: {error}.\n"
            f"Make them with `robotd keys {folder} NAME`."
        ) from None
    # Without an authenticator, CURVE admits anyone who knows the daemon's public key.
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    authenticator.configure_curve("*", str(folder / "allowed"))
    return authenticator
