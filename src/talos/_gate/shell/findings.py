"""Everything that the gate needs to know about one command line."""

import functools
import os
import re
import sys
from dataclasses import dataclass, field

from talos._base.errors import Disconnected
from talos._base.paths import inside, which
from talos._gate.places import Places
from talos._gate.shell import always, floor, git, limits, reading
from talos._gate.shell.elsewhere import ON_PHONE, is_foreign
from talos._gate.shell.look import Look
from talos._gate.shell.named import real
from talos._gate.shell.programs import DOWNLOADERS, SHELLS
from talos._gate.shell.repository import Repository
from talos._gate.shell.steps import Step
from talos._gate.shell.walk import Walk
from talos._gate.shell.words import UNKNOWN, Word, is_secret_variable
from talos._gate.shell.wrappers import fed_by_echo, git_runs, unwrapped
from talos._protocol.effects import Read, Write

MAX_ENTRIES = 200_000
_STREAMS = re.compile(r"/dev/(null|std(in|out|err)|fd/[012])")
# Variables that change how much a program says, and not what it runs.
_HARMLESS_VARIABLE = re.compile(
    r"LANG|LC_\w+|TZ|CI|DEBUG|VERBOSE|NO_COLOR|FORCE_COLOR|COLUMNS|NODE_ENV|RAILS_ENV|RUST_(LOG|BACKTRACE)|CGO_ENABLED"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8)|GO(OS|ARCH)|CARGO_TERM_COLOR"
)
_BUILT_IN = frozenset("cd echo printf test [ [[ true false : pwd type command set exit".split())


@dataclass
class Findings:
    steps: list[Step] = field(default_factory=list)
    never: list[str] = field(default_factory=list)
    always_asks: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # Why it cannot be understood.
    files: list[Read | Write] = field(default_factory=list)
    acting: list[Step] = field(default_factory=list)  # The steps that do more than read.
    beyond_rules: list[str] = field(default_factory=list)  # Why no rule for a program can cover it.
    unfinished: bool = False  # The floor has not seen all of it.

    @property
    def reads_only(self) -> bool:
        writes = any(isinstance(one, Write) for one in self.files)
        return not (self.acting or self.doubts or self.beyond_rules or writes or self.always_asks)

    @property
    def downloads(self) -> bool:
        return any(step.program in DOWNLOADERS or step.program == "gh" for step in self.steps)


def examine(command: str, cwd: str, places: Places) -> Findings:
    found = Findings()
    limits.start()
    place = ON_PHONE.set(places.on_phone and functools.cache(places.on_phone))
    try:
        _examine_line(command, cwd, places, found)
    except (limits.TooMuchError, RecursionError):
        found.unfinished = True
        found.doubts.insert(0, "it is too long or too deeply nested")
    except Disconnected:
        raise
    except Exception as error:  # Whatever went wrong, the answer is a card.
        found.unfinished = True
        found.doubts.insert(0, f"it could not be examined ({type(error).__name__})")
    finally:
        ON_PHONE.reset(place)
    return found


def _examine_line(command: str, cwd: str, places: Places, found: Findings) -> None:
    variables = {name: Word(value, not is_secret_variable(name, value)) for name, value in places.environment.items()}
    # Commands do not get these, but a command that names one means its value.
    variables.setdefault("TALOS_HOME", Word(places.data, False))
    walk = Walk(command, cwd, variables)
    found.doubts = walk.doubts
    steps = walk.steps + (_loose_steps(command, cwd, variables) if walk.doubts else [])
    steps += fed_by_echo(steps)
    found.steps = [one for step in steps for one in unwrapped(step, walk.variables, found.doubts)]
    for step in found.steps:
        _examine(step, places, found)
    if reason := floor.in_line(found.steps, command, places):
        found.never.append(reason)
    if always.runs_download(found.steps):
        found.always_asks.append("it runs what it downloads")
    if any(name in places.environment and not variables[name].exact for name in re.findall(r"\$\{?(\w+)", command)):
        found.beyond_rules.append("it uses a variable that may hold a secret")


def _loose_steps(command: str, cwd: str, variables: dict[str, Word]) -> list[Step]:
    """For a line that the grammar misreads: each piece on its own, so that the floor still sees it."""
    joined = command.replace("\\\n", "")
    limits.check(joined.count("<<") <= 100)
    if "<<" in joined:  # A here-document's text is not commands.
        joined = re.sub(r"(?s)(<<-?\s*(['\"]?)(\w+)\2[^\n]*\n).*?\n\s*\3\b", r"\1", joined)
    steps = []
    for piece in re.split(r"[;&|\n`()]|\s[{}]\s", joined):
        piece = re.sub(r"^\s*(then|do|else|if|while|until|!)\s", "", piece)
        steps += Walk(piece if piece.count('"') % 2 == 0 else piece.replace('"', ""), cwd, variables).steps
    return steps


def _examine(step: Step, places: Places, found: Findings) -> None:
    looks = _looks(step, places, found) if step.words else []
    if reason := floor.in_step(step, places, looks is not None):
        found.never.append(reason)
    if reason := always.in_step(step, places, looks is not None):
        found.always_asks.append(reason)
    for word in (*step.reads, *step.writes):
        if not _STREAMS.fullmatch(word.text) or not word.exact:
            path = real(word.text, step.folder)
            if path is None or not word.exact:
                found.beyond_rules.append("it redirects to a file that is only known at run time")
            if path:
                linked = not is_foreign(path, step.folder) and os.path.isfile(path) and os.stat(path).st_nlink > 1
                found.files.append(Write(path, linked) if word in step.writes else Read(path))
    if step.mentioned:
        return
    if step.words and not step.words[0].exact and UNKNOWN in step.words[0].text:
        found.doubts.append("the program that it runs is only known at run time")
    elif step.program in SHELLS and step.piped and _takes_script_from_stdin(step):
        found.doubts.append("it pipes text into a shell")
    elif sys.platform == "win32" and step.program in ("cmd", "powershell", "pwsh", "wsl", "start"):
        found.doubts.append(f"the gate reads only bash, and this runs {step.program}")
    for name in step.assigned:
        is_the_lines_own = not step.words and name == name.lower() and name not in places.environment
        if not is_the_lines_own and not _HARMLESS_VARIABLE.fullmatch(name):
            found.beyond_rules.append(f"it sets {name}, which can change what a program does")
    if git_runs(step):
        found.beyond_rules.append("it gives git a command to run")
    if looks is None:
        found.acting.append(step)
    for look in looks or ():
        _note(look, step.folder if step.program != "git" else git.call_of(step).folder, places, found)


def _takes_script_from_stdin(step: Step) -> bool:
    script = next((text for text in step.texts[1:] if not text.startswith("-")), "/dev/stdin")
    return script.startswith("/dev/") or any(re.fullmatch("-[a-z]*s[a-z]*", text) for text in step.texts)


def _looks(step: Step, places: Places, found: Findings) -> list[Look] | None:
    name = step.words[0]
    if (
        not name.exact
        or name.pattern
        or name.text not in (step.program, f"/bin/{step.program}", f"/usr/bin/{step.program}")
    ):
        return None
    looks = _git_looks(step, places, found) if step.program == "git" else reading.looks_of(step)
    if looks is not None and name.text not in _BUILT_IN:
        # With a folder of the project on PATH, its `ls` may be anything.
        path = os.pathsep.join(
            os.path.join(step.folder or "/", one)
            for one in places.environment.get("PATH", os.defpath).split(os.pathsep)
        )
        if (program := which(name.text, path)) and inside(program, places.root):
            return None
        if sys.platform == "win32":  # Bash also runs a script that has no extension.
            near = (folder for folder in path.split(os.pathsep) if inside(folder, places.root))
            if any(os.path.lexists(os.path.join(folder, name.text)) for folder in near):
                return None
    return looks


def _git_looks(step: Step, places: Places, found: Findings) -> list[Look] | None:
    call = git.call_of(step)
    if not git.is_built_in(call) and not step.mentioned and len(step.words) > 1:
        found.beyond_rules.append(f"git {call.name} may be an alias for anything")
    if (reads := git.looks_of(call)) is None or call.folder is None or not all(word.exact for word in step.words):
        return None
    if places.on_phone:
        return None
    try:
        repository = Repository(call.folder)
        if repository.may_run_programs():
            return None
        if reads[1] and (
            repository.tracks(lambda name: places.secret(name) or bool(places.closed(name)))
            or repository.may_track(places.denied)
        ):
            found.always_asks.append("it may print a tracked file that holds secrets")
    except (OSError, ValueError):
        return None
    return [Look(".", content=False), *reads[0]]


def _note(look: Look, folder: str | None, places: Places, found: Findings) -> None:
    if _STREAMS.fullmatch(look.path):
        return
    if (path := real(look.path, folder)) is None:
        found.beyond_rules.append("it reads in a folder that is only known at run time")
        return
    if look.content or not places.secret(path):
        found.files.append(Read(path))
    if is_foreign(path, folder):
        return
    if places.on_phone and re.search(r"[*?\[].*/", look.path):
        found.beyond_rules.append("its pattern may lead through a link on the phone")
    elif look.deep and look.content and places.on_phone:
        found.beyond_rules.append("it reads whole folders on the phone (the search tool needs no leave)")
    elif look.deep and os.path.isdir(path):
        if why := places.holds_closed(path):
            if look.content and look.hidden:
                found.never.append(f"it reads all of {places.shown(path)}, and {why}")
            found.always_asks.append(f"it looks through {places.shown(path)}, and {why}")
        elif look.content and inside(path, places.root) and (name := _secret_below(path, look, places)):
            found.always_asks.append(
                f"it would also read {name}, which may hold secrets (the search tool leaves that out)"
            )


def _secret_below(top: str, look: Look, places: Places) -> str | None:
    waiting, budget = [top], MAX_ENTRIES
    while waiting:
        limits.check()
        try:
            entries = list(os.scandir(waiting.pop()))
        except OSError:
            continue
        if (budget := budget - len(entries)) < 0:
            return "more files than can be checked"
        for entry in entries:
            if entry.name == ".git" or (entry.name.startswith(".") and not look.hidden):
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            elif entry.is_symlink() and not look.follows:
                continue
            elif entry.is_symlink() and not inside(os.path.realpath(entry.path), places.root):
                return places.shown(entry.path)
            elif entry.is_dir():
                return places.shown(entry.path)  # Links to folders can form a loop.
            elif look.takes(entry.name):
                path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
                if places.secret(path) or (places.may_be_closed(path) and places.closed(path)):
                    return places.shown(entry.path)
    return None
