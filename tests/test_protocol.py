"""Cards, steering and slash commands, through the protocol that every screen uses."""

import asyncio

import msgspec
import pytest
from support.live import answer, live, next_card
from support.server import sh, use
from support.user import BUGGY, FIX, READ

from talos._base.errors import UsageError
from talos._protocol import commands as c


def test_cards_allow_once_deny_with_words_and_always(as_user):
    as_user.put("add.sh", "echo x >> log")
    model = as_user.model(READ, FIX, sh("touch no"), sh("sh add.sh"), sh("sh add.sh"), "Done.")

    async def drive():
        async with live() as session:
            await session.send(c.Prompt("Go"))
            card = await answer(session, "once")
            assert "+    return a + b" in card.diff
            with pytest.raises(UsageError, match="not waiting"):
                await session.send(c.Answer(card.card, "deny"))
            assert (await answer(session, "deny", "Not that name")).effects[0].command == "touch no"
            await answer(session, "always")
            return await session.finished()

    report = asyncio.run(drive())
    assert (report.changed, len(report.refused), as_user.get("log")) == (("calc.py", "log"), 1, b"x\nx\n")
    assert "Not that name" in model.results()[2]


def test_what_runs_is_what_was_proposed(as_user):
    model = as_user.model(READ, FIX, "Done.")

    async def drive():
        async with live() as session:
            await session.send(c.Prompt("Go"))
            await next_card(session)
            as_user.put("calc.py", BUGGY + "# mine\n")
            await answer(session, "once")
            await session.finished()

    asyncio.run(drive())
    assert as_user.get("calc.py").decode() == BUGGY + "# mine\n"
    assert "changed" in model.results()[1]


def test_reads_run_together_so_their_cards_wait_together(as_user):
    model = as_user.model([use("read", path=str(as_user.put(f"../{name}", name))) for name in ("one", "two")], "Done.")

    async def drive():
        async with live() as session:
            await session.send(c.Prompt("Go"))
            await next_card(session)
            first, second = session.journal.state.cards
            await session.send(c.Answer(second, "once"))
            await session.send(c.Answer(first, "once"))
            await session.finished()

    asyncio.run(drive())
    assert model.results() == ["1\tone", "1\ttwo"]


def test_a_question_steering_and_an_interrupt(as_user):
    question = use("more", tool="ask_user", arguments={"question": "Which?", "options": ["Red", "Blue"]})
    model = as_user.model(question, sh("touch made"), "Done.")

    async def drive():
        async with live() as session:
            await session.send(c.Prompt("Go"))
            assert (await next_card(session)).options == ("Red", "Blue")
            await session.send(c.Steer("Be brief."))
            with pytest.raises(UsageError, match="under way"):
                await session.send(c.Prompt("Another"))
            await answer(session, "once", "Blue")
            await next_card(session)
            await session.send(c.Interrupt())
            return await session.finished(), session.journal.state.cards

    report, cards = asyncio.run(drive())
    assert (report.status, cards, as_user.has("made")) == ("interrupted", {}, False)
    assert [message["content"] for message in model.requests[1]["messages"][-2:]] == [
        "The user answered: Blue",
        "Be brief.",
    ]


def test_commands_travel_as_json_and_a_late_viewer_misses_nothing(as_user):
    as_user.model(READ, FIX, "Done.")

    async def drive():
        async with live() as session:
            for line in ('{"type": "slash", "text": "/mode accept-edits"}', '{"type": "prompt", "text": "Go"}'):
                await session.send(msgspec.json.decode(line, type=c.Command))
            await session.finished()
            seen = []
            session.journal.watch(seen.append, since=3)
            answers = [
                (await session.send(c.Slash(f"/{name}"))).text for name in ("help", "cost", "jobs", "model", "undo")
            ]
            with pytest.raises(UsageError, match="Did you mean undo"):
                await session.send(c.Slash("/unod"))
            return seen, "\n".join(answers)

    seen, answers = asyncio.run(drive())
    assert [event.seq for event in seen] == list(range(4, len(seen) + 4))
    assert all(words in answers for words in ("/undo", "tokens in", "No jobs", "test/m", "Reverted calc.py"))
    assert as_user.get("calc.py").decode() == BUGGY
