"""A team is its owner's account on the Team plan. Members spend that account's credit."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection

from talos._base.errors import UsageError
from talos._extend.sources.address import remote_only
from talos_cloud._accounts import people
from talos_cloud._books.ledger import locked
from talos_cloud._core.database import Row, lock
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import accounts, invitations, shares

MOST_SHARES = 200


class Share(Struct):
    name: str
    kind: Literal["skill", "plugin"]
    source: str
    ref: str | None = None


class Team(NamedTuple):
    owner: str
    seats: int
    members: list[str]  # Without the owner.
    invited: list[str]
    shares: list[Share]

    @property
    def taken(self) -> int:
        return 1 + len(self.members) + len(self.invited)


def of(db: Connection, owner: str) -> Team:
    row = people.get(db, owner)
    members = db.scalars(sa.select(accounts.c.email).where(accounts.c.team == owner)).all()
    invited = db.scalars(sa.select(invitations.c.email).where(invitations.c.team == owner)).all()
    shared = db.execute(sa.select(shares).where(shares.c.team == owner).order_by(shares.c.name))
    listed = [Share(one.name, one.kind, one.source, one.ref) for one in shared]
    return Team(row.email, row.seats, sorted(members), sorted(invited), listed)


def _as_owner(db: Connection, account: str) -> Row:
    if (row := locked(db, account)).plan != "team":
        raise Refused(403, "Only the owner of a team can do that.")
    return row


def invite(db: Connection, owner: str, email: str) -> None:
    """Nobody's spending moves to a team, or is shown to it, before they have said yes."""
    lock(db, "teams")
    row, team, email = _as_owner(db, owner), of(db, owner), people.as_email(email)
    if email in (team.owner, *team.members, *team.invited):
        return
    if team.taken >= (min(row.seats, row.next_seats) if row.next_plan == "team" else row.seats):
        raise Refused(409, "Every seat is taken. Add a seat, or remove someone.")
    db.execute(invitations.insert().values(team=owner, email=email))


def remove(db: Connection, owner: str, email: str) -> None:
    lock(db, "teams")
    _as_owner(db, owner)
    email = people.as_email(email)
    db.execute(invitations.delete().where(invitations.c.team == owner, invitations.c.email == email))
    db.execute(accounts.update().where(accounts.c.team == owner, accounts.c.email == email).values(team=None))


def inviting(db: Connection, email: str) -> Sequence[Row]:
    """The `id` and `email` of each team's owner."""
    query = sa.select(accounts.c.id, accounts.c.email).join_from(invitations, accounts)
    return db.execute(query.where(invitations.c.email == email, accounts.c.plan == "team")).all()


def answer(db: Connection, account: str, owner: str, join: bool) -> None:
    lock(db, "teams")
    row = people.get(db, account)
    if owner not in [one.id for one in inviting(db, row.email)]:
        raise Refused(404, "There is no such invitation. Ask the team's owner for a new one.")
    db.execute(invitations.delete().where(invitations.c.team == owner, invitations.c.email == row.email))
    if join and (row.plan == "team" or row.team):
        raise Refused(409, "You are in a team already. Leave it, or let your own Team plan end, and then join.")
    if join:  # A plan of its own would be paid for and not used.
        people.change(db, account, team=owner, next_plan=row.next_plan if row.plan_given else "free")


def leave(db: Connection, account: str) -> None:
    people.change(db, account, team=None)


def dissolve(db: Connection, owner: str) -> None:
    """Members become invited again, so that a team that comes back needs their yes again."""
    for email in of(db, owner).members:
        db.execute(invitations.insert().values(team=owner, email=email))
    db.execute(accounts.update().where(accounts.c.team == owner).values(team=None))


def share(db: Connection, owner: str, wish: Share) -> None:
    _as_owner(db, owner)
    if not re.fullmatch(r"\w[\w.-]{0,63}", wish.name, re.ASCII):
        raise Refused(400, "A shared name has up to 64 letters, digits, dots and hyphens.")
    if len(wish.ref or "") > 255:
        raise Refused(400, "A branch, tag or commit has up to 255 characters. Check it.")
    try:
        source = remote_only(wish.source, wish.ref or None)
    except UsageError as error:
        raise Refused(400, str(error)) from None
    unshare(db, owner, wish.name)
    if len(of(db, owner).shares) >= MOST_SHARES:
        raise Refused(409, f"A team can share {MOST_SHARES} skills and plugins. Remove one.")
    db.execute(shares.insert().values(asdict(wish) | {"team": owner, "source": source, "ref": wish.ref or None}))


def unshare(db: Connection, owner: str, name: str) -> bool:
    _as_owner(db, owner)
    return bool(db.execute(shares.delete().where(shares.c.team == owner, shares.c.name == name)).rowcount)
