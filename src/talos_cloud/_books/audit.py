"""Works the books out again from their postings, and names whatever does not add up."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._books.ledger import BOOKS, credit_book
from talos_cloud._core.money import awake_price, storage_price, usd
from talos_cloud._core.tables import accounts, entries, holds, postings, token_dues, top_ups, workloads

_CREDIT = credit_book("")


class Audit(NamedTuple):
    entries: int
    books: dict[str, int]  # All accounts' credit is one row.
    held: int
    problems: list[str]


def audit(db: Connection) -> Audit:
    """Give it a snapshot, and the server can go on meanwhile."""
    sums = _totals(db, postings.c.book, postings.c.amount)
    books = {"credit": sum(total for book, total in sums.items() if book.startswith(_CREDIT))}
    books |= {book: sums[book] for book in sorted(sums) if not book.startswith(_CREDIT)}
    held = _totals(db, holds.c.payer, holds.c.amount)
    problems = [*_in_entries(db), *_in_accounts(db, sums, held), *_in_top_ups(db, sums), *_in_workloads(db)]
    problems += _in_token(db, sums)
    if total := sum(sums.values()):
        problems.insert(0, f"All books together come to {usd(total)}, and not to nothing.")
    return Audit(db.scalar(sa.select(sa.func.count()).select_from(entries)) or 0, books, sum(held.values()), problems)


def _totals(db: Connection, by: sa.Column[Any], amount: sa.Column[Any], *where: Any) -> dict[str, int]:
    rows = db.execute(sa.select(by, sa.func.sum(amount)).where(*where).group_by(by))
    return {name: int(total) for name, total in rows}


def _in_entries(db: Connection) -> Iterator[str]:
    own = postings.c.book == _CREDIT + entries.c.payer
    total = sa.func.coalesce(sa.func.sum(postings.c.amount), 0)
    to_payer = sa.func.sum(sa.case((own, postings.c.amount)))
    query = sa.select(entries.c.id).select_from(entries.outerjoin(postings)).group_by(entries.c.id, entries.c.amount)
    for number in db.scalars(query.having((total != 0) | to_payer.is_distinct_from(entries.c.amount))):
        yield f"The postings of entry {number} do not balance, or do not match its amount."
    touched = sa.select(entries.c.kind, postings.c.book).select_from(entries.join(postings)).where(~own).distinct()
    for kind, book in db.execute(touched):
        if book not in BOOKS.get(kind, ()):
            yield f"An entry of the kind {kind} posts to {book}, which it may not."


def _in_accounts(db: Connection, sums: dict[str, int], held: dict[str, int]) -> Iterator[str]:
    taken_back = entries.c.kind.in_(("reversal", "token-reversal"))
    reversals = _totals(db, entries.c.payer, entries.c.amount, taken_back, entries.c.amount < 0)
    for row in db.execute(sa.select(accounts.c.id, accounts.c.email, accounts.c.balance, accounts.c.held)):
        if row.balance != (due := sums.get(credit_book(row.id), 0)):
            yield f"{row.email} shows a balance of {usd(row.balance)}, but its postings come to {usd(due)}."
        if row.held != held.get(row.id, 0):
            yield f"{row.email} shows {usd(row.held)} as held, but its holds come to {usd(held.get(row.id, 0))}."
        if due < reversals.get(row.id, 0):
            yield f"{row.email} is overdrawn by {usd(-due)}, which no reversal explains."


def _in_top_ups(db: Connection, sums: dict[str, int]) -> Iterator[str]:
    kept = sa.select(sa.func.sum(top_ups.c.amount - top_ups.c.reversed)).where(top_ups.c.payment.is_not(None))
    if (paid := int(db.scalar(kept) or 0)) != -sums.get("stripe", 0):
        yield f"Top-ups less reversals come to {usd(paid)}, but {usd(-sums.get('stripe', 0))} was credited for them."


def _in_workloads(db: Connection) -> Iterator[str]:
    seconds = _totals(db, entries.c.workload, entries.c.seconds, entries.c.kind == "awake")
    earned = _totals(
        db, entries.c.workload, postings.c.amount, postings.c.book == "hosting", postings.c.entry == entries.c.id
    )
    counted = (workloads.c.id, workloads.c.awake_seconds, workloads.c.mb_seconds, workloads.c.over_billed)
    for name, awake, mb_seconds, over in db.execute(sa.select(*counted)):
        if (seconds.get(name, 0), earned.get(name, 0)) != (awake, awake_price(mb_seconds) + storage_price(over)):
            yield f"The charges of {name} do not match its {awake:,} seconds awake and its storage."


def _in_token(db: Connection, sums: dict[str, int]) -> Iterator[str]:
    worth = _totals(db, token_dues.c.kind, token_dues.c.amount, token_dues.c.credited)
    for kind, book, name in (("token", "token", "Payments in the token"), ("reward", "rewards", "Rewards")):
        if (due := worth.get(kind, 0)) != -sums.get(book, 0):
            yield f"{name} are worth {usd(due)}, but {usd(-sums.get(book, 0))} was credited for them."
