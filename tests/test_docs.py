"""What the manual names is there: pages, headings, flags and settings."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

from talos._cli.completions import SECOND_WORDS
from talos._cli.main import SUBCOMMANDS
from talos._home.settings import Settings
from talos_cloud._core.config import Config

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path: path.read_text() for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
# One process for all of them, since each start would cost more than the rest of this file.
HELPS = """
import contextlib, importlib, sys
for line in sys.argv[1:]:
    sys.argv = [*line.split(), "--help"]
    with contextlib.suppress(SystemExit):
        importlib.import_module(sys.argv[0].replace("-", "_") + "._cli.main").main()
    print(end="\\0")
"""


def prose(page):
    return BLOCK.sub("", PAGES[page])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def calls(page):
    """The words of each call, without what is quoted or handed on to another program."""
    lines = [line.removeprefix("$ ") for _, block in BLOCK.findall(PAGES[page]) for line in block.splitlines()]
    for line in (*lines, *re.findall(r"`([^`]+)`", prose(page))):
        if re.match("talos(-cloud)? ", line):
            yield re.findall(r"[^\s\[\]|\\]+", re.sub(r"""'.*?'|".*?"| (#|--) .*""", "", line))


def command_of(words):
    if words[0] == "talos-cloud":
        return " ".join(words[: 3 if words[1] == "account" else 2])
    if words[1:] and words[1] in SUBCOMMANDS:
        actions = [word for word in SECOND_WORDS.get(words[1], "").split() if word[0] != "-"]
        return " ".join(words[: 3 if words[2:] and words[2] in actions else 2])
    return "talos"


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page.resolve()
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_flag_is_in_its_commands_help(user):
    flags = {}
    for words in (words for page in PAGES for words in calls(page)):
        flags.setdefault(command_of(words), set()).update(word for word in words if re.fullmatch(r"--?\w[\w-]*", word))
    shown = subprocess.check_output([sys.executable, "-c", HELPS, *flags], cwd=user.project, env=user.env, text=True)
    helps = dict(zip(flags, shown.split("\0")[:-1], strict=True))
    assert [command for command, text in helps.items() if "usage" not in text.lower()] == []
    missing = {command: flags[command] - set(re.findall(r"--?\w[\w-]*", text)) for command, text in helps.items()}
    assert {command: absent for command, absent in missing.items() if absent} == {}


def test_every_example_of_settings_loads(tmp_path):
    for page, text in PAGES.items():
        for example in (textwrap.dedent(block) for kind, block in BLOCK.findall(text) if kind == "toml"):
            if page.name.startswith(("server", "deploy")):
                (tmp_path / "cloud.toml").write_text(example)
                assert Config(str(tmp_path)).table
            else:
                assert Settings(page.name, example).warnings == []
