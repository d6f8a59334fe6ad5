"""`talos phone`."""

import os
import sys

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._cli.arguments import Parser, require_a_person
from talos._cli.printing import emit, say
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._session import phone

_ACTIONS = """\
actions:
  pair [ADDRESS] [CODE]   once, with what "Pair device with pairing code" shows
  connect [ADDRESS]       after the phone has restarted; without an address it is searched for
  status                  whether a command can run there"""


def main(words: list[str]) -> int:
    parser = Parser("talos phone", "The bridge to an Android phone: its wireless debugging.", epilog=_ACTIONS)
    parser.add_argument("action", nargs="?", choices=("pair", "connect", "status"), default="status")
    parser.add_argument("given", nargs="*", help="an address is HOST:PORT, or on the phone itself just the port")
    parser.add_argument("--json", action="store_true")
    options, home = parser.parse_intermixed_args(words), Home()
    settings, given = Settings.load(home), options.given
    if len(given) > ("status", "connect", "pair").index(options.action):
        parser.error(f"{options.action} takes fewer words")
    if options.action == "status":
        status = phone.status(home, settings)
    else:
        require_a_person()
        status = _pair(home, settings, given) if options.action == "pair" else phone.connect(home, settings, *given)
    if options.json:
        emit(jsonl.line(status))
    if status.state != "ready":
        raise TalosError(status.detail)
    if not options.json:
        say(f"Connected to {status.device}. Its workspace is {status.workspace}.", sys.stdout)
    return 0


def _pair(home: Home, settings: Settings, given: list[str]) -> phone.PhoneStatus:
    """A code has six digits and a port five at most, so they may come in either order."""
    code = next((word for word in given if len(word) == 6 and word.isdecimal()), "")
    address = next((word for word in given if word != code), "")
    if not code and len(given) < 2 and os.isatty(0):
        from talos._cli.questions import ask

        try:
            code = ask("The pairing code")
        except EOFError:
            raise UsageError("No code was given.") from None
    return phone.pair(home, settings, code, address)
