"""The desktop's launcher for the window: a .desktop file on Linux, and a small app on macOS."""

import contextlib
import os
import shlex
import sys

from talos._base import installed
from talos._base.errors import describe
from talos._base.files import write_atomically
from talos._home.folder import Home

ICON = os.path.join(os.path.dirname(__file__), "icon.png")
_MARK = "Made by talos setup"


def follow(home: Home, surface: str) -> str:
    """Adds or removes the launcher, and says so. One that someone else made is left alone."""
    if sys.platform == "win32":  # The desktop app's installer makes one.
        return ""
    try:
        place, files = _launcher(home)
        if os.path.lexists(place) and not _is_ours(next(iter(files))):
            return "" if surface == "terminal" else f"{place} is not Talos's own, so it stays as it is."
        if surface == "terminal":
            return _remove(place, list(files))
        for path, data in files.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            write_atomically(path, data, 0o755 if data.startswith(b"#!") else 0o644)
    except (OSError, UnicodeError) as error:
        cause = describe(error) if isinstance(error, OSError) else "a path is not UTF-8"
        return f"The desktop launcher was not changed ({cause}). `talos gui` opens the window."
    return "Talos now has a launcher among your applications."


def withdraw(home: Home) -> str:
    """Removes the launcher, unless it starts another install."""
    with contextlib.suppress(OSError, UnicodeError):
        path, ours = next(iter(_launcher(home)[1].items()))
        with open(path, "rb") as file:
            if (text := file.read()) == ours or os.fsencode(installed.command()[0]) in text:
                return follow(home, "terminal")
    return ""


def _launcher(home: Home) -> tuple[str, dict[str, bytes]]:
    return _app(_script(home)) if sys.platform == "darwin" else _desktop_entry(_script(home))


def _is_ours(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return _MARK.encode() in file.read(200)
    return False


def _remove(place: str, paths: list[str]) -> str:
    if not os.path.lexists(place):
        return ""
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    if os.path.isdir(place):
        import shutil

        shutil.rmtree(place)
    return "The desktop launcher was removed."


def _script(home: Home) -> str:
    """A desktop has neither the shell's PATH nor its TALOS_HOME."""
    return f"cd; TALOS_HOME={shlex.quote(home.path)} exec {shlex.join([*installed.command(), 'gui'])}"


def _desktop_entry(script: str) -> tuple[str, dict[str, bytes]]:
    share = os.environ.get("XDG_DATA_HOME", "")
    share = share if os.path.isabs(share) else os.path.expanduser("~/.local/share")
    entry, icon = os.path.join(share, "applications", "talos.desktop"), os.path.join(share, "icons", "talos.png")
    # An argument is quoted by the rules for Exec, and the result is escaped like any other value.
    quoted = "".join(f"\\{one}" if one in '"`$\\' else one for one in script).replace("%", "%%")
    fields = {
        "Type": "Application", "Name": "Talos", "Comment": "An AI agent that you can leave alone",
        "Exec": f'/bin/sh -c "{quoted}"', "Icon": icon, "Terminal": "false", "Categories": "Development;",
        "StartupWMClass": "Talos",
    }  # fmt: skip
    escapes = str.maketrans({"\\": r"\\", "\n": r"\n", "\t": r"\t", "\r": r"\r"})
    lines = [f"# {_MARK}", "[Desktop Entry]", *(f"{key}={value.translate(escapes)}" for key, value in fields.items())]
    return entry, {entry: "\n".join([*lines, ""]).encode(), icon: _icon()}


def _app(script: str) -> tuple[str, dict[str, bytes]]:
    import plistlib

    app = os.path.expanduser("~/Applications/Talos.app")
    facts = {
        "CFBundleName": "Talos", "CFBundleIdentifier": "local.talos.launcher", "CFBundlePackageType": "APPL",
        "CFBundleExecutable": "Talos", "CFBundleIconFile": "Talos.icns",
        "LSUIElement": True,  # The window has its own place in the Dock.
    }  # fmt: skip
    picture = b"ic09" + (len(png := _icon()) + 8).to_bytes(4) + png  # The slot for a PNG of 512 pixels.
    return app, {
        f"{app}/Contents/MacOS/Talos": f"#!/bin/sh\n# {_MARK}\n{script}\n".encode(),
        f"{app}/Contents/Info.plist": plistlib.dumps(facts),
        f"{app}/Contents/Resources/Talos.icns": b"icns" + (len(picture) + 8).to_bytes(4) + picture,
    }


def _icon() -> bytes:
    with open(ICON, "rb") as file:
        return file.read()
