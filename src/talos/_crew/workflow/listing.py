"""The workflows of all sessions, read from their journals. It parses only the lines it needs, and changes nothing."""

import contextlib
import re

from msgspec import Struct

from talos._base.errors import UsageError, describe
from talos._base.words import shorten
from talos._crew.workflow.ledger import Ledger, id_of, ledgers
from talos._home.folder import Home
from talos._protocol import events as e
from talos._store import listing, sessions
from talos._store.contents import Contents, refuse_if_newer

# JSON escapes line ends, so no text inside an event can pass for one of these.
_STARTED = b'\n{"type":"workflow_started"'
_LINES = re.compile(rb'\n(\{"type":"(?:workflow_(?:started|answered|ended)|run_ended)".*)')


class Row(Struct):
    id: str
    session: str
    state: str
    file: str | None
    args: tuple[str, ...]
    answers: int
    failures: int
    error: str | None
    cwd: str
    updated: str  # The session's.


def rows(home: Home) -> list[Row]:
    """Newest first."""
    found: list[Row] = []
    for session in listing.newest_first(home):
        with contextlib.suppress(UsageError):
            if events := _events(home, session):
                whole = listing.row(home, session)
                found += [_row(ledger, whole, events) for ledger in reversed(ledgers(events).values())]
    return found


def named(home: Home, text: str) -> tuple[str, e.WorkflowStarted]:
    """Its session, and its newest go."""
    name, _, number = text.partition(".")
    refuse_if_newer(sessions.path_of(home, session := sessions.named(home, name)))
    known = {str(number): ledger for number, ledger in ledgers(_events(home, session)).items()}
    if (ledger := known.get(number or "1")) is None:
        raise UsageError(f"There is no workflow {shorten(text)}. `talos workflow list` shows them.")
    return session, ledger.started


def _events(home: Home, session: str) -> list[e.Event]:
    try:
        with open(path := sessions.path_of(home, session), "rb") as file:
            data = file.read()
    except OSError as error:
        raise UsageError(f"Cannot read session {session} ({describe(error)}). Mend that, then try again.") from None
    if _STARTED not in data:
        return []
    return Contents(b"\n".join([data[: data.index(b"\n")], *_LINES.findall(data)]), path).events


def _row(ledger: Ledger, whole: listing.Row, events: list[e.Event]) -> Row:
    started, ended, failures = ledger.started, ledger.ended, len(ledger.failures)
    over = any(isinstance(one, e.RunEnded) and one.seq > started.seq for one in events)
    state = ended.status if ended else whole.state if whole.state in ("running", "waiting") and not over else None
    return Row(
        id_of(whole.id, started.number), whole.id, state or "interrupted", started.script.path or None,
        started.script.args, len(ledger.answers) - failures, failures, (ended and ended.error) or None, whole.cwd,
        whole.updated,
    )  # fmt: skip
