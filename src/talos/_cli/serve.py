"""`talos serve`: chat apps and schedules, with no screen."""

import asyncio
import contextlib
import os
import signal
import sys

from talos._base.errors import TalosError, UsageError
from talos._base.signals import on_signals
from talos._base.words import harmless, shorten
from talos._chat.apps import KINDS
from talos._chat.pairing import Pairing
from talos._cli import service
from talos._cli.arguments import Parser, require_a_person
from talos._cli.printing import say
from talos._home.folder import Home
from talos._home.keys import Keys
from talos._home.settings import Settings
from talos._store.schedule import Go, Schedule
from talos._store.schedules import is_served, take_lock

_ACTIONS = """\
actions:
  status       whether it runs, and each app's owner or pairing code
  token APP    store a bot's token, typed or from stdin
  unpair APP   forget a bot's owner and chats
  install      set it up as a user service, and start it
  uninstall    stop that service and remove it"""


def main(words: list[str]) -> int:
    about = "Answer the chat apps in the settings and run the schedules, until it is stopped."
    parser = Parser("talos serve", about, epilog=_ACTIONS)
    parser.add_argument("action", nargs="?", choices=("status", "token", "unpair", "install", "uninstall"))
    parser.add_argument("app", nargs="?", metavar="APP", help=", ".join(KINDS))
    options, home = parser.parse_args(words), Home()
    if options.app not in (KINDS if options.action in ("token", "unpair") else (None,)):
        parser.error(f"token and unpair take one of {', '.join(KINDS)}, and the others nothing")
    require_a_person()
    if options.action is None:
        _serve(home, Settings.load(home))
    elif options.action == "status":
        say(_status(home), sys.stdout)
    elif options.action == "token":
        _store_tokens(home, options.app)
    elif options.action == "unpair":
        Pairing(home, options.app).unpair()
        say(f"The {KINDS[options.app].title} bot has no owner now. `talos serve` gives a new code.", sys.stdout)
    else:
        say(service.install(home) if options.action == "install" else service.uninstall(home), sys.stdout)
    return 0


def _status(home: Home) -> str:
    lines = ["`talos serve` is running." if (running := is_served(home)) else "`talos serve` is not running."]
    for app in filter(KINDS.__contains__, Settings.load(home).values.chat):
        standing = Pairing(home, app).standing()
        unpaired = f"no owner. Pairing code: {standing.code}" if standing.open and running else "no owner"
        lines.append(f"{KINDS[app].title}: {f'owned by the user {standing.owner}' if standing.owner else unpaired}")
    return "\n".join(lines)


def _store_tokens(home: Home, app: str) -> None:
    from talos._base import text as texts
    from talos._cli.questions import ask_secret

    names = KINDS[app].tokens
    try:
        typed = [ask_secret(f"The {name.replace('_', '-level ')}") for name in names] if os.isatty(0) else None
    except EOFError:
        typed = []
    tokens = typed if typed is not None else (texts.decode(sys.stdin.buffer.read(10_000)) or [""])[0].split()
    if len(tokens) != len(names) or not all(token and token.isascii() and " " not in token for token in tokens):
        raise UsageError(f"{KINDS[app].title} needs: {', then '.join(names)}. Give each as one word.")
    for name, token in zip(names, sorted(tokens, key=lambda one: one.startswith("xapp-")), strict=True):
        Keys(home).save(f"chat.{app}.{name}", token)
    say("Stored. It takes effect when `talos serve` next starts.", sys.stdout)


def _serve(home: Home, settings: Settings) -> None:
    for warning in settings.warnings:
        say(f"talos: {warning}")
    if take_lock(home, "serve", seconds=1) is None:
        raise TalosError("`talos serve` is already running for this data folder. Stop that one first.")
    asyncio.run(_until_stopped(home, settings))


async def _until_stopped(home: Home, settings: Settings) -> None:
    from talos._chat.hub import Hub
    from talos._session.scheduling import keep

    def report(schedule: Schedule, go: Go) -> None:
        about = f"Schedule {schedule.id}: {shorten(schedule.prompt, 60)}"
        _tell(f"{about} {go.problem or f'Session {go.session}.'}")
        hub.report(schedule.chat, about + f" (session {go.session})" * (not go.problem), go.session, go.problem)

    hub = Hub(home, settings, _tell)
    if not hub.apps:
        _tell(f"No chat app is set up in {settings.path}, so this only runs the schedules.")
    tasks = [asyncio.create_task(hub.run()), asyncio.create_task(keep(home, report, _tell))]
    on_signals(tasks[0].cancel, signal.SIGTERM)
    for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
        if not task.cancelled():
            task.result()


def _tell(line: str) -> None:
    with contextlib.suppress(OSError):  # Its reader may have left, and the bots go on.
        print(harmless(line), flush=True)
