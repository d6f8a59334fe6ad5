"""The port and secret of `talos gui --keep`, by which an installed window finds each new server."""

import contextlib
import json
import random
import re
import secrets
import socket
from typing import NamedTuple

from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._home.folder import Home
from talos._home.saved import newer_format, parse_json, read_saved

FORMAT = 1
_PORTS = range(20000, 32000)  # Below those that the system lends to outgoing connections.


class Lasting(NamedTuple):
    port: int
    secret: str


def listen(home: Home, port: int) -> tuple[socket.socket, str]:
    """Port 0 is the kept one. Another port gets a new secret, which shuts out every window that had the old one."""
    home.make("run")
    with locked(path := home.file("window.json")):
        kept = _read(path)
        if kept and port in (0, kept.port):
            if listener := _first_free([kept.port]):
                return listener, kept.secret
            raise UsageError(
                f"Another program has port {kept.port}, and could pose as Talos, so do not open the installed app. "
                "Give --port another, and install the app again from the new address."
            )
        if not (listener := _first_free([port] if port else random.sample(_PORTS, 20))):
            raise UsageError(f"Cannot listen on {f'port {port}' if port else 'a port'}. Give --port another.")
        kept = Lasting(listener.getsockname()[1], secrets.token_hex(32))
        write_atomically(path, json.dumps({"format": FORMAT, **kept._asdict()}).encode() + b"\n", 0o600)
        return listener, kept.secret


def _first_free(ports: list[int]) -> socket.socket | None:
    for port in ports:
        with contextlib.suppress(OSError):
            return socket.create_server(("127.0.0.1", port))
    return None


def _read(path: str) -> Lasting | None:
    if (saved := read_saved(path)) is None:
        return None
    value = None
    with contextlib.suppress(UsageError):
        value = parse_json(saved.text, path)
    if newer_format(value, FORMAT):
        raise UsageError(f"{path} is from a newer Talos. Update Talos, or leave out --keep.")
    match value:
        case {"port": int(port), "secret": str(secret)} if 0 < port < 65536 and re.fullmatch(r"[0-9a-f]{64}", secret):
            return Lasting(port, secret)
    raise UsageError(f"{path} is damaged. Delete it, then install the app again from the new address.")
