"""What a crash or an interrupt leaves open: which of it can be taken up again, and closing the rest."""

import contextlib
import os
import re

from msgspec.structs import replace

from talos._base.files import TEMPORARY_NAME
from talos._base.words import shorten
from talos._protocol import events as e
from talos._protocol.effects import Pay, Read, Use
from talos._protocol.messages import Call, Reply
from talos._protocol.state import last_run, unwrapped
from talos._store.journal import Journal

# These keep their own record of what they have done, so a second start repeats nothing.
_RESUMING = ("helper", "workflow")


class LooseEnds:
    """Of the newest reply, unless the conversation has gone on from it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.reply: Reply | None = None
        self._begun: list[e.CallStarted] = []
        ended = set()
        for event in reversed(journal.events):
            if isinstance(event, e.Replied):
                self.reply = event.reply
            elif isinstance(event, e.CallStarted):
                self._begun.append(event)
            elif isinstance(event, e.CallEnded):
                ended.add(event.call)
            if isinstance(event, e.Replied | e.Requested | e.Rewound | e.UndoStarted):
                break
        self.calls = [call for call in (self.reply.calls if self.reply else ()) if call.id not in ended]
        self._begun = [one for one in self._begun if any(call.id == one.call for call in self.calls)]

    @property
    def helpers(self) -> list[Call]:
        """The open calls that had started helpers."""
        begun = {one.call for one in self._begun if one.tool in _RESUMING}
        return [call for call in self.calls if call.id in begun]

    def resumable(self) -> Reply | None:
        """The open calls, if none of them is half done."""
        harmless = all(map(self._may_start_again, self._begun))
        return replace(self.reply, calls=tuple(self.calls)) if self.reply and self.calls and harmless else None

    def _may_start_again(self, begun: e.CallStarted) -> bool:
        cards = (card for card in self._journal.state.cards.values() if card.call == begun.call)
        priced = any(isinstance(effect, Pay) for card in cards for effect in card.effects)  # It only learnt a price.
        return begun.tool in _RESUMING or all(
            isinstance(one, Read) or (priced and isinstance(one, Use) and not one.changes) for one in begun.effects
        )

    def close(self, cause: str, at: float = 0.0, keep_helpers: bool = False) -> None:
        """Gives each open call a result. None of them is run again."""
        helpers = self.helpers
        starts = [one for one in self._journal.events if isinstance(one, e.HelperStarted)] if helpers else []
        for call in self.calls:
            if call in helpers:
                text = f"Interrupted: {cause} during this call. What its helpers had done is kept."
                text += "".join(f" helper with resume={one.number} goes on." for one in starts if one.call == call.id)
            elif any(one.call == call.id for one in self._begun):
                text = (
                    f"Interrupted: {cause} during this call. It may have run, wholly or partly. Check before a repeat."
                )
            else:
                text = f"Interrupted: {cause} before this call began, so it did not run."
            if not (keep_helpers and call in helpers):
                self._journal.record_fact(e.CallEnded(call.id, call.name, "interrupted", text, at=at))


def close_jobs(journal: Journal, died: float) -> None:
    """Gives an end to each command that was running when Talos died."""
    jobs: dict[int, e.CommandStarted | e.CommandEnded] = {}
    for event in last_run(journal.events):
        if isinstance(event, e.CommandStarted) or (isinstance(event, e.CommandEnded) and event.lingers):
            jobs[event.job] = event
        elif isinstance(event, e.CommandEnded | e.JobEnded):
            jobs.pop(event.job, None)
    for job, last in jobs.items():
        if isinstance(last, e.CommandEnded):
            journal.record(e.JobEnded(job, at=died, helper=last.helper))
        else:
            journal.record(e.CommandEnded(job, None, at=died, helper=last.helper))
            journal.record(
                e.Notice(f"Talos stopped during `{shorten(last.command)}`. It may have run, and is not run again.")
            )


def remove_temporaries(journal: Journal) -> None:
    """A file tool that was writing when Talos died leaves one in the user's folder."""
    writing: dict[int, e.Changes] = {}
    for event in map(unwrapped, last_run(journal.events)):
        if isinstance(event, e.FilesChanging):
            writing[event.helper] = event.changes
        elif isinstance(event, e.CallEnded):
            writing.pop(event.helper, None)
    for folder in {os.path.dirname(one.path) for changes in writing.values() for one in changes.files}:
        with contextlib.suppress(OSError):
            for name in os.listdir(folder):
                if re.fullmatch(TEMPORARY_NAME, name):
                    os.unlink(os.path.join(folder, name))
