"""Slash commands that only tell."""

from talos._agent.compaction import FULL
from talos._agent.sizes import total_tokens
from talos._agent.spending import Spending
from talos._agent.verification import verify
from talos._base.paths import relative
from talos._base.words import labelled, shorten, some
from talos._home.memory import MAX_CHARACTERS, SCOPES
from talos._protocol import events as e
from talos._protocol.effects import Run
from talos._protocol.link import Told
from talos._protocol.messages import Reply, ToolMessage, UserMessage
from talos._protocol.state import changes_since, last_run, standing, unwrapped
from talos._session.session import Session
from talos._session.slash import summaries
from talos._tools.diffing import diffs


async def help(session: Session, argument: str) -> str:
    return "\n".join(f"/{name:9}  {summary}" for name, summary in summaries(session).items())


async def recap(session: Session, argument: str) -> str:
    state, run = session.journal.state, last_run(standing(session.journal.events))
    if not state.words:
        return "Nothing has been asked yet."
    changed = [relative(one.path, session.records.root) for one in changes_since(session.journal.events, 0).files]
    ended = next((event for event in run if isinstance(event, e.RunEnded)), None)
    waiting = [f"your answer: {card.words}" for card in state.cards.values()]
    waiting += [f"job {job.number}: {shorten(job.command, 60)}" for job in session.running.jobs.values() if job.live]
    rows = {
        "Goal": [shorten(state.words[0], 200)] + [f"Latest: {shorten(state.words[-1], 200)}"] * (len(state.words) > 1),
        "Done": [item.text for item in state.todo if item.done]
        + [f"Changed {some(changed)}"] * bool(changed)
        + [verify(run).words]
        + [
            shorten((ended.error or ended.answer).strip().partition("\n")[0], 200) if ended else "The run is under way."
        ],
        "Next": [item.text for item in state.todo if not item.done] + state.queue or ["Nothing is planned."],
        "Waiting": waiting or ["for the model" if state.running else "for your next prompt"],
    }
    return labelled(rows)


async def diff(session: Session, argument: str) -> Told:
    events, objects = session.journal.events, session.records.objects
    files = changes_since(events, last_run(events)[0].seq if argument == "last" and last_run(events) else 0).files
    parts = [diffs(files, objects, session.records.root)] * bool(files)
    parts += ["[A run's changes show here once it has ended.]"] * session.journal.state.running
    return Told(session.journal.mask("\n".join(parts)) or "No file has changed.", diff=bool(files))


async def cost(session: Session, argument: str) -> str:
    return f"This session: {Spending(session.journal.events)}"


async def context(session: Session, argument: str) -> str:
    history, window = session.history, session.window()
    used = history.scaled_tokens()
    kinds = {"Your words and notes": UserMessage, "Replies": Reply, "Tool output": ToolMessage}
    parts = {"Instructions and tools": history.fixed_tokens}
    parts |= {
        name: total_tokens(one for one in history.messages() if isinstance(one, kind)) for name, kind in kinds.items()
    }
    rows = [f"  {name:24}{int(tokens * history.scale):>9,}" for name, tokens in parts.items()]
    return "\n".join(
        [f"About {used:,} of {window:,} tokens ({used / window:.0%}). Compaction starts at {FULL:.0%}.", *rows]
    )


async def limits(session: Session, argument: str) -> str:
    from talos._gateways.survey import limits_of

    return await limits_of(session.setup.gateways, session.model.name.partition("/")[0])


async def decisions(session: Session, argument: str) -> str:
    lines = []
    for event in map(unwrapped, session.journal.events):
        who = f"helper {event.helper}: " * bool(event.helper)
        if isinstance(event, e.CallStarted) and event.effects:
            commands = "".join(f" `{shorten(one.command)}`" for one in event.effects if isinstance(one, Run))
            boxed = " (sandboxed)" * (event.confinement is not None)
            lines.append(f"allowed  {who}{event.words}{commands}{boxed}: {event.reason}")
        elif isinstance(event, e.CallEnded) and event.reason:
            lines.append(f"refused  {who}{event.words}: {event.reason}")
    return "\n".join(lines) or "The gate has decided nothing yet."


async def memory(session: Session, argument: str) -> str:
    if session.memory is None:
        return "A private session reads and writes no memory."
    parts = []
    for scope in SCOPES:
        text = session.memory.read(scope)
        parts.append(
            f"{session.memory.paths[scope]} ({len(text):,} of {MAX_CHARACTERS:,} characters)\n{text or '(empty)'}"
        )
    return "\n\n".join([*parts, "Edit a file to change it, or delete it to forget. The next session loads them."])
