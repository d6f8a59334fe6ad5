"""config.toml: reading it, and changing one key."""

import contextlib

from talos._base.errors import UsageError
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.saving import save_setting
from talos._home.settings import Settings

LONGEST = 1500
CHANGES = [
    (("model",), "a/b"),
    (("tools", "token_budget"), 7),
    (("gateways", "a", "kind"), "openai"),
    (("tools",), None),
]


def check(data, scratch):
    home, path = Home(str(scratch)), scratch / "config.toml"
    path.write_bytes(data)
    before = loaded(home)
    for name in before.values.gateways if before else ():
        with contextlib.suppress(UsageError):
            Gateways(home, before).named(name)
    key, value = CHANGES[len(data) % len(CHANGES)]
    try:
        save_setting(home, key, value)
    except UsageError:
        assert path.read_bytes() == data, "a refused change was written"
        return
    after = leaves(Settings.load(home).table)
    assert after.get(key) == (value and repr(value)), "the change was not made"
    if before:
        assert others(after, key) == others(leaves(before.table), key), "another key changed"


def loaded(home):
    try:
        return Settings.load(home)
    except UsageError as error:
        message = str(error)
    assert message.startswith(home.settings), "the file is not named"
    return None


def leaves(value, key=()):
    if not isinstance(value, dict):
        return {key: repr(value)}
    return {path: leaf for name, item in value.items() for path, leaf in leaves(item, (*key, name)).items()}


def others(found, key):
    return {path: leaf for path, leaf in found.items() if path[: len(key)] != key}


SEEDS = [
    b'model = "a/m" # why\nreview = true\n\n[tools]\ndisabled = ["delete"]\n# Next\n[sandbox]\nkind = "off"\n',
    b'[gateways.a]\r\nbase_url = "http://127.0.0.1:1/v1"\r\nprice = { input = 1.5, output = 2 }\r\n',
    b"gateways.a.context_window = 4_000\ntools = { token_budget = 1 }\n[gateways.'b c']\nkind = 'ollama'\n",
    b'[[hooks]]\nevent = "stop"\ncommand = """\nx\n"""\nmatch = "a{1}|b"\ntimeout = 5\n',
    b'[gateways.a.price]\ninput = 1\noutput = 1\n[tools]\n[gateways.b]\n[formatters.x]\ncommand = ["x"]\n',
    b'\xef\xbb\xbfcolour = 2026-01-02\n[media.image]\nmodel = "a/b"\n[chat.slack]\nfolder = "caf\xc3\xa9"',
    b"# caf\xe9\rmode = \x93ask\x94\r",
    'mode = "ask"\r\n'.encode("utf-16"),
]
WORDS = [
    *"""true 0 -1 nan inf 1e999 0x7f 01:02:03 "" "x" """.split(),
    *"""'(' "[[a]" "http://[" [] {} [1] [{}] [[]] {a=1} a.b "\\u0000" """.split(),
    *"model tools gateways hooks a [tools] [[tools]] [gateways] [gateways.a] = # ''' \"\"\"".split(),
    *("\n", "\r", "\x1a", "9" * 30, '"a{' + "9" * 30 + '}"', "[" * 300 + "]" * 300, "a." * 600 + "a"),
]
FOUND = {
    "a table inside an inline one": b"gateways = {}\n",
    "a table given twice, apart": b'[gateways.a.price]\n[tools]\n[gateways.b]\n[gateways.a.price]\nx = "x"\n',
    "a hook that matches too many times": b'[[hooks]]\nevent = "stop"\ncommand = "x"\nmatch = "a{9999999990}"\n',
    "saving changes the guessed encoding": b'[[hooks]]\nevent = "stop"\ncommand = """\nx\n"""\nmaa = "a{1}|b'
    + b"\xe3" * 83
    + b'"\n0x7f = 0\n',
}
