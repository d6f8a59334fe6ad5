"""What is never allowed in a command, and what always asks."""

import os
import re
from collections.abc import Iterator, Sequence

from talos._gate.places import Places
from talos._gate.shell import git
from talos._gate.shell.options import parse
from talos._gate.shell.steps import Step
from talos._gate.shell.words import UNKNOWN, Word
from talos._gate.shell.wrappers import SHELLS

INTERPRETER = re.compile(
    r"(python|pypy|perl|ruby|php|lua)[\d.]*|node|deno|bun|[gm]?awk|sed|sqlite3|osascript|pwsh|Rscript"
)
DOWNLOADERS = frozenset("curl wget fetch http https xh aria2c lynx w3m".split())
_SENDERS = DOWNLOADERS | frozenset(
    "nc ncat netcat socat telnet ssh scp sftp rsync ftp mail sendmail dig nslookup gh".split()
)
_AS_ROOT = frozenset("sudo doas su pkexec runuser sudoedit run0".split())
_FORMATS = re.compile(
    r"mkfs(\..+)?|mke2fs|mkswap|wipefs|blkdiscard|newfs(_.+)?|sgdisk|sfdisk|fdisk|parted|cryptsetup|shred|badblocks"
)
_DISK = re.compile(r"/dev/(?!null$|zero$|u?random$|full$|tty$|std(in|out|err)$|fd/|shm(/|$)|tcp/|udp/|pts/).+")
_TAKES_FOLDERS = frozenset("cp tar zip 7z rsync scp mv rclone ditto cpio pax".split())
_NAMES_ONLY = frozenset("ls stat test [ [[ du realpath readlink touch cd".split())
_PRINTS = ("echo", "printf")
_HARMLESS_TALOS = re.compile(
    r"(--version|--help|-h|demo|doctor( .*)?|gate (check|list)( .*)?|config path|models( --json)?)"
)
_PROSE = ("-m", "--message", "--body", "--title", "--exclude", "--exclude-dir", "-name", "-path", "-iname", "--ignore")
_PATH_IN_CODE = re.compile(r"(?:~|\$HOME|\$\{HOME\})?[\w./@+-]*[./][\w./@+-]+")


def real(path: str, folder: str | None) -> str | None:
    if (folder is None and not path.startswith("/")) or "\0" in path or len(path) > 4096:
        return None
    # Seen from here, this would be Talos's own folder and not the command's.
    path = re.sub(r"^/+proc/+(self|thread-self)/+cwd", lambda _: folder or UNKNOWN, path)
    return os.path.realpath(os.path.join(folder or "/", path))


def paths_named(step: Step, places: Places) -> Iterator[str]:
    """Every path that the step's words could mean, for a program about which nothing more is known."""
    texts = [word.text for word in step.reads]
    if step.program not in _PRINTS or step.feeds:
        words = step.texts
        for before, text in zip(["", *words], words, strict=False):
            uses_key = before == "-i" and step.program in ("ssh", "scp", "sftp")
            if (
                not uses_key
                and before not in _PROSE
                and text.partition("=")[0] not in _PROSE
                and not (step.program == "git" and re.fullmatch(r"-[a-z]*m", before))
            ):
                texts += {text, re.sub(r"^(-[A-Za-z]|[^=]*=)?(@|<|file://)?", "", text), text.rpartition(":")[2]}
    if INTERPRETER.fullmatch(step.program):
        code = " ".join([*step.texts[1:], step.stdin or ""])
        texts += [
            re.sub(r"^(\$HOME|\$\{HOME\})", "~", found)
            for found in _PATH_IN_CODE.findall(code)[:500]
            if not re.fullmatch(r"\w+\.env", found)
        ]
        if re.search(r"home\b|HOME|expanduser|homedir", code):
            texts += [f"~/{name}" for name in re.findall(r"""["']/?(\.[\w./-]+)["']""", code)]
    for text in filter(None, texts):
        if path := real(places.user + text[1:] if re.match("~(/|$)", text) else text, step.folder):
            yield path


def never(step: Step, places: Places, reads_only: bool) -> str | None:
    """`reads_only` says that what it reads is known exactly, and is judged apart."""
    if reason := _wipes(step, places) or _commands_talos(step):
        return reason
    for path in () if reads_only else paths_named(step, places):
        if why := places.closed(path):
            return f"it names {places.shown(path)}, and {why}"
    if step.program in _TAKES_FOLDERS or (
        step.program in ("grep", "rg", "ag") and parse(step.words).has("-r", "-R", "-u", "--hidden", "--recursive")
    ):
        sources = _operands(step)[: -1 if step.program in ("cp", "mv", "rsync", "scp") else None]
        for path in sources if not reads_only else ():
            if why := places.holds_closed(path):
                return f"it takes in all of {places.shown(path)}, and {why}"
    return None


def _operands(step: Step) -> list[str]:
    """`dir/*` counts as the folder itself."""
    words = parse(step.words[1:]).operands
    texts = [
        re.sub(r"(^|/)\.?\*+/?$", r"\1.", word.pattern) if re.search(r"(^|/)\.?\*+/?$", word.pattern) else word.text
        for word in words
    ]
    return [path for text in dict.fromkeys(texts) if text and (path := real(text, step.folder))]


def _wipes(step: Step, places: Places) -> str | None:
    program, parsed = step.program, parse(step.words[1:])
    targets = [word.text for word in step.writes] + [
        text[3:] for text in step.texts if program == "dd" and text.startswith("of=")
    ]
    if (_FORMATS.fullmatch(program) and not parsed.has("-l", "--list")) or program in ("tee", "cp", "mv", "truncate"):
        targets += [word.text for word in parsed.operands[-1 if program == "cp" else 0 :]]
    if any(_DISK.fullmatch(os.path.normpath(os.path.join(step.folder or "/", text))) for text in targets) or (
        program == "diskutil" and re.search("(?i)erase|zerodisk", " ".join(step.texts))
    ):
        return "it would overwrite a disk"
    doomed: list[str] = []
    if (
        program in ("rm", "chmod", "chown", "chgrp", "trash", "rimraf") and parsed.has("-r", "-R", "--recursive")
    ) or UNKNOWN in program:
        doomed = [path for path in _operands(step) if not _is_link_operand(step, path)]
    elif program == "mv":
        doomed = _operands(step)[:-1]
    elif program == "rsync" and any(text.startswith("--del") for text in step.texts):
        doomed = _operands(step)[-1:]
    elif (
        program == "find"
        and not {"-delete", "rm", "shred"}.isdisjoint(step.texts)
        and not any(
            re.fullmatch(r"-(i?name|i?path|i?regex|empty|[acm](time|min)|size|newer)", text) for text in step.texts
        )
    ):
        starts = [text for text in step.texts[1:] if text not in ("-L", "-H", "-P")]
        starts = starts[: next((index for index, text in enumerate(starts) if text.startswith(("-", "("))), None)]
        doomed = [path for text in starts or ["."] if (path := real(text, step.folder))]
    elif INTERPRETER.fullmatch(program) and re.search(
        r"rmtree|rmSync|rm_rf|rm -rf", code := " ".join([*step.texts, step.stdin or ""])
    ):
        whole = re.search(
            r"""(rmtree|rmSync|rm_rf)\(\s*([\w.]*expanduser\()?["'](/|~/?)["']|(rmtree|rmSync)\([\w.]*home(dir)?\(\)\s*[,)]|rm -rf (/|~/?)["' ]""",
            code,
        )
        doomed = [places.user] if whole else []
    return next((why for path in doomed if (why := places.vital(path))), None)


def _is_link_operand(step: Step, path: str) -> bool:
    """`rm -r link` removes the link, and not what it leads to."""
    named = [
        os.path.join(step.folder or "/", word.text) for word in step.words[1:] if real(word.text, step.folder) == path
    ]
    return step.program == "rm" and bool(named) and all(map(os.path.islink, named))


def _commands_talos(step: Step) -> str | None:
    texts = step.texts
    if INTERPRETER.fullmatch(step.program):
        if re.search(r"\b(import|from) talos\b(?!_)", " ".join([*texts, step.stdin or ""])):
            return "Talos may not change its own rules, mode or wallet, or answer its own cards"
        texts = texts[
            next(
                (at for at, text in enumerate(texts) if re.fullmatch(r"(-m)?talos(\..*)?|.*/talos", text)), len(texts)
            ) :
        ]
    elif step.program != "talos" or (step.mentioned and len(texts) == 1):
        return None
    if texts and not _HARMLESS_TALOS.fullmatch(" ".join(texts[1:])):
        return "Talos may not change its own rules, mode or wallet, or answer its own cards"
    return None


def sends_keys(steps: Sequence[Step], command: str, places: Places, key_variables: Sequence[str]) -> str | None:
    senders = [
        step
        for step in steps
        if step.program in _SENDERS or any(word.text.startswith(("/dev/tcp/", "/dev/udp/")) for word in step.writes)
    ]
    if not senders:
        return None
    if any(re.search(rf"\$\{{?{re.escape(name)}\b|printenv {re.escape(name)}\b", command) for name in key_variables):
        return "it would send one of Talos's keys somewhere"
    for step in steps:
        if step in senders or step.feeds:
            if step.texts in (["env"], ["printenv"], ["set"], ["export", "-p"], ["export"]):
                return "it would send the environment, with any keys in it, somewhere"
            if any(map(places.secret, paths_named(step, places))):
                return "it would send a file of secrets somewhere"
    return None


def always_asks(step: Step, places: Places, reads_only: bool) -> str | None:
    program, texts = step.program, step.texts
    if program in _AS_ROOT:
        return "it runs as another user"
    if program == "git" and (reason := git.why_ask(git.call_of(step))):
        return reason
    if (
        (program == "crontab" and texts[1:] != ["-l"])
        or program in ("at", "batch")
        or (
            program in ("systemctl", "launchctl")
            and not {"enable", "load", "bootstrap", "edit", "link"}.isdisjoint(texts)
        )
    ):
        return None if step.mentioned and len(program) < 6 else "it sets something up to run later"
    if reads_only:
        return None
    for path in paths_named(step, places):
        if places.secret(path) and program not in _NAMES_ONLY and not os.path.isdir(path):
            return f"{places.shown(path)} may hold secrets"
        if places.runs_later(path) and program not in ("source", "."):
            return f"{places.shown(path)} decides what git or a shell runs later"
    if program == "rm" and places.root in _operands(step) and parse(step.words).has("-r", "-R", "--recursive"):
        return "it deletes the whole project"
    return None


def runs_download(steps: Sequence[Step]) -> bool:
    def runs_code(step: Step) -> bool:
        if step.program in SHELLS or step.program in ("eval", "source", ".") or UNKNOWN in step.program:
            return not any(text.endswith("/activate") for text in step.texts)
        operands = parse(step.words[1:]).operands
        fed = step.piped and (not operands or operands[0] == Word("-")) and step.program not in ("awk", "sed")
        return bool(INTERPRETER.fullmatch(step.program)) and (fed or any(word.text == UNKNOWN for word in operands[:1]))

    return any(step.program in DOWNLOADERS for step in steps) and any(map(runs_code, steps))
