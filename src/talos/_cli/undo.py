import asyncio
import contextlib
import sys

from talos._agent.report import undo_command
from talos._cli.arguments import Parser
from talos._cli.printing import say
from talos._home.folder import Home
from talos._session.records import Records
from talos._session.undo import undo
from talos._session.wishes import find_session


def main(words: list[str]) -> int:
    parser = Parser("talos undo", "Revert what a session's last run changed. Run it again to take that back.")
    parser.add_argument("id", nargs="?", metavar="ID", help="the session; by default this folder's newest")
    name = parser.parse_args(words).id
    home = Home()
    records = Records(home, "", find_session(home, name))
    with contextlib.closing(records.journal), records.files() as files:
        asyncio.run(records.recover(files))
        undone = undo(records, files, f"`{undo_command(records.id, records.on)}` again")
    say(undone.words, sys.stdout)
    return 0 if undone.complete else 1
