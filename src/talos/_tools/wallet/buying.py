"""Meets a 402: one signature, sent once, to the site that asked."""

import asyncio
import mimetypes
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from talos._base.errors import TalosError
from talos._base.words import shorten
from talos._protocol.tool import Refused, ToolError
from talos._tools.base import Workspace
from talos._tools.unsaved import keep_unsaved
from talos._tools.wallet.payer import Payer
from talos._tools.web.exchange import MAX_BYTES, Answer
from talos._tools.web.kinds import kind_of, media_type
from talos._tools.web.request import Request
from talos._tools.web.unpacking import unpacked
from talos._wallet.choosing import Deal, choose
from talos._wallet.ledger import Row
from talos._wallet.limits import NotPaid, Seller
from talos._wallet.rails import rail_of
from talos._wallet.signing import fingerprint
from talos._wallet.x402 import Terms, receipt_of, terms_of

_NO_REPEAT = "It counts as spent until the chain says otherwise. Do not buy it again unless the user says so."


class Bought(NamedTuple):
    answer: Answer
    note: str  # For the model.
    delivered: Callable[[], None]


def terms_in(answer: Answer) -> Terms | None:
    try:
        return terms_of(answer.headers, _body(answer))
    except NotPaid as reason:
        raise Refused(str(reason)) from None


async def buy(
    workspace: Workspace,
    request: Request,
    first: Request,
    terms: Terms,
    send: Callable[[Mapping[str, str]], Awaitable[Answer]],
) -> Bought:
    """`first` is what the model asked for, before any redirect."""
    payer, site = Payer(workspace), request.site
    seller = Seller(site.host, request.endpoint.port or 0, exposed=not request.secure and not site.local)
    deal = await payer.or_refuse(lambda: choose(payer.wallet, terms, seller, request.detail))
    via = fingerprint(first.detail) * (first != request)
    draft = replace(deal.draft, site=str(site), url=shorten(request.url, 500), via=via)
    what = f"a {request.method} to " * request.acts + shorten(request.url, len(str(site)) + 200)
    row, signed = await payer.sign(draft, seller, f"Pay {site} {deal.price} for {what}", deal.sign)
    header = terms.header(deal.offer, signed.payload)
    for secret in (*header.values(), *filter(lambda one: isinstance(one, str), signed.payload.values())):
        workspace.journal.mask.add(secret)  # A site that echoes it must not hand it to the model.
    try:
        answer = await send(header)
    except ToolError as error:
        raise ToolError(f"{error} A payment of {deal.price} was signed for it. {_NO_REPEAT}") from None
    row, problem = await _outcome(payer, deal, row, answer)
    if row.state == "paid":
        note = f"Paid {deal.price}." + " Do not buy it again unless the user says so." * (answer.status >= 400)
    else:
        said = f"The site did not confirm it ({problem})" if problem else "The site gave no receipt"
        note = f"Signed a payment of {deal.price}. {said}." + f" {_NO_REPEAT}" * (answer.status >= 400)
    return Bought(answer, note, lambda: payer.delivered(row))


def arrived(answer: Answer) -> bool:
    """Whole, and of a kind that the model gets to see."""
    unshown = answer.data and kind_of(_body(answer), answer.headers.get("content-type", "")) == "binary"
    return not answer.cut and not unshown


def keep_file(workspace: Workspace, request: Request, answer: Answer) -> str:
    """What was paid for and cannot be shown is kept for the user."""
    if not (data := _body(answer)):
        return ""
    ending = mimetypes.guess_extension(media_type(answer.headers.get("content-type", ""))) or ".bin"
    what = f"{'The start of what' if answer.cut else 'What'} was bought from {request.site}"
    try:
        return keep_unsaved(workspace, data, ending, what)
    except (OSError, TalosError):
        return ""


async def _outcome(payer: Payer, deal: Deal, row: Row, answer: Answer) -> tuple[Row, str]:
    """A seller that says no still holds the signature, so only the chain can give the money back to the caps."""
    receipt = receipt_of(answer.headers, _body(answer) if answer.status == 402 else b"")
    transaction = receipt.transaction if rail_of(deal.chain).is_transaction(receipt.transaction) else ""
    state = "paid" if receipt.success else "unknown"
    noting = payer.note(row, state=state, transaction=transaction, link=deal.chain.link(transaction))
    return await asyncio.shield(noting), receipt.problem


def _body(answer: Answer) -> bytes:
    try:
        return unpacked(answer.data, answer.headers.get("content-encoding", ""), MAX_BYTES)[0]
    except ToolError:
        return b""
