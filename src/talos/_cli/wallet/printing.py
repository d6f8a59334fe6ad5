"""Columns and QR codes."""

import os
import shutil
import sys
from collections.abc import Sequence

from talos._base.words import harmless
from talos._cli.printing import say
from talos._wallet.vault import Vault

FAMILIES = {"evm": "EVM", "solana": "Solana"}
_BLACK_ON_WHITE, _RESET = "\x1b[38;5;16;48;5;231m", "\x1b[0m"  # Colours that themes leave alone.


def table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[harmless(" ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip(), sys.stdout)


def address_rows(vault: Vault) -> list[tuple[str, str]]:
    return [(FAMILIES[family], address) for family, address in vault.addresses().items()]


def qr_code(text: str) -> str:
    """Two modules to a character. Empty where the terminal cannot draw it."""
    import segno

    rows = [list(row) for row in segno.make_qr(text).matrix_iter(border=4)]
    if len(rows) > shutil.get_terminal_size().columns or not sys.stdout.encoding.lower().startswith("utf"):
        return ""
    plain = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    # Without colours the light modules get the ink, which suits a dark terminal.
    shapes, start, end = ("█▀▄ ", "", "") if plain else (" ▄▀█", _BLACK_ON_WHITE, _RESET)
    rows.append([0] * len(rows))
    return "\n".join(
        start + "".join(shapes[2 * top + bottom] for top, bottom in zip(upper, lower, strict=True)) + end
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
    )
