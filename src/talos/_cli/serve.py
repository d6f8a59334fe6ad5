"""`talos serve`: chat apps and schedules, with no screen."""

import argparse
import asyncio
import contextlib
import os
import signal
import sys

from talos._base.errors import TalosError
from talos._base.files import try_lock
from talos._base.words import harmless
from talos._cli.arguments import Parser, require_a_person
from talos._cli.printing import say
from talos._home.folder import Home
from talos._home.settings import Settings


def main(words: list[str]) -> int:
    parser = Parser("talos serve", "Answer the chat apps in the settings and run the schedules, until it is stopped.")
    options: argparse.Namespace = parser.parse_args(words)
    del options
    require_a_person()
    return serve(Home())


def serve(home: Home) -> int:
    settings = Settings.load(home)
    for warning in settings.warnings:
        say(f"talos: {warning}")
    lock = os.open(os.path.join(home.make("run"), "serve.lock"), os.O_RDWR | os.O_CREAT, 0o600)
    if not try_lock(lock, seconds=1):
        raise TalosError("`talos serve` is already running for this data folder. Stop that one first.")
    asyncio.run(_serve(home, settings))
    return 0


async def _serve(home: Home, settings: Settings) -> None:
    from talos._chat.hub import Hub

    serving = asyncio.ensure_future(Hub(home, settings, _tell).run())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
    await asyncio.wait([serving])
    if not serving.cancelled():
        serving.result()


def _tell(line: str) -> None:
    with contextlib.suppress(OSError):  # Its reader may have left, and the bots go on.
        print(harmless(line), file=sys.stdout, flush=True)
