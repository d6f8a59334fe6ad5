import argparse
import asyncio
import atexit
import os
import shlex
import sys

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.paths import project_root
from talos._cli.arguments import Parser, require_a_person
from talos._cli.printing import emit, say
from talos._gate.rules import EVERYWHERE, Rules
from talos._gate.wording import Grants, command_words, rules_from
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.saved import parse_json
from talos._home.settings import Settings
from talos._machine.files import Files
from talos._machine.machine import Machine
from talos._protocol.effects import as_mode
from talos._session.explaining import explain
from talos._session.wishes import working_folder

_USAGE = """talos gate check [--mode MODE] [--json] TOOL ARGUMENTS_JSON
       talos gate allow "WORDS" [--network] [--folder DIR] [--unconfined] [--everywhere]
       talos gate deny "WORDS" [--everywhere]
       talos gate allow|deny --read|--write|--delete PATH
       talos gate allow|deny --use SERVICE
       talos gate list [--json] | remove NUMBER_OR_WORDS"""


def main(words: list[str]) -> int:
    parser = Parser("talos gate", "Explain a decision, or change this project's rules.", _USAGE)
    add = parser.add_argument
    add("action", choices=("check", "allow", "deny", "list", "remove"))
    add("subject", nargs="*", help="a rule covers the commands that start with its words")
    add("--mode")
    add("--on", choices=("phone",), help="for the phone's workspace")
    add("--json", action="store_true")
    add("--everywhere", action="store_true", help="in every project")
    add("--network", action="store_true", help="give the command the network in the sandbox")
    add("--folder", action="append", default=[], metavar="DIR", help="let it write there in the sandbox")
    add("--unconfined", action="store_true", help="run it outside the sandbox")
    for kind in ("read", "write", "delete"):
        add(f"--{kind}", dest="kind", action="store_const", const=kind, help=f"the rule is to {kind} below a path")
    add("--use", dest="kind", action="store_const", const="use", help="the rule is for a service, as a card names it")
    options = parser.parse_intermixed_args(words)
    if len(options.subject) != 2 if options.action == "check" else bool(options.subject) == (options.action == "list"):
        parser.error(f"`talos gate {options.action}` was given the wrong number of arguments")
    home, phone = Home(), None
    if options.on:
        from talos._session.phone import open_phone

        atexit.register((phone := open_phone(home, Settings.load(home))).close)
    cwd = phone.workspace if phone else working_folder()
    rules = Rules(home, cwd if phone else project_root(cwd))
    if options.action == "check":
        _check(home, cwd, options, phone)
    elif options.action == "list":
        _list(rules, options.json)
    else:
        require_a_person()
        _remove(rules, " ".join(options.subject)) if options.action == "remove" else _add(rules, cwd, options, phone)
    return 0


def _check(home: Home, cwd: str, options: argparse.Namespace, phone: Machine | None) -> None:
    settings, (tool, text) = Settings.load(home), options.subject
    if not isinstance(arguments := parse_json(text, "ARGUMENTS_JSON"), dict):
        raise UsageError("""ARGUMENTS_JSON must be an object, such as '{"command": "ls"}'.""")
    mode = as_mode(options.mode or settings.values.mode)
    decision, words = asyncio.run(explain(Gateways(home, settings), cwd, mode, tool, arguments, phone))
    sandboxed, always = decision.confinement is not None, list(map(str, decision.always))
    if options.json:
        emit(
            jsonl.line(
                {
                    "decision": decision.verdict,
                    "sandboxed": sandboxed,
                    "reason": decision.reason,
                    "words": words,
                    "always": always,
                }
            )
        )
    else:
        say(f"{words}\n{decision.verdict}{' (in the sandbox)' * sandboxed}: {decision.reason}", sys.stdout)


def _list(rules: Rules, as_json: bool) -> None:
    listed = rules.listed()
    if as_json:
        emit(
            jsonl.line(
                [
                    {
                        "verdict": rule.verdict,
                        "kind": rule.kind,
                        "scope": rule.scope,
                        "words": str(rule),
                        "everywhere": place == EVERYWHERE,
                    }
                    for place, rule in listed
                ]
            )
        )
        return
    for number, (place, rule) in enumerate(listed, 1):
        verdict = rule.verdict if rule.verdict in ("allow", "deny") else "run"
        say(f"{number:3}  {verdict:6}{rule}{' (everywhere)' * (place == EVERYWHERE)}", sys.stdout)
    if not listed:
        say("This project has no rules.")


def _add(rules: Rules, cwd: str, options: argparse.Namespace, phone: Machine | None) -> None:
    grants = Grants(options.network, options.unconfined, options.folder)
    text, real = " ".join(options.subject), (phone.files if phone else Files()).real
    new, warning = rules_from(options.kind or "run", text, options.action, grants, cwd, real)
    if warning:
        say(warning)
    rules.add(new, options.everywhere)
    where = "everywhere" if options.everywhere else "in this project"
    say(f"{'Allowed' if options.action == 'allow' else 'Denied'} {where}: {', '.join(map(str, new))}", sys.stdout)


def _remove(rules: Rules, text: str) -> None:
    listed = rules.listed()
    if text.isdecimal():
        doomed = listed[int(text) - 1 : int(text)] if int(text) else []
    else:
        scopes = (os.path.realpath(os.path.expanduser(text)), text, shlex.join(command_words(text)))
        doomed = [one for one in listed if one[1].scope in scopes]
    if not doomed:
        raise TalosError(f"No rule here matches {text}. `talos gate list` shows them.")
    rules.remove(doomed)
    say(f"Removed: {', '.join(str(rule) for _, rule in doomed)}", sys.stdout)
