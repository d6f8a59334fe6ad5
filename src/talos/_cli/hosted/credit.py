"""`talos credit`."""

import asyncio
import sys

from talos._base import jsonl
from talos._base.words import labelled
from talos._cli.arguments import Parser, require_a_person
from talos._cli.hosted.account import add_gateway_option, signed_in
from talos._cli.printing import emit, say
from talos._machine.tabs import offer_tab

_USAGE = """talos credit [--json]
       talos credit top-up USD"""


def credit(words: list[str]) -> int:
    parser = Parser("talos credit", "Show your credit on a talos-cloud server, or top it up.", _USAGE)
    parser.add_argument("action", nargs="?", choices=("top-up",))
    parser.add_argument("usd", nargs="?", metavar="USD")
    parser.add_argument("--json", action="store_true")
    add_gateway_option(parser)
    options = parser.parse_intermixed_args(words)
    if options.action and not options.usd:
        parser.error("top-up needs an amount of dollars")
    server = signed_in(options.gateway)
    if options.action:
        require_a_person()
    told = asyncio.run(server.call("/top-ups", {"usd": options.usd}) if options.action else server.call("/credit"))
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
