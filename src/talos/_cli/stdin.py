"""Piped input. A caller may leave the pipe open with nothing to say, so the wait has an end."""

import os

from talos._base import text as texts
from talos._base import typed
from talos._base.errors import UsageError
from talos._base.words import size
from talos._cli.printing import say

FIRST_BYTE_SECONDS = 2
SILENCE_SECONDS = 10
MAX_BYTES = 4_000_000


def piped_text(patient: bool) -> str:
    if os.isatty(0):
        return ""
    data = bytearray()
    while True:
        seconds = SILENCE_SECONDS if data else FIRST_BYTE_SECONDS
        try:
            if not typed.has_input(seconds):
                if patient:
                    continue
                what = "with what came so far" if data else "without it"
                say(f"Stdin was silent for {seconds} s, so Talos goes on {what}. --wait-stdin waits for its end.")
                break
            piece = os.read(0, 1 << 16)
        except OSError:  # As under nohup, where stdin is open but cannot be read.
            break
        if not piece:
            break
        data += piece
        if len(data) > MAX_BYTES:
            raise UsageError(f"Stdin holds more than {size(MAX_BYTES)}. Save it to a file and name that in the prompt.")
    decoded = texts.decode(bytes(data))
    if decoded is None:
        raise UsageError("Stdin is not text. Save it to a file and name that in the prompt.")
    return texts.readable(decoded[0]).rstrip()
