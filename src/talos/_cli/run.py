"""`talos`, `talos -p` and `talos --bg`: their arguments."""

import argparse
import functools
import os

from talos import __version__
from talos._base.errors import InterruptError, TalosError, UsageError
from talos._base.words import suggestion
from talos._cli.arguments import Parser, dollars, positive
from talos._cli.main import SUBCOMMANDS
from talos._cli.printing import say
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol.effects import Mode, as_mode
from talos._protocol.messages import Effort
from talos._protocol.model import as_effort
from talos._session.wishes import Wishes, find_session


@functools.cache
def parser() -> Parser:
    commands = "\n".join(f"  {name:13}{summary}" for name, summary in SUBCOMMANDS.items())
    statuses = "exit status: 0 done, 1 failed, 2 wrong call or settings, 3 stopped at a limit, 130 interrupted"
    options = Parser(
        "talos",
        "An AI agent that works on your files, inside limits that you set.",
        usage="talos [PROMPT] [options]      chat\n       talos -p PROMPT [options]     one run\n"
        "       talos COMMAND [--help]",
        epilog=f"commands:\n{commands}\n\n{statuses}",
    )
    add = options.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help="what to do; piped stdin is attached to it")
    add("-p", "--print", action="store_true", help="do one run: the answer goes to stdout, the rest to stderr")
    add("--bg", action="store_true", help="run in the background, and print the session's id")
    add("--model", metavar="GATEWAY/MODEL")
    add("--mode", help="ask (the default), accept-edits, auto, plan or bypass")
    add("--effort", metavar="LEVEL", help="how hard the model thinks: off, low, medium, high, xhigh or max")
    add("--output", choices=("text", "json", "stream-json"), default="text")
    add("--continue", dest="newest", action="store_true", help="go on with this folder's newest session")
    add("--resume", metavar="ID", help="go on with this session")
    add("--check", metavar="COMMAND", help="end only when this passes; a failure goes back to the model 3 times")
    add("--max-steps", metavar="N", type=positive, help="stop at N model calls")
    add("--budget", metavar="USD", type=dollars, help="stop once the run has cost this much")
    add("--max-tokens", metavar="N", type=positive, help="stop once the run has used N tokens, in and out")
    add("--review", action="store_true", help="have a tester and a reviewer check the result before the report")
    add("--json-schema", metavar="SCHEMA", help="the answer must be JSON that fits this schema (JSON, or a file)")
    add("--private", action="store_true", help="use no memory, and leave no history or session on disk")
    add("--worktree", action="store_true", help="work in a new git worktree")
    add("--on", choices=("phone",), default="", help="files and commands go through the phone's bridge")
    add("--wait-stdin", action="store_true", help="wait for the end of stdin, however slow its producer")
    add("--version", action="version", version=f"talos {__version__} (alpha)")
    return options


def main(words: list[str]) -> int:
    options = None
    try:
        options = _parse(words)
        return _start(options)
    except TalosError as error:
        # A program that asked for JSON gets it, however early the failure.
        form = options.output if options else _output_form(words)
        if form in ("json", "stream-json"):
            from talos._agent.report import Report
            from talos._cli.headless import print_result

            print_result(
                Report(status="interrupted" if isinstance(error, InterruptError) else "error", error=str(error)), form
            )
        raise


def chosen(options: argparse.Namespace) -> tuple[Home, Settings, Mode | None, Effort | None]:
    mode = None if options.mode is None else as_mode(options.mode)
    effort = None if options.effort is None else as_effort(options.effort)
    home = Home()
    settings = Settings.load(home)
    for warning in settings.warnings:
        say(warning)
    return home, settings, mode, effort


def _start(options: argparse.Namespace) -> int:
    home, settings, mode, effort = chosen(options)
    earlier = None
    if options.on and options.newest:
        from talos._session.phone import workspace_of
        from talos._store.sessions import newest

        workspace = workspace_of(home, settings)
        earlier = newest(home, workspace, workspace, options.on)
    elif options.newest or options.resume is not None:
        earlier = find_session(home, options.resume)
    wishes = Wishes(earlier, options.model, mode, effort, not options.print, options.private, options.worktree)
    wishes = wishes._replace(on=options.on)
    if options.print:
        from talos._cli.headless import run_once

        return run_once(options, home, settings, wishes)
    from talos._cli.live import background, chat

    return background(options, home, wishes) if options.bg else chat(options, home, settings, wishes)


def _parse(words: list[str]) -> argparse.Namespace:
    options = parser().parse_intermixed_args(words)
    options.prompt = " ".join(options.prompt)
    if (
        not options.print
        and not options.bg
        and len(words) == 1
        and (hint := suggestion(words[0], list(SUBCOMMANDS), 0.8))
    ):
        raise UsageError(f"There is no command {words[0]}.{hint} To chat about it, give a longer prompt.")
    continues = options.newest or options.resume is not None
    for wrong, problem in (
        (options.bg and options.print, "give -p or --bg, not both"),
        (options.private and options.bg, "a --private session ends with its screen, so it cannot take --bg"),
        (
            options.private and (continues or options.worktree),
            "--private starts a new session and leaves nothing behind",
        ),
        (options.worktree and continues, "--worktree starts a new session; an old one stays in its own folder"),
        (options.worktree and options.on, "--worktree needs git, which the phone does not have"),
        (not options.print and options.output != "text" and not options.bg, "--output needs -p"),
    ):
        if wrong:
            parser().error(problem)
    if options.newest and options.resume is not None:
        parser().error("give --continue or --resume, not both")
    if options.check is not None and not options.check.strip():
        parser().error("--check needs a command")
    if (options.print or options.bg) and not options.prompt.strip() and os.isatty(0):
        parser().error("-p needs a prompt, as an argument or on stdin")
    return options


def _output_form(words: list[str]) -> str:
    flat = [part for word in words for part in (word.split("=", 1) if word.startswith("--output=") else [word])]
    return next((value for flag, value in zip(flat, flat[1:], strict=False) if flag == "--output"), "text")  # noqa: RUF007
