"""Run by an installer in a new copy that holds only Talos, so it starts with nothing but the standard library.

An older `talos update` calls this too, so its options must stay.
"""

import argparse
import importlib
import json
import os
import signal
import subprocess
import sys

from talos import __version__
from talos._base import installed
from talos._base.errors import TalosError, describe
from talos._base.files import write_atomically
from talos._cli.installing import copies, libraries, programs
from talos._cli.printing import say
from talos._cli.process import prepare_process
from talos._home.folder import Home

_LOADS = "import aiohttp, lxml.etree, PIL.Image, quickjs, tree_sitter_bash, talos._cli.run, talos._session.host"


def main() -> int:
    prepare_process()
    parser = argparse.ArgumentParser()
    for name in ("--uv", "--source", "--extras", "--python"):
        parser.add_argument(name, default="")
    parser.add_argument("--setup", action="store_true")
    try:
        options = parser.parse_args()
        copies.require_place()
        with copies.one_at_a_time():
            program, is_first = _finish(options)
        _hand_over(program, is_first, options.setup)
    except TalosError as error:
        say(f"talos: {error}")
        return error.exit_status
    except OSError as error:
        say(f"talos: {describe(error)}. Mend that, and run this again.")
        return 1
    except KeyboardInterrupt:
        say("Interrupted")
        return 130
    return 0


def save(record: installed.Record) -> None:
    text = json.dumps({"format": installed.FORMAT, **record._asdict()}, indent=2)
    write_atomically(os.path.join(sys.prefix, installed.RECORD), text.encode(), 0o600)  # A URL may hold a token.


def _finish(options: argparse.Namespace) -> tuple[str, bool]:
    """The program, and whether this is its first install."""
    home, earlier = Home(), installed.record(copy) if (copy := copies.newest()) else None
    kept = [name for name in earlier.extras if name in libraries.EXTRAS] if earlier else []
    extras = libraries.extras_in([options.extras, *kept])
    programs.require_free(program := earlier.program if earlier else programs.usual())
    libraries.install(options.uv, extras)
    for words in ([sys.executable, "-I", "-c", _LOADS], [programs.targets(program)[program], "--version"]):
        if subprocess.call(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
            raise TalosError("This Talos does not start here, so it was not installed. The cause is above.")

    save(installed.Record(options.source, extras, options.python, options.uv, program))
    programs.point_here(program)
    with_extras = f", with {', '.join(extras)}" * bool(extras)
    say(f"Talos {__version__} is installed as {program}{with_extras}.", sys.stdout)
    if earlier:
        _take_over(home)
    copies.prune()
    return program, not earlier


def _hand_over(program: str, is_first: bool, setup: bool) -> None:
    if setup and os.isatty(0) and os.isatty(2):
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for setup, and the install stands.
        say("")
        subprocess.call([program, "setup"])
    elif is_first:
        say(f"Choose a model with: {installed.as_typed([program, 'setup'])}", sys.stdout)
    if advice := programs.advice(program):
        say(f"\n{advice}", sys.stdout)


def _take_over(home: Home) -> None:
    importlib.invalidate_caches()  # The libraries have come since this process started.
    from talos._cli import service
    from talos._store import listing

    copies.dismiss_starters(home)
    for one in service.of_this_install(home):
        say(service.restart(one), sys.stdout)
    if live := listing.live(home):
        say(f"These sessions keep the earlier version until they end: {', '.join(live)}.", sys.stdout)
    say(f"Your data in {home.path} is as it was.", sys.stdout)


if __name__ == "__main__":
    sys.exit(main())
