"""The wallet's ledger, a page at a time."""

import contextlib
import os

from aiohttp import web
from msgspec import Struct

from talos._base.errors import TalosError
from talos._base.words import count
from talos._home.folder import Home
from talos._store import listing, sessions
from talos._wallet.ledger import Row, State
from talos._wallet.money import format_dollars, format_units
from talos._wallet.views import as_csv, entries
from talos._window.calls import HOME, number
from talos._window.settings.common import Said, blocking
from talos._window.settings.wallet import bare_wallet, wallet_of

routes = web.RouteTableDef()
_PAGE_ROWS = 25
_MOST_SESSIONS = 200


class LedgerRow(Struct):
    id: str
    at: float
    state: State
    by_person: bool
    payee: str  # The site, or the address of a send.
    amount: str  # With its token.
    dollars: str  # Empty if the token's worth is not known.
    network: str
    session: str  # Empty if there is none to open.
    transaction: str
    link: str


class LedgerPage(Struct):
    rows: list[LedgerRow]  # Newest first.
    size: int  # Of a full page.
    total: int
    unconfirmed: int
    sessions: list[tuple[str, str]]  # The newest that have paid: id and title.


@routes.get("/api/settings/wallet/ledger")
@blocking
def listed(request: web.Request) -> LedgerPage:
    home, wallet, session = request.app[HOME], bare_wallet(request), request.query.get("session", "")
    payments, skip = wallet.ledger.read().payments[::-1], number(request, "skip")
    names = {}
    with contextlib.suppress(TalosError):  # The page says what is wrong with the chains, and an id does as a name.
        names = {chain.id: chain.name for chain in wallet_of(request).chains().all}
    chosen = [row for row in payments if session in ("", row.session)]
    rows = [_shown(home, row, names.get(row.network, row.network)) for row in chosen[skip : skip + _PAGE_ROWS]]
    payers = list(dict.fromkeys(row.session for row in payments if row.session))[:_MOST_SESSIONS]
    titles = {one.id: one.title for one in listing.rows_of(home, payers)}
    choices = [(one, f"{titles[one]} ({one})" if one in titles else one) for one in payers]
    return LedgerPage(rows, _PAGE_ROWS, len(chosen), _unconfirmed(chosen), choices)


def _shown(home: Home, row: Row, network: str) -> LedgerRow:
    amount = f"{format_units(int(row.units), row.decimals)} {row.token}"
    dollars = "" if row.millionths is None else format_dollars(row.millionths)
    session = row.session if os.path.exists(sessions.path_of(home, row.session)) else ""
    return LedgerRow(
        row.id, row.at, row.state, row.by == "person", row.site or row.to, amount, dollars, network, session,
        row.transaction, row.link,
    )  # fmt: skip


def _unconfirmed(rows: list[Row]) -> int:
    return sum(row.state == "unknown" for row in rows)


@routes.get("/api/settings/wallet/ledger.csv")
@blocking
def exported(request: web.Request) -> str:
    return as_csv(entries(bare_wallet(request).ledger.read(), request.query.get("session", "")))


@routes.post("/api/settings/wallet/settle")
@blocking
def settled(request: web.Request) -> Said:
    wallet = wallet_of(request)
    wallet.settle()
    left = _unconfirmed(wallet.ledger.read().payments)
    return Said(f"Still not confirmed: {count(left, 'payment')}." if left else "Every outcome is known now.")
