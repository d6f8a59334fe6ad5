"""mcp.json: reading it and its entries, adding a server and removing one. No server is started."""

import contextlib

from fuzzing import ODD_JSON
from talos._base.errors import UsageError
from talos._extend.mcp.config import configured, remove_server, save_server
from talos._extend.mcp.entry import read_entry
from talos._extend.mcp.names import prefixes
from talos._home.folder import Home

LONGEST = 300  # The lenient parser is slow.
ADDED = {"command": "x"}


def check(data, scratch):
    home, path = Home(str(scratch)), scratch / "mcp.json"
    path.write_bytes(data)
    try:
        before = configured(home)
    except UsageError:
        return
    assert len(set(prefixes(before).values())) == len(before)
    for raw in before.values():
        with contextlib.suppress(UsageError):
            entry = read_entry(raw, str(scratch), {"A": "b"})
            assert entry.transports
            assert entry.command or entry.url
    try:
        save_server(home, "a", ADDED)
    except UsageError:
        assert path.read_bytes() == data, "a refused change was written"
        return
    assert shown(configured(home)) == shown(before | {"a": ADDED})
    with contextlib.suppress(UsageError):
        remove_server(home, "a")
        assert shown(configured(home)) == shown({name: raw for name, raw in before.items() if name != "a"})


def shown(entries):
    return {name: repr(raw) for name, raw in entries.items()}


SEEDS = [
    b'{"mcpServers": {"a": {"command": "x", "args": ["-y", 1], "env": {"K": "${A:-c}"}, "cwd": "~"}}}',
    b'{"servers": {"b": {"type": "sse", "url": "http://127.0.0.1:1/", "headers": {"K": "v"}, "timeout": 5}}}',
    b'{"mcpServers": {"b": {"url": "http://127.0.0.1:1", "oauth": {"scopes": ["s"], "callbackPort": 1}}}}',
    b'{"mcpServers": {"b": {"command": "x \'y z\'", "envFile": "none"}}, "servers": null}',
    b"// Mine\r\n{servers: {/* } */ 'a': {}, b: 1,},}",
    b"{}",
    '{"mcpServers": {}}'.encode("utf-16"),
]
WORDS = [
    *ODD_JSON,
    '"a"',
    '"servers"',
    "'",
    ",",
    "//",
    "/*",
    "*/",
    "\n",
    "\r",
    "\u2028",
    "\ufeff",
    '"~\\u0000"',
    "\\u0061",
]
FOUND = {
    "saving changes the guessed encoding": b'{"mcpServers": {"b": {"url": "http://127.0.0.1:1", '
    b'"oauth": {"sc\xfe\xffopes": ["s"], "callb0": 1}}}}',
    "a comment that ends at a lone CR": b'// Mine\r{"mcpServers": {}}\r\n',
    "a comment that ends at U+2028": '{"b": {// }\u2028}}'.encode(),
    "a byte order mark as white space": '{"servers": {"":\ufeff ""}}'.encode(),
    "half a character as a number": b'{"servers": {"b": {"timeout": "\\ud83d"}}}',
}
