"""What is never allowed in a command."""

import itertools
import os
import posixpath
import re
from collections.abc import Sequence

from talos._gate.places import Places
from talos._gate.shell.elsewhere import is_foreign, joined
from talos._gate.shell.named import is_recursive, operands, paths_named, real, sources_and_target
from talos._gate.shell.options import parse
from talos._gate.shell.programs import DOWNLOADERS, INTERPRETER, SHELLS
from talos._gate.shell.steps import Step
from talos._gate.shell.words import UNKNOWN

_SENDERS = DOWNLOADERS | set("nc ncat netcat socat telnet ssh scp sftp rsync ftp mail sendmail dig nslookup gh".split())
_FORMATS = re.compile(
    r"mkfs(\..+)?|mke2fs|mkswap|wipefs|blkdiscard|newfs(_.+)?|sgdisk|sfdisk|fdisk|parted|cryptsetup|shred|badblocks"
)
_DISK = re.compile(r"/dev/(?!null$|zero$|u?random$|full$|tty$|std(in|out|err)$|fd/|shm(/|$)|tcp/|udp/|pts/).+")
_FIND_NARROWS = re.compile(r"-(i?name|i?path|i?regex|empty|[acm](time|min)|size|newer)")
_WIPES_IN_CODE = re.compile(
    r"""(rmtree|rmSync|rm_rf)\(\s*([\w.]*expanduser\()?["'](/|~/?)["']"""
    r"""|(rmtree|rmSync)\([\w.]*home(dir)?\(\)\s*[,)]|rm -rf (/|~/?)["' ]"""
)
_FORK_BOMB = re.compile(r"(\b\w{1,50}|:)\s*\(\)\s*\{\s*\1\s*\|\s*\1\s*&")
_HARMLESS_TALOS = re.compile(
    r"--version|--help|-h|demo|doctor( .*)?|gate (check|list)( .*)?|config path|models( --json)?"
    r"|(skills|plugins) list( --json)?"
)
_PRINTS_ENVIRONMENT = (["env"], ["printenv"], ["set"], ["export", "-p"], ["export"])


def in_step(step: Step, places: Places, reads_only: bool) -> str | None:
    """`reads_only` says that what it reads is known exactly, and is judged apart."""
    if _overwrites_disk(step):
        return "it would overwrite a disk"
    if why := next(filter(None, map(places.vital, _doomed(step, places))), None):
        return why
    if _commands_talos(step):
        return "Talos may not change its own rules, mode or wallet, or answer its own cards"
    if reads_only:
        return None
    only_read = _only_read(step) if places.lent else []
    if step.program != "cp" and any(places.is_lent(one) and os.path.isfile(one) for one in only_read):
        only_read += paths_named(step, places)  # A skill's script may be given the skill's files.
    for path in paths_named(step, places):
        if why := places.closed(path, reading=path in only_read):
            return f"it names {places.shown(path)}, and {why}"
    for path in _taken_whole(step):
        if why := places.holds_closed(path):
            return f"it takes in all of {places.shown(path)}, and {why}"
    return None


def _only_read(step: Step) -> list[str]:
    """The script that a step runs, or what it copies. A skill's files may be used so, but not changed."""
    if step.program == "cp":
        links = parse(step.words[1:]).has("-l", "--link", "-s", "--symbolic-link")
        sources, target = sources_and_target(step)
        return [] if links or target in sources else sources
    scripts = []
    if step.program in SHELLS or re.fullmatch(r"python[\d.]*|node|bun|ruby|source|\.", step.program):
        scripts = operands(step)[:1]
    elif step.texts[:2] in (["uv", "run"], ["deno", "run"]):
        scripts = operands(step)[1:2]
    return [*scripts, *filter(None, [real(step.texts[0], step.folder) if step.texts else None])]


def in_line(steps: Sequence[Step], command: str, places: Places) -> str | None:
    if any(key in command for key in places.keys()):  # noqa: SIM118
        return "it holds one of Talos's keys"
    if _FORK_BOMB.search(command):
        return "it would start processes without end"
    if not any(map(_sends, steps)):
        return None
    if any(re.search(rf"(\$\{{?|printenv ){re.escape(name)}\b", command) for name in places.key_variables):
        return "it would send one of Talos's keys somewhere"
    for step in steps:
        if _sends(step) or step.feeds:
            if step.texts in _PRINTS_ENVIRONMENT:
                return "it would send the environment, with any keys in it, somewhere"
            if any(map(places.secret, paths_named(step, places))):
                return "it would send a file of secrets somewhere"
    return None


def _sends(step: Step) -> bool:
    return step.program in _SENDERS or any(word.text.startswith(("/dev/tcp/", "/dev/udp/")) for word in step.writes)


def _taken_whole(step: Step) -> list[str]:
    """The folders of which it would read everything."""
    program, parsed = step.program, parse(step.words[1:])
    if program in ("cp", "mv", "rsync", "scp"):
        return sources_and_target(step)[0]
    if program == "tar" and (parsed.has("-x", "--extract") or re.match(r"tar [a-z]*x", " ".join(step.texts[:2]))):
        return []
    searches = program in ("grep", "rg", "ag") and (is_recursive(step) or parsed.has("-u", "--hidden"))
    return operands(step) if searches or program in ("tar", "zip", "7z", "rclone", "ditto", "cpio", "pax") else []


def _overwrites_disk(step: Step) -> bool:
    program, parsed = step.program, parse(step.words[1:])
    targets = [word.text for word in step.writes]
    if program == "diskutil" and re.search("(?i)erase|zerodisk", " ".join(step.texts)):
        return True
    if program == "dd":
        targets += [text.removeprefix("of=") for text in step.texts if text.startswith("of=")]
    elif program == "cp":
        targets += [word.text for word in parsed.operands[-1:]]
    elif program in ("tee", "mv", "truncate") or (_FORMATS.fullmatch(program) and not parsed.has("-l", "--list")):
        targets += [word.text for word in parsed.operands]
    return any(_DISK.fullmatch(posixpath.normpath(posixpath.join(step.folder or "/", text))) for text in targets)


def _doomed(step: Step, places: Places) -> list[str]:
    """What it would destroy, with all that is below."""
    program, texts = step.program, step.texts
    if UNKNOWN in program or (program in ("rm", "chmod", "chown", "chgrp", "trash", "rimraf") and is_recursive(step)):
        return [path for path in operands(step) if not _is_removed_as_link(step, path)]
    if program == "mv":
        return sources_and_target(step)[0]
    if program == "rsync" and any(text.startswith("--del") for text in texts):
        return operands(step)[-1:]
    if program == "find" and {"-delete", "rm", "shred"} & set(texts) and not any(map(_FIND_NARROWS.fullmatch, texts)):
        rest = (text for text in texts[1:] if text not in ("-L", "-H", "-P"))
        starts = list(itertools.takewhile(lambda text: not text.startswith(("-", "(")), rest))
        return [path for text in starts or ["."] if (path := real(text, step.folder))]
    return [places.user] if INTERPRETER.fullmatch(program) and _WIPES_IN_CODE.search(step.code) else []


def _is_removed_as_link(step: Step, path: str) -> bool:
    """`rm -r link` removes the link, and not what it leads to."""
    if step.program != "rm":
        return False
    near = [text for text in step.texts[1:] if not is_foreign(text, step.folder)]
    links = [text for text in near if os.path.islink(joined(step.folder, text))]
    spellings = [text for text in step.texts[1:] if links and real(text, step.folder) == path]
    return bool(spellings) and set(spellings) <= set(links)


def _commands_talos(step: Step) -> bool:
    texts = step.texts
    if INTERPRETER.fullmatch(step.program):
        if re.search(r"\b(import|from) talos\b", step.code):
            return True
        # Only its module or script counts: later words are that script's own.
        for at, text in enumerate(texts[1:], 1):
            if re.fullmatch(r"(-m)?talos(\..*)?|.*/talos", text):
                return not _HARMLESS_TALOS.fullmatch(" ".join(texts[at + 1 :]))
            if not text.startswith("-") and texts[at - 1] not in ("-X", "-W"):
                break
        return False
    only_a_name = step.mentioned and len(texts) == 1
    is_talos = step.program in ("talos", "talos-main")
    return is_talos and not only_a_name and not _HARMLESS_TALOS.fullmatch(" ".join(texts[1:]))
