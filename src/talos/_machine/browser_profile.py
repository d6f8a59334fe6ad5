"""A browser's profile. It lies in the data folder, which no page and no command can read."""

import contextlib
import json
import os
import re
import shutil
import tempfile

from talos._base.files import write_atomically
from talos._base.locks import locked, open_folder, try_lock
from talos._home.folder import Home
from talos._protocol.tool import ToolError

_PREFERENCES = {
    "net": {"network_prediction_options": 2},  # Loading ahead would pass by the checks on requests.
    "credentials_enable_service": False,
    "autofill": {"profile_enabled": False, "credit_card_enabled": False},
    "webrtc": {"ip_handling_policy": "disable_non_proxied_udp"},
}


class Profile:
    def __init__(self, home: Home, name: str | None) -> None:
        if name is not None and not re.fullmatch(r"\w[\w .-]{0,63}", name):
            raise ToolError('The setting browser.profile must be a plain name, such as "work". Tell the user.')
        self.kept = name is not None
        with locked(temporary := home.make("browser", "temporary")):
            _sweep(temporary)
            self.path = home.make("browser", "profiles", name) if name else tempfile.mkdtemp(dir=temporary)
            self._lock = open_folder(self.path)
            if not try_lock(self._lock):
                os.close(self._lock)
                raise ToolError(f"Another session is using the browser profile {name}. It is free once that ends.")
        if not os.path.exists(preferences := os.path.join(self.path, "Default", "Preferences")):
            os.makedirs(os.path.dirname(preferences), exist_ok=True)
            write_atomically(preferences, json.dumps(_PREFERENCES).encode())

    def unlock(self) -> None:
        """Clears the marks of a browser that was killed."""
        _unlock(self.path)

    def close(self) -> None:
        self.unlock()
        if not self.kept:
            shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def _sweep(folder: str) -> None:
    for name in os.listdir(folder):
        with contextlib.suppress(OSError):
            descriptor = open_folder(path := os.path.join(folder, name))
            if try_lock(descriptor):
                _unlock(path)
                shutil.rmtree(path, ignore_errors=True)
            os.close(descriptor)


def _unlock(profile: str) -> None:
    folders = [profile]
    with contextlib.suppress(OSError):  # The socket itself is in a folder of its own among the temporary files.
        folders.append(os.path.dirname(os.readlink(os.path.join(profile, "SingletonSocket"))))
    for folder in folders:
        for name in ("SingletonSocket", "SingletonCookie", "SingletonLock"):
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(folder, name))
    for folder in folders[1:]:
        with contextlib.suppress(OSError):
            os.rmdir(folder)
