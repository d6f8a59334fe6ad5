"""Reads the skills' names and descriptions."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from talos._base.errors import UsageError
from talos._base.files import stamp
from talos._base.paths import inside
from talos._base.words import harmless, shorten
from talos._extend import front_matter
from talos._extend.skills import own_bases, project_bases
from talos._extend.skills.folders import Fingerprints, skill_file, skill_folders
from talos._extend.skills.switches import State, Switch, key_of
from talos._gate.places import Places
from talos._home.cache import Cache
from talos._home.folder import Home
from talos._home.saved import read_saved

if TYPE_CHECKING:
    from talos._home.plugins import Plugin

MOST_DESCRIPTION = 1_024
_SWITCHES = ("disable-model-invocation", "user-invocable")


class Header(Struct, frozen=True):
    name: str
    description: str
    hint: str = ""
    for_model: bool = True
    for_user: bool = True


class Skill(NamedTuple):
    header: Header
    path: str  # Its folder as it was found, which may be a link.
    folder: str  # The real one.
    place: str  # "user", "shared", "project" or "plugin NAME".
    key: str
    plugin_root: str = ""

    @property
    def name(self) -> str:
        return self.header.name

    @property
    def names(self) -> list[str]:
        """A plugin's is also PLUGIN:NAME, which no other skill can take."""
        return [self.name, *[f"{self.place.removeprefix('plugin ')}:{self.name}"] * bool(self.plugin_root)]

    def state(self, switches: dict[str, Switch], prints: Fingerprints) -> State:
        if switch := switches.get(self.key):
            restored = switch.state == "held" and switch.before == prints.of(self.folder)
            return "on" if restored else switch.state
        # Moving a held skill, or its project, does not switch it on.
        moved = {one.content for key, one in switches.items() if one.state == "held" and not os.path.isdir(key)}
        return "held" if moved and prints.of(self.folder) in moved else "on"


def read_skill(folder: str) -> tuple[Header, str]:
    path = skill_file(folder) or os.path.join(folder, "SKILL.md")
    if not (saved := read_saved(path)):
        raise UsageError(f"{path} is gone, or links to nothing. Put it back, or remove the skill.")
    fields, body = front_matter.split(saved.text, path)
    _refuse_slips(fields, body, path)
    described = " ".join(front_matter.words(fields, key) for key in ("description", "when_to_use")).strip()
    if not (description := described or front_matter.first_line(body)):
        raise UsageError(f"{path} says nothing. Give it a `description` and instructions.")
    name = slug(front_matter.words(fields, "name")) or slug(os.path.basename(folder)) or "skill"
    for_model = not front_matter.flag(fields, "disable-model-invocation")
    hint = harmless(shorten(front_matter.words(fields, "argument-hint"), 60))
    description = shorten(harmless(description), MOST_DESCRIPTION)
    return Header(name, description, hint, for_model, front_matter.flag(fields, "user-invocable", True)), body.strip()


def _refuse_slips(fields: dict[str, Any], body: str, path: str) -> None:
    """Those that would silently cost a skill its name, its description or a switch."""
    for key in fields:
        if (right := key.replace("_", "-")) in _SWITCHES and right not in fields:
            raise UsageError(f"{path} has {key} where {right} belongs. Write it with hyphens.")
        if key in _SWITCHES and front_matter.words(fields, key).lower() not in (
            "",
            *front_matter.YES,
            *front_matter.NO,
        ):
            raise UsageError(f"{path}: its {key} is neither true nor false. Write one of those.")
    # Fields at the very top, or below a rule that came too late or that an editor has changed.
    if not fields and re.search(r"(\A\s*|^[-+—–\\]+ *\n+)(name|description) *[:=]", body[:500], re.MULTILINE):
        raise UsageError(f"{path}: its front matter is not read. Start the file with it, between two lines of ---.")


def slug(name: str) -> str:
    """Fit for a folder, a slash command and a shell."""
    return re.sub(r"[^\w.-]+", "-", name.lower()).strip(".-")[:64]


class Finder:
    def __init__(self, home: Home, places: Places, plugins: "Sequence[Plugin]", private: bool = False) -> None:
        self._home, self._places, self._plugins, self._private = home, places, plugins, private
        shape = dict[str, tuple[str, Header]]
        self._cache = Cache[dict[str, tuple[str, Header]]](home, "skills", f"headers 2 {places.root}", shape)
        self._known = self._cache.read() or {}

    def find(self) -> tuple[list[Skill], list[str]]:
        """All of them in order of precedence, and a line for each that cannot be read."""
        skills, problems, seen, known = list[Skill](), list[str](), set[str](), dict[str, tuple[str, Header]]()
        for path, place, plugin_root in self._candidates():
            if (folder := os.path.realpath(path)) in seen:
                continue
            seen.add(folder)
            try:
                known[path] = self._header(path, place)
            except UsageError as error:
                problems.append(f"A skill was not loaded. {harmless(str(error))}")
            else:
                header = known[path][1]
                key = f"{place}: {header.name}" if plugin_root else key_of(folder)
                skills.append(Skill(header, path, folder, place, key, plugin_root))
        if known != self._known and not self._private:
            self._cache.write(known)
        self._known = known
        return skills, problems

    def _candidates(self) -> Iterator[tuple[str, str, str]]:
        own, shared = own_bases(self._home, self._places.user)
        yield from ((path, "user", "") for path in skill_folders(own))
        yield from ((path, f"plugin {one.name}", one.folder) for one in self._plugins for path in one.skills)
        yield from ((path, "shared", "") for path in skill_folders(shared))
        for base in project_bases(self._places.root):
            yield from ((path, "project", "") for path in skill_folders(base))

    def _header(self, folder: str, place: str) -> tuple[str, Header]:
        path = skill_file(folder) or os.path.join(folder, "SKILL.md")
        if not all(self._ordinary(os.path.realpath(one), place) for one in (folder, path)):
            beyond = " or out of the project" * (place == "project")
            raise UsageError(f"{path} links to a private file{beyond}. Put the file itself there.")
        try:
            now = stamp(os.stat(path))
        except OSError:
            now = ""
        known = self._known.get(folder)
        return known if known and now and known[0] == now else (now, read_skill(folder)[0])

    def _ordinary(self, real: str, place: str) -> bool:
        """A cloned repository must not be able to send a private file to the model by linking to it."""
        places = self._places
        if place == "project":
            fit = inside(real, places.root) and not places.runs_later(real) and not places.closed(real)
        else:
            fit = any(inside(real, self._home.file(name)) for name in ("skills", "plugins")) or not places.closed(real)
        return fit and not places.secret(real)
