"""`talos -p`: one run with nobody there."""

import argparse
import asyncio
import os
import signal
import sys

import msgspec

from talos._agent.report import Report, render
from talos._base import jsonl
from talos._base.errors import UsageError
from talos._base.words import harmless
from talos._cli.printing import emit, say
from talos._cli.progress import Progress, compaction_words
from talos._cli.stdin import piped_text
from talos._home.folder import Home
from talos._home.saved import parse_json, read_saved
from talos._home.settings import Settings
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.effects import as_mode
from talos._protocol.messages import Json
from talos._protocol.model import as_effort
from talos._session import slash
from talos._session.opening import Wishes, find_session, open_session

_EXIT_STATUS: dict[e.Status, int] = {"done": 0, "error": 1, "limit": 3, "interrupted": 130}


def run_once(options: argparse.Namespace) -> int:
    mode = None if options.mode is None else as_mode(options.mode)
    effort = None if options.effort is None else as_effort(options.effort)
    home = Home()
    settings = Settings.load(home)
    for warning in settings.warnings:
        say(warning)
    schema = None if options.json_schema is None else _schema(options.json_schema)
    earlier = find_session(home, options.resume) if options.newest or options.resume is not None else None
    prompt = c.Prompt(_prompt(options), options.check, options.max_steps, options.budget, schema, keep_jobs=False)
    report = asyncio.run(_drive(home, settings, Wishes(earlier, options.model, mode, effort), prompt, options.output))
    print_result(report, options.output)
    if options.output == "text" and report.verification:
        say(f"\n{render(report)}")
    if report.error:
        say("Interrupted" if report.status == "interrupted" else f"talos: {report.error}")
    return _EXIT_STATUS[report.status]


async def _drive(home: Home, settings: Settings, wishes: Wishes, prompt: c.Prompt, form: str) -> Report:
    session = await open_session(home, settings, wishes)
    journal = session.journal
    is_slash = slash.is_command(prompt.text)

    def stream(event: e.Event | e.Delta) -> None:
        try:
            emit(jsonl.line(event))
        except OSError:
            session.interrupt()  # Whoever started the run has left.

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, session.interrupt)
    try:
        known = journal.events[-1].seq if journal.state.configured else 0
        journal.watch(Progress(say) if form == "text" and not is_slash else _notices, known)
        if form == "stream-json":
            journal.watch(stream, known)
        await session.start()
        if session.records.cwd != os.path.realpath(os.getcwd()):
            say(f"This session works in {session.records.cwd}.")
        if is_slash:
            answer = await session.send(c.Slash(prompt.text))
            return Report(session=wishes.session, status="done", answer=answer)
        await session.send(prompt)
        return await session.finished()
    finally:
        await session.close()


def _notices(event: e.Event | e.Delta) -> None:
    if isinstance(event, e.Notice):
        say(event.text)
    elif isinstance(event, e.Compacted):
        say(compaction_words(event))


def print_result(report: Report, form: str) -> None:
    if form == "json":
        emit(jsonl.line(report))
    elif form == "stream-json":
        emit(jsonl.line({"type": "result", **msgspec.to_builtins(report)}))
    elif report.answer.strip():
        answer = report.answer.strip("\n")
        print(harmless(answer) if sys.stdout.isatty() else answer, flush=True)


def _prompt(options: argparse.Namespace) -> str:
    words: str = options.prompt.strip()
    piped = piped_text(patient=options.wait_stdin)
    if not words and not piped:
        raise UsageError('-p needs a prompt, as an argument or on stdin: talos -p "PROMPT"')
    return f"{words}\n\n<stdin>\n{piped}\n</stdin>" if words and piped else words or piped


def _schema(given: str) -> Json:
    from talos._agent.schema import AnswerSchema

    inline = given.lstrip().startswith("{")
    saved = None if inline else read_saved(os.path.expanduser(given))
    if not inline and saved is None:
        raise UsageError("--json-schema takes a JSON object, or the name of a file that holds one.")
    schema = parse_json(saved.text, given) if saved else parse_json(given, "--json-schema")
    if not isinstance(schema, dict):
        raise UsageError(f"{given} must hold one JSON object, the schema.")
    AnswerSchema(schema)  # A wrong one is found before a session starts.
    return schema
