"""The paths that a step's words could mean, for a program about which little is known."""

import os
import re
from collections.abc import Iterator

from talos._gate.places import Places
from talos._gate.shell import limits
from talos._gate.shell.elsewhere import is_absolute, is_foreign, realpath, without_urls
from talos._gate.shell.options import parse
from talos._gate.shell.programs import INTERPRETER
from talos._gate.shell.steps import Step
from talos._gate.shell.words import UNKNOWN

_PROSE = ("-m", "--message", "--body", "--title", "--exclude", "--exclude-dir", "-name", "-path", "-iname", "--ignore")
_BEFORE_A_PATH = re.compile(r"^(-[A-Za-z]|[^=]*=)?(@|<|file://)?")
_ADDRESS = re.compile(r"(?!file:)\w+://")
_TOKEN_IN_CODE = re.compile(r"(?:~|\$HOME|\$\{HOME\})?[\w./@+-]+")
_EVERYTHING_IN = re.compile(r"(^|/)\.?\*+/?$")


def real(path: str, folder: str | None) -> str | None:
    limits.check()
    if (folder is None and not is_absolute(path)) or "\0" in path or len(path) > 4096:
        return None
    # Seen from here, this would be Talos's own folder and not the command's.
    path = re.sub(r"^/+proc/+(self|thread-self)/+cwd", lambda _: folder or UNKNOWN, path)
    return realpath(path, folder)


def paths_named(step: Step, places: Places) -> Iterator[str]:
    texts = [word.text for word in step.reads]
    if step.program not in ("echo", "printf") or step.feeds:
        texts += _in_words(step)
    if INTERPRETER.fullmatch(step.program):
        texts += _in_code(without_urls(step.code))
    for text in dict.fromkeys(filter(None, texts)):
        if path := real(places.user + text[1:] if re.match("~(/|$)", text) else text, step.folder):
            yield path
    if step.program in ("cp", "mv", "ln", "install", "rsync"):  # Into a folder, each keeps its name.
        sources, target = sources_and_target(step)
        if target and not is_foreign(target, step.folder) and os.path.isdir(target):
            yield from (os.path.join(target, os.path.basename(source)) for source in sources)


def _in_words(step: Step) -> Iterator[str]:
    for before, text in zip(["", *step.texts], step.texts, strict=False):
        logs_in_with = before == "-i" and step.program in ("ssh", "scp", "sftp")
        is_message = step.program == "git" and re.fullmatch(r"-[a-z]*m", before)
        is_prose = is_message or before in _PROSE or text.partition("=")[0] in _PROSE
        if not (logs_in_with or is_prose or _ADDRESS.match(text)):
            bare = without_urls(text)
            yield from (bare, _BEFORE_A_PATH.sub("", bare), bare.rpartition(":")[2])
        if before == "-C" and step.program == "tar":
            yield from (os.path.join(text, other) for other in step.texts[1:] if other != text)


def _in_code(code: str) -> Iterator[str]:
    tokens = [token for token in dict.fromkeys(_TOKEN_IN_CODE.findall(code)) if "." in token or "/" in token]
    for token in tokens[:2000]:
        if not re.fullmatch(r"[\w.]*\w\.env(\.\w+)?", token):  # Such as `process.env.HOME`.
            yield re.sub(r"^(\$HOME|\$\{HOME\})", "~", token)
    if re.search(r"home\b|HOME|expanduser|homedir", code):
        yield from (f"~/{name}" for name in re.findall(r"""["']/?(\.[\w./-]+)["']""", code))


def operands(step: Step, with_value: tuple[str, ...] = ()) -> list[str]:
    """`dir/*` counts as the folder itself."""
    texts = [
        _EVERYTHING_IN.sub(r"\1.", word.pattern) if _EVERYTHING_IN.search(word.pattern) else word.text
        for word in parse(step.words[1:], with_value).operands
    ]
    return [path for text in dict.fromkeys(texts) if text and (path := real(text, step.folder))]


def sources_and_target(step: Step) -> tuple[list[str], str | None]:
    """For `cp` and its like."""
    into = () if step.program in ("rsync", "scp") else ("-t", "--target-directory")
    paths = operands(step, into)
    if given := parse(step.words[1:], into).values(*into):
        return paths, real(given[-1], step.folder)
    return paths[:-1], paths[-1] if paths else None


def is_recursive(step: Step) -> bool:
    return parse(step.words[1:]).has("-r", "-R", "--recursive")
