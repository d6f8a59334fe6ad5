"""`talos sessions`."""

import argparse
import os
import sys

import msgspec

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError, describe
from talos._base.files import open_descriptor
from talos._base.words import count, shorten, some
from talos._cli.arguments import Parser, positive
from talos._cli.printing import emit, say
from talos._home.folder import Home
from talos._protocol.events import Event
from talos._store import listing, sessions

_USAGE = """talos sessions [list] [--json] [--all] [--limit N]
       talos sessions search TEXT [--json] [--limit N]
       talos sessions show ID [--json]
       talos sessions rename ID TITLE
       talos sessions export ID [--format md|json] [-o FILE]
       talos sessions delete ID... [--yes]"""
_ID = "a session's id, or the start of it"


def main(words: list[str]) -> int:
    actions = {"list": _list, "search": _search, "show": _show, "rename": _rename, "export": _export, "delete": _delete}
    name, rest = (words[0], words[1:]) if words and not words[0].startswith("-") else ("list", words)
    if name not in actions:
        raise UsageError(f"`talos sessions` has no action {shorten(name)!r}. Use one of: {', '.join(actions)}.")
    return actions[name](rest)


def _list(words: list[str]) -> int:
    parser = Parser("talos sessions", "List, search, show, rename, export or delete sessions.", _USAGE)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--all", action="store_true", help="list every session")
    parser.add_argument("--limit", type=positive, default=50, metavar="N", help="list the newest N (50)")
    arguments = parser.parse_args(words)
    return _print_rows(Home(), None, None if arguments.all else arguments.limit, arguments.json)


def _search(words: list[str]) -> int:
    parser = Parser(
        "talos sessions search",
        "Find the sessions that hold this text, in any case.",
        "talos sessions search TEXT [--json] [--limit N]",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--limit", type=positive, metavar="N", help="list only the newest N")
    arguments, text = _with_text(parser, words)
    from talos._store.index import search

    home = Home()
    return _print_rows(home, search(home, text), arguments.limit, arguments.json)


def _with_text(parser: Parser, words: list[str]) -> tuple[argparse.Namespace, str]:
    """Takes every word that is not one of the options for text, so that `search -rf` looks for that."""
    cut = words.index("--") if "--" in words else len(words)
    arguments, rest = parser.parse_known_args(words[:cut])
    return arguments, " ".join([*rest, *words[cut + 1 :]])


def _print_rows(home: Home, matches: list[str] | None, limit: int | None, as_json: bool) -> int:
    ids = listing.newest_first(home) if matches is None else matches
    rows = listing.rows_of(home, ids, limit)
    if as_json:
        _print(jsonl.line(rows))
    elif rows:
        say(listing.grouped(rows), sys.stdout)
        if len(rows) == limit and len(ids) > len(rows):
            hint = "Add --all to list them." if matches is None else "Raise --limit to list them."
            say(f"\n{count(len(ids) - len(rows), 'more session')}. {hint}")
    else:
        say("No sessions yet. Start one with `talos`." if matches is None else "No session holds that text.")
    return 0


def _show(words: list[str]) -> int:
    parser = Parser("talos sessions show", "Show a session's state and conversation.")
    parser.add_argument("id", metavar="ID", help=_ID)
    parser.add_argument("--json", action="store_true", help="print JSON, with every event")
    arguments, home = parser.parse_args(words), Home()
    row, events = _read(home, arguments.id)
    if arguments.json:
        _print(_json(row, events))
    else:
        from talos._session.export import markdown

        say(f"{markdown(events)}\nState: {row.state}. Go on with `talos --resume {row.id}`.", sys.stdout)
    return 0


def _export(words: list[str]) -> int:
    parser = Parser("talos sessions export", "Write a session out as a transcript or as JSON.")
    parser.add_argument("id", metavar="ID", help=_ID)
    parser.add_argument("--format", choices=("md", "json"), help="by default md, or json for a FILE named so")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this file instead of stdout")
    arguments, home = parser.parse_args(words), Home()
    from talos._session.export import markdown

    row, events = _read(home, arguments.id)
    path = arguments.output
    as_json = arguments.format == "json" or (not arguments.format and path and path.endswith(".json"))
    data = _json(row, events) if as_json else markdown(events).encode()
    if path in (None, "-"):
        _print(data)
        return 0
    if os.path.dirname(os.path.realpath(path)) == home.file("sessions"):
        raise UsageError(f"{path} is among Talos's own session files. Export to another folder.")
    try:
        with open(open_descriptor(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as file:
            file.write(data)
    except OSError as error:
        raise TalosError(f"Cannot write the export ({describe(error)}). Give -o another file.") from None
    say(f"Exported {row.id} to {path}.")
    return 0


def _read(home: Home, name: str) -> tuple[listing.Row, list[Event]]:
    from talos._store.contents import Contents

    row = listing.row(home, sessions.named(home, name))
    with open(path := sessions.path_of(home, row.id), "rb") as file:
        contents = Contents(file.read(), path)
    if contents.damaged:
        say(f"{path} is damaged at line {some([str(number) for number in contents.damaged])}. That is left out.")
    return row, contents.events


def _json(row: listing.Row, events: list[Event]) -> bytes:
    return jsonl.line({**msgspec.structs.asdict(row), "events": events})


def _print(data: bytes) -> None:
    """Exact for a program, harmless for a terminal."""
    if sys.stdout.isatty():
        say(data.decode().removesuffix("\n"), sys.stdout)
    else:
        emit(data)


def _rename(words: list[str]) -> int:
    parser = Parser("talos sessions rename", "Give a session a title.", "talos sessions rename ID TITLE")
    parser.add_argument("id", metavar="ID", help=_ID)
    arguments, home = parser.parse_args(words[:1]), Home()
    session = sessions.named(home, arguments.id)
    title = " ".join(words[2:] if words[1:2] == ["--"] else words[1:]).strip()
    if not title:
        raise UsageError(f'The title is missing. Give one, as in: talos sessions rename {session} "Parser fix"')
    from talos._session.renaming import rename

    say(f"Renamed {session} to: {rename(home, session, title)}", sys.stdout)
    return 0


def _delete(words: list[str]) -> int:
    parser = Parser("talos sessions delete", "Delete sessions for good, with their output and checkpoints.")
    parser.add_argument("ids", nargs="+", metavar="ID", help=_ID)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    arguments, home = parser.parse_args(words), Home()
    ids = list(dict.fromkeys(sessions.named(home, name) for name in arguments.ids))
    if not arguments.yes and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        say(listing.grouped(listing.rows_of(home, ids)))
        print(f"Delete {count(len(ids), 'session')} for good? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            say("Nothing was deleted.")
            return 1
    from talos._store.deleting import delete

    delete(home, *ids)
    say(f"Deleted {some(ids)}.", sys.stdout)
    return 0
