"""`talos schedule`."""

import argparse
import asyncio
import os
import sys

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten
from talos._cli.arguments import Parser, dollars, require_a_person
from talos._cli.printing import emit, say
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol.effects import MODES
from talos._session.scheduling import start
from talos._session.wishes import working_folder
from talos._store.schedule import USUAL_BUDGET, Wanted
from talos._store.schedules import Schedules, is_served


def _parser() -> Parser:
    parser = Parser("talos schedule", "Prompts that `talos serve` runs by itself, each time in a new session.")
    actions = parser.add_subparsers(dest="action", parser_class=Parser)

    def action(name: str, about: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=about, description=about, prog=f"talos schedule {name}")

    add = action("add", "Add a schedule.")
    add.add_argument("prompt", nargs="+", metavar="PROMPT")
    add.add_argument("--cron", default="", help='to repeat it, such as "0 9 * * mon-fri" or @daily')
    add.add_argument("--at", default="", help='to run it once: "2027-03-01 09:00", "09:00" or "in 20m"')
    add.add_argument("--zone", default="", help="a time zone other than this computer's")
    add.add_argument("--folder", default=".", help="where it runs; by default here")
    add.add_argument("--mode", choices=MODES, default="ask")
    add.add_argument("--budget", type=_budget, default=USUAL_BUDGET, metavar="USD", help="for each run: 1, or none")
    add.add_argument("--model", metavar="GATEWAY/MODEL")
    add.add_argument("--chat", default="", metavar="APP", help="the app that gets its report; else the first paired")
    action("list", "List them.").add_argument("--json", action="store_true")
    action("remove", "Remove one. A run that is under way goes on.").add_argument("id", metavar="ID")
    action("run", "Start one now, in the background, and print its session's id.").add_argument("id", metavar="ID")
    return parser


def _budget(text: str) -> float | None:
    return None if text.lower() == "none" else dollars(text)


def main(words: list[str]) -> int:
    options, home = _parser().parse_args(words or ["list"]), Home()
    store = Schedules(home)
    if options.action == "list":
        _list(home, store, options.json)
        return 0
    require_a_person()
    if options.action == "add":
        say(store.add(_wanted(home, options).checked()), sys.stdout)
    elif options.action == "remove":
        say(f"Removed: {shorten(store.remove(options.id))}", sys.stdout)
    elif go := asyncio.run(start(home, options.id)):
        if go.problem:
            raise TalosError(go.problem)
        say(go.session, sys.stdout)
    return 0


def _list(home: Home, store: Schedules, as_json: bool) -> None:
    rows = store.rows()
    if as_json:
        emit(jsonl.line(rows))
    else:
        say("\n".join(map(str, rows)) or "There is no schedule. `talos schedule add` makes one.", sys.stdout)
    if any(row.next for row in rows) and not is_served(home):
        say("Nothing runs until you start `talos serve`.")


def _wanted(home: Home, options: argparse.Namespace) -> Wanted:
    settings = Settings.load(home)
    if options.model:
        Gateways(home, settings).split(options.model)
    if options.chat and options.chat not in settings.values.chat:
        raise UsageError(f"There is no [chat.{shorten(options.chat)}] in {settings.path}. Set that app up first.")
    return Wanted(
        prompt=" ".join(options.prompt), cron=options.cron, at=options.at, zone=options.zone, mode=options.mode,
        folder=os.path.join(working_folder(), os.path.expanduser(options.folder)), budget=options.budget,
        model=options.model, chat=options.chat,
    )  # fmt: skip
