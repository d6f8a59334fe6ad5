"""A send that a person makes. No cap applies, so it needs a terminal and a yes."""

import sys
from argparse import Namespace
from collections.abc import Callable

from talos._base.errors import TalosError
from talos._cli.printing import say
from talos._cli.questions import tell
from talos._cli.wallet import terminal
from talos._wallet.ledger import Row
from talos._wallet.sending import plan_send, send
from talos._wallet.wallet import Wallet

_LOOK = "See `talos wallet ledger` before a repeat."


def main(wallet: Wallet, options: Namespace) -> int:
    terminal.require("Money is sent")
    plan = plan_send(wallet, options.network, options.token, options.to, options.amount)
    keys = terminal.opened(wallet.vault, wallet.vault.unlock)
    tell(f"{plan.words}.")
    if plan.doubt:
        tell(plan.doubt)
    if not terminal.agrees("This cannot be undone. Send it?"):
        say("Nothing was sent.")
        return 1
    say(f"Sent: {confirmed(lambda: send(wallet, plan, keys))}", sys.stdout)
    return 0


def confirmed(sending: Callable[[], Row]) -> str:
    """Gives the transaction's link, once the chain has taken it."""
    say("Sending…")
    try:
        row = sending()
    except KeyboardInterrupt:
        say(f"\nThe send may still go through. {_LOOK}")
        raise
    where = row.link or row.transaction
    if row.state == "unknown":
        raise TalosError(f"The chain has not confirmed the send yet ({where}). {_LOOK}")
    if row.state != "paid":
        raise TalosError(f"The send {row.state} ({where}), so the amount is still in the wallet. Try again.")
    return where
