"""`talos mcp`."""

import re
import sys

from talos._base import android
from talos._base.words import shorten
from talos._cli.arguments import Parser, positive, require_a_person
from talos._cli.printing import say
from talos._extend.mcp import adding, config
from talos._home.folder import Home
from talos._home.saved import parse_json
from talos._protocol.messages import Json

_USAGE = """talos mcp add [-e KEY=VALUE] NAME -- COMMAND [ARGUMENT ...]
       talos mcp add [-t http|sse] [-H 'NAME: VALUE'] NAME URL
       talos mcp add-json NAME JSON
       talos mcp list [--json]
       talos mcp remove NAME
       talos mcp login [--no-browser] NAME
       talos mcp logout NAME"""


def main(words: list[str]) -> int:
    parser = Parser("talos mcp", "Set up MCP servers. They are kept in mcp.json in the data folder.", _USAGE)
    parser.add_argument("action", choices=("add", "add-json", "list", "remove", "login", "logout"))
    action, rest = parser.parse_args(words[:1] or ["list"]).action, words[1:]
    parser = Parser(f"talos mcp {action}", "See docs/mcp.md.", _USAGE)
    if action == "list":
        parser.add_argument("--json", action="store_true", help="print one object for each server")
        as_json = parser.parse_args(rest).json
        from talos._cli.mcp_connecting import show_list

        return show_list(Home(), as_json)
    parser.add_argument("name", metavar="NAME")
    if action in ("login", "logout"):
        parser.add_argument("--no-browser", action="store_true", help="only print the address")
        options = parser.parse_args(rest)
        require_a_person()
        from talos._cli.mcp_connecting import login, logout

        return (
            login(Home(), options.name, not options.no_browser) if action == "login" else logout(Home(), options.name)
        )
    parser.add_argument("-s", "--scope", choices=("user",), help="servers are always the user's, never a project's")
    if action == "remove":
        name = parser.parse_args(rest).name
        require_a_person()
        from talos._cli.mcp_connecting import remove

        return remove(Home(), name)
    if action == "add":
        return _add(Home(), *_described(parser, rest))
    parser.add_argument("entry", metavar="JSON")
    options = parser.parse_args(rest)
    return _add(Home(), options.name, parse_json(options.entry, "The entry"))


def _described(parser: Parser, words: list[str]) -> tuple[str, Json]:
    parser.add_argument("target", nargs="*", metavar="COMMAND or URL")
    parser.add_argument("-t", "--transport", choices=("stdio", "http", "sse"))
    parser.add_argument("-e", "--env", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    parser.add_argument("--client-id", help="of an OAuth client that you have registered")
    parser.add_argument("--callback-port", type=positive, help="the port in that client's redirect address")
    cut = words.index("--") if "--" in words else len(words)
    own: list[str] = []
    for word in words[:cut]:  # One -e may be followed by several assignments.
        own += ["-e"] * bool(own[-2:-1] in (["-e"], ["--env"]) and re.match(r"\w+=", word)) + [word]
    options, unknown = parser.parse_known_intermixed_args(own)
    if unknown:
        parser.error(f"{shorten(unknown[0])} is not an option. Put -- before the server's command")
    if not (target := [*options.target, *words[cut + 1 :]]):
        parser.error("give the server's command after --, or its address")
    if options.transport == "stdio" or not (options.transport or adding.is_address(target[0])):
        if options.header or options.client_id or options.callback_port:
            parser.error("headers and OAuth are for a server with an address")
        entry = adding.program_entry(target, options.env)
    else:
        if options.env or target[1:]:
            parser.error("a server with an address takes no variables or arguments")
        oauth = {"clientId": options.client_id, "callbackPort": options.callback_port}
        entry = {"type": options.transport, "url": target[0], "headers": adding.pairs(options.header, ":")}
        entry["oauth"] = {key: value for key, value in oauth.items() if value}
    return options.name, {key: value for key, value in entry.items() if value}


def _add(home: Home, name: str, entry: Json) -> int:
    require_a_person()
    android.require("MCP", "mcp")
    if needs := adding.add(home, name, entry):
        say(needs)
    say(f"Added {name} to {home.file(config.FILE)}. `talos mcp list` tries it.", sys.stdout)
    return 0
