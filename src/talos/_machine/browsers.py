"""Finds an installed browser of the Chrome family."""

import os
import sys
from collections.abc import Iterator, Mapping

from talos._base.paths import inside

_NAMES = (
    "google-chrome", "google-chrome-stable", "chromium", "chromium-browser",
    "microsoft-edge", "microsoft-edge-stable", "brave-browser", "brave",
)  # fmt: skip
_APPS = ("Google Chrome", "Chromium", "Microsoft Edge", "Brave Browser")
_ON_WINDOWS = (r"Google\Chrome\Application\chrome.exe", r"Microsoft\Edge\Application\msedge.exe")


def find_browser(chosen: str | None, environment: Mapping[str, str], project: str) -> str | None:
    """Never one in the project, where the agent or a stranger could have put it."""
    for path in _candidates(chosen and os.path.expanduser(chosen), environment):
        if os.path.isabs(path) and os.access(path, os.X_OK) and os.path.isfile(path):
            places = (os.path.realpath(path), os.path.realpath(os.path.dirname(path)))
            if not any(inside(place, project) for place in places):
                return path
    return None


def flags_for_root() -> list[str]:
    """As root it does not start otherwise."""
    return ["--no-sandbox"] if sys.platform != "win32" and os.geteuid() == 0 else []


def _candidates(chosen: str | None, environment: Mapping[str, str]) -> Iterator[str]:
    if chosen and os.sep in chosen:
        yield chosen
        return
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    yield from (f"{folder}/{name}" for name in ([chosen] if chosen else _NAMES) for folder in folders if folder)
    if sys.platform == "darwin" and not chosen:
        for top in ("", environment.get("HOME", "")):
            yield from (f"{top}/Applications/{app}.app/Contents/MacOS/{app}" for app in _APPS)
    if sys.platform == "win32" and not chosen:
        tops = [
            environment[name] for name in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA") if name in environment
        ]
        yield from (os.path.join(top, path) for path in _ON_WINDOWS for top in tops)
