"""Amounts as whole numbers: millionths of a dollar, or a token's smallest units."""

import re

from talos._base.errors import UsageError
from talos._base.words import shorten

DOLLAR = 10**6
MOST_UNITS = 2**256 - 1


def parse_units(text: str, decimals: int) -> int:
    """`1.5` with 6 decimals is 1,500,000. Nothing is rounded, and a comma is never guessed at."""
    found = re.fullmatch(r"([0-9]{0,60})(?:\.([0-9]*))?", text.strip())
    if not found or not (found[1] or found[2]):
        raise UsageError(f"{shorten(text, 40)!r} is not an amount. Write it with digits and a point, such as 0.50.")
    fraction = (found[2] or "").rstrip("0")
    if len(fraction) > decimals:
        raise UsageError(f"{shorten(text, 40)} has more than {decimals} decimals. Round it.")
    units = int((found[1] or "0") + fraction.ljust(decimals, "0"))
    if units > MOST_UNITS:
        raise UsageError(f"{shorten(text, 40)} is more than any token can hold. Give a smaller amount.")
    return units


def format_units(units: int, decimals: int, least: int = 0) -> str:
    """Every digit that counts, and at least `least` decimals."""
    whole, rest = divmod(units, 10**decimals)
    fraction = str(rest).rjust(decimals, "0").rstrip("0").ljust(least, "0")
    return f"{whole}.{fraction}" if fraction else str(whole)


def parse_dollars(text: str) -> int:
    return parse_units(text.strip().removeprefix("$"), 6)


def format_dollars(millionths: int) -> str:
    """Such as `0.05` or `0.000001`, without the sign."""
    return format_units(millionths, 6, least=2)
