"""Certificates, for the services that a process calls again and again."""

import functools
import ssl


@functools.cache
def trust() -> ssl.SSLContext:
    """Reading them takes longer than most requests."""
    return ssl.create_default_context()
