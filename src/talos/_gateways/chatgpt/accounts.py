"""The files under accounts/: one for each gateway, and this computer's id."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from talos._base.errors import TalosError, UsageError, describe
from talos._base.files import open_descriptor, sync_folder, write_atomically
from talos._base.locks import try_lock
from talos._base.words import shorten
from talos._home.folder import Home
from talos._home.saved import read_saved
from talos._protocol.model import ModelError

FORMAT = 1
_FOLDER = "accounts"
_LOCK_SECONDS = 45  # Longer than one request to the service, which is the most that a holder waits for.
# No capitals: where the file system ignores case, two gateways would share a file.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


class Account(msgspec.Struct, frozen=True):
    """A registration with OpenAI, and its tokens while the user is signed in."""

    issuer: str
    client_id: str
    subject: str = ""
    email: str = ""
    access_token: str = ""
    refresh_token: str = ""
    expires_at: float = 0

    def __repr__(self) -> str:
        return f"Account({self.client_id})"

    def signed_out(self) -> "Account":
        return Account(self.issuer, self.client_id, self.subject, self.email)


def path(home: Home, gateway: str) -> str:
    if not _NAME.fullmatch(gateway):
        raise UsageError(
            f"{shorten(gateway)!r} cannot name a ChatGPT gateway. Use up to 64 lower-case letters, digits, - and _."
        )
    return home.file(_FOLDER, f"{gateway}.json")


def names(home: Home) -> list[str]:
    try:
        files = os.listdir(home.file(_FOLDER))
    except OSError:
        return []
    return sorted(name for name, ending in map(os.path.splitext, files) if ending == ".json" and _NAME.fullmatch(name))


def fields(home: Home, gateway: str) -> dict[str, Any] | None:
    """The file in whatever format: empty if it is damaged, None if there is none."""
    saved = read_saved(path(home, gateway))
    if saved is None:
        return None
    try:
        found = json.loads(saved.text)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def load(home: Home, gateway: str) -> Account | None:
    found, file = fields(home, gateway), path(home, gateway)
    if found is None:
        return None
    version = found.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(f"{file} was written by a newer Talos. Upgrade Talos to use this account.")
    if version == FORMAT:
        with contextlib.suppress(ValueError):
            return msgspec.convert(found, Account)
    raise UsageError(f"{file} is damaged. Delete it and run `talos models login {gateway}`.")


def save(home: Home, gateway: str, account: Account) -> None:
    """The caller holds the gateway's lock."""
    _write(path(home, gateway), json.dumps({"format": FORMAT, **msgspec.structs.asdict(account)}, indent=2))


def lock(home: Home, gateway: str) -> contextlib.AbstractContextManager[None]:
    return _lock(home, path(home, gateway))


def host_id(home: Home) -> str:
    """Made once, since OpenAI takes each new id for another computer."""
    import uuid

    file = home.file(_FOLDER, "host-id")
    with _lock(home, file):
        saved = read_saved(file)
        try:
            return uuid.UUID(saved.text.strip() if saved else "").urn
        except ValueError:
            made = uuid.uuid4().urn
        _write(file, made)
        return made


@contextlib.contextmanager
def _lock(home: Home, file: str) -> Iterator[None]:
    """Unlike `locked` it gives up, so that a Talos suspended during a refresh does not hang the others."""
    name = os.path.join(home.make(_FOLDER), f".{os.path.basename(file)}.lock")
    try:
        descriptor = open_descriptor(name, os.O_RDWR | os.O_CREAT)
    except OSError as error:
        raise _unwritable(error) from None
    try:
        if not try_lock(descriptor, _LOCK_SECONDS):
            raise ModelError(f"Another Talos keeps {file} locked. Resume or end it, and try again.", "passing")
        yield
    finally:
        os.close(descriptor)


def _write(file: str, text: str) -> None:
    try:
        write_atomically(file, f"{text}\n".encode(), 0o600)
    except OSError as error:
        raise _unwritable(error) from None
    sync_folder(os.path.dirname(file))  # A power cut could otherwise undo the rename and bring a spent token back.


def _unwritable(error: OSError) -> TalosError:
    return TalosError(f"Cannot store the ChatGPT sign-in ({describe(error)}). Mend that and try again.")
