"""Slash commands that change how the session goes on."""

from talos._base.errors import UsageError
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.effects import as_mode
from talos._protocol.model import as_effort
from talos._session.session import Session
from talos._tools.jobs import listing


async def model(session: Session, argument: str) -> str:
    if argument:
        await session.send(c.Switch(model=argument))
    return f"Model: {session.journal.state.model}"


async def mode(session: Session, argument: str) -> str:
    if argument:
        await session.send(c.Switch(mode=as_mode(argument)))
    return f"Mode: {session.journal.state.mode}"


async def effort(session: Session, argument: str) -> str:
    if argument:
        await session.send(c.Switch(effort=as_effort(argument)))
    return f"Effort: {session.journal.state.effort or 'default'}"


async def accept(session: Session, argument: str) -> str:
    session.require_idle()
    if not session.journal.state.words or (chosen := as_mode(argument or "accept-edits")) == "plan":
        raise UsageError("Ask for a plan in Plan mode first. Then /accept carries it out in another mode.")
    await session.send(c.Switch(mode=chosen))
    await session.send(c.Prompt("I accept the plan. Carry it out."))
    return ""


async def todo(session: Session, argument: str) -> str:
    items = list(session.journal.state.todo)
    action, _, rest = argument.partition(" ")
    number, _, text = rest.partition(" ")
    if action == "add" and rest.strip():
        items.append(e.Todo(rest.strip()))
    elif action == "clear":
        items = []
    elif action in ("done", "open", "remove", "edit") and number.isdecimal() and 0 < int(number) <= len(items):
        old = items.pop(at := int(number) - 1)
        if action != "remove":
            items.insert(
                at, e.Todo(text or old.text, old.done) if action == "edit" else e.Todo(old.text, action == "done")
            )
    elif action:
        raise UsageError("Write /todo add TEXT, done N, open N, edit N TEXT, remove N or clear, with N from the list.")
    shown = "\n".join(f"{at}. {item}" for at, item in enumerate(items, 1)) or "No plan."
    if action:
        session.journal.record(e.TodoSet(items))
        session.journal.record(e.Noted(f"The user changed your plan. It is now:\n{shown}"))
    return shown


async def queue(session: Session, argument: str) -> str:
    if argument == "clear":
        session.journal.record(e.Queued([]))
    elif argument == "run":
        session.require_idle()
        session.take_follow_up(session.interrupts)
        return ""
    elif argument:
        await session.send(c.Queue(argument))
        return ""
    return (
        "\n".join(f"{at}. {text}" for at, text in enumerate(session.journal.state.queue, 1))
        or "No follow-up is queued."
    )


async def jobs(session: Session, argument: str) -> str:
    action, _, number = argument.partition(" ")
    if action == "stop" and number.isdecimal() and (job := session.running.jobs.get(int(number))):
        await session.running.stop(job)
        session.journal.record(e.Noted(f"The user stopped job {job.number}."))
    elif action:
        raise UsageError("Write /jobs stop N, with N from the list.")
    return listing(session.running)


async def compact(session: Session, argument: str) -> str:
    if not session.history.messages():
        return "There is nothing to compact yet."
    await session.alone(session.asking().compact)
    event = next(one for one in reversed(session.journal.events) if isinstance(one, e.Compacted))
    return f"Compacted from about {event.before:,} to {event.after:,} tokens."
