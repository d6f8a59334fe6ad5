"""The whole files behind a card, before and after, for an editor's diff view.

A card's diff is cut short and says nothing of line ends, so it cannot be applied. "After" is worked out afresh from
the call, and is given only if it comes to the very diff that the card has.
"""

import os
from collections.abc import Sequence

from aiohttp import web
from msgspec import Struct

from talos._agent.history import arguments_of
from talos._base import text as texts
from talos._base.errors import UsageError, describe
from talos._base.paths import relative
from talos._base.text import usual_newline
from talos._base.threads import in_thread
from talos._home.folder import Home
from talos._home.masking import MASKED
from talos._machine.files import Files
from talos._protocol import events as e
from talos._protocol.effects import Delete, Write
from talos._protocol.messages import Json
from talos._protocol.state import State, changes_since, standing, unwrapped
from talos._store import sessions
from talos._store.contents import Contents
from talos._store.objects import blob_id
from talos._tools import matching
from talos._tools.changing import MAX_EDIT_BYTES
from talos._tools.diffing import diff
from talos._tools.toolbox import ALIASES
from talos._window.calls import HOME, answer

routes = web.RouteTableDef()
_MOST_FILES = 100
_UNSURE = "Talos cannot work out for certain how the whole file would look."


class Sides(Struct):
    path: str
    before: str | None = None  # None where there is no file.
    after: str | None = None
    problem: str = ""  # Why neither can be shown.


class Proposed(Struct):
    files: list[Sides]
    more: int  # Files that the card changes besides.


class _Unshown(Exception):
    pass


@routes.get("/api/sessions/{id}/cards/{card}/files")
async def files(request: web.Request) -> web.Response:
    home = request.app[HOME]
    session = sessions.named(home, request.match_info["id"])
    return answer(await in_thread(lambda: _Card(_events(home, session), request.match_info["card"]).proposed()))


def _events(home: Home, session: str) -> list[e.Event]:
    with open(path := sessions.path_of(home, session), "rb") as file:
        return standing(Contents(file.read(), path).events)


class _Card:
    def __init__(self, events: Sequence[e.Event], name: str) -> None:
        (state := State()).rebuild(events)
        if name not in state.cards:
            raise UsageError("This card no longer waits for an answer.")
        if any(isinstance(one, e.SessionStarted) and one.on for one in events):
            raise UsageError("This session's files are on the phone, so only the card shows the change.")
        self._card, self._files, self._room = state.cards[name], Files(), MAX_EDIT_BYTES
        self._events = [event for event in events if event.seq < self._card.seq]
        self._own = [unwrapped(one) for one in self._events if unwrapped(one).helper == self._card.helper]

    def proposed(self) -> Proposed:
        effects = [one for one in self._card.effects if isinstance(one, Write | Delete) and not _is_folder(one.path)]
        return Proposed([self._sides(one) for one in effects[:_MOST_FILES]], max(0, len(effects) - _MOST_FILES))

    def _sides(self, effect: Write | Delete) -> Sides:
        try:
            data = self._read(effect.path)
            before = None if data is None else _text(data)
            after = None if isinstance(effect, Delete) else self._after(effect.path, data, before)
        except _Unshown as why:
            return Sides(effect.path, problem=str(why))
        except OSError as error:
            return Sides(effect.path, problem=f"It cannot be read: {describe(error)}.")
        return Sides(effect.path, before and texts.readable(before), after and texts.readable(after))

    def _read(self, path: str) -> bytes | None:
        if (entry := self._files.entry(path)) is None:
            return None
        if entry.kind != "file":
            raise _Unshown("It is not an ordinary file.")
        if entry.size > self._room:
            raise _Unshown("It is too large to show.")
        self._room -= entry.size
        return self._files.content(path)

    def _after(self, path: str, data: bytes | None, before: str | None) -> str:
        tool, arguments = self._call()
        if tool == "apply":
            return self._applied(path, data, before or "", arguments.get("helper"))
        seen = [one.blob for one in self._own if isinstance(one, e.FileSeen) and one.path == path]
        if data is not None and seen and seen[-1] != blob_id(data):
            raise _Unshown("It has changed since Talos read it, so this edit would be refused.")
        after = _written(tool, arguments, before or "", data or b"")
        masked = after.count(MASKED) > (before or "").count(MASKED)  # The journal has no keys, and the call may.
        if masked or diff("", before or "", after).split("\n")[2:] != self._card.diff.split("\n")[2:]:
            raise _Unshown(_UNSURE)
        return after

    def _call(self) -> tuple[str, Json]:
        for event in reversed(self._own):
            if isinstance(event, e.Noted) and "hook changed the arguments" in event.text:
                raise _Unshown(f"A hook changed the call, so {_UNSURE}")
            if isinstance(event, e.Replied):
                calls = [one for one in event.reply.calls if one.id == self._card.call]
                if len(calls) != 1 or (arguments := arguments_of(calls[0])) is None:
                    break
                inner = arguments.get("arguments")  # Of a call through the dispatcher.
                return (str(arguments.get("tool")), inner) if isinstance(inner, dict) else (calls[0].name, arguments)
        raise _Unshown(_UNSURE)

    def _applied(self, path: str, data: bytes | None, before: str, helper: object) -> str:
        """A helper's version is the outcome only if nobody else has changed the file."""
        starts = {one.number: one for one in self._events if isinstance(one, e.HelperStarted)}
        if not isinstance(helper, int) or helper not in starts:
            raise _Unshown(_UNSURE)
        project = next(one.root for one in self._events if isinstance(one, e.SessionStarted))
        parent = starts.get(starts[helper].helper)
        name = relative(path, (parent and parent.worktree) or project)
        theirs = os.path.join(starts[helper].worktree, name)
        work = [one.event for one in self._events if isinstance(one, e.Helped) and one.helper == helper]
        bases = [one.before and one.before.blob for one in changes_since(work, 0).files if one.path == theirs]
        if bases != [None if data is None else blob_id(data)] or (new := self._read(theirs)) is None:
            raise _Unshown(_UNSURE)
        if f"\n{diff(name, before, after := _text(new))}\n" not in f"{self._card.diff}\n":
            raise _Unshown(_UNSURE)
        return after


def _written(tool: str, arguments: Json, before: str, data: bytes) -> str:
    match tool, {ALIASES.get(key, key): value for key, value in arguments.items()}:
        case "write", {"content": str(content)}:
            if (decoded := texts.decode(data)) and decoded[1].mark:
                content = content.removeprefix("\ufeff")
            return content if "\r" in content else content.replace("\n", usual_newline(before))
        case "edit", {"old_string": str(old), "new_string": str(new)}:
            try:
                return matching.replace(before, old, new, arguments.get("replace_all") in (True, "true")).text
            except matching.NoMatch:
                pass
    raise _Unshown(_UNSURE)


def _text(data: bytes) -> str:
    if (decoded := texts.decode(data)) is None:
        raise _Unshown("It is not text.")
    return decoded[0]


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
