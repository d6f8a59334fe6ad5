"""Takes one payment through the gate, the budget, the ledger and the journal."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from talos._base.errors import TalosError
from talos._base.threads import in_thread
from talos._protocol.effects import Pay
from talos._protocol.events import Notice, Paid
from talos._protocol.tool import HOLD, LEAVE, MOVE_ON, Refused
from talos._tools.base import Workspace
from talos._wallet.ledger import Row
from talos._wallet.limits import Seller, left, require_allowed, why_ask
from talos._wallet.money import DOLLAR, format_dollars
from talos._wallet.seam import Keys, Signed
from talos._wallet.signing import AskAgain, never_sent, sign_once
from talos._wallet.wallet import Wallet

T = TypeVar("T")


class Payer:
    def __init__(self, workspace: Workspace) -> None:
        self._journal = workspace.journal
        self.wallet = Wallet(workspace.gateways.home, workspace.gateways.settings)

    async def or_refuse(self, work: Callable[[], T]) -> T:
        """For the steps before anything is sent."""
        try:
            return await in_thread(work)
        except TalosError as error:
            raise Refused(str(error).rstrip("."), f"Nothing was paid. {MOVE_ON}") from None

    async def sign(
        self, draft: Row, seller: Seller | None, words: str, sign: Callable[[Keys], Signed]
    ) -> tuple[Row, Signed]:
        """What this returns is in the ledger and the journal, and may be sent once."""
        session = self._journal.session
        # A private session leaves what the caps need, and not what it looked at.
        draft = replace(draft, session=session, url=self._journal.mask(draft.url) if session else "")
        keys = await self.or_refuse(self.wallet.vault.unlock)  # Before any card, so that no yes is in vain.
        while True:
            asks, rest = await self.or_refuse(lambda: self._look(draft, seller))
            effect = Pay(draft.site or draft.to, draft.millionths or 0, draft.network, draft.to, asks)
            # With no card, these words are read only after the payment, when less is left.
            await LEAVE.get()(words + f". ${format_dollars(rest)} is left today" * bool(asks), (effect,))
            with contextlib.suppress(AskAgain), HOLD.get()(effect.millionths / DOLLAR):
                row, signed = await self._signed(draft, seller, asks, lambda: sign(keys))
                try:
                    self._journal.record(self._event(row), durable=True)
                except TalosError:
                    never_sent(self.wallet, row)
                    raise
                return row, signed

    def tell(self, row: Row) -> None:
        self._journal.record_fact(self._event(row))

    async def note(self, row: Row, **changes: object) -> Row:
        """After sending. A ledger that cannot be written must not cost the user what was bought."""
        try:
            row = await in_thread(lambda: self.wallet.ledger.update(row, "unknown", **changes))
        except TalosError as error:
            row = replace(row, **changes)
            self._journal.record_fact(Notice(f"{error} There, the payment stays unknown.", lasting=True))
        self.tell(row)
        return row

    def delivered(self, row: Row) -> None:
        with contextlib.suppress(TalosError):  # Then a repeat asks.
            self.wallet.ledger.update(row, delivered=True)

    def _look(self, draft: Row, seller: Seller | None) -> tuple[str, int]:
        policy, book = self.wallet.policy(), self.wallet.ledger.read()
        require_allowed(policy, book, draft, seller)
        return why_ask(policy, book, draft, seller), left(policy, book, "day")

    async def _signed(
        self, draft: Row, seller: Seller | None, asked: str, sign: Callable[[], Signed]
    ) -> tuple[Row, Signed]:
        signing = asyncio.ensure_future(self.or_refuse(lambda: sign_once(self.wallet, draft, seller, asked, sign)))
        try:
            return await asyncio.shield(signing)
        except asyncio.CancelledError:  # The thread goes on, and what it signs goes nowhere.
            signing.add_done_callback(self._drop)
            raise

    def _drop(self, signing: "asyncio.Future[tuple[Row, Signed]]") -> None:
        if not signing.cancelled() and not signing.exception():
            never_sent(self.wallet, signing.result()[0])

    def _event(self, row: Row) -> Paid:
        return Paid(row.id, row.site or row.to, row.millionths or 0, row.network, row.state, row.transaction, row.link)
