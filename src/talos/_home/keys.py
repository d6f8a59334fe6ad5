"""API keys: in the system's keychain where there is one, else in keys.json."""

import contextlib
import json
import os
import sys
from typing import Any

from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._home.folder import Home
from talos._home.saved import parse_json, read_saved, refuse_newer

FORMAT = 1  # Not written, since people write this file too.
_ALWAYS_FITS = 1280  # Characters. Windows' Credential Manager takes no more.
IN_KEYCHAIN = "(in the keychain)"  # Stands in keys.json, so that the keychain is only asked for what it has.


def is_real(key: str) -> bool:
    """Local servers take placeholders such as `lm-studio`, and masking those would garble ordinary text."""
    return len(key) >= 20 or (len(key) >= 8 and any(map(str.isdigit, key)))


def keychain() -> Any:
    """The `keyring` back end, or None. Loading it is slow, so a machine with no desktop is not asked."""
    likely = sys.platform != "linux" or any(map(os.environ.get, ("DBUS_SESSION_BUS_ADDRESS", "PYTHON_KEYRING_BACKEND")))
    if not likely:
        return None
    try:
        import keyring

        backend = keyring.get_keyring()
        return backend if backend.priority >= 1 else None  # Those below keep keys in plain files, or not at all.
    except Exception:  # Back ends raise all kinds.
        return None


class Keys:
    def __init__(self, home: Home) -> None:
        self._home, self._service = home, f"talos:{home.path}"
        self._fetched = False
        self._stored: dict[str, str] | None = None

    def find(self, gateway: str, variable: str | None, usual: str = "") -> str | None:
        """From the variable that the settings name, else the stored one, else from the provider's usual variable."""
        key = os.environ.get(variable or "", "").strip() or self._get(gateway)
        key = key or ("" if variable else os.environ.get(usual, "").strip())
        if variable and not key:
            named = variable if variable.isidentifier() and variable.isupper() else "that api_key_env names"
            raise UsageError(
                f"The gateway {gateway} has no key: the variable {named} is not set. Export it and try again."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError(
                f"The key for the gateway {gateway} holds a line break or an odd character. Copy it again."
            )
        return key or None

    def known(self) -> list[str]:
        for gateway in () if self._fetched else self._all():
            with contextlib.suppress(UsageError):
                self._get(gateway)
        self._fetched = True
        return [key.strip() for key in self._all().values() if key != IN_KEYCHAIN]

    def save(self, gateway: str, key: str) -> None:
        self._home.make()
        with locked(self._home.keys):
            self._write(self._read() | {gateway: key})
        self._stored, self._fetched = None, False
        self._all()

    def has(self, gateway: str) -> bool:
        return bool(self._all().get(gateway))

    def remove(self, gateway: str) -> None:
        if not self.has(gateway):
            return
        with locked(self._home.keys):
            stored = self._read()
            if stored.pop(gateway, None) == IN_KEYCHAIN:
                try:
                    if (backend := keychain()).get_password(self._service, gateway) is not None:
                        backend.delete_password(self._service, gateway)
                except Exception:  # Back ends raise all kinds.
                    raise UsageError(
                        f"The key for the gateway {gateway} is in the keychain, which does not give it up. Unlock that."
                    ) from None
            self._write(stored)
        self._stored, self._fetched = None, False

    def _get(self, gateway: str) -> str:
        stored = self._all()
        if stored.get(gateway) == IN_KEYCHAIN:
            with contextlib.suppress(Exception):
                stored[gateway] = keychain().get_password(self._service, gateway) or IN_KEYCHAIN
            if stored[gateway] == IN_KEYCHAIN:
                way_out = f"Unlock the keychain, or put the key into {self._home.keys} again."
                raise UsageError(
                    f"The key for the gateway {gateway} is in the keychain, which does not give it. {way_out}"
                )
        return stored.get(gateway, "").strip()

    def _all(self) -> dict[str, str]:
        if self._stored is None:
            self._stored = self._read()
            if self._stored:
                with contextlib.suppress(OSError):
                    if os.stat(self._home.keys).st_mode & 0o077:
                        os.chmod(self._home.keys, 0o600)
            if set(self._stored.values()) - {IN_KEYCHAIN} and (backend := keychain()):
                self._move_to(backend)
        return self._stored

    def _move_to(self, backend: Any) -> None:
        """A key leaves the file only once the keychain has given it back."""
        with contextlib.suppress(Exception), locked(self._home.keys):
            stored = self._read()
            for gateway, key in stored.items():
                if key != IN_KEYCHAIN:
                    try:
                        backend.set_password(self._service, gateway, key)
                    except Exception:
                        if len(key) > _ALWAYS_FITS:
                            continue
                        raise  # It is locked, and each try would ask again.
                    stored[gateway] = IN_KEYCHAIN if backend.get_password(self._service, gateway) == key else key
            self._write(stored)

    def _read(self) -> dict[str, str]:
        saved = read_saved(self._home.keys)
        keys = parse_json(saved.text, self._home.keys) if saved and saved.text.strip() else {}
        refuse_newer(keys, FORMAT, self._home.keys)
        if not isinstance(keys, dict) or not all(isinstance(key, str) for key in keys.values()):
            raise UsageError(f'{self._home.keys}, line 1: it should read {{"GATEWAY": "KEY"}}. Correct it.')
        return keys

    def _write(self, keys: dict[str, str]) -> None:
        write_atomically(os.path.realpath(self._home.keys), json.dumps(keys, indent=2).encode() + b"\n", 0o600)
