"""chat/APP.json: who owns a bot, or the code that makes someone its owner."""

import contextlib
import hmac
import os
import re
import secrets
import time
from collections import Counter

from msgspec import Struct

from talos._base import jsonl
from talos._chat.seam import Place, Said
from talos._chat.state import FORMAT, Damaged, read_stored, write_stored
from talos._home.folder import Home

CODE_SECONDS = 15 * 60
GUESSES_EACH = 10
GUESSES_IN_ALL = 100
_ALPHABET = "ABCDEFGHJKMNPQRSTVWXYZ23456789"  # None looks like another.
_LENGTH = 10


class Standing(Struct):
    format: int = FORMAT
    owner: str = ""
    place: Place | None = None  # The owner's private chat with the bot.
    code: str = ""
    expires: float = 0

    @property
    def open(self) -> bool:
        """A clock that was put back gives a code no more time."""
        return not self.owner and bool(self.code) and 0 < self.expires - time.time() <= CODE_SECONDS


class Pairing:
    """The file is read each time, so that `talos serve unpair` takes effect at once."""

    def __init__(self, home: Home, app: str) -> None:
        self._home, self._name, self._guesses = home, f"{app}.json", Counter[str]()

    def standing(self) -> Standing:
        return read_stored(self._home, self._name, Standing) or Standing()

    def is_owner(self, sender: str) -> bool:
        return bool(sender) and sender == self.standing().owner

    def needs_code(self) -> bool:
        standing = self.standing()
        return not standing.owner and (not standing.open or self._guesses.total() >= GUESSES_IN_ALL)

    def new_code(self) -> str:
        letters = "".join(secrets.choice(_ALPHABET) for _ in range(_LENGTH))
        self._write(Standing(code=(code := f"{letters[:5]}-{letters[5:]}"), expires=time.time() + CODE_SECONDS))
        self._guesses.clear()
        return code

    def claims(self, said: Said) -> bool:
        """Whether this message is the code. Only a private one can be, since a group would see it."""
        standing, guess = self.standing(), _bare(said.text.strip().removeprefix("/start"))
        if not (standing.open and said.private and said.sender and guess):
            return False
        if self._guesses[said.sender] >= GUESSES_EACH or self._guesses.total() >= GUESSES_IN_ALL:
            return False
        self._guesses[said.sender] += 1
        return hmac.compare_digest(guess, _bare(standing.code))

    def pair(self, said: Said) -> None:
        self._write(Standing(owner=said.sender, place=Place(said.place.app, said.place.chat)))

    def unpair(self) -> None:
        with contextlib.suppress(Damaged):  # That one may go. A newer one may not.
            self.standing()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._home.file("chat", self._name))

    def _write(self, standing: Standing) -> None:
        write_stored(self._home, self._name, jsonl.line(standing))


def _bare(text: str) -> bytes:
    return re.sub(r"[\W_]", "", text.upper()).removeprefix("PAIRINGCODE").encode(errors="replace")
