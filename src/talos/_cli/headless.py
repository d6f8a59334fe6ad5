"""`talos -p`: one run with nobody there."""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Callable

import msgspec

from talos._agent.report import Report, render
from talos._base import jsonl
from talos._base.errors import InterruptError
from talos._base.signals import ENDINGS, on_signals
from talos._base.words import harmless
from talos._cli.printing import emit, say
from talos._cli.progress import Progress
from talos._cli.prompts import prompt_of, with_stdin
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._session import slash
from talos._session.opening import open_session
from talos._session.serving import Serving
from talos._session.wishes import Wishes

_EXIT_STATUS: dict[e.Status, int] = {"done": 0, "error": 1, "limit": 3, "interrupted": 130}


def run_once(options: argparse.Namespace, home: Home, settings: Settings, wishes: Wishes) -> int:
    prompt = prompt_of(options, with_stdin(options), keep_jobs=False)
    return run_prompt(home, settings, wishes, prompt, options.output)


def run_prompt(home: Home, settings: Settings, wishes: Wishes, prompt: c.Prompt, form: str) -> int:
    report, on = asyncio.run(_drive(home, settings, wishes, prompt, form))
    print_result(report, form)
    if form == "text" and report.verification:
        say(f"\n{render(report, on=on)}")
    if report.error:
        say("Interrupted" if report.error == "Interrupted." else f"talos: {report.error}")
    return _EXIT_STATUS[report.status]


async def _drive(home: Home, settings: Settings, wishes: Wishes, prompt: c.Prompt, form: str) -> tuple[Report, e.On]:
    session = await open_session(home, settings, wishes)
    journal, serving = session.journal, Serving(session)
    is_slash = prompt.text.startswith("/") and prompt.text.split()[0][1:] in slash.SUMMARIES

    def stream(event: e.Event | e.Delta) -> None:
        try:
            emit(jsonl.line(event))
        except OSError:
            session.interrupt()  # Whoever started the run has left.

    for number in ENDINGS:
        if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
            on_signals(session.interrupt, number)
    try:
        known = journal.events[-1].seq if journal.state.configured else 0
        show: Callable[[str], None] = say
        if wishes.attended:
            from talos._cli.answering import Answering

            journal.follow(answering := Answering(session))
            show = answering.show
        journal.watch(Progress(show) if form == "text" and not is_slash else _notices, known)
        if form == "stream-json":
            journal.watch(stream, known)
        await session.start()
        await serving.listen()
        if session.interrupts:  # There was nothing to interrupt yet.
            raise InterruptError
        if not _is_here(session.records.cwd):
            say(f"This session works in {session.records.cwd}.")
        if is_slash:
            told = await session.send(c.Slash(prompt.text))
            if not journal.state.running:
                return Report(session=told.session or wishes.session, status="done", answer=told.text), ""
            return await session.finished(), session.records.on
        if await slash.is_command(session, prompt.text):
            prompt = await slash.prompt_for(session, prompt)
        await session.send(prompt)
        return await session.finished(), session.records.on
    finally:
        await serving.close()


def _is_here(folder: str) -> bool:
    try:
        return folder == os.path.realpath(os.getcwd())
    except FileNotFoundError:
        return False


def _notices(event: e.Event | e.Delta) -> None:
    if isinstance(event, e.Notice):
        say(event.text)
    elif isinstance(event, e.Compacted):
        say(event.words)


def print_result(report: Report, form: str) -> None:
    if form == "json":
        emit(jsonl.line(report))
    elif form == "stream-json":
        emit(jsonl.line({"type": "result", **msgspec.to_builtins(report)}))
    elif report.answer.strip():
        answer = report.answer.strip("\n")
        print(harmless(answer) if sys.stdout.isatty() else answer, flush=True)
