"""What an address means to the gate. No name is looked up here, since that would already send it somewhere."""

import ipaddress
import re
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from talos._base.words import shorten
from talos._protocol.effects import Use
from talos._protocol.tool import ToolError

_LOCAL_NAME = re.compile(r"[^.]+|.*\.(localhost|local|localdomain|internal|intranet|lan|home|corp|home\.arpa)")
_TRANSLATED = ipaddress.ip_network("64:ff9b::/96")


class Site(NamedTuple):
    host: str  # In lower case and ASCII, with a numeric address in its usual form.
    port: int | None  # None if it is the scheme's own.

    def __str__(self) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{self.port}" if self.port else "")

    @property
    def local(self) -> bool:
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            return bool(_LOCAL_NAME.fullmatch(self.host))
        if isinstance(address, ipaddress.IPv6Address):
            inner = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _TRANSLATED else None
            address = address.ipv4_mapped or address.sixtofour or inner or address
        return not address.is_global or address.is_multicast

    def effects(self, detail: str, acts: bool = False, standing: bool = False) -> tuple[Use, ...]:
        """Sending or acting is a service of its own, so that leave to read a site says nothing about that."""
        why = "it is on this computer or your local network" * self.local
        reading = Use(f"the site {self}", False, detail, users_call=why, standing=standing)
        acting = Use(f"the site {self} to send or act", True, detail, users_call=why, standing=standing)
        return (reading, acting) if acts else (reading,)


def site_of(url: str) -> Site:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\\\s\x00-\x1f]", parts.netloc):
            raise ValueError
        if parts.username is not None:
            raise ToolError("An address may not hold a user name or password.")
        port = None if parts.port == {"http": 80, "https": 443}[parts.scheme] else parts.port
        return Site(_host(parts.hostname), port)
    except ValueError:
        raise ToolError(
            f"{shorten(url)} is not a web address. Give one that starts with https:// or http://."
        ) from None


def endpoint(url: str, site: Site) -> Site:
    """With its port spelt out."""
    return Site(site.host, site.port or (443 if url.lower().startswith("https:") else 80))


def _host(name: str) -> str:
    if ":" in name:
        return str(ipaddress.IPv6Address(name))
    name = name.encode("idna").decode().lower().rstrip(".")
    if not re.fullmatch(r"[a-z0-9_.-]+", name):
        raise ValueError(name)
    try:
        return socket.inet_ntoa(socket.inet_aton(name))  # Such as 0x7f.1, or one long number.
    except OSError:
        return name
