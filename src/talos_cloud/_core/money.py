"""Money is a whole number of millionths of a dollar."""

import math
import re
from decimal import Decimal

from talos_cloud._core.refusal import Refused

DOLLAR = 1_000_000
CENT = 10_000
GB_HOUR = 8_000
GB_MONTH = 100_000
FREE_GB = 1


def exact(number: float) -> Decimal:
    """As it was written in the settings, and not as the nearest float."""
    return Decimal(repr(number))


def millionths(dollars: float) -> int:
    return math.ceil(exact(dollars) * DOLLAR)


def awake_price(mb_seconds: int) -> int:
    """A GB is 1,024 MB."""
    return -(-mb_seconds * GB_HOUR // (1024 * 3600))


def storage_price(mb_seconds: int) -> int:
    """A month is 730 hours."""
    return -(-mb_seconds * GB_MONTH // (1024 * 3600 * 730))


def parse_usd(text: str) -> int:
    if not re.fullmatch(r"\$?([0-9]{1,9}(\.[0-9]{0,6})?|\.[0-9]{1,6})", text := text.strip()):
        raise Refused(400, "That is not an amount of dollars. Write one such as 5 or 12.50.")
    return int(Decimal(text.removeprefix("$")) * DOLLAR)


def usd(amount: int) -> str:
    return f"{Decimal(amount).scaleb(-6):.6f}"


def shown(amount: int, in_full: bool = False) -> str:
    """For people: to the cent if that is exact, else to the millionth."""
    whole, fraction = divmod(abs(amount), DOLLAR)
    digits = f"{fraction:06}"
    return f"{'-' * (amount < 0)}${whole:,}.{digits if in_full or fraction % CENT else digits[:2]}"
