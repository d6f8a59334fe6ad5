"""Making a wallet, importing one, and showing its phrase."""

import os
import sys
from argparse import Namespace

from talos._base import text as texts
from talos._base.errors import UsageError
from talos._cli.questions import ask, tell
from talos._cli.wallet import terminal
from talos._cli.wallet.printing import address_rows, table
from talos._wallet.phrase import new_phrase, read_phrase
from talos._wallet.rails import require_libraries
from talos._wallet.vault import VARIABLE, NeedsPassphrase, Vault
from talos._wallet.wallet import Wallet

_MOST_BYTES = 10_000
_OTHER_SCREEN, _WIPE_AND_RETURN = "\x1b[?1049h\x1b[H", "\x1b[2J\x1b[?1049l"


def create(wallet: Wallet, _: Namespace) -> None:
    wallet.vault.require_none()
    _store(wallet.vault, phrase := new_phrase())
    if not (terminal.present() and _offer(phrase)):
        tell("Before you put money in, run `talos wallet phrase` at a terminal and write the phrase down.")


def restore(wallet: Wallet, _: Namespace) -> None:
    wallet.vault.require_none()
    require_libraries()
    if os.isatty(0):
        data = terminal.hidden_lines("Type or paste the phrase, then press Enter twice. It stays hidden")
    else:
        data = sys.stdin.buffer.read(_MOST_BYTES + 1) if sys.stdin else b""
    decoded = texts.decode(data)
    if decoded is None or len(data) > _MOST_BYTES or data.startswith(b"{\\rtf"):
        raise UsageError("Stdin is not a phrase in plain text. Give its words alone.")
    _store(wallet.vault, read_phrase(texts.with_line_feeds(decoded[0])))


def reveal(wallet: Wallet, _: Namespace) -> int:
    wallet.vault.addresses()
    terminal.require("The phrase is shown")
    return 0 if _offer(terminal.opened(wallet.vault, wallet.vault.phrase)) else 1


def _store(vault: Vault, phrase: str) -> None:
    try:
        vault.store(phrase)
    except NeedsPassphrase:
        if not (os.isatty(0) and os.isatty(2)):
            raise
        vault.store(phrase, terminal.new_passphrase())
    table(address_rows(vault))
    if vault.in_keychain:
        tell("The wallet is ready. Its secret is in the system's keychain.")
    else:
        tell(f"The wallet is ready. For the agent to pay, {VARIABLE} must hold its passphrase.")


def _offer(phrase: str) -> bool:
    """Whether it was shown. The terminal's other screen keeps it out of the scrollback."""
    tell("The phrase is the only backup, and whoever sees it can take the money.")
    if not terminal.agrees("Show it now?"):
        return False
    wipes = sys.platform == "win32" or os.environ.get("TERM", "dumb") != "dumb"
    try:
        print(_OTHER_SCREEN * wipes, end="")
        print(*(f"{number:3}. {word}" for number, word in enumerate(phrase.split(), 1)), sep="\n", flush=True)
        ask("Write the words down in order, then press Enter")
    finally:
        print(_WIPE_AND_RETURN * wipes, end="", flush=True)
    return True
