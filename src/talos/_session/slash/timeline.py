"""Slash commands that go back in a session, or to another one."""

import contextlib
import shutil

from msgspec.structs import replace

from talos._base import jsonl
from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.paths import relative
from talos._base.words import shorten, some
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.link import Told
from talos._protocol.state import changes_since, standing, unwrapped
from talos._session import undo as undoing
from talos._session.export import markdown
from talos._session.session import Session
from talos._store import listing, sessions


async def undo(session: Session, argument: str) -> str:
    session.require_idle()
    session.machine.check()
    return undoing.undo(session.records, session.machine.files, "/undo again").words


def _prompts(session: Session) -> list[e.RunStarted]:
    session.require_idle()
    if prompts := [event for event in standing(session.journal.events) if isinstance(event, e.RunStarted)]:
        return prompts
    raise UsageError("Nothing has been asked yet.")


def _forget(session: Session, prompt: e.RunStarted) -> None:
    """The model must still hear of files that no longer match what it remembers."""
    changed = [
        relative(one.path, session.records.root) for one in changes_since(session.journal.events, prompt.seq).files
    ]
    later = (unwrapped(event) for event in session.journal.events if event.seq >= prompt.seq)
    if payments := {event.payment for event in later if isinstance(event, e.Paid)}:
        from talos._wallet.ledger import Ledger

        Ledger(session.records.home).forget_answers(payments)
    session.journal.record(e.Rewound(prompt.seq))
    if changed:
        session.journal.record(
            e.Noted(f"The user rewound the conversation. Changes to {some(changed)} from then remain.")
        )


async def rewind(session: Session, argument: str) -> Told:
    prompts, (number, *rest) = _prompts(session), argument.split() or [""]
    what = "".join(rest) or "both"
    if not argument:
        lines = [f"{at:3}  {shorten(one.prompt, 70)}" for at, one in enumerate(prompts, 1)]
        return Told(
            "\n".join(
                [*lines, "/rewind N goes back to before that prompt. Add `conversation` or `files` for only that."]
            )
        )
    if not number.isdecimal() or not 0 < int(number) <= len(prompts) or what not in ("both", "files", "conversation"):
        raise UsageError(f"Write /rewind N [conversation|files|both], with N from 1 to {len(prompts)}.")
    prompt, told = prompts[int(number) - 1], []
    if what != "conversation":
        session.machine.check()
        told.append(undoing.revert_since(session.records, session.machine.files, prompt.seq, "/undo").words)
    if what != "files":
        _forget(session, prompt)
        told.append(f"The conversation is back before prompt {number}.")
    return Told("\n".join(told), draft=prompt.prompt if what != "files" else "")


async def retry(session: Session, argument: str) -> str:
    if (last := _prompts(session)[-1]).workflow:
        raise UsageError(f"That run was a workflow. Go on with: talos workflow resume {session.records.id}")
    _forget(session, last)
    pictures = tuple(filter(None, (session.records.blobs.get(one.blob) for one in last.pictures)))
    await session.send(
        c.Prompt(
            last.prompt,
            last.check,
            last.max_steps,
            last.budget,
            last.schema,
            True,
            pictures,
            last.max_tokens,
            last.review,
        )
    )
    return ""


def _require_stored(session: Session) -> None:
    if session.records.private:
        raise UsageError("A private session leaves nothing on disk, so it cannot do that.")


async def fork(session: Session, argument: str) -> Told:
    _require_stored(session)
    _prompts(session)
    home, name, state = session.records.home, sessions.new_id(), session.journal.state
    events = [replace(one, id=name) if isinstance(one, e.SessionStarted) else one for one in session.journal.events]
    title = argument or f"Fork of {state.title or shorten(state.words[0], 60)}"
    events.append(e.Titled(title, seq=events[-1].seq + 1, at=events[-1].at))
    with contextlib.suppress(FileNotFoundError):
        shutil.copytree(home.file("blobs", session.records.id), home.file("blobs", name))
    write_atomically(sessions.path_of(home, name), b"".join(map(jsonl.line, events)), 0o600)
    return Told(f"Forked as {name}. Both sessions share the same files.", session=name)


async def new(session: Session, argument: str) -> Told:
    return Told(session="")


async def resume(session: Session, argument: str) -> Told:
    home = session.records.home
    if argument:
        _require_stored(session)
        return Told(session=sessions.named(home, argument))
    rows = [row for row in listing.rows(home, 20) if row.id != session.records.id]
    return Told(f"{listing.grouped(rows)}\n\n/resume ID goes to one." if rows else "There is no other session.")


async def rename(session: Session, argument: str) -> str:
    if not argument:
        raise UsageError("Write /rename TITLE.")
    session.journal.record(e.Titled(shorten(argument, 200)))
    return f"Renamed to {shorten(argument, 200)}."


async def export(session: Session, argument: str) -> str:
    files = session.machine.files
    path = files.real(argument or f"talos-{session.records.id}.md", session.records.cwd, follow_last=False)
    try:
        files.create(path, markdown(session.journal.events).encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"Cannot create {path}: {error.strerror}. Give another name.") from None
    return f"Saved to {path}."
