"""wallet/wallet.json: the phrase, encrypted under a secret from the keychain or from a passphrase."""

import contextlib
import os
import unicodedata
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from talos._base.errors import TalosError, UsageError, describe
from talos._base.files import sync_folder, write_atomically
from talos._base.locks import locked
from talos._home.folder import Home
from talos._home.keys import keychain
from talos._home.saved import parse_json, read_saved, refuse_newer
from talos._wallet.phrase import addresses_of, keys_of, read_phrase
from talos._wallet.rails import require_libraries
from talos._wallet.seam import Family, Keys

FORMAT = 1
VARIABLE = "TALOS_WALLET_PASSPHRASE"
_SERVICE = "talos-wallet"  # It names no path, so that the data folder can move.
_PADDED = 216  # The longest phrase fits, so the file does not tell how long the words are.


class Locked(TalosError):
    """The secret is not to be had."""


class NeedsPassphrase(Locked):
    """None was given, and nothing else will do."""


class _InKeychain(Struct, tag="keychain", tag_field="kind"):
    entry: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]


class _Scrypt(Struct, tag="scrypt", tag_field="kind"):
    """The bounds keep a damaged file from taking all memory or time."""

    salt: Annotated[bytes, Meta(min_length=16, max_length=64)]
    log2_n: Annotated[int, Meta(ge=14, le=20)] = 16
    r: Literal[8] = 8
    p: Annotated[int, Meta(ge=1, le=10)] = 2

    def secret(self, passphrase: str) -> bytes:
        from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

        typed = unicodedata.normalize("NFKD", passphrase).encode(errors="surrogateescape")
        return Scrypt(self.salt, 32, 2**self.log2_n, self.r, self.p).derive(typed)


class _Stored(Struct):
    format: Literal[1]
    evm: Annotated[str, Meta(pattern=r"\A0x[0-9a-fA-F]{40}\Z")]
    solana: Annotated[str, Meta(pattern=r"\A[1-9A-HJ-NP-Za-km-z]{32,44}\Z")]
    secret: _InKeychain | _Scrypt
    nonce: Annotated[bytes, Meta(min_length=12, max_length=12)]
    sealed: bytes

    @property
    def covered(self) -> bytes:
        """What stands in the clear, and still cannot be changed unnoticed."""
        return f"talos wallet {self.format} {self.evm} {self.solana}".encode()


class Vault:
    def __init__(self, home: Home) -> None:
        self._home, self.path = home, home.file("wallet", "wallet.json")

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.path)

    @property
    def in_keychain(self) -> bool:
        return isinstance(self._read().secret, _InKeychain)

    def addresses(self) -> dict[Family, str]:
        stored = self._read()
        return {"evm": stored.evm, "solana": stored.solana}

    def unlock(self, passphrase: str | None = None) -> Keys:
        return keys_of(self.phrase(passphrase))

    def phrase(self, passphrase: str | None = None) -> str:
        stored = self._read()
        require_libraries()
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        if isinstance(stored.secret, _InKeychain):
            secret, wrong = _from_keychain(stored.secret.entry), "The keychain's secret"
            way_out = "Move the file away, and run `talos wallet import` with your phrase."
            if not secret:
                raise Locked(
                    "The wallet's secret is in a keychain that does not give it. "
                    f"Unlock that, or move {self.path} away and run `talos wallet import` with your phrase."
                )
        elif given := _given(passphrase):
            secret, wrong = stored.secret.secret(given), "The passphrase"
            way_out = "Try again." if passphrase else f"Correct {VARIABLE}."
        else:
            raise NeedsPassphrase(f"The wallet is locked with a passphrase. Set {VARIABLE} before you start Talos.")
        try:
            return AESGCM(secret).decrypt(stored.nonce, stored.sealed, stored.covered).decode().rstrip()
        except InvalidTag:
            raise Locked(f"{wrong} does not open the wallet, or {self.path} was altered. {way_out}") from None

    def require_none(self) -> None:
        if self.exists:
            raise UsageError(
                "There is a wallet already, and Talos never overwrites one. "
                f"To replace it, write down `talos wallet phrase`, then move {self.path} away."
            )

    def store(self, phrase: str, passphrase: str | None = None) -> None:
        """Under the passphrase, if there is one here or in the environment. Else the keychain gets the secret."""
        self.require_none()
        phrase, given = read_phrase(phrase), _given(passphrase)
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        addresses, folder = addresses_of(keys_of(phrase)), self._home.make("wallet")
        kept = _Scrypt(os.urandom(16)) if given else _InKeychain(os.urandom(16).hex())
        stored = _Stored(1, addresses["evm"], addresses["solana"], kept, os.urandom(12), b"")
        written = False
        try:
            secret = kept.secret(given) if isinstance(kept, _Scrypt) else _into_keychain(kept.entry)
            stored.sealed = AESGCM(secret).encrypt(stored.nonce, phrase.ljust(_PADDED).encode(), stored.covered)
            with locked(self.path):
                self.require_none()
                written = True  # From here on, a file at the path is ours.
                write_atomically(self.path, msgspec.json.format(msgspec.json.encode(stored)) + b"\n", 0o600)
        except OSError as error:
            raise TalosError(f"Cannot write the wallet ({describe(error)}). Mend that and try again.") from None
        finally:
            if isinstance(kept, _InKeychain) and not (written and self.exists):
                with contextlib.suppress(Exception):  # Back ends raise all kinds.
                    keychain().delete_password(_SERVICE, kept.entry)
        sync_folder(folder)

    def _read(self) -> _Stored:
        if not self.exists:
            raise UsageError("There is no wallet yet. Make one with `talos wallet create` or `talos wallet import`.")
        damaged = UsageError(
            f"{self.path} is damaged or unreadable. "
            "Restore it from a backup, or move it away and run `talos wallet import` with your phrase."
        )
        try:  # The usual advice, to correct or remove the file, could lose the keys.
            saved = read_saved(self.path)
            value = parse_json(saved.text if saved else "", self.path)
        except UsageError:
            raise damaged from None
        refuse_newer(value, FORMAT, self.path)
        try:
            return msgspec.convert(value, _Stored)
        except msgspec.ValidationError:
            raise damaged from None


def _given(passphrase: str | None) -> str:
    """Without the space around it, which a prompt drops and a file of variables may add."""
    return (passphrase or os.environ.get(VARIABLE, "")).strip()


def _from_keychain(entry: str) -> bytes:
    """Empty if it does not give the secret."""
    try:
        secret = bytes.fromhex(keychain().get_password(_SERVICE, entry))
    except Exception:  # Back ends raise all kinds.
        return b""
    return secret if len(secret) == 32 else b""


def _into_keychain(entry: str) -> bytes:
    secret = os.urandom(32)
    with contextlib.suppress(Exception):
        keychain().set_password(_SERVICE, entry, secret.hex())
    if _from_keychain(entry) != secret:
        raise NeedsPassphrase(f"No keychain here keeps the wallet's secret. Set {VARIABLE}, or run this at a terminal.")
    return secret
