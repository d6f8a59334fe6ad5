"""What stakes have earned, for each whole day of the chain's clock, in UTC."""

from collections import Counter
from fractions import Fraction

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._wallet.seam import Token
from talos_cloud._core.clock import DAY, written
from talos_cloud._core.database import fact, set_fact
from talos_cloud._core.tables import token_events
from talos_cloud._token import dues

_NEXT = "token reward day"
_YEAR = 365 * DAY


def go_back(db: Connection, time: int) -> None:
    """Days are worked out again, for the stakes that were missed. No address gets a day twice."""
    set_fact(db, _NEXT, str(min(int(fact(db, _NEXT) or 0), time // DAY)))


def add_next_day(db: Connection, known_until: int, asset: Token, yearly: Fraction) -> bool:
    """False if there is no further day whose events are all known."""
    first = db.scalar(sa.select(sa.func.min(token_events.c.time)).where(token_events.c.kind == "staked"))
    if first is None:
        return False
    day = max(int(fact(db, _NEXT) or 0), first // DAY)
    if (end := (day + 1) * DAY) > known_until:
        return False
    for address, unit_seconds in _staked_between(db, end - DAY, end).items():
        if unit_seconds:  # Also at a rate of 0, or working the day out again would pay it at a later rate.
            units = int(unit_seconds * yearly / _YEAR)
            label = f"{asset.shown(unit_seconds // DAY)} staked on {written(end - DAY, '%Y-%m-%d')}"
            dues.add(db, dues.Due(f"reward:{address}:{day}", "reward", label, address, units, end))
    set_fact(db, _NEXT, str(day + 1))
    return True


def _staked_between(db: Connection, start: int, end: int) -> Counter[str]:
    """A stake earns until it is withdrawn or its last lock ends."""
    stake = (token_events.c.address, token_events.c.stake)
    ending = sa.select(*stake, sa.func.min(token_events.c.until))
    ending = ending.where(token_events.c.kind.in_(("leaving", "withdrawn"))).group_by(*stake)
    ends = {(address, number): until for address, number, until in db.execute(ending)}
    found = Counter[str]()
    for row in db.execute(sa.select(token_events).where(token_events.c.kind == "staked", token_events.c.time < end)):
        seconds = min(end, ends.get((row.address, row.stake), end)) - max(start, row.time)
        found[row.address] += int(row.units) * max(seconds, 0)
    return found
