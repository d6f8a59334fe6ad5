"""What setup can offer, and which answers it takes."""

import asyncio
import re
from typing import NamedTuple

from talos._base.errors import UsageError
from talos._base.waiting import within
from talos._base.words import shorten
from talos._gateways import claude_code
from talos._gateways.facts import unfit
from talos._gateways.gateways import Gateways
from talos._gateways.kinds import BUILT_IN, KINDS
from talos._gateways.local import program
from talos._gateways.local.library import installed
from talos._gateways.survey import in_use, offer_of
from talos._home.folder import Home
from talos._session.setup.trial import Draft, DraftGateways

CLAUDE_CONDITIONS = (
    "Anthropic lets no other product use a Claude sign-in. You may sign in to its unmodified claude program yourself. "
    "Talos then runs that program, and never reads its sign-in.",
    "It draws on your plan's limits, which assume one person's ordinary use. Whether they cover unattended use is "
    "unsettled, and Anthropic may change this. A product that runs the program is bound by Anthropic's Commercial "
    "Terms, and may not resell its use or pass it on to others.",
    "An API key is the plain route, with none of these doubts.",
)
_LOOKING_SECONDS = 3


class Menu(NamedTuple):
    models: list[str]
    default: str
    problem: str  # Some servers answer requests and list nothing.
    needs_server: bool


def found(gateways: Gateways) -> dict[str, str]:
    """The gateways that could be used as they are, each with the reason. It blocks."""
    why = dict.fromkeys(in_use(gateways), "signed in")
    if claude_code.KIND in why:
        why[claude_code.KIND] = "your claude program"
    why |= dict.fromkeys(gateways.with_keys(), "its key was found")
    why |= dict.fromkeys(gateways.configured(), "in your settings")
    if "ollama" not in why and asyncio.run(_has_ollama(gateways)):
        why["ollama"] = "it is running"
    if any(model.calls_tools for model in installed(gateways.home)):
        why.setdefault("local", "models on this computer")
    return why


async def _has_ollama(gateways: Gateways) -> bool:
    try:
        return bool((await within(offer_of(gateways, "ollama"), _LOOKING_SECONDS)).models)
    except TimeoutError:
        return False


def menu_of(home: Home, draft: Draft) -> Menu:
    """It blocks."""
    gateways = DraftGateways(home, draft)
    gateway = gateways.named(draft.gateway)
    gateways.key(gateway)  # With a key missing, no model's name would help.
    offer = asyncio.run(offer_of(gateways, draft.gateway))
    if gateway.kind_name == claude_code.KIND and offer.problem:
        raise UsageError(offer.problem)
    models = sorted(model for model, facts in offer.models.items() if not unfit(facts))
    its_gateway, _, current = (gateways.settings.values.model or "").partition("/")
    usual = gateway.kind.default_model if gateway.kind.default_model in models or not models else ""
    default = (current if its_gateway == draft.gateway else "") or usual or next(iter(models), "")
    needs_server = draft.gateway == "local" and not gateway.base_url and not program.find(home)
    return Menu(models, default, gateways.masked(offer.problem), needs_server)


def taking_keys(gateways: Gateways) -> list[str]:
    """The gateways for which a key can be pasted."""
    configured = gateways.settings.values.gateways
    names = [name for name, kind in BUILT_IN.items() if KINDS[kind].key_variable and name not in configured]
    # A variable named in the settings would win over the pasted key.
    return names + [
        name
        for name, config in configured.items()
        if not config.api_key_env and KINDS.get(config.kind or name, KINDS["openai-compatible"]).billing == "metered"
    ]


def key_problem(key: str) -> str:
    return "" if re.fullmatch(r"[!-~]*", key) else "That holds a space or an odd character. Copy the key again."


def check_address(home: Home, address: str) -> None:
    try:
        DraftGateways(home, Draft("new", base_url=address or "-")).named("new")
    except UsageError:
        raise UsageError(f"{shorten(address)!r} is not an address. Start it with http:// or https://.") from None


def name_problem(gateways: Gateways, name: str) -> str:
    """For a new gateway. A key that was stored under the name must not go to the new address."""
    if name in (*gateways.configured(), *BUILT_IN) or gateways.keys.find(name, None) is not None:
        return "That name is taken. Give another."
    return "" if re.fullmatch(r"[\w-]+", name, re.ASCII) else "Use only letters, digits, - and _."


def free_name(gateways: Gateways) -> str:
    name, number = "custom", 1
    while name_problem(gateways, name):
        name = f"custom-{(number := number + 1)}"
    return name
