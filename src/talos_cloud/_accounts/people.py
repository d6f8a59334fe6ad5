"""Accounts. Each has one email address."""

import re

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._base.words import shorten
from talos_cloud._core.clock import now
from talos_cloud._core.database import Row, lock, new_id
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import accounts


def as_email(text: str) -> str:
    """Only ASCII letters lose their case, since other letters could turn into them."""
    email = re.sub("[A-Z]", lambda found: found[0].lower(), text.strip())
    if len(email) > 254 or not email.isprintable() or not re.fullmatch(r"[^@\s<>,]+@[^@\s<>,]+", email):
        raise Refused(400, f"{shorten(text) or 'That'} is not an email address. Give one such as name@example.com.")
    return email


def as_name(text: str, otherwise: str) -> str:
    return shorten("".join(letter if letter.isprintable() else " " for letter in text[:1000]), 80) or otherwise


def get(db: Connection, account: str) -> Row:
    return db.execute(sa.select(accounts).where(accounts.c.id == account)).one()


def find(db: Connection, email: str) -> Row | None:
    return db.execute(sa.select(accounts).where(accounts.c.email == as_email(email))).first()


def change(db: Connection, account: str, **values: object) -> None:
    db.execute(accounts.update().where(accounts.c.id == account).values(values))


def add(db: Connection, email: str) -> str:
    lock(db, "people")
    if find(db, email):
        raise Refused(409, f"{as_email(email)} has an account already. `talos-cloud account key` gives it a new key.")
    db.execute(accounts.insert().values(id=(account := new_id("acct")), email=as_email(email), created=now()))
    return account


def for_subject(db: Connection, subject: str, email: str, may_sign_up: bool) -> str:
    """The account of someone whom the OpenID provider vouches for. It has verified the address."""
    lock(db, "people")
    if known := db.scalar(sa.select(accounts.c.id).where(accounts.c.subject == subject)):
        return str(known)
    row = find(db, email)
    if row and row.subject and row.subject.partition(" ")[0] == subject.partition(" ")[0]:
        raise Refused(403, "That address belongs to an account with another sign-in. Ask the operator for a link.")
    if not row and not may_sign_up:
        raise Refused(403, "This server takes no sign-ups from that domain. Ask its operator for an account.")
    change(db, account := row.id if row else add(db, email), subject=subject)
    return account
