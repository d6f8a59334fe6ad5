"""`talos credit` with the token. The server names the contracts, and the chain gives their terms."""

import sys
import time
from argparse import Namespace
from decimal import Decimal

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.words import duration, harmless, shorten
from talos._cli.hosted.token_server import TokenServer
from talos._cli.printing import emit, say
from talos._cli.questions import tell
from talos._cli.wallet import sending, terminal
from talos._wallet.calling import Call, Caller
from talos._wallet.evm_node import Node, with_checksum
from talos._wallet.evm_sending import Message
from talos._wallet.money import format_units, parse_units
from talos._wallet.seam import Keys
from talos._wallet.staking import WHOLE, Deployment, Stake, next_time
from talos._wallet.wallet import Wallet

_WARNING = "The contracts are unaudited, nothing promises a price or a return, and credit cannot be withdrawn."


class _Declined(Exception):
    pass


class Holder:
    def __init__(self, server: TokenServer, wallet: Wallet) -> None:
        self._server, self._wallet = server, wallet
        self._links, terms = server.links, server.terms
        if (chain := wallet.chains().find(terms.chain)) is None or not wallet.chains().is_on(chain):
            raise UsageError(
                f"The token is on {terms.chain}, which is not on in the wallet. See `talos wallet chains`."
            )
        self._made = Deployment(Node(chain, 10), terms.address, terms.till, terms.staking)
        self._caller = Caller(wallet, self._made)
        self._linked = self._caller.owner.lower() in self._links.addresses

    def run(self, options: Namespace) -> int:
        try:
            getattr(self, options.action)(options)
        except _Declined:
            say("Nothing was signed.")
            return 1
        return 0

    def link(self, options: Namespace) -> None:
        if not self._linked:
            self._server.link(self._caller.owner, self._confirmed(self._account(), "Link it?"))
        say(f"{self._caller.owner} is linked to {harmless(self._links.email)}.", sys.stdout)

    def pay(self, options: Namespace) -> None:
        units, made = self._units(options.amount), self._made
        terms = [
            f"Pay {self._amount(units)} for credit. {self._worth(units)}",
            f"You get its whole value at the pool's mean price when you pay, or else at the next sound price. "
            f"{_percent(made.burn_share)} of it is burned, and the rest goes to the treasury.",
        ]
        where = self._deposit(made.till.message("pay(uint256)", units), units, terms, "This cannot be undone. Pay?")
        say(f"Paid: {where}\nThe credit arrives once the server has seen it confirmed.", sys.stdout)

    def stake(self, options: Namespace) -> None:
        units, made = self._units(options.amount), self._made
        end = next_time(made.node.block("latest")) + made.lock_seconds
        percent = self._server.terms.yearly_reward * 100
        terms = [
            f"Stake {self._amount(units)}. {self._worth(units)}",
            f"It is locked for {_period(made.lock_seconds)}, until about {_when(end)}. The lock renews by itself, "
            f"unless you run `talos credit unstake` before it ends.",
            f"An exit before then burns {_percent(made.penalty_share)}: {self._amount(made.penalty(units))}.",
            f"At present the server gives {percent:g}% a year of its value, daily, as credit.",
        ]
        where = self._deposit(made.staking.message("stake(uint256)", units), units, terms, "Stake it?")
        say(f"Staked: {where}", sys.stdout)

    def unstake(self, options: Namespace) -> None:
        stake, staking = self._chosen(options.amount), self._made.staking
        held, end = f"Stake {stake.number}, of {self._amount(stake.units)},", _when(stake.end)
        early = f"burns {self._amount(stake.penalty)} and gives you {self._amount(stake.units - stake.penalty)}"
        if stake.free or options.now:
            terms = "is free. There is no penalty." if stake.free else f"is locked until {end}. To leave now {early}."
            # A trial runs at the newest block, where a free stake may still be locked. So it allows any penalty.
            withdrawal, trial = (
                staking.message("withdraw(uint256,uint256)", stake.number, most)
                for most in (stake.penalty, stake.units)
            )
            say(f"Withdrawn: {self._call(withdrawal, f'{held} {terms}', 'Withdraw it?', trial)}", sys.stdout)
        elif stake.leaving:
            say(f"{held} is free from {end}. Run this again then. With --now it {early}.", sys.stdout)
        else:
            terms = (
                f"{held} is locked until {end}. This stops the lock from renewing, for good. The stake earns until "
                f"then, and this command then withdraws all of it. With --now instead, it {early}."
            )
            where = self._call(staking.message("leave(uint256)", stake.number), terms, "Leave when the lock ends?")
            say(f"Leaving: {where}", sys.stdout)
            say(f"It is free from {_when(self._chosen(str(stake.number)).end)}.", sys.stdout)

    def stakes(self, options: Namespace) -> None:
        found, asset = self._made.stakes(self._caller.owner), self._made.asset
        if options.json:
            listed = [
                {
                    "number": one.number, "amount": format_units(one.units, asset.decimals), "state": _state(one),
                    "start": one.start, "lock_ends": one.end, "penalty": format_units(one.penalty, asset.decimals),
                }
                for one in found
            ]  # fmt: skip
            facts = {"address": self._caller.owner, "linked": self._linked, "token": asset.symbol}
            return emit(jsonl.line(facts | {"stakes": listed, "waiting": self._links.waiting}))
        for one in found:
            when = {"renews": "renews on", "leaving": "free from", "free": "free since"}[_state(one)]
            cost = f"; an exit now burns {self._amount(one.penalty)}" * bool(one.penalty)
            say(f"{one.number:<3} {self._amount(one.units)}, {when} {_when(one.end)}{cost}", sys.stdout)
        if not found:
            say(f"{self._caller.owner} has no stakes. Make one with: talos credit stake AMOUNT", sys.stdout)
        elif not self._linked:
            say("They earn nothing for this account until you run: talos credit link", sys.stdout)
        if self._links.waiting:
            say(f"Payments and rewards that wait for a sound price: {len(self._links.waiting)}", sys.stdout)
        return None

    def burn(self, options: Namespace) -> None:
        made = self._made
        if not (units := made.token.number("balanceOf(address)", made.till.address)):
            raise TalosError("Nothing waits to be burned.")
        if (due := made.till.number("next_burn()")) > (newest := made.node.block("latest")).time:
            when = f"from {_when(due)}" if due > next_time(newest) else "once the chain has made another block"
            raise TalosError(f"{self._amount(units)} waits. Try again {when}.")
        terms = f"Burn the {self._amount(units)} that has been set aside from payments. It costs you only gas."
        say(f"Burned: {self._call(made.till.message('burn()'), terms, 'Burn it?')}", sys.stdout)

    def _deposit(self, message: Message, units: int, terms: list[str], question: str) -> str:
        plan = self._caller.plan_deposit(message, units)
        again = [f"Note that {plan.doubt}."] * bool(plan.doubt)
        lines = [*terms, *self._account(), self._route(*plan.approvals, plan.call), _WARNING, *again]
        keys = self._confirmed(lines, question)
        if not self._linked:
            self._server.link(self._caller.owner, keys)
        return sending.confirmed(lambda: self._caller.deposit(plan, keys))

    def _call(self, message: Message, terms: str, question: str, trial: Message | None = None) -> str:
        call = self._caller.plan(message, trial)
        keys = self._confirmed([terms, self._route(call)], question)
        say("Sending…")
        try:
            return self._caller.make(call, keys)
        except KeyboardInterrupt:
            say("\nIt may still go through. A repeat can cost only gas.")
            raise

    def _confirmed(self, lines: list[str], question: str) -> Keys:
        keys = terminal.opened(self._wallet.vault, self._wallet.vault.unlock)
        for line in lines:
            tell(line)
        if not terminal.agrees(question):
            raise _Declined
        return keys

    def _account(self) -> list[str]:
        account = f"{harmless(self._links.email)} at {self._server.site}"
        first = f"This links {self._caller.owner} to {account}, in place of any other account there."
        team = "The credit is your own and not your team's, so you can spend it only after leaving the team."
        return [f"The credit goes to {account}." if self._linked else first, *[team] * self._links.in_team]

    def _route(self, *calls: Call) -> str:
        return (
            f"On {self._made.node.chain.name}: the token {self._made.asset.address}, the contract "
            f"{with_checksum(calls[-1].message.to)}, and gas of {self._caller.gas(*calls)}."
        )

    def _chosen(self, number: str | None) -> Stake:
        found = self._made.stakes(self._caller.owner)
        matching = [one for one in found if number in (None, str(one.number))]
        if len(matching) != 1:
            numbers = ", ".join(str(one.number) for one in found)
            raise UsageError(
                f"Give a stake's number: {numbers}. See `talos credit stakes`." if found else "You have no stakes."
            )
        return matching[0]

    def _units(self, text: str) -> int:
        if text.strip().startswith("$"):
            raise UsageError(f"The amount is in {self._made.asset.symbol}, not in dollars. Write it without the $.")
        if not (units := parse_units(text, self._made.asset.decimals)):
            raise UsageError("The amount is 0. Give one above that.")
        return units

    def _amount(self, units: int) -> str:
        whole, point, rest = format_units(units, self._made.asset.decimals).partition(".")
        return f"{int(whole):,}{point}{rest} {self._made.asset.symbol}"

    def _worth(self, units: int) -> str:
        if (price := self._server.terms.figures) is None or price.usd is None:
            why = harmless(shorten(price.waits)) if price else "the server has not read the chain"
            return f"Its value is unknown, and crediting waits: {why}."
        dollars = Decimal(price.usd) * Decimal(units).scaleb(-self._made.asset.decimals)
        return f"The server values that at about ${dollars:,.{2 if dollars >= 1 else 6}f}."


def _state(stake: Stake) -> str:
    return "free" if stake.free else "leaving" if stake.leaving else "renews"


def _percent(share: int) -> str:
    return f"{share * 100 / WHOLE:g}%"


def _period(seconds: int) -> str:
    return f"{seconds / 86_400:g} days" if seconds > 86_400 else duration(seconds)


def _when(moment: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment))
