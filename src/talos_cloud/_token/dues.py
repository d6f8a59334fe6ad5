"""A payment or a reward gets a price, and then becomes credit of the account that its address is linked to."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._books import ledger
from talos_cloud._core.database import Row
from talos_cloud._core.tables import token_dues, token_links
from talos_cloud._token.price import worth

BATCH = 200
_MOST = 10**15  # A billion dollars. More than that says that the price is wrong.
_OPEN = (token_dues.c.stands, ~token_dues.c.credited)


class Due(NamedTuple):
    key: str
    kind: Literal["token", "reward"]
    label: str
    address: str
    units: int
    moment: int
    block: int | None = None


def add(db: Connection, due: Due) -> None:
    """One that is known keeps its price."""
    if not db.execute(_change(due.key).values(stands=True, block=due.block)).rowcount:
        db.execute(token_dues.insert(), due._asdict() | {"units": str(due.units)})


def unpriced(db: Connection, late: bool) -> Sequence[Row]:
    query = sa.select(token_dues).where(*_OPEN, token_dues.c.amount.is_(None), token_dues.c.late == late)
    # Of those that wait, the smallest go first, so that one which is worth too much holds no other up.
    order = sa.func.length(token_dues.c.units) if late else token_dues.c.moment
    return db.execute(query.order_by(order).limit(BATCH)).all()


def set_price(db: Connection, due: Row, price: Decimal | None) -> bool:
    """Without one, it waits for the next that is sound."""
    amount = None if price is None else worth(int(due.units), price)
    change = {"late": True} if amount is None or amount > _MOST else {"amount": amount}
    db.execute(_change(due.key).where(token_dues.c.amount.is_(None)).values(change))
    return "amount" in change


def to_post(db: Connection) -> list[str]:
    linked = token_dues.c.address.in_(sa.select(token_links.c.address))
    owed = sa.and_(*_OPEN, token_dues.c.amount.is_not(None), linked)
    undone = sa.and_(~token_dues.c.stands, token_dues.c.credited)
    return list(db.scalars(sa.select(token_dues.c.key).where(owed | undone).order_by(token_dues.c.moment).limit(BATCH)))


def post(db: Connection, key: str) -> None:
    """Credits it, or takes the credit back if the chain has lost the payment."""
    due = db.execute(sa.select(token_dues).where(token_dues.c.key == key)).one()
    if due.stands == due.credited:
        return
    book: ledger.Book = "token" if due.kind == "token" else "rewards"
    if due.stands:
        account = db.execute(sa.select(token_links.c.account).where(token_links.c.address == due.address)).scalar_one()
        if due.amount:
            ledger.post(db, ledger.Entry(f"{key}:{due.reversals}", due.kind, due.label, account), {book: -due.amount})
        db.execute(_change(key).values(credited=True, account=account))
    else:
        entry = ledger.Entry(f"{key}:{due.reversals}:undone", "token-reversal", due.label, due.account)
        if due.amount:
            ledger.post(db, entry, {book: due.amount})
        db.execute(_change(key).values(credited=False, reversals=due.reversals + 1))


def waiting(db: Connection, account: str) -> Sequence[Row]:
    ours = token_dues.c.address.in_(sa.select(token_links.c.address).where(token_links.c.account == account))
    return db.execute(sa.select(token_dues).where(*_OPEN, ours).order_by(token_dues.c.moment).limit(BATCH)).all()


def _change(key: str) -> sa.Update:
    return token_dues.update().where(token_dues.c.key == key)
