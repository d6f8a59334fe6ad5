"""`talos workflow`. A workflow runs as a session's run, so attach, stop and undo work on it as on any other."""

import argparse
import asyncio
import contextlib
import os
import shlex
import sys

from talos._base import jsonl, typed
from talos._base.errors import InterruptError, TalosError, UsageError
from talos._base.words import count, shorten
from talos._cli.arguments import Parser, dollars, positive, require_a_person
from talos._cli.printing import emit, say
from talos._cli.run import chosen
from talos._crew.workflow import listing
from talos._crew.workflow.ledger import id_of
from talos._home.folder import Home
from talos._home.saved import read_saved
from talos._protocol import commands as c
from talos._protocol.events import Script, Status
from talos._session.client import leave_working
from talos._session.wishes import Wishes
from talos._store.listing import is_live

_USAGE = """talos workflow run FILE [ARGS] [options]
       talos workflow list [--json]
       talos workflow resume ID [FILE] [options]"""


def main(words: list[str]) -> int:
    name, rest = (words[0], words[1:]) if words and not words[0].startswith("-") else ("list", words)
    if name == "list":
        return _list(rest)
    if name not in ("run", "resume"):
        raise UsageError(f"`talos workflow` has no action {shorten(name)!r}. Use run, list or resume.")
    options = _parse(name, rest)
    try:
        return _start(name, options)
    except TalosError as error:
        from talos._agent.report import Report
        from talos._cli.headless import print_result

        status: Status = "interrupted" if isinstance(error, InterruptError) else "error"
        print_result(Report(status=status, error=str(error)), options.output)  # Only JSON prints anything.
        raise


def _list(words: list[str]) -> int:
    parser = Parser("talos workflow", "Run, list or resume a script that starts many agents.", _USAGE)
    parser.add_argument("--json", action="store_true", help="print JSON")
    as_json, rows = parser.parse_args(words).json, listing.rows(Home())
    if as_json:
        emit(jsonl.line(rows))
        return 0
    lines = [
        f"{row.id:19}  {row.state:11}  {count(row.answers, 'answer'):>13}  {row.file or '(written by the model)'}"
        for row in rows
    ]
    say("\n".join(lines) or "No workflow has run. Start one with: talos workflow run FILE", sys.stdout)
    return 0


def _parse(action: str, words: list[str]) -> argparse.Namespace:
    runs = action == "run"
    about = "Run a script that starts agents." if runs else "Go on with a workflow. Answers that it has cost nothing."
    parser = Parser(f"talos workflow {action}", about)
    add = parser.add_argument
    if runs:
        add("file", metavar="FILE", help="JavaScript that calls agent()")
        add("args", nargs="*", default=[], metavar="ARGS", help="its `args`; put -- before one that starts with -")
    else:
        add("id", metavar="ID", help="as `talos workflow list` shows it")
        add("file", nargs="?", metavar="FILE", help="use this script from now on")
        add("--retry-failed", action="store_true", help="also try again the failures that the script lived with")
    add("--bg", action="store_true", help="run in the background, and print the id")
    add("--model", metavar="GATEWAY/MODEL", help="for the agents that name none")
    add("--mode", help="ask (the default), accept-edits, auto, plan or bypass")
    add("--effort", metavar="LEVEL", help="off, low, medium, high, xhigh or max")
    add("--output", choices=("text", "json", "stream-json"), default="text")
    add("--max-steps", metavar="N", type=positive, help="pause at N model calls")
    add("--budget", metavar="USD", type=dollars, help="pause once this go has cost so much")
    add("--max-tokens", metavar="N", type=positive, help="pause once this go has used N tokens, in and out")
    cut = words.index("--") if runs and "--" in words else len(words)
    options = parser.parse_intermixed_args(words[:cut])
    options.args = (*options.args, *words[cut + 1 :]) if runs else ()
    return options


def _start(action: str, options: argparse.Namespace) -> int:
    require_a_person("start a workflow")
    home, settings, mode, effort = chosen(options)
    session, workflow = (
        (None, c.Workflow(_read(options.file, options.args))) if action == "run" else _resumed(home, options)
    )
    script = workflow.script
    # The script is the user's word on what is wanted, for the judge and for a chat that follows.
    title = shlex.join([os.path.basename(script.path), *script.args]) if script.path else "that I approved"
    prompt = c.Prompt(
        f"Run the workflow {title}:\n\n{script.text.rstrip()}", max_steps=options.max_steps, budget=options.budget,
        keep_jobs=options.bg, max_tokens=options.max_tokens, workflow=workflow,
    )  # fmt: skip
    wishes = Wishes(
        session, options.model, mode, effort, attended=options.bg or (os.isatty(2) and typed.in_foreground())
    )
    if not options.bg:
        from talos._cli.headless import run_prompt

        return run_prompt(home, settings, wishes, prompt, options.output)
    session = asyncio.run(leave_working(home, wishes, prompt)).session
    name = id_of(session, workflow.number or 1)
    emit(f"{name}\n".encode() if options.output == "text" else jsonl.line({"session": session, "workflow": name}))
    return 0


def _read(name: str, args: tuple[str, ...]) -> Script:
    path = os.path.abspath(os.path.expanduser(name))
    if (saved := read_saved(path)) is None:
        raise UsageError(f"There is no file {shorten(name)}. Name the one that holds the workflow's JavaScript.")
    if not saved.text.strip():
        raise UsageError(f'{shorten(name)} is empty. The least that a workflow needs: return await agent("PROMPT")')
    return Script(saved.text, args, path)


def _resumed(home: Home, options: argparse.Namespace) -> tuple[str, c.Workflow]:
    session, earlier = listing.named(home, options.id)
    if not is_live(home, session):
        asyncio.run(_close_crashed_run(home, session))
    elif not options.bg:
        raise TalosError(f"Session {session} is open in another process. Go on there with --bg, or stop it first.")
    script = had = earlier.script
    if options.file or (had.path and os.path.exists(had.path)):
        script = _read(options.file or had.path, had.args)
        if script.text != had.text:
            say(f"{script.path} differs from the script that ran last, and runs as it is now.")
    elif had.path:
        say(f"{had.path} is gone, so the script runs as it was last time.")
    return session, c.Workflow(script, earlier.number, options.retry_failed)


async def _close_crashed_run(home: Home, session: str) -> None:
    """Otherwise the session would take that run up as it was, with its old script, mode and limits."""
    from talos._session.records import Records

    with contextlib.closing(Records(home, "", session)) as records, records.files() as files:
        records.require_folder()
        await records.recover(files)
