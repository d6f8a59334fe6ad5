"""The files that people write by hand give the same result however they were saved, or a message with the cause."""

import pytest

from talos._base.errors import UsageError
from talos._extend.mcp.config import configured
from talos._extend.mcp.entry import is_disabled, read_entry
from talos._extend.skills.finding import read_skill
from talos._home.folder import Home
from talos._home.saved import read_saved
from talos._home.saving import save_setting
from talos._home.settings import Settings

WORDS = "Say “café” – twice"
FILES = {
    "config.toml": f'# Réglages déjà vus\n[[hooks]]\nevent = "stop"\ncommand = "{WORDS}"\n',
    "mcp.json": f'// Réglages déjà vus\n{{"mcpServers": {{\n"a": {{"command": "x", "args": ["{WORDS}"]}}}}}}\n',
    "AGENTS.md": f"Réglages déjà vus\n{WORDS}\n",
    "SKILL.md": f"---\nname: Réglages déjà vus\ndescription: {WORDS}\n---\nBody\n",
}
READ = {
    "config.toml": lambda folder: Settings.load(Home(str(folder))).values.hooks[0].command,
    "mcp.json": lambda folder: read_entry(configured(Home(str(folder)))["a"], "/p", {}).args[0],
    "AGENTS.md": lambda folder: read_saved(str(folder / "AGENTS.md")).text.split("\n")[1].strip(),
    "SKILL.md": lambda folder: read_skill(str(folder))[0].description,
}


def windows(text):
    return text.replace("\n", "\r\n")


SAME = {
    **{
        name: lambda text, name=name: windows(text).encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")
    },
    "UTF-16 with no mark": lambda text: windows(text).encode("utf-16-le"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "two marks": lambda text: f"\ufeff{text}".encode("utf-8-sig"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "copy's end mark": lambda text: text.encode() + b"\x1a",
    "one letter from another editor": lambda text: text.encode().replace("café".encode(), b"caf\xe9"),
}
NAMED = {
    "PowerShell's >>": (lambda text: text.encode() + windows("# More\n").encode("utf-16-le"), "part UTF-16"),
    "a long >>": (lambda text: text.encode() + windows("# More\n" * 99).encode("utf-16-le"), "part UTF-16"),
    "bash's >>": (lambda text: text.encode("utf-16") + b"# Mine.\n", "part UTF-16"),
    "rich text": (lambda text: b"{\\rtf1 " + text.encode(), "not plain text"),
    "zeros after a crash": (lambda text: (text + "\n" * 9000).encode() + bytes(99), "not plain text"),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("how", SAME)
def test_the_same_result(tmp_path, name, how):
    (tmp_path / name).write_bytes(SAME[how](FILES[name]))
    assert READ[name](tmp_path) == WORDS


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("how", NAMED)
def test_the_cause_is_named(tmp_path, name, how):
    save, words = NAMED[how]
    (tmp_path / name).write_bytes(save(FILES[name]))
    with pytest.raises(UsageError, match=rf"{name}, line \d+: .*{words}"):
        READ[name](tmp_path)


def test_a_name_that_notepad_has_lengthened(tmp_path):
    for name, text in FILES.items():
        (tmp_path / f"{name}.txt").write_text(text, "utf-8")
    assert READ["SKILL.md"](tmp_path) == WORDS
    for name in ("config.toml", "mcp.json"):
        with pytest.raises(UsageError, match=f"Rename it to {name}"):
            READ[name](tmp_path)


def test_a_run_names_the_files_that_it_leaves_out_for_their_names(user):
    user.model("Hello.")
    user.put("CLAUDE.md", "Others.")
    left_out = [user.put("AGENTS.md.txt", "Words."), user.data / "agents.md", user.data / "mcp.json.txt"]
    for path in left_out[1:]:
        path.write_text("{}")
    ran = user.talos("-p", "Hi.")
    assert (ran.status, [f"{path} is not read" in " ".join(ran.err.split()) for path in left_out]) == (0, [True] * 3)


def test_a_locale_of_ascii_changes_nothing(user):
    user.env |= {"LANG": "C", "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    model = user.model("Hello.", top="# café")
    user.put("AGENTS.md", FILES["AGENTS.md"])
    user.put(".agents/skills/a/SKILL.md", FILES["SKILL.md"])
    assert (user.run()["answer"], WORDS in model.shown()) == ("Hello.", True)
    assert user.talos("skills").status == 0


def test_saving_keeps_bare_carriage_returns(tmp_path):
    (path := tmp_path / "config.toml").write_bytes(b'# Mine\rmode = "ask"\r')
    save_setting(Home(str(tmp_path)), ("mode",), "plan")
    assert path.read_bytes() == b'# Mine\rmode = "plan"\r'


def servers(folder, text):
    (folder / "mcp.json").write_text(text, "utf-8")
    return {name: read_entry(raw, "/p", {}) for name, raw in configured(Home(str(folder))).items()}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"mcpServers": {"a":\n{"command": "C:\\Program Files\\a.exe"}}}', "line 2: a backslash there would be lost"),
        ('{"mcpServers": {"a": {"command": "C:\\users"}}}', "each backslash twice"),
        ('{"mcpServers": {"a": {"command": "x", "args": ["C:\\tools\\bin"]}}}', "backslash in its args"),
        ('{"mcpServers": {"a": {"command": "x"}}, "mcpServers": {"b": {"command": "y"}}}', "mcpServers twice"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"},}}', "a twice"),
        ('{"mcpServers": {}, "b": {"command": "y"}}', "b beside its servers"),
        ('{"mcp": {"servers": {"a": {"command": "x"}}}}', "mcp where mcpServers belongs"),
        ('{"mcpServers": {"a": {"command": "x", "Args": ["y"]}}}', "Args where args belongs"),
        ('{"mcpServers": {"a": {"command": "x", "environment": {"A": "b"}}}}', "where env belongs"),
        ('{"mcpServers": {"a": {"command": "x", "disabled": "maybe"}}}', "neither true nor false"),
        ('{"mcpServers": {"a": {"command": "x\\u0000"}}}', "NUL"),
        ('{"mcpServers": {\n“a”: {}}}', "line 2: .*straight quotes"),
        ("```json\n{}\n```\n", "line 1: .*Remove the lines of ```"),
    ],
)
def test_slips_in_mcp_json_are_named(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        servers(tmp_path, text)


def test_what_only_looks_like_a_slip_in_mcp_json(tmp_path):
    entry = '{"//": "a", "//": "b", "command": " C:\\\\tools\\\\x.exe ", "environment": "test", "disabledTools": []}'
    assert servers(tmp_path, f'// In C:\\Users\n{{"mcpServers": {{"a": {entry}}}}}')["a"].command == "C:\\tools\\x.exe"
    assert servers(tmp_path, '{"mcpServers": {"a": {"type": " http ", "url": "http://127.0.0.1"}}}')["a"].type == "http"
    assert [is_disabled({"disabled": value}) for value in ("True", "yes", 1, "no", None)] == [True] * 3 + [False] * 2


def skill(folder, text):
    (folder / "SKILL.md").write_text(text, "utf-8")
    return read_skill(str(folder))[0]


@pytest.mark.parametrize(
    "text",
    [
        "---\u00a0\nname:\u00a0a\ndescription\u00a0: b\n---\u00a0\n",
        "---\nname：a\ndescription：b\n---\n",
        "---\nname: a\n\n  # Why\ndescription: b\n---\n",
    ],
)
def test_front_matter_from_other_keyboards(tmp_path, text):
    header = skill(tmp_path, text)
    assert (header.name, header.description) == ("a", "b")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("```markdown\n---\nname: a\n---\nBody\n```", "Start the file with it"),
        ("# Title\n\n---\nname: a\n---\nBody", "Start the file with it"),
        ("name: a\ndescription: b\n---\nBody", "Start the file with it"),
        ("\\---\n\nname: a\n\n\\---\nBody", "Start the file with it"),
        ("—\nname: a\n—\nBody", "Start the file with it"),
        ('+++\nname = "a"\n+++\nBody', "Start the file with it"),
        ("---\nname: a\n description: b\n---\nBody", "line 3: this is not front matter"),
        ("---\ndisable_model_invocation: true\n---\nBody", "with hyphens"),
        ("---\ndisable-model-invocation: “true”\n---\nBody", "neither true nor false"),
    ],
)
def test_slips_in_a_skill_are_named(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        skill(tmp_path, text)
