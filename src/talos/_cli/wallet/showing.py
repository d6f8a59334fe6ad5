"""The commands that only look."""

import contextlib
import os
import sys
from argparse import Namespace

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.extras import require_extra
from talos._cli.printing import emit, say
from talos._cli.wallet.printing import address_rows, qr_code, table
from talos._wallet.money import format_dollars, format_units
from talos._wallet.views import as_csv, entries
from talos._wallet.wallet import Wallet


def status(wallet: Wallet, options: Namespace) -> None:
    addresses, policy = wallet.vault.addresses(), wallet.policy()
    today, month = format_dollars(wallet.left("day")), format_dollars(wallet.left("month"))
    if options.json:
        left = {"left_today_usd": today, "left_this_month_usd": month}
        emit(jsonl.line(addresses | {"mode": policy.mode, "paused": policy.paused} | left))
    else:
        mode = policy.mode + f", up to ${format_dollars(policy.auto_limit)} without asking" * (policy.mode == "auto")
        table([
            *address_rows(wallet.vault),
            ("Mode", mode + " (paused)" * policy.paused),
            ("Today", f"${today} left of ${format_dollars(policy.daily)}"),
            ("This month", f"${month} left of ${format_dollars(policy.monthly)}"),
        ])  # fmt: skip
    if problem := wallet.ledger.read().problem:
        say(problem)


def address(wallet: Wallet, options: Namespace) -> None:
    if options.json:
        emit(jsonl.line(wallet.vault.addresses()))
        return
    rows = address_rows(wallet.vault)
    if os.isatty(1):
        try:
            require_extra("wallet", "A QR code", "segno")
        except UsageError as error:
            say(str(error))
        else:
            for family, shown in rows:
                print(f"{family}  {shown}\n{qr_code(shown)}\n")
            return
    table(rows)


def balance(wallet: Wallet, options: Namespace) -> int:
    holdings = wallet.balances(wallet.chains().named(options.network) if options.network else None)
    amounts = [None if one.units is None else format_units(one.units, one.token.decimals) for one in holdings]
    records = [
        {"network": one.chain.id, "name": one.chain.name, "token": one.token.symbol, "amount": amount}
        | {"problem": one.problem or None}
        for one, amount in zip(holdings, amounts, strict=True)
    ]
    if options.json:
        emit(jsonl.line(records))
    elif records:
        table([(one["name"] or "", one["token"] or "", one["amount"] or "unknown") for one in records])
    else:
        say("Every network is switched off. See `talos wallet chains`.")
    problems = dict.fromkeys(one.problem for one in holdings if one.problem)
    for problem in problems:
        say(problem)
    return 1 if problems else 0


def chains(wallet: Wallet, options: Namespace) -> None:
    known = wallet.chains()
    if options.json:
        records = [
            {"id": one.id, "name": one.name, "on": known.is_on(one), "testnet": one.testnet, "coin": one.coin.symbol}
            | {"payable": [{"symbol": token.symbol, "address": token.address} for token in one.payable]}
            | {"note": one.note or None}
            for one in known.all
        ]
        emit(jsonl.line(records))
        return
    rows = [("NETWORK", "ID", "STATE", "PAYS IN")]
    for one in known.all:
        pays = ", ".join(token.symbol for token in one.payable) or f"None. {one.note}"
        rows.append((one.name, one.id, "on" if known.is_on(one) else "off", pays))
    table(rows)
    say('\nTo switch one, set enabled under [chains."ID"] in config.toml.')
    say("For the test networks: talos wallet policy set testnets true")


def ledger(wallet: Wallet, options: Namespace) -> None:
    with contextlib.suppress(TalosError):  # What is written can be shown all the same.
        wallet.settle()
    book = wallet.ledger.read()
    rows = entries(book, options.session)
    if options.json:
        emit(jsonl.line(rows))
    elif options.csv and os.isatty(1):
        say(as_csv(rows).replace("\r\n", "\n").rstrip(), sys.stdout)
    elif options.csv:
        emit(as_csv(rows).encode(errors="replace"))
    elif rows:
        lines = [
            (one.time[:16].replace("T", " "), one.state, f"{one.amount} {one.token}", one.site or one.to, one.network,
             one.session or f"({one.by})", one.link or one.transaction or "")
            for one in rows
        ]  # fmt: skip
        table([("TIME", "STATE", "AMOUNT", "TO", "NETWORK", "SESSION", "TRANSACTION"), *lines])
    else:
        say(f"No payments in session {options.session}." if options.session else "No payments yet.")
    if book.problem:
        say(book.problem)
