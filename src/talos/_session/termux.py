"""Under Termux, keeps the phone awake while a session works or waits, and tells of its waiting card."""

import contextlib
import json
import os
import subprocess
import sys

from talos._base.errors import TalosError
from talos._base.words import harmless, shorten
from talos._protocol import events as e
from talos._session import termux_keeper
from talos._session.session import Session
from talos._tools.guards import command_environment


class Termux:
    """A process of its own calls Termux's programs, since they may hang, and it tidies up if this one is killed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._keeper: subprocess.Popen[bytes] | None = None
        self._told = (False, "")
        session.journal.follow(self._look)
        self._look()  # A resumed session may be waiting already.

    def close(self) -> None:
        if self._keeper and self._keeper.stdin:
            self._keeper.stdin.close()

    def _look(self, _: e.Event | e.Delta | None = None) -> None:
        state = self._session.journal.state
        wanted = (state.running or bool(state.cards), self._text())
        if wanted != self._told:
            with contextlib.suppress(OSError, ValueError, TalosError):  # The session works without it.
                self._keeper = self._keeper or self._start()
                assert self._keeper.stdin
                os.write(self._keeper.stdin.fileno(), json.dumps(wanted).encode() + b"\n")
                self._told = wanted

    def _text(self) -> str:
        journal = self._session.journal
        if not (cards := list(journal.state.cards.values())):
            return ""
        words = "A private session" if self._session.records.private else journal.mask(cards[0].words)
        return f"Waiting: {shorten(harmless(words), 200)}" + f" (and {len(cards) - 1} more)" * (len(cards) > 1)

    def _start(self) -> "subprocess.Popen[bytes]":
        records = self._session.records
        keeper = subprocess.Popen(
            (sys.executable, "-I", "-S", termux_keeper.__file__, records.home.make("run"), f"talos-{records.id}"),
            cwd="/",
            env=command_environment(self._session.setup.gateways),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert keeper.stdin
        os.set_blocking(keeper.stdin.fileno(), False)
        return keeper
