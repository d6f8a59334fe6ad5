"""`talos wallet`."""

import argparse
import re
from collections.abc import Callable
from typing import NamedTuple

from talos._base.errors import InterruptError, UsageError
from talos._base.words import shorten, suggestion
from talos._cli.arguments import Parser, require_a_person
from talos._cli.wallet import keys, limits, sending, showing
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._wallet.wallet import Wallet


class _Action(NamedTuple):
    run: Callable[[Wallet, argparse.Namespace], int | None]
    takes: str  # CAPITALS are values, and brackets mark what may be left out.
    does: str
    by_a_person: bool = False


_ACTIONS = {
    "": _Action(showing.status, "[--json]", "Addresses, mode, and what is left"),
    "create": _Action(keys.create, "", "Make a wallet", True),
    "import": _Action(keys.restore, "", "Take a phrase from stdin", True),
    "phrase": _Action(keys.reveal, "", "Show the phrase at a terminal", True),
    "address": _Action(showing.address, "[--json]", "Where to send it money"),
    "balance": _Action(showing.balance, "[NETWORK] [--json]", "What it holds"),
    "send": _Action(sending.main, "AMOUNT TOKEN TO --network NETWORK", "Send money, once you confirm", True),
    "addresses list": _Action(limits.addresses, "[--json]", "The saved addresses"),
    "addresses add": _Action(limits.save_address, "NAME ADDRESS", "Save one", True),
    "addresses remove": _Action(limits.forget_address, "NAME", "Forget one", True),
    "policy": _Action(limits.policy, "[--json]", "The limits on the agent"),
    "policy set": _Action(limits.set_policy, "KEY VALUE", "Change one", True),
    "pause": _Action(limits.pause, "", "Stop the agent's payments", True),
    "resume": _Action(limits.resume, "", "Allow them again", True),
    "chains": _Action(showing.chains, "[--json]", "Networks and their tokens"),
    "ledger": _Action(showing.ledger, "[--session ID] [--json | --csv]", "Every payment"),
}
_WITHOUT_SETTINGS = ("", "create", "import", "phrase", "address", "pause")  # A broken config.toml cannot stop these.


def main(words: list[str]) -> int:
    name, options = _parse(words)
    if _ACTIONS[name].by_a_person:
        require_a_person()
    home = Home()
    settings = Settings(home.settings, "") if name in _WITHOUT_SETTINGS else Settings.load(home)
    try:
        return _ACTIONS[name].run(Wallet(home, settings), options) or 0
    except EOFError:
        raise InterruptError from None


def _parse(words: list[str]) -> tuple[str, argparse.Namespace]:
    name = next((" ".join(words[:size]) for size in (2, 1) if " ".join(words[:size]) in _ACTIONS), "")
    rest = words[len(name.split()) :]
    if not name and words[:1] == ["addresses"]:
        name, rest = "addresses list", words[1:]
    _refuse_a_phrase(name, rest)
    if not name and rest and not rest[0].startswith("-"):
        near = suggestion(rest[0], [known.split()[0] for known in _ACTIONS if known])
        raise UsageError(f"The wallet has no command {shorten(rest[0], 30)}.{near} See `talos wallet --help`.")
    return name, _parser(name).parse_args(rest)


def _refuse_a_phrase(name: str, rest: list[str]) -> None:
    """Before the parser, whose errors quote what it was given."""
    many = len(re.findall(r"(?<![^\s,=])[A-Za-z]{3,8}(?![^\s,])", " ".join(rest))) >= 11 and name != "policy set"
    if many or (name in ("create", "import", "phrase") and rest not in ([], ["-h"], ["--help"])):
        raise UsageError(
            "A phrase is never an argument, which the shell's history keeps, and create, import and phrase take none. "
            "Run `talos wallet import` alone, or pipe the phrase into it."
        )


def _parser(name: str) -> Parser:
    action = _ACTIONS[name]
    prog = f"talos wallet {name}".strip()
    listed = [
        f"  {f'{key} {one.takes}'.strip():40}{one.does}"
        for key, one in _ACTIONS.items()
        if key and name.split()[:1] in ([], key.split()[:1])
    ]
    about = f"{action.does}." if name else "The wallet that the agent pays from. Alone, this shows how it stands."
    parser = Parser(prog, about, f"{prog} {action.takes}", "\n".join(["commands:", *listed]) if listed[1:] else None)
    output = parser.add_mutually_exclusive_group() if "--json" in action.takes else parser
    for bracket, flag, value in re.findall(r"(\[?)(--[a-z]+)? ?([A-Z]+)?", action.takes):
        if flag and value:
            parser.add_argument(flag, metavar=value, required=not bracket, default="")
        elif flag:
            output.add_argument(flag, action="store_true")
        elif value:
            parser.add_argument(value.lower(), metavar=value, nargs="?" if bracket else None)
    return parser
