"""`talos demo`: the real loop, gate and tools, with a scripted model and a throwaway project and data folder."""

import asyncio
import json
import os
import shlex
import sys
import tempfile

from talos._agent.report import Report, render
from talos._base.children import NEEDED_VARIABLES
from talos._cli.arguments import Parser
from talos._cli.printing import say
from talos._cli.progress import Progress
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._machine.machine import Machine
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.messages import Call, Reply, Usage
from talos._protocol.model import Request
from talos._session.records import Records
from talos._session.session import Session, Setup

_PROMPT = "One test is red. Make it pass and show that it does."
_PROJECT = {
    "pages.py": '''\
def page_count(items, per_page):
    """How many pages it takes to show all the items."""
    return items // per_page
''',
    "test_pages.py": """\
import unittest

from pages import page_count


class PageCount(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(page_count(20, 10), 2)

    def test_last_page_partly_filled(self):
        self.assertEqual(page_count(21, 10), 3)
""",
}
_PLAN = ("Find the red test", "Fix its cause", "Run the tests again")


def _call(name: str, **arguments: object) -> Call:
    return Call("", name, json.dumps(arguments))


def _script() -> list[Reply]:
    tests = _call("shell", command="python -m unittest")
    fix = _call(
        "edit", path="pages.py", old_string="items // per_page", new_string="(items + per_page - 1) // per_page"
    )
    plan, plan_done = (_call("todo", items=[{"text": step, "done": done} for step in _PLAN]) for done in (False, True))
    return [
        Reply("", (plan, tests)),
        Reply("", (_call("read", path="test_pages.py"), _call("read", path="pages.py"))),
        Reply("The division rounds down, so a partly filled last page is lost.", (fix, tests)),
        Reply("", (plan_done,)),
        Reply("page_count rounded down and lost the last page. It now rounds up, and both tests pass."),
    ]


class _ScriptedModel:
    name, window, priced = "demo/scripted", 100_000, True

    def __init__(self) -> None:
        self._replies = _script()

    async def ready(self) -> None:
        pass

    async def reply(self, request: Request, log: e.Log) -> e.Replied:
        await asyncio.sleep(0.6 if sys.stdout.isatty() else 0)  # Time for a person to read along.
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        return e.Replied(self.name, reply, Usage(), 0.0, "local")

    def close(self) -> None:
        pass


def _show(line: str) -> None:
    say(line, sys.stdout)


def main(words: list[str]) -> int:
    Parser("talos demo", "Show a whole run on a sample project in a temporary folder. It needs no key.").parse_args(
        words
    )
    _show("The model in this demo is scripted. The loop, the gate, the tools and the report are real.")
    _show(f"\n> {_PROMPT}\n")
    with tempfile.TemporaryDirectory(prefix="talos-demo-") as folder:
        report = asyncio.run(_run(os.path.realpath(folder)))
    _show(f"\n{report.error or report.answer}\n\n" + render(report).rpartition("\n")[0])
    _show("\nThe sample project has been removed. To use a real model, run `talos setup`.")
    return 0 if report.verified == "passed" else 1


async def _run(folder: str) -> Report:
    project, programs = os.path.join(folder, "project"), os.path.join(folder, "bin")
    # The empty .git keeps a repository around the temporary folder from being taken for the project.
    for path in (os.path.join(project, ".git"), programs):
        os.makedirs(path)
    launcher = {os.path.join(programs, "python"): f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'}
    for path, text in ({os.path.join(project, name): text for name, text in _PROJECT.items()} | launcher).items():
        with open(path, "w", encoding="utf-8", newline="\n") as file:
            file.write(text)
    os.chmod(os.path.join(programs, "python"), 0o755)
    environment = NEEDED_VARIABLES | {
        "PATH": programs + os.pathsep + os.environ.get("PATH", os.defpath),
        "HOME": folder,
    }
    home = Home(os.path.join(folder, "data"))
    gateways = Gateways(home, Settings.load(home))
    setup = Setup(gateways, _ScriptedModel(), "ask", "default", True, environment, Machine(environment))
    session = Session(Records(home, project), setup)
    answers = []

    def answer_cards(event: e.Event | e.Delta) -> None:
        if isinstance(event, e.CardRaised):
            _show(f"? The gate asks, because {event.reason}. The demo answers for you: allow once.")
            answers.append(asyncio.create_task(session.send(c.Answer(event.card, "once"))))

    try:
        session.journal.watch(Progress(_show))
        session.journal.watch(answer_cards)
        await session.start()
        await session.send(c.Prompt(_PROMPT, keep_jobs=False))
        return await session.finished()
    finally:
        await session.close()
