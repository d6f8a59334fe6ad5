"""The ledger as people and scripts get it."""

import csv
import datetime
import io
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from talos._wallet.ledger import Book
from talos._wallet.money import format_dollars, format_units


class Entry(Struct):
    """One signature. Amounts are text, so that no reader rounds them."""

    time: str
    state: str
    amount_usd: str | None
    site: str  # Empty for a send.
    network: str
    transaction: str | None
    session: str | None
    kind: str
    by: str
    amount: str
    token: str
    to: str
    url: str
    link: str | None
    id: str


def entries(book: Book, session: str = "") -> list[Entry]:
    """Oldest first. The start of a session's id is enough."""
    return [
        Entry(
            datetime.datetime.fromtimestamp(row.at).astimezone().isoformat(timespec="seconds"),
            row.state,
            None if row.millionths is None else format_dollars(row.millionths),
            row.site, row.network, row.transaction or None, row.session or None, row.kind, row.by,
            format_units(int(row.units), row.decimals), row.token, row.to, row.url, row.link or None, row.id,
        )
        for row in book.payments
        if row.session.startswith(session)
    ]  # fmt: skip


def as_csv(rows: Sequence[Entry]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(Entry.__struct_fields__)
    writer.writerows([_as_text(cell or "") for cell in astuple(row)] for row in rows)
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would take some cells for formulas, also after a semicolon where that is its separator."""
    return re.sub(r"(^|[;\t\r\n])(?=\s*[=+\-@＝＋－＠])", r"\1'", cell)
