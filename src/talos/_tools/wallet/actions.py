"""The `wallet` tool's work."""

from collections.abc import Awaitable, Callable
from decimal import Decimal

from talos._base.errors import TalosError
from talos._base.threads import in_thread
from talos._base.words import shorten
from talos._protocol.effects import Effect
from talos._protocol.tool import Result, ToolError
from talos._tools.base import Workspace
from talos._tools.wallet.payer import Payer
from talos._tools.wallet.tool import Arguments
from talos._wallet import sending
from talos._wallet.limits import require_open
from talos._wallet.money import format_dollars, format_units
from talos._wallet.wallet import Wallet


async def status(workspace: Workspace) -> Result:
    try:
        return Result(await in_thread(lambda: _status(Payer(workspace).wallet)))
    except TalosError as error:
        raise ToolError(str(error)) from None


def _status(wallet: Wallet) -> str:
    policy = wallet.policy()
    if policy.mode == "off":
        return "The user has switched the wallet off."
    limits = ", ".join(f"{key}: {value}" for key, value in policy.shown().items() if value)
    holdings, lines = wallet.balances(), [f"Policy, which only the user can change (in dollars): {limits}"]
    lines.append(f"Left today: ${format_dollars(wallet.left('day'))}")
    lines += [f"Address ({family}): {address}" for family, address in wallet.vault.addresses().items()]
    lines += [f"Saved as {name}: {address}" for name, address in policy.addresses.items()]
    lines += [
        f"{one.chain.name}: {format_units(one.units, one.token.decimals)} {one.token.symbol}"
        for one in holdings
        if one.units
    ] or ["No balance was found."]
    if silent := dict.fromkeys(one.chain.name for one in holdings if one.units is None):
        lines.append(f"Not known, since their nodes did not answer: {', '.join(silent)}")
    return "\n".join(lines)


def propose_send(
    workspace: Workspace, given: Arguments
) -> tuple[str, tuple[Effect, ...], Callable[[], Awaitable[Result]]]:
    """Its card comes once the chain has told the fee."""
    if not (given.to and given.amount and given.network):
        raise ToolError("A send needs `to`, `amount` and `network`.")
    words = shorten(f"Prepare to send {given.amount} {given.token} on {given.network} to {given.to}", 200)
    return words, (), lambda: _send(Payer(workspace), given)


async def _send(payer: Payer, given: Arguments) -> Result:
    wallet = payer.wallet
    await payer.or_refuse(lambda: require_open(wallet.policy(), None))
    amount = given.amount if isinstance(given.amount, str) else f"{Decimal(str(given.amount)):f}"  # Never 1e-05.
    plan = await payer.or_refuse(lambda: sending.plan_send(wallet, given.network, given.token, given.to, amount))
    row, signed = await payer.sign(plan.draft, None, plan.words, lambda keys: sending.sign(plan, keys))
    try:
        row = await in_thread(lambda: sending.broadcast(wallet, plan.chain, row, signed))
    except TalosError as error:
        raise ToolError(f"{error} Do not send it again unless the user says so.") from None
    payer.tell(row)
    if row.state == "paid":
        return Result(f"Sent. {row.link or row.transaction}", kept=lambda: payer.delivered(row))
    if row.state == "unknown":
        return Result(f"Handed to the chain as {row.transaction}, and not confirmed yet. Do not send it again.")
    return Result(f"The send {row.transaction} has {row.state}, and moved no {row.token}.", failed=True)
