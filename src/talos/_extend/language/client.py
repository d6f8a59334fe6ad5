"""The conversation with one running language server."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Mapping
from typing import Any

from talos._base.paths import from_uri, to_uri
from talos._base.waiting import within
from talos._extend.language.known import language_of
from talos._extend.language.problems import Problem, errors_in
from talos._extend.language.rpc import Connection, Refusal
from talos._extend.language.starting import Child

_QUIET_SECONDS = 0.2  # A server that pushes may send its findings in several rounds.
_ASK_AGAIN = (-32800, -32801, -32802)  # Cancelled, or overtaken by a change.
_PULL = "textDocument/diagnostic"
_TSSERVER = "typescript.tsserverRequest"
_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-16"]},
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "textDocument": {"publishDiagnostics": {"versionSupport": True}, "diagnostic": {"dynamicRegistration": True}},
    "experimental": {"serverStatusNotification": True},
}
_ACKNOWLEDGED = ("client/unregisterCapability", "window/workDoneProgress/create", "window/showMessageRequest")


class Client:
    def __init__(self, child: Child, root: str) -> None:
        self.child, self._root = child, root
        self._folders = [{"uri": to_uri(root), "name": os.path.basename(root)}]
        self.open: dict[str, str] = {}  # The text that the server has of each file.
        self._numbers = itertools.count(1)
        self._versions: dict[str, int] = {}
        self._pushed: dict[str, Any] = {}
        self._pulls = self._tsserver = self._loading = False
        self.connection = Connection(child, self._handle)

    @property
    def answers(self) -> bool:
        """Whether it can be asked for a file's errors. Others tell when they see fit."""
        return self._pulls or self._tsserver

    async def initialize(self) -> None:
        await self.child.connect()
        # No process id: in the sandbox a server would not find it, and leave.
        about = {"processId": None, "clientInfo": {"name": "Talos"}, "capabilities": _CAPABILITIES}
        where = {"rootUri": to_uri(self._root), "rootPath": self._root, "workspaceFolders": self._folders}
        answer = await self.connection.request("initialize", about | where)
        offered = answer["capabilities"]
        self._pulls |= offered.get("diagnosticProvider") not in (None, False)
        self._tsserver = _TSSERVER in (offered.get("executeCommandProvider") or {}).get("commands", ())
        # Until it has loaded the project, it answers that there are no errors.
        self._loading = (answer.get("serverInfo") or {}).get("name") == "rust-analyzer"
        self.connection.notify("initialized", {})
        self.connection.notify("workspace/didChangeConfiguration", {"settings": {}})

    def files_changed(self, changes: Mapping[str, int]) -> None:
        events = [{"uri": to_uri(path), "type": how} for path, how in changes.items()]
        self.connection.notify("workspace/didChangeWatchedFiles", {"changes": events})

    async def show(self, path: str, text: str) -> None:
        if path in self.open and not self.answers:
            # Opening is the one thing that each of them answers, also if nothing is different.
            await self.withdraw(path)
        if self.open.get(path) == text:
            return
        self._versions[path] = version = next(self._numbers)
        self._pushed.pop(path, None)
        document = {"uri": to_uri(path), "version": version}
        if path in self.open:
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.connection.notify("textDocument/didChange", change)
        else:
            document |= {"languageId": language_of(path), "text": text}
            self.connection.notify("textDocument/didOpen", {"textDocument": document})
        self.open[path] = text

    async def withdraw(self, path: str) -> None:
        del self.open[path]
        self._pushed.pop(path, None)
        self.connection.notify("textDocument/didClose", {"textDocument": {"uri": to_uri(path)}})
        if not self.answers:
            # It clears the file's errors now. That must not be taken for a verdict on the next text.
            with contextlib.suppress(Refusal, TimeoutError):
                await within(self.connection.request("$/talos/ping", {}), _QUIET_SECONDS)

    async def errors(self, path: str) -> list[Problem]:
        await self.connection.until(lambda: not self._loading and (self.answers or path in self._pushed))
        while not self.answers:
            latest = self._pushed[path]
            await asyncio.sleep(_QUIET_SECONDS)
            if self._pushed[path] is latest and not self.answers:
                return errors_in(latest, self.open[path])
        return errors_in(await (self._pull(path) if self._pulls else self._ask_tsserver(path)), self.open[path])

    async def _pull(self, path: str) -> Any:
        while True:
            try:
                report = await self.connection.request(_PULL, {"textDocument": {"uri": to_uri(path)}})
                return report["items"] if report else []
            except Refusal as refusal:
                if refusal.code not in _ASK_AGAIN:
                    raise
            await asyncio.sleep(0.05)

    async def _ask_tsserver(self, path: str) -> Any:
        """What typescript-language-server pushes comes in rounds, with no sign of which is the last."""
        found = []
        for check in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
            command = {"command": _TSSERVER, "arguments": [check, {"file": to_uri(path)}]}
            for one in (await self.connection.request("workspace/executeCommand", command)).get("body") or ():
                if one["category"] == "error":
                    start = {"line": one["start"]["line"] - 1, "character": one["start"]["offset"] - 1}
                    found.append({"range": {"start": start}, "message": one["text"], "code": one.get("code")})
        return found

    def _handle(self, method: str, params: Any) -> Any:
        match method:
            case "textDocument/publishDiagnostics":
                path = from_uri(params["uri"])
                if path in self.open and params.get("version") in (None, self._versions[path]):
                    self._pushed[path] = list(params["diagnostics"] or ())
            case "experimental/serverStatus":
                self._loading = not params["quiescent"]
            case "client/registerCapability":
                self._pulls |= any(one["method"] == _PULL for one in params["registrations"])
            case "workspace/configuration":
                return [None] * len(params["items"])
            case "workspace/workspaceFolders":
                return self._folders
            case "workspace/applyEdit":
                return {"applied": False}
            case _ if method not in _ACKNOWLEDGED and not method.endswith("/refresh"):
                raise NotImplementedError
        return None
