"""Instructions and slash commands."""

import os
import re
from typing import NamedTuple

from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._base.words import count, shorten
from talos._extend import front_matter
from talos._extend.importing.item import Item, Origin, Standing
from talos._extend.importing.survey import Survey
from talos._home.folder import Home
from talos._home.saved import MAX_BYTES, Saved, read_saved

INSTRUCTIONS = "AGENTS.md"
_MOST_DEPTH = 5


class NewInstructions(NamedTuple):
    source: str
    text: str

    @property
    def _heading(self) -> str:
        return f"<!-- Imported from {self.source} -->"

    def target(self, home: Home) -> str:
        return home.file(INSTRUCTIONS)

    def standing(self, home: Home) -> Standing:
        held = (read_saved(self.target(home)) or Saved("")).text
        return "present" if f"\n{self.text}\n" in f"\n{held.strip()}\n" else "clash" if self._heading in held else "new"

    def add(self, home: Home) -> None:
        with locked(path := self.target(home)):
            saved = read_saved(path) or Saved("")
            gap = "" if not saved.text else "\n" if saved.text.endswith("\n") else "\n\n"
            text = f"{saved.text}{gap}{self._heading}\n{self.text}\n"
            try:
                data = saved.encode(text)
            except UnicodeEncodeError:
                raise UsageError(f"{path} cannot hold this text. Save it as UTF-8.") from None
            if len(data) > MAX_BYTES:
                raise UsageError(f"{path} would grow too large to read. Shorten the instructions.")
            write_atomically(os.path.realpath(path), data)


class NewCommand(NamedTuple):
    name: str
    text: str

    def target(self, home: Home) -> str:
        return home.file("commands", self.name)

    def standing(self, home: Home) -> Standing:
        if not os.path.lexists(path := self.target(home)):
            return "new"
        saved = read_saved(path)
        return "present" if saved and saved.text == self.text else "clash"

    def add(self, home: Home) -> None:
        home.make("commands", os.path.dirname(self.name))
        write_atomically(self.target(home), self.text.encode(errors="replace"))


def find_instructions(survey: Survey, origin: Origin, name: str = "", text: str | None = None) -> None:
    with survey.reading():
        text = survey.text(origin) if text is None else text
        is_rule = origin.path.endswith(".mdc") or re.match(r"---\n(.*\n){0,20}?paths:", text)
        fields, text = front_matter.split(text, origin.path) if is_rule else ({}, text)
        if origin.agent == "claude":
            text = _with_includes(survey, origin, text, {os.path.realpath(origin.path)})
        if not text.strip():
            return
        item = survey.add(Item(origin, "instructions", name or os.path.basename(origin.path)))
        conditions = [f"in the project {origin.project}"] * bool(origin.project)
        if not front_matter.flag(fields, "alwaysapply"):
            if files := front_matter.words(fields, "paths") or front_matter.words(fields, "globs"):
                conditions.append(f"to files that match {files}")
            elif topic := front_matter.words(fields, "description"):
                conditions.append(f"to this topic: {topic}")
            elif fields:
                item.cautions.append("Cursor applies it only when you name it. Here it would always apply.")
        preface = f"This part applies only {', '.join(conditions)}\n" * bool(conditions)
        text = _without_secrets(survey, item, preface + text.strip())
        item.addition, item.details = NewInstructions(survey.short(origin.path), text), [_summary(text)]


def find_rule_files(survey: Survey, folder: Origin) -> None:
    for origin in survey.files(folder, ".md", ".mdc"):
        find_instructions(survey, origin, os.path.relpath(origin.path, os.path.dirname(folder.path)))


def find_commands(survey: Survey, folder: Origin) -> None:
    for origin in survey.files(folder, ".md"):
        with survey.reading():
            text = survey.text(origin) if os.path.basename(origin.path).lower() != "readme.md" else ""
            if front_matter.split(text, origin.path)[1].strip():
                name = os.path.relpath(origin.path, folder.path)
                item = survey.add(Item(origin, "commands", name.removesuffix(".md")))
                item.addition = NewCommand(name, text := _without_secrets(survey, item, text))
                fields, body = front_matter.split(text, origin.path)
                item.details = [shorten(front_matter.words(fields, "description") or body)]
                item.details += [f"asks to run {command}" for command in re.findall(r"!`([^`\n]+)`", body)]


def _with_includes(survey: Survey, origin: Origin, text: str, seen: set[str], depth: int = 0) -> str:
    """A line that is only `@path` stands for that file, which Talos would not follow by itself."""

    def included(line: re.Match[str]) -> str:
        path = os.path.join(os.path.dirname(origin.path), os.path.expanduser(line[1] or ""))
        if not line[1] or depth >= _MOST_DEPTH or not os.path.isfile(path):
            return line[0]
        real = os.path.realpath(path)
        if real in seen or real == os.path.realpath(survey.home.file(INSTRUCTIONS)):
            return ""
        seen.add(real)
        with survey.reading():
            inner = origin._replace(path=path)
            return _with_includes(survey, inner, survey.text(inner), seen, depth + 1).strip()
        return line[0]

    return re.sub(r"(?ms)^```.*?(?:^```|\Z)|^(?:[-*] )?@([^\s\0]+)[ \t]*$", included, text)


def _without_secrets(survey: Survey, item: Item, text: str) -> str:
    if (masked := survey.secrets.in_prose(text)) != text:
        item.notes.append("What looks like a secret in it is masked in the copy.")
    return masked


def _summary(text: str) -> str:
    return f"{count(len(text.splitlines()), 'line')}: {shorten(text, 64)}"
