"""An interrupt holds whenever it comes, also in the moments between one stage and the next."""

import asyncio
import contextlib
import json
import signal
import sys

import pytest
from support.chat import chunk
from support.live import live, until
from support.mcp_server import configure
from support.server import Raw
from support.user import eventually, kill_all

from talos._base.errors import InterruptError, UsageError
from talos._base.waiting import within
from talos._protocol import commands, events

ENDLESS = Raw([chunk(content="Hal"), 600])
WITH_A_CHILD = "sleep 600 & touch ~/began; wait"
TURNS = range(1, 20)  # Of the event loop. Starting a program takes about ten.


async def after_turns(user, turns):
    """The loop then stands still, as on a busy machine, until a program that has been started has its child."""
    (user.home / "began").unlink(missing_ok=True)
    for _ in range(turns):
        await asyncio.sleep(0)
    if user.running(WITH_A_CHILD):
        eventually((user.home / "began").exists)
        return True
    return False


async def status_of(session, command):
    with contextlib.suppress(InterruptError):
        await session.send(command)
        return (await session.finished()).status
    return "interrupted"


async def interrupt_at_every_turn(user, command):
    """Returns for each turn whether a hook was running."""
    met = []
    async with live() as session:
        for turns in TURNS:
            task = asyncio.create_task(status_of(session, command))
            met.append(await after_turns(user, turns))
            session.interrupt()
            if not (await asyncio.wait([task], timeout=30))[0]:
                kill_all(user.processes())  # Or the session could not close.
                pytest.fail(f"An interrupt after {turns} turns did not end it.")
            assert task.result() == "interrupted"
            eventually(lambda: not user.running("sleep"))
    return met


def test_while_a_hook_starts(as_user):
    as_user.model(gateway=f'[[hooks]]\nevent = "prompt"\ncommand = "{WITH_A_CHILD}"')
    assert any(asyncio.run(interrupt_at_every_turn(as_user, commands.Prompt("Do it."))))


@pytest.mark.parametrize(
    "command",
    [
        commands.Prompt("Do it.", files=(commands.File("notes.txt", b"Words."),)),
        commands.Prompt("Look at @calc.py"),
        commands.Slash("/mine"),
    ],
    ids=["a file", "a mention", "a command"],
)
def test_between_a_prompt_and_its_run(as_user, command):
    as_user.put(as_user.data / "commands" / "mine.md", "Look at @calc.py")
    as_user.model(*[ENDLESS] * len(TURNS))
    asyncio.run(interrupt_at_every_turn(as_user, command))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_while_the_session_opens(user, name):
    script = f"""
import asyncio, signal, sys
from talos._cli.main import main
from talos._session.session import Session

async def slow_start(self, start=Session.start):
    signal.raise_signal(signal.{name})
    while not self.interrupts:
        await asyncio.sleep(0.01)
    await start(self)

Session.start = slow_start
sys.exit(main())
"""
    user.program, model = (sys.executable, "-c", script), user.model("Done.")
    ran = user.run()
    assert (ran.status, ran["status"], model.requests) == (130, "interrupted", [])


def prompts(session):
    return [event.prompt for event in session.journal.events if isinstance(event, events.RunStarted)]


@pytest.mark.parametrize("slow", ["one", "two"])
def test_words_that_wait_for_a_hook_start_no_run_afterwards(as_user, slow):
    async def main():
        async with live() as session:
            sent = [
                asyncio.create_task(status_of(session, one)) for one in (commands.Prompt("one"), commands.Steer("two"))
            ]
            await until((as_user.home / "began").exists)
            session.interrupt()
            assert await within(asyncio.gather(*sent), 30) == ["interrupted"] * 2
            assert prompts(session) == ["one"] * (slow == "two")

    command = f"""grep -q '"{slow}"' || exit 0; {WITH_A_CHILD}"""
    as_user.model(ENDLESS, gateway=f"[[hooks]]\nevent = 'prompt'\ncommand = {json.dumps(command)}")
    asyncio.run(main())


def test_as_a_run_ends_its_follow_up_stays_in_the_queue(as_user):
    async def main():
        async with live() as session:
            session.journal.follow(lambda event: isinstance(event, events.RunEnded) and session.interrupt())
            await session.send(commands.Prompt("one"))
            await session.send(commands.Queue("two"))
            assert (await session.finished()).status == "done"
            await until(lambda: not session.busy)
            assert (prompts(session), list(session.journal.state.queue)) == (["one"], ["two"])

    as_user.model("Done.", "Done again.")
    asyncio.run(main())


def test_a_prompt_right_after_a_users_command_does_not_hide_it(as_user):
    async def main():
        async with live() as session:
            command = asyncio.create_task(status_of(session, commands.Shell(WITH_A_CHILD)))
            with pytest.raises(UsageError, match="under way"):
                await asyncio.create_task(session.send(commands.Prompt("one")))
            session.interrupt()
            assert await within(command, 30) == "interrupted"

    as_user.model()
    asyncio.run(main())


@pytest.mark.parametrize("prompt", ["/mcp", "/perhaps_the_servers"])
def test_while_a_slash_command_waits_for_a_server(user, prompt):
    configure(user, mute={"command": "sh", "args": ["-c", WITH_A_CHILD]})
    user.model()
    process = user.start("-p", prompt)
    eventually((user.home / "began").exists)
    process.send_signal(signal.SIGINT)
    assert user.finish(process).status == 130


def test_as_a_time_limit_of_the_work_runs_out(as_user):
    async def main():
        async def work():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0):
                    asyncio.get_running_loop().call_soon(session.interrupt)
                    await asyncio.sleep(600)

        async with live() as session:
            with pytest.raises(InterruptError):
                await session.alone(work)

    as_user.model()
    asyncio.run(main())


def test_as_the_work_within_a_time_limit_ends():
    async def main():
        task = asyncio.create_task(within(answer := asyncio.Future(), 600))
        await asyncio.sleep(0)
        answer.set_result("Just in time.")
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    asyncio.run(main())
