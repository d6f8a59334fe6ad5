"""A session as a transcript for people."""

import re
from collections.abc import Iterator, Sequence

from talos._agent.report import Payment
from talos._agent.spending import Spending
from talos._base import jsonl
from talos._base.words import count, fence_for, harmless, shorten
from talos._protocol import events as e
from talos._protocol.effects import Run
from talos._protocol.state import unwrapped

_ANSWERS = {"once": "Allowed once", "always": "Allowed always", "deny": "Denied", "withdrawn": "Withdrawn"}
_ENDINGS = {"error": "ended in an error", "limit": "stopped at a limit", "interrupted": "was interrupted"}


def markdown(events: Sequence[e.Event]) -> str:
    """Whatever the user, the model or a tool wrote is fenced or escaped, so none of it can pass for structure."""
    titles = [one.title for one in events if isinstance(one, e.Titled)]
    prompts = [one.prompt for one in events if isinstance(one, e.RunStarted)]
    title = titles[-1] if titles else shorten(prompts[0].lstrip(), 80) if prompts else ""
    parts = [f"# {_inline(title) or 'Session'}"]
    parts += [f"Session {_inline(one.id)} in {_inline(one.cwd)}" for one in events if isinstance(one, e.SessionStarted)]
    questions = {one.card for one in events if isinstance(one, e.CardRaised) and one.options is not None}
    payments = Spending(events).payments
    for event in _standing(events):
        if not isinstance(paid := unwrapped(event), e.Paid):
            parts += _parts(event, questions)
        elif paid is payments[paid.payment]:
            parts += _parts(paid, questions)
    return jsonl.whole_characters("\n\n".join(parts) + "\n")


def _standing(events: Sequence[e.Event]) -> list[e.Event]:
    kept: list[e.Event] = []
    for event in events:
        if isinstance(event, e.Rewound):
            while kept and kept[-1].seq >= event.to:
                kept.pop()
        else:
            kept.append(event)
    return kept


def _parts(event: e.Event, questions: set[str]) -> Iterator[str]:
    match event:
        case e.RunStarted():
            yield from ("## You", _fenced(event.prompt))
            if event.pictures:
                yield f"With {count(len(event.pictures), 'picture')}."
        case e.Steered():
            yield from ("## You, during the run", _fenced(event.text))
        case e.UserRan():
            yield from ("## You ran", _fenced(f"$ {event.command}\n{event.output}"))
        case e.Replied() if event.reply.text.strip() or event.reply.calls:
            yield f"## Talos ({_inline(event.model)})"
            if event.reply.text.strip():
                yield _fenced(event.reply.text)
            for call in event.reply.calls:
                yield from (f"Call to {_inline(call.name)}:", _fenced(call.arguments, "json"))
        case e.CallStarted() if event.diff:
            yield _fenced(event.diff, "diff")
        case e.CallEnded():
            outcome = "" if event.outcome == "ok" else f" ({event.outcome})"
            yield from (f"Result of {_inline(event.tool)}{outcome}:", _fenced(event.text))
        case e.CardRaised():
            yield from ("Talos asked:", _fenced(event.words))
        case e.CardAnswered():
            yield "You answered:" if event.card in questions and event.text else f"{_ANSWERS[event.choice]}."
            if event.text:
                yield _fenced(event.text)
        case e.Notice() if event.lasting:
            yield f"Note: {_inline(event.text)}"
        case e.RunEnded():
            if event.net.files:
                yield from ("Changed:", _fenced("\n".join(change.path for change in event.net.files)))
            if event.status != "done":
                yield f"The run {_ENDINGS[event.status]}. {_inline(event.error or '')}".rstrip()
        case e.Helped(event=e.CallStarted() as call):
            commands = [f"$ {one.command}" for one in call.effects if isinstance(one, Run)]
            yield f"Helper {event.helper}: {_inline(call.words)}"
            yield from map(_fenced, filter(None, [*commands, call.diff]))
        case e.Paid():
            yield f"Payment: {_inline(str(Payment.of(event)))}"
        case e.UndoStarted():
            yield "You put the run's changes back." if event.redo else "You undid changes to files."


def _fenced(text: str, language: str = "text") -> str:
    fence = fence_for(text)
    return "\n".join([fence + language, text.rstrip("\n"), fence])


def _inline(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#~|$]", r"\\\g<0>", harmless(" ".join(text.split())))
