import asyncio
import importlib
import sys

from talos._base import jsonl
from talos._cli.arguments import Parser
from talos._cli.printing import emit, say
from talos._gateways.facts import unfit
from talos._gateways.gateways import Gateways
from talos._gateways.listing import Facts
from talos._gateways.survey import offers
from talos._home.folder import Home
from talos._home.settings import Settings

_ACTIONS = {"pull": "pull:main", "remove": "pull:remove", "login": "sign_in:login", "logout": "sign_in:logout"}
_USAGE = """talos models [GATEWAY ...] [--json]
       talos models pull [NAME_OR_LINK] | remove NAME    models on this computer
       talos models login | logout [GATEWAY]             a ChatGPT plan"""


def main(words: list[str]) -> int:
    if words and words[0] in _ACTIONS:
        module, _, function = _ACTIONS[words[0]].partition(":")
        return int(getattr(importlib.import_module(f"talos._cli.{module}"), function)(words[1:]))
    parser = Parser("talos models", "List what each gateway offers, with window and price.", _USAGE)
    parser.add_argument("gateways", nargs="*", metavar="GATEWAY")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(words[1:] if words[:1] == ["list"] else words)
    home = Home()
    gateways = Gateways(home, Settings.load(home))
    for name in options.gateways:
        gateways.named(name)
    found = asyncio.run(offers(gateways, options.gateways))
    models = {f"{offer.gateway}/{model}": facts for offer in found for model, facts in sorted(offer.models.items())}
    if options.json:
        emit(jsonl.line([_record(name, facts) for name, facts in models.items()]))
    elif models:
        width = max(map(len, models))
        say(f"{'MODEL':{width}}  {'WINDOW':>9}  PRICE ($ a million tokens in, out)", sys.stdout)
        for name, facts in models.items():
            window = f"{facts.window:,}" if facts.window else "unknown"
            remark = f"  (not usable: {reason})" if (reason := unfit(facts)) else ""
            say(f"{name:{width}}  {window:>9}  {_price(facts)}{remark}", sys.stdout)
    for offer in found:
        if not offer.models:
            say(f"{offer.gateway}: {offer.problem or 'it lists no models.'}")
    if not found:
        from talos._gateways.local.library import offer as local_offer

        say(f"No gateway is set up. {local_offer()}")
    return 1 if found and not models else 0


def _price(facts: Facts) -> str:
    if facts.billing != "metered":
        return "on your plan" if facts.billing == "plan" else "free, local"
    return f"{facts.tariff.rates().input:g}, {facts.tariff.rates().output:g}" if facts.tariff else "price unknown"


def _record(name: str, facts: Facts) -> dict[str, object]:
    rates = facts.tariff.rates() if facts.tariff and facts.billing == "metered" else None
    price = rates and {"input": rates.input, "cached": rates.cached, "output": rates.output}
    return {"model": name, "window": facts.window, "billing": facts.billing, "price": price, "unusable": unfit(facts)}
