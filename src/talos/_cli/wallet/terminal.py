"""What only a person at a terminal may see or type."""

import os
import sys
from collections.abc import Callable
from typing import TypeVar

from talos._base import typed
from talos._base.errors import UsageError
from talos._cli.printing import say
from talos._cli.questions import ask, ask_secret
from talos._wallet.vault import Locked, NeedsPassphrase, Vault

T = TypeVar("T")
_TRIES = 3
_SHORTEST = 8
_PASTE_SECONDS = 0.2


def present() -> bool:
    """Questions go to stderr, so that has to be seen too."""
    return all(map(os.isatty, range(3)))


def require(what: str) -> None:
    if not present():
        raise UsageError(f"{what} only at a terminal. Run it there yourself, with nothing piped or redirected.")


def agrees(question: str) -> bool:
    """What was typed or pasted before the question is no answer to it."""
    typed.discard_typed()
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def opened(vault: Vault, opening: Callable[[str | None], T]) -> T:
    """Asks for the passphrase if the vault needs one."""
    try:
        return opening(None)
    except NeedsPassphrase:
        pass
    for _ in range(_TRIES):
        try:
            return opening(ask_secret("Passphrase"))
        except Locked:
            say("That does not open the wallet.")
    raise Locked(f"The wallet stays locked. If the passphrase is lost, move {vault.path} away and import your phrase.")


def new_passphrase() -> str:
    say("No keychain here keeps the wallet's secret, so it needs a passphrase.")
    while True:
        if len(passphrase := ask_secret("New passphrase")) < _SHORTEST:
            say(f"Use at least {_SHORTEST} characters.")
        elif ask_secret("Once more") != passphrase:
            say("The two differ.")
        else:
            return passphrase


def hidden_lines(question: str) -> bytes:
    """Up to an empty line. It cannot stop at twelve valid words, since a longer phrase may begin with such."""
    data = b""
    try:
        # Line mode would hold back the last line of a paste, and an empty line before that would look like the end.
        with typed.unechoed(by_key=True):
            print(f"{question}: ", end="", file=sys.stderr, flush=True)
            while (key := os.read(0, 1)) not in (b"", b"\x04"):
                if key in (b"\x7f", b"\b"):
                    data = data[:-1]
                elif key == b"\x15":  # Ctrl+U
                    data = data[: data.rfind(b"\n") + 1]
                else:
                    data += key.replace(b"\r", b"\n")  # Windows passes Enter on as it is.
                if data.endswith(b"\n\n") and not typed.has_input(_PASTE_SECONDS):
                    break
    finally:
        say("")
    return data
