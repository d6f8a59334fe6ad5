"""Double-entry and append-only. An entry's postings add up to nothing, and its key is taken only once."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._protocol.messages import Usage
from talos_cloud._core.clock import now
from talos_cloud._core.database import Row
from talos_cloud._core.tables import accounts, entries, postings

Kind = Literal[
    "grant", "top-up", "reversal", "plan", "included", "model", "search", "image", "speech", "video", "awake",
    "storage", "token", "token-reversal", "reward",
]  # fmt: skip
Book = Literal["grants", "stripe", "plans", "providers", "margin", "hosting", "losses", "token", "rewards"]
HOSTING: tuple[Kind, ...] = ("awake", "storage")
USES: tuple[Kind, ...] = ("model", "search", "image", "speech", "video")
# The operator's books that each kind may touch. None of them pays credit out.
BOOKS: dict[Kind, tuple[Book, ...]] = {
    "grant": ("grants",), "top-up": ("stripe",), "reversal": ("stripe",), "plan": ("plans",), "included": ("plans",),
    **dict.fromkeys(USES, ("providers", "margin", "losses")), **dict.fromkeys(HOSTING, ("hosting", "losses")),
    "token": ("token",), "token-reversal": ("token",), "reward": ("rewards",),
}  # fmt: skip

_LOCKED = sa.select(accounts).where(accounts.c.id == sa.bindparam("id")).with_for_update(key_share=True)
_KNOWN = sa.select(entries.c.amount).where(entries.c.key == sa.bindparam("key"))
_ADD = (
    accounts.update()
    .where(accounts.c.id == sa.bindparam("payer"))
    .values(balance=accounts.c.balance + sa.bindparam("amount"))
)


class Entry(NamedTuple):
    key: str
    kind: Kind
    label: str
    payer: str
    account: str | None = None  # A member who spends the payer's credit.
    usage: Usage = Usage()
    estimated: bool = False
    workload: str | None = None
    seconds: int | None = None


def credit_book(account: str) -> str:
    return f"credit:{account}"


def locked(db: Connection, account: str) -> Row:
    """Nobody else changes its credit until the transaction ends."""
    return db.execute(_LOCKED, {"id": account}).one()


def posted(db: Connection, key: str) -> int | None:
    """What the entry with this key did to its payer's credit, if there is one."""
    amount: int | None = db.scalar(_KNOWN, {"key": key})
    return amount


def post(db: Connection, entry: Entry, legs: Mapping[Book, int]) -> bool:
    """The payer's credit gives what these books get. False if the key has been used."""
    locked(db, entry.payer)
    if posted(db, entry.key) is not None:
        return False
    amount, usage = -sum(legs.values()), entry.usage
    row = {
        "key": entry.key, "at": now(), "kind": entry.kind, "label": entry.label, "payer": entry.payer,
        "account": entry.account or entry.payer, "amount": amount, "estimated": entry.estimated,
        "input": usage.input, "cached": usage.cached, "output": usage.output,
        "workload": entry.workload, "seconds": entry.seconds,
    }  # fmt: skip
    number = db.scalar(entries.insert().returning(entries.c.id), row)
    sides = [(credit_book(entry.payer), amount), *(leg for leg in legs.items() if leg[1])]
    db.execute(postings.insert(), [{"entry": number, "book": book, "amount": part} for book, part in sides])
    db.execute(_ADD, {"payer": entry.payer, "amount": amount})
    return True
