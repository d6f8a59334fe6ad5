"""The form of an address that the operator or a user gives."""

from urllib.parse import urlsplit

from talos._gateways.gateways import is_web_address


def is_origin(url: str) -> bool:
    """With nothing but a host and a port."""
    if not is_web_address(url):
        return False
    parts = urlsplit(url)
    return not (parts.path.strip("/") or parts.query or parts.fragment or parts.username)
