"""`talos credit`."""

import asyncio
import sys
from argparse import Namespace

from talos._base import jsonl
from talos._base.errors import InterruptError
from talos._base.words import labelled
from talos._cli.arguments import Parser, require_a_person
from talos._cli.hosted.account import add_gateway_option, signed_in
from talos._cli.printing import emit, say
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._machine.tabs import offer_tab

_USAGE = """talos credit [--json]
       talos credit top-up USD
       talos credit pay AMOUNT | stake AMOUNT | unstake [NUMBER] [--now] | stakes [--json] | link | burn"""
_ABOUT = "Show your credit on a talos-cloud server, or top it up. If it has a token, pay or stake that from the wallet."
_WITH_THE_TOKEN = ("pay", "stake", "unstake", "stakes", "link", "burn")
_NEEDS = {"top-up": "an amount of dollars", "pay": "an amount of the token", "stake": "an amount of the token"}


def credit(words: list[str]) -> int:
    parser = Parser("talos credit", _ABOUT, _USAGE)
    parser.add_argument("action", nargs="?", choices=("top-up", *_WITH_THE_TOKEN), metavar="COMMAND")
    parser.add_argument("amount", nargs="?", metavar="AMOUNT")
    parser.add_argument("--now", action="store_true", help="unstake before the lock ends, and pay the penalty")
    parser.add_argument("--json", action="store_true")
    add_gateway_option(parser)
    options = parser.parse_intermixed_args(words)
    if options.action in _NEEDS and not options.amount:
        parser.error(f"{options.action} needs {_NEEDS[options.action]}")
    if options.amount is not None and options.action not in (*_NEEDS, "unstake"):
        parser.error(f"{options.action} takes no amount")
    if options.now and options.action != "unstake":
        parser.error("--now goes with unstake")
    if options.json and options.action not in (None, "top-up", "stakes"):
        parser.error(f"{options.action} asks you first, so it has no --json")
    if options.action:
        require_a_person()
    if options.action in _WITH_THE_TOKEN:
        return _with_the_token(options)
    server = signed_in(options.gateway)
    told = asyncio.run(server.call("/top-ups", {"usd": options.amount}) if options.action else server.call("/credit"))
    if options.json:
        emit(jsonl.line(told))
    elif options.action:
        say(f"Pay at this address. The credit arrives when Stripe confirms it.\n\n{told.get('url')}", sys.stdout)
        if str(told.get("url")).startswith("https://"):
            offer_tab(told["url"])
    else:
        held = f" (${told.get('held_usd')} held for work under way)" * (str(told.get("held_usd")).strip("0.") != "")
        plan = str(told.get("plan")).title() + f", of {told.get('team')}" * bool(told.get("team"))
        rows = {
            "Credit": f"${told.get('usd')}{held}",
            "Plan": plan,
            "Account": told.get("email"),
            "Usage": told.get("page"),
        }
        say(labelled({label: [str(text)] for label, text in rows.items()}), sys.stdout)
    return 0


def _with_the_token(options: Namespace) -> int:
    from talos._cli.wallet import terminal
    from talos._wallet.rails import require_libraries
    from talos._wallet.wallet import Wallet

    if options.action != "stakes":
        terminal.require("The wallet signs this")
    require_libraries()
    from talos._cli.hosted.token import Holder
    from talos._cli.hosted.token_server import TokenServer

    try:
        server = TokenServer(signed_in(options.gateway))
        return Holder(server, Wallet(home := Home(), Settings.load(home))).run(options)
    except EOFError:
        raise InterruptError from None
