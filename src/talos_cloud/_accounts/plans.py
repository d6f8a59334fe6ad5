"""Plans are paid from credit, a month at a time. More takes effect at once, and less when the month ends."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._accounts import people, teams
from talos_cloud._books import ledger
from talos_cloud._books.ledger import Entry
from talos_cloud._core.clock import DAY, months_after, now
from talos_cloud._core.config import Plan, Plans
from talos_cloud._core.database import Row, lock, new_id
from talos_cloud._core.money import millionths, shown
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import accounts, invitations

MOST_SEATS = 1000
_PATIENCE = DAY // 2
_RANKS = {"free": 0, "pro": 1, "team": 2}


class Choice(NamedTuple):
    plan: Plan
    seats: int = 1

    def __str__(self) -> str:
        return f"Team, {self.seats} seat{'s' * (self.seats > 1)}" if self.plan == "team" else self.plan.title()

    def exceeds(self, other: "Choice") -> bool:
        return (_RANKS[self.plan], self.seats) > (_RANKS[other.plan], other.seats)

    def amounts(self, plans: Plans) -> tuple[int, int]:
        """A month's price and included credit."""
        terms = plans.of(self.plan)
        return millionths(terms.price or 0) * self.seats, millionths(terms.included) * self.seats


class Short(Refused):
    def __init__(self, price: int, missing: int) -> None:
        super().__init__(402, f"That costs {shown(price)} now, and your credit is {shown(missing)} short. Top it up.")
        self.missing = missing


def choose(db: Connection, plans: Plans, account: str, choice: Choice) -> None:
    row = _checked(db, account, choice)
    if row.team and choice.plan != "free":
        raise Refused(409, "Your team's plan covers you. Leave the team to have a plan of your own.")
    current = Choice(row.plan, row.seats)
    if row.plan_given and not choice.exceeds(current):
        raise Refused(409, "Your plan is a gift of this server's operator, and costs nothing. Ask them to change it.")
    if choice.plan != "free" and plans.of(choice.plan).price is None:
        raise Refused(409, f"The {choice.plan.title()} plan is not for sale here. Ask this server's operator.")
    if not choice.exceeds(current):
        people.change(db, account, next_plan=choice.plan, next_seats=choice.seats)
    elif row.plan == "free" or row.plan_given:
        _begin_month(db, plans, row, choice, now(), 0, given=False)
    else:
        month = row.plan_until - months_after(row.plan_since, row.plan_months - 1)
        left = min(max(0, row.plan_until - now()), month)
        pairs = zip(choice.amounts(plans), current.amounts(plans), strict=True)
        price, included = (max(0, new - old) * left // month for new, old in pairs)
        _pay(db, row, new_id("change"), f"{choice}, for the rest of the month", price, min(included, price))
        people.change(db, account, plan=choice.plan, seats=choice.seats, next_plan=choice.plan, next_seats=choice.seats)


def give(db: Connection, plans: Plans, account: str, choice: Choice) -> None:
    """The operator's way. A month that is under way goes on, so its included credit does not come twice."""
    row = _checked(db, account, choice)
    if choice.plan == "team" and row.team:
        raise Refused(409, f"{row.email} is a member of a team, so it cannot own one. It must leave first.")
    if choice.plan != "team":
        teams.dissolve(db, account)
    if choice.plan == "free":
        _end(db, account)
    elif row.plan == "free":
        _begin_month(db, plans, row, choice, now(), 0, given=True)
    else:
        both = {"plan": choice.plan, "seats": choice.seats, "next_plan": choice.plan, "next_seats": choice.seats}
        people.change(db, account, **both, plan_given=True)


def due(db: Connection) -> list[str]:
    return list(db.scalars(sa.select(accounts.c.id).where(accounts.c.plan_until <= now())))


def renew(db: Connection, plans: Plans, account: str) -> None:
    """A plan that the credit does not cover ends. A server that was down for long charges for no month past."""
    lock(db, "teams")
    row = ledger.locked(db, account)
    if row.plan_until is None or row.plan_until > now():
        return None
    choice = Choice(row.next_plan, row.next_seats)
    price, free = choice.amounts(plans)[0], row.balance - row.held
    if not row.plan_given and free < price <= row.balance and now() - row.plan_until < _PATIENCE:
        return None  # A hold is mostly let go again.
    goes_on = choice.plan != "free" and (row.plan_given or (plans.of(choice.plan).price is not None and price <= free))
    if not goes_on or choice.plan != "team":
        teams.dissolve(db, account)
    if not goes_on:
        return _end(db, account)
    since, months = (now(), 0) if now() - row.plan_until > DAY else (row.plan_since, row.plan_months)
    return _begin_month(db, plans, row, choice, since, months, row.plan_given)


def _checked(db: Connection, account: str, choice: Choice) -> Row:
    if not 1 <= choice.seats <= (MOST_SEATS if choice.plan == "team" else 1):
        raise Refused(400, f"A team has 1 to {MOST_SEATS:,} seats, and the other plans have one.")
    lock(db, "teams")
    row = ledger.locked(db, account)
    if choice.plan == "team" and (taken := teams.of(db, account).taken) > choice.seats:
        if row.plan == "team":
            raise Refused(409, f"{taken} seats are taken. Remove someone first.")
        db.execute(invitations.delete().where(invitations.c.team == account))  # They are from an earlier, larger team.
    return row


def _begin_month(db: Connection, plans: Plans, row: Row, choice: Choice, since: int, months: int, given: bool) -> None:
    price, included = choice.amounts(plans)
    _pay(db, row, f"{since}:{months}:{choice}", str(choice), 0 if given else price, included)
    people.change(
        db, row.id, plan=choice.plan, seats=choice.seats, next_plan=choice.plan, next_seats=choice.seats,
        plan_given=given, plan_since=since, plan_months=months + 1, plan_until=months_after(since, months + 1),
    )  # fmt: skip


def _pay(db: Connection, row: Row, period: str, label: str, price: int, included: int) -> None:
    if price and price > (free := row.balance - row.held):
        raise Short(price, price - free)
    if price:
        ledger.post(db, Entry(f"plan:{row.id}:{period}", "plan", label, row.id), {"plans": price})
    if included:
        ledger.post(db, Entry(f"included:{row.id}:{period}", "included", label, row.id), {"plans": -included})


def _end(db: Connection, account: str) -> None:
    people.change(db, account, plan="free", seats=1, next_plan="free", next_seats=1, plan_given=False, plan_until=None)
