"""Where sign-ins are kept. The SDK builds its lock for refreshing on `compare_and_set`, across processes too."""

import contextlib
import hashlib
import json
import os
import time

from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._base.threads import in_thread
from talos._extend.mcp.config import SIGN_INS
from talos._home.folder import Home
from talos._home.keys import is_real
from talos._home.masking import Mask

FORMAT = 1
_SECRETS = ("access_token", "refresh_token", "id_token", "client_secret", "registration_access_token")


class Tokens:
    """One file for each of the SDK's keys. Those of tokens are made from the server's whole address."""

    def __init__(self, home: Home, mask: Mask) -> None:
        self._home, self._mask = home, mask

    async def get(self, key: object, /) -> str | None:
        return self._hidden(self._read(self._path(key)))

    async def compare_and_set(self, key: object, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        self._hidden(value)
        return await in_thread(lambda: self._swap(self._path(key), expected, value, ttl))

    def _path(self, key: object) -> str:
        return self._home.file(SIGN_INS, hashlib.sha256(str(key).encode()).hexdigest()[:32] + ".json")

    def _swap(self, path: str, expected: str | None, value: str | None, ttl: int | None) -> bool:
        with locked(os.path.join(self._home.make(SIGN_INS), "all")):
            if self._read(path) != expected:
                return False
            if value is None:
                os.unlink(path)
            else:
                stored = {"format": FORMAT, "expires": ttl and time.time() + ttl, "value": value}
                write_atomically(path, json.dumps(stored, indent=2).encode() + b"\n", 0o600)
            return True

    def _read(self, path: str) -> str | None:
        """A damaged file counts as none: signing in again replaces it."""
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError), open(path, "rb") as file:
            stored = json.load(file)
            if stored["format"] > FORMAT:
                raise UsageError(f"{path} was written by a newer Talos. Update Talos.")
            return None if stored["expires"] and stored["expires"] < time.time() else str(stored["value"])
        return None

    def _hidden(self, value: str | None) -> str | None:
        def hide(fields: dict[str, object]) -> None:
            for secret in map(fields.get, _SECRETS):
                if isinstance(secret, str) and is_real(secret):
                    self._mask.add(secret)

        with contextlib.suppress(ValueError):
            json.loads(value or "null", object_hook=hide)
        return value
