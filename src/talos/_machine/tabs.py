"""Shows a page in the user's own browser."""

import contextlib
import os
import sys
import threading

from talos._base.android import ON_ANDROID


def has_display() -> bool:
    if sys.platform in ("darwin", "win32"):
        return "SSH_CONNECTION" not in os.environ
    return any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def can_open_tab() -> bool:
    """With no display, Python would start a text browser on top of the terminal."""
    return has_display() or ON_ANDROID or bool(os.environ.get("BROWSER"))


def open_tab(address: str) -> bool:
    """Some browsers do not return until they are closed."""
    import webbrowser

    with contextlib.suppress(webbrowser.Error, OSError, ValueError):
        if ON_ANDROID and not os.environ.get("BROWSER"):
            return webbrowser.GenericBrowser("termux-open-url").open(address)
        return can_open_tab() and webbrowser.open(address)
    return False


def offer_tab(address: str) -> None:
    """For an address that is on the screen as well."""
    threading.Thread(target=open_tab, args=(address,), daemon=True).start()
