"""What the policy says to one payment by the agent."""

import time
from typing import Literal, NamedTuple

from talos._base.errors import TalosError
from talos._wallet.ledger import Book, Row
from talos._wallet.money import format_dollars
from talos._wallet.policy import Policy, covers


class NotPaid(TalosError):
    """Nothing was signed. The message is a reason, fit to follow "Refused: "."""


class Seller(NamedTuple):
    host: str
    port: int
    exposed: bool = False  # Anyone on the way could have written its terms.


def left(policy: Policy, book: Book, period: Literal["day", "month"]) -> int:
    """No more is left of a day than of its month."""
    month = max(0, policy.monthly - book.spent("month"))
    return month if period == "month" else min(month, max(0, policy.daily - book.spent("day")))


def require_open(policy: Policy, seller: Seller | None) -> None:
    """What can be said before any price is looked at."""
    if policy.mode == "off" or policy.paused:
        raise NotPaid("the wallet is paused" if policy.paused else "the wallet is off")
    if seller is None:
        return
    if any(covers(pattern, seller.host, seller.port) for pattern in policy.block_sites):
        raise NotPaid(f"{seller.host} is on the wallet's blocklist")
    if policy.allow_sites and not any(covers(pattern, seller.host, seller.port) for pattern in policy.allow_sites):
        raise NotPaid(f"{seller.host} is not on the wallet's allowlist")


def require_allowed(policy: Policy, book: Book, row: Row, seller: Seller | None) -> None:
    """What no yes can change."""
    require_open(policy, seller)
    if book.problem:
        raise NotPaid(book.problem)
    if policy.saved_addresses_only and policy.name_of(row.to) is None:
        raise NotPaid(f"the wallet pays saved addresses only, and {row.to} is not one")
    if row.millionths is None:
        raise NotPaid(f"what {row.token} is worth in dollars is not known, so the caps could not hold")
    price = f"its price of ${format_dollars(row.millionths)}"
    if row.millionths > policy.per_call:
        raise NotPaid(f"{price} is over the wallet's cap of ${format_dollars(policy.per_call)} a call")
    periods: dict[Literal["day", "month"], int] = {"month": policy.monthly, "day": policy.daily}
    for period, cap in periods.items():
        if row.millionths > (rest := left(policy, book, period)):
            raise NotPaid(
                f"{price} would pass the wallet's cap of ${format_dollars(cap)} a {period}, "
                f"of which ${format_dollars(rest)} is left"
            )


def why_ask(policy: Policy, book: Book, row: Row, seller: Seller | None) -> str:
    """Empty if it may be paid unasked."""
    if earlier := book.in_doubt(row):
        return doubt(earlier)
    if seller is None:
        return "it sends money"
    if policy.mode == "ask":
        return "the wallet asks before each payment"
    if seller.exposed:
        return "its terms came without encryption"
    if (row.millionths or 0) > policy.auto_limit:
        return f"its price is over the ${format_dollars(policy.auto_limit)} that the wallet pays unasked"
    return ""


def doubt(earlier: Row) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(earlier.at))
    how = "was paid, but its answer was lost" if earlier.state == "paid" else "may have been paid"
    return f"it would be a second payment for the same thing: the one of {when} ({earlier.id[:6]}) {how}"
