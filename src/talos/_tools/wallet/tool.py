"""Every start imports this, so the work is elsewhere."""

import os
from typing import Literal

from msgspec import Struct

from talos._protocol.tool import Proposal
from talos._tools.base import Tool


class Arguments(Struct):
    action: Literal["status", "send"] = "status"
    to: str = ""
    amount: str | int | float = ""
    network: str = ""
    token: str = "USDC"


class WalletTool(Tool[Arguments]):
    name = "wallet"
    summary = "your wallet's balance and limits, or send money"
    description = (
        "`status`: your wallet's addresses, balances and limits. `send`: transfer `amount` of `token` on `network` "
        "`to` an address or a saved name; the user is always asked. To buy from a site, `fetch`: it pays a 402 itself."
    )
    arguments = Arguments

    def works_here(self) -> bool:
        return os.path.exists(self.workspace.gateways.home.file("wallet", "wallet.json"))

    def why_not(self) -> str:
        return "There is no wallet. The user can make one with `talos wallet create`."

    async def prepare(self, arguments: Arguments) -> Proposal:
        from talos._tools.wallet import actions

        if arguments.action == "send":
            return self.propose(*actions.propose_send(self.workspace, arguments))
        return self.propose("Look at the wallet", (), lambda: actions.status(self.workspace))
