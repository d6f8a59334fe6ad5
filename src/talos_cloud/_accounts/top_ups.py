"""What Stripe's events do to credit. The result depends on which were heard, not on their order or number."""

import contextlib
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy import Connection

from talos._base.jsonl import dig
from talos_cloud._accounts import people, plans
from talos_cloud._books import ledger
from talos_cloud._books.ledger import Entry
from talos_cloud._core.config import Plans
from talos_cloud._core.database import lock
from talos_cloud._core.log import log
from talos_cloud._core.money import CENT
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import claims, top_ups

PAID = ("checkout.session.completed", "checkout.session.async_payment_succeeded")
_NOTHING_TAKEN = ("failed", "canceled", "won", "warning_closed")


class Subject(Struct):
    """The session, charge, refund or dispute that an event is about."""

    id: str
    payment_intent: str | None = None
    payment_status: str | None = None
    status: str | None = None
    amount: int = 0
    amount_refunded: int = 0
    amount_total: int | None = None
    currency: Any = None
    payment_method_details: Any = None

    @property
    def took_nothing(self) -> bool:
        """By the status alone, since funds are also reinstated when a dispute of a refunded payment is lost."""
        paid_back = dig(self.payment_method_details, "card", "case_type") == "resolution"
        return self.status in _NOTHING_TAKEN or (self.status == "prevented" and not paid_back)


def expect(db: Connection, session: str, account: str, amount: int, choice: plans.Choice | None) -> None:
    plan, seats = choice or (None, 1)
    db.execute(top_ups.insert().values(id=session, account=account, amount=amount, plan=plan, seats=seats))


def concerns_credit(event: str) -> bool:
    return event in (*PAID, "charge.refunded") or event.startswith(("refund.", "charge.refund.", "charge.dispute."))


def hear(db: Connection, terms: Plans, event: str, subject: Subject) -> None:
    lock(db, "stripe")
    if event in PAID:
        _paid(db, terms, subject)
    elif subject.payment_intent:
        kind = "total" if event == "charge.refunded" else "dispute" if ".dispute." in event else "refund"
        cents = subject.amount_refunded if kind == "total" else subject.amount
        void = kind != "total" and subject.took_nothing
        _claim(db, subject.id, subject.payment_intent, kind, cents * CENT, void)
        _reverse(db, subject.payment_intent)


def _paid(db: Connection, terms: Plans, session: Subject) -> None:
    row = db.execute(sa.select(top_ups).where(top_ups.c.id == session.id)).first()
    if row is None or row.payment or session.payment_status != "paid":
        return None  # One that is not known is another product's, on the same Stripe account.
    if session.amount_total not in (None, row.amount // CENT) or session.currency not in (None, "usd"):
        return log("top-up not credited: the amount differs", "error", session=session.id)
    if row.plan:
        lock(db, "teams")  # Before the account, as everywhere.
    payment = session.payment_intent or session.id
    db.execute(top_ups.update().where(top_ups.c.id == row.id).values(payment=payment))
    ledger.post(db, Entry(f"top-up:{row.id}", "top-up", "Stripe", row.account), {"stripe": -row.amount})
    _reverse(db, payment)
    choice, payer = plans.Choice(row.plan or "free", row.seats), people.get(db, row.account)
    if row.plan and choice.exceeds(plans.Choice(payer.plan, payer.seats)):  # A payment can take days.
        with contextlib.suppress(Refused), db.begin_nested():  # The credit stays, whatever has changed meanwhile.
            plans.choose(db, terms, row.account, choice)
    return None


def _claim(db: Connection, name: str, payment: str, kind: str, amount: int, void: bool) -> None:
    """A total only grows, and a refund that failed or a dispute that was won stays so."""
    if (old := db.execute(sa.select(claims).where(claims.c.id == name)).first()) is None:
        db.execute(claims.insert().values(id=name, payment=payment, kind=kind, amount=amount, void=void))
    else:
        newer = {"amount": max(amount, old.amount), "void": void or old.void}
        db.execute(claims.update().where(claims.c.id == name).values(newer))


def _reverse(db: Connection, payment: str) -> None:
    if (row := db.execute(sa.select(top_ups).where(top_ups.c.payment == payment)).first()) is None:
        return
    heard = db.execute(sa.select(claims).where(claims.c.payment == payment)).all()

    def total(kind: str, void: bool = False) -> int:
        return sum(one.amount for one in heard if (one.kind, one.void) == (kind, void))

    # Stripe tells of a refund twice: by itself, and in its charge's total.
    refunded = max(total("refund"), total("total") - total("refund", void=True))
    if change := min(row.amount, refunded + total("dispute")) - row.reversed:
        label = "Refund or dispute" if change > 0 else "Refund or dispute withdrawn"
        ledger.post(db, Entry(f"reversal:{row.id}:{row.reversals}", "reversal", label, row.account), {"stripe": change})
        counted = {"reversed": row.reversed + change, "reversals": row.reversals + 1}
        db.execute(top_ups.update().where(top_ups.c.id == row.id).values(counted))
