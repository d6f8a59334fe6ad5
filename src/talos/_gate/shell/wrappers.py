"""Commands that run other commands."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from talos._gate.shell import git, limits
from talos._gate.shell.programs import LAUNCHERS, SHELLS
from talos._gate.shell.reading import looks_of
from talos._gate.shell.steps import Step
from talos._gate.shell.walk import Walk
from talos._gate.shell.words import UNKNOWN, Word

# These add nothing of their own, given only these options. Each pattern is for one option with its value.
_CLEAR = {
    "env": r"-u \w+|--|\w+=.*", "time": "-p", "nice": r"-n -?\d+|-\d+", "command": "--", "builtin": "",
    "timeout": r"-[sk] \w+|--(signal|kill-after)=\w+|--foreground|--preserve-status|[\d.]+[smhd]?",
    "stdbuf": r"-[ioe] ?\w+", "nohup": "",
    "xargs": r"-[0rtx]+|-[nPLsdI] ?\S+|--(null|no-run-if-empty|max-args=\d+|max-procs=\d+)",
}  # fmt: skip
_RUNNERS = LAUNCHERS | set(
    "npx bunx uvx uv poetry pipenv pdm hatch pipx conda pixi bundle pnpm npm yarn direnv".split()
)
_DEPTH = 8


def unwrapped(step: Step, variables: Mapping[str, Word], doubts: list[str], depth: int = 0) -> Iterator[Step]:
    """The step as what it really runs. A wrapper that may do more than that is given as well."""
    limits.check(depth <= _DEPTH)
    inner: list[Step] = []
    if (clear := _through(step)) is not None:
        inner = [clear]
    elif (script := _script(step)) is not None:
        plain = (
            step.program in ("sh", "bash", "dash")
            and "/" not in step.words[0].text
            and re.fullmatch(r"-[euxc]+", step.texts[1] if len(step.words) > 1 else "")
        )
        yield replace(step, words=[]) if plain and len(step.words) == 3 else step
        inner = _steps_of(script, step, variables, doubts)
    else:
        yield step
        if step.program == "find" and looks_of(step) is None:
            inner = list(_executed_by_find(step))
        elif not step.mentioned and (step.program in _RUNNERS or git_runs(step)):
            # Where such a program's own options end is not known, so each word may start the command.
            for index, word in enumerate(step.words[1:40], 1):
                if " " in word.text.strip():
                    inner += _steps_of(word, replace(step, mentioned=True), variables, [])
                elif not word.text.startswith("-") and (step.program, step.texts[index - 1]) != ("ssh", "-i"):
                    inner.append(replace(step, words=step.words[index:], mentioned=True))
    for one in inner:
        yield from unwrapped(one, variables, doubts, depth + 1)


def _through(step: Step) -> Step | None:
    if step.program not in _CLEAR or step.words[0].text not in (step.program, f"/usr/bin/{step.program}"):
        return None
    rest, assigned, options = step.words[1:], list(step.assigned), _CLEAR[step.program]
    while rest and options:
        taken = next((n for n in (1, 2) if re.fullmatch(options, " ".join(word.text for word in rest[:n]), re.S)), 0)
        if not taken or not all(word.exact or re.match(r"\w+=", word.text) for word in rest[:taken]):
            break
        assigned += re.findall(r"^(\w+)=", rest[0].text) + [word.text for word in rest[1:taken] if rest[0].text == "-u"]
        rest = rest[taken:]
    if not rest or rest[0].text.startswith("-"):
        return None
    if step.program == "xargs":
        rest = [
            *(word._replace(exact=False) if index else word for index, word in enumerate(rest)),
            Word(UNKNOWN, False),
        ]
    return replace(step, words=rest, assigned=assigned)


def _script(step: Step) -> Word | None:
    if step.program in ("eval", "trap") and len(step.words) > 1:
        words = step.words[1:] if step.program == "eval" else step.words[1:2]
        return Word(" ".join(word.text for word in words), all(word.exact for word in words))
    if step.program in SHELLS:
        flag = next((index for index, text in enumerate(step.texts) if re.fullmatch(r"-[a-z]*c[a-z]*", text)), 0)
        if flag:
            return next((word for word in step.words[flag + 1 :] if not word.text.startswith("-")), None)
        if step.stdin is not None:
            return Word(step.stdin)
    return None


def _steps_of(script: Word, outer: Step, variables: Mapping[str, Word], doubts: list[str]) -> list[Step]:
    unsure = {name: Word(UNKNOWN, False) for name in outer.assigned}
    walk = Walk(script.text, outer.folder, {**variables, **unsure})
    doubts += walk.doubts + ["it runs shell code that is only known at run time"] * (not script.exact)
    return [
        replace(one, mentioned=outer.mentioned, piped=one.piped or outer.piped, feeds=one.feeds or outer.feeds)
        for one in walk.steps
    ]


def _executed_by_find(step: Step) -> Iterator[Step]:
    texts = step.texts
    for index, text in enumerate(texts):
        if text in ("-exec", "-execdir", "-ok", "-okdir"):
            end = next((at for at in range(index, len(texts)) if texts[at] in (";", "+")), len(texts))
            words = [
                Word(w.text.replace("{}", UNKNOWN), False) if "{}" in w.text else w for w in step.words[index + 1 : end]
            ]
            yield Step(words, None if text.endswith("dir") else step.folder, mentioned=step.mentioned)


def git_runs(step: Step) -> bool:
    """Whether git is handed a command of the caller's choice."""
    if step.program != "git":
        return False
    call = git.call_of(step)
    marks = {"submodule": "foreach", "bisect": "run", "rebase": "-[a-z]*x.*|--ex.*"}
    return call.name in marks and any(re.fullmatch(marks[call.name], word.text, re.S) for word in call.words)


def fed_by_echo(steps: list[Step]) -> list[Step]:
    """Guesses at what `echo … | sh` and `echo … | xargs rm` run, so that the floor sees it."""
    guesses = []
    for source, step in itertools.pairwise(steps):
        if source.program in ("echo", "printf") and source.feeds and step.piped:
            if step.program in SHELLS:
                guesses.append(replace(step, stdin=" ".join(source.texts[1:]), mentioned=True))
            elif step.program == "xargs":
                guesses.append(replace(step, words=step.words + source.words[1:], mentioned=True))
    return guesses
