"""A run's report. Every part of it comes from the journal."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from talos._agent.spending import Spending
from talos._agent.verification import Verified, verify
from talos._base.paths import relative
from talos._base.words import labelled, shorten, some
from talos._protocol import events as e
from talos._protocol.messages import Reply
from talos._protocol.state import unwrapped

_COMMANDS_SHOWN = 12
_UNREPORTED = (e.Requested, e.CallStarted, e.CallEnded, e.CardRaised, e.Compacted, e.Configured, e.Noted, e.FileSeen)


class Command(Struct):
    command: str
    exit: int | None


class Refusal(Struct):
    tool: str
    reason: str


class Payment(Struct):
    payee: str
    amount_usd: str
    network: str
    state: str
    transaction: str | None
    link: str | None

    @classmethod
    def of(cls, paid: e.Paid) -> "Payment":
        from talos._wallet.money import format_dollars

        amount = format_dollars(paid.millionths)
        return cls(paid.payee, amount, paid.network, paid.state, paid.transaction or None, paid.link or None)

    def __str__(self) -> str:
        states = {"paid": "", "unknown": ", outcome unknown and counted as spent"}
        where = f"  {self.link or self.transaction}" * bool(self.transaction)
        return f"${self.amount_usd} to {self.payee}{states.get(self.state, f', {self.state}')}{where}"


class Tokens(Struct, frozen=True):
    input: int = 0
    cached: int = 0
    output: int = 0


class Review(Struct):
    """The newest round of the tester and the reviewer."""

    status: Literal["clean", "open", "incomplete"]
    open: tuple[str, ...]
    gaps: tuple[str, ...]


class Report(Struct, kw_only=True):
    """Also the result that `--output json` prints."""

    session: str | None = None
    status: e.Status
    answer: str = ""
    error: str | None = None
    changed: tuple[str, ...] = ()
    commands: tuple[Command, ...] = ()
    verified: Verified = "none"
    verification: str = ""
    refused: tuple[Refusal, ...] = ()
    notes: tuple[str, ...] = ()
    usage: Tokens = Tokens()
    cost_usd: float | None = None
    spending: str = ""
    review: Review | None = None
    payments: tuple[Payment, ...] = ()


def report_of(run: Sequence[e.Event], session: str, root: str) -> Report:
    *run, ended = _outline(run)
    assert isinstance(ended, e.RunEnded)
    everyones = list(map(unwrapped, run))
    exits = {event.job: event.exit for event in everyones if isinstance(event, e.CommandEnded)}
    verification = verify(run)
    spending = Spending(run)
    paths = {*(change.path for change in ended.net.files), *ended.uncovered}
    return Report(
        session=session,
        status=ended.status,
        answer=ended.answer,
        error=ended.error,
        changed=tuple(sorted(relative(path, root) for path in paths)),
        commands=tuple(
            Command(one.command, exits.get(one.job)) for one in everyones if isinstance(one, e.CommandStarted)
        ),
        verified=verification.verified,
        verification=verification.words,
        refused=tuple(
            Refusal(one.tool, one.reason) for one in everyones if isinstance(one, e.CallEnded) and one.reason
        ),
        notes=tuple(_notes(run, spending)),
        usage=Tokens(spending.usage.input, spending.usage.cached, spending.usage.output),
        cost_usd=spending.cost,
        spending=str(spending),
        review=_review(run),
        payments=tuple(map(Payment.of, spending.payments.values())),
    )


def _outline(run: Sequence[e.Event]) -> Iterator[e.Event]:
    """Up to its end, and without the talk. A long run comes from the file, so it is gone through once."""
    for event in run:
        if isinstance(inner := unwrapped(event), e.Replied):
            yield replace(inner, reply=Reply())
        elif not isinstance(inner, _UNREPORTED) or (isinstance(inner, e.CallEnded) and inner.reason):
            yield event
        if isinstance(event, e.RunEnded):
            return


def _review(run: Sequence[e.Event]) -> Review | None:
    last = next((event for event in reversed(run) if isinstance(event, e.Reviewed)), None)
    if last is None:
        return None
    gaps = last.gaps + ("Work went on after the last review.",) * worked_since(last, run)
    return Review("open" if last.findings else "incomplete" if gaps else "clean", last.findings, gaps)


def worked_since(review: e.Reviewed, run: Sequence[e.Event]) -> bool:
    later = (event for event in run if event.seq > review.seq and not _is_the_check(event, run))
    return any(isinstance(event, e.FilesChanging | e.CommandStarted) for event in later)


def _is_the_check(event: e.Event, run: Sequence[e.Event]) -> bool:
    return isinstance(event, e.CommandStarted) and event.command == getattr(run[0], "check", None)


def _notes(run: Sequence[e.Event], spending: Spending) -> list[str]:
    notes = [event.text for event in run if isinstance(event, e.Notice) and event.lasting]
    if spending.uncounted:
        notes.append("The gateway gave no token counts for some replies, so the true figures are higher.")
    plan = next((event.items for event in reversed(run) if isinstance(event, e.TodoSet)), [])
    if still_open := [shorten(item.text, 60) for item in plan if not item.done]:
        notes.append(f"Still open in the plan: {'; '.join(still_open)}.")
    return list(dict.fromkeys(notes))


def undo_command(session: str | None, on: e.On) -> str:
    """Without an id it means this folder's newest session, which a phone's never is."""
    return f"talos undo {session}" if on else "talos undo"


def render(report: Report, brief: bool = False, on: e.On = "") -> str:
    return labelled(rows_of(report, brief, on))


def rows_of(report: Report, brief: bool, on: e.On = "") -> dict[str, list[str]]:
    """`brief` is for a screen that has shown the run, and knows its session."""
    commands = [f"{shorten(one.command)}  ({_ending(one.exit)})" for one in report.commands[-_COMMANDS_SHOWN:]]
    earlier, undo = len(report.commands) - len(commands), undo_command(report.session, on)
    rows = {
        "Changed": [some(report.changed, 20) or "nothing"],
        "Ran": [f"({earlier} earlier commands)"] * bool(earlier) + commands,
        "Checked": [report.verification],
        "Review": _review_lines(report.review) if report.review else [],
        "Paid": list(map(str, report.payments)),
        "Refused": list(dict.fromkeys(f"{one.tool}: {one.reason}" for one in report.refused)),
        "Note": list(report.notes),
        "Used": [report.spending],
        "Session": [f"{report.session}" + f"  (`{undo}` reverts the changes)" * bool(report.changed)],
    }
    if brief:
        idle = () if report.changed else ("Changed",) if report.verified != "none" else ("Changed", "Checked")
        rows = {label: lines for label, lines in rows.items() if label not in ("Session", "Ran", *idle)}
    return {label: lines for label, lines in rows.items() if lines}


def _review_lines(review: Review) -> list[str]:
    lines = [*(f"Still open, from {finding}" for finding in review.open), *review.gaps]
    return lines or ["The tester and the reviewer found nothing."]


def _ending(status: int | None) -> str:
    return "stopped before its end" if status is None else f"exit {status}"
