"""One conversation in one run of the program, which waits at each tool call until Talos has the result."""

import re
from collections.abc import Sequence

from talos import __version__
from talos._base.jsonl import dig
from talos._base.words import some
from talos._gateways.claude_code import content
from talos._gateways.claude_code.process import Process
from talos._gateways.claude_code.program import LONGEST_HOLD_SECONDS, OLDEST, SERVER, Launch
from talos._protocol.messages import Json, Message, Reply, ToolMessage, Usage, UserMessage
from talos._protocol.model import ModelError, Request

_PREFIX = f"mcp__{SERVER}__"
_ELSEWHERE = (
    "\n\nYour tools run in Talos. An Environment section may name another working directory, shell or git state: "
    "those belong to the program that relays this conversation, so ignore them."
)
_WHOLE = {"anthropic/maxResultSizeChars": 500_000}  # A longer result would go to a file that the model cannot read.


class OutOfStep(Exception):
    """The program has told the model something else about a call than the journal does."""


class Conversation:
    def __init__(self, launch: Launch, request: Request, patience: float) -> None:
        self._process, self._patience = Process(launch), patience
        self._first = request
        self._names = {prefix + tool.name: tool.name for prefix in (_PREFIX, "") for tool in request.tools}
        self._known: list[Message] = []
        self._reply = Reply()
        self._results: dict[str, Json] = {}  # By the program's id for the call, until it asks for them.
        self._released = False  # Whether the results of the last reply have come.
        self._gave_up = False  # On a call, such as one to a tool that it does not know.
        self._answered: set[str] = set()
        self._held: list[Json] = []
        self._compacting = self._compacted = False
        self.metered = False
        self.counted = Usage()

    async def open(self) -> Json:
        """Returns what the program says of itself."""
        # Held like a call, this keeps it from asking the model again before Talos does, whatever became of the calls.
        hooks = {"PostToolBatch": [{"hookCallbackIds": ["step"], "timeout": LONGEST_HOLD_SECONDS}]}
        system = self._first.system + _ELSEWHERE * bool(self._first.tools)
        request = {"subtype": "initialize", "systemPrompt": [system], "hooks": hooks}
        self._process.send({"type": "control_request", "request_id": "open", "request": request})
        while (message := await self.next()).get("type") != "control_response":
            pass
        about: Json = dig(message, "response", "response") or {}
        if tuple(map(int, re.findall(r"\d+", str(about.get("claude_code_version")))[:3])) < OLDEST:
            raise ModelError("The claude program is too old for Talos. Update it with `claude update`.", "final")
        keyed = dig(about, "account", "apiKeySource") not in (None, "none")
        self.metered = keyed or dig(about, "account", "apiProvider") not in (None, "firstParty")
        return about

    def leads_to(self, request: Request) -> bool:
        """Whether the request is what the program has, and then only results and new words."""
        first, size = self._first, len(self._known)
        if self._process.ended or (request.system, request.effort) != (first.system, first.effort):
            return False
        if list(request.tools) != list(first.tools) or list(request.messages[:size]) != self._known:
            return False
        match request.messages[size:]:
            case [Reply() as reply, *new] if new and not any(isinstance(one, Reply) for one in new):
                mine = self._reply
                same_words = reply.text == mine.text or not mine.text.strip()
                return same_words and (reply.origin, len(reply.calls)) == (mine.origin, len(mine.calls))
        return False

    def begin(self, request: Request) -> None:
        self._known = list(request.messages)
        self._say(content.handover(request))

    async def go_on(self, request: Request) -> None:
        while self._process.has_spoken:  # It may have given up on a call meanwhile.
            await self.next()
        if self._gave_up:
            raise OutOfStep
        new: Sequence[Message] = request.messages[len(self._known) + 1 :]
        self._known = list(request.messages)
        # Its summary must not be all that is left of the instructions.
        blocks = [content.text(text) for text in request.standing if self._compacted]
        blocks += [block for one in new if isinstance(one, UserMessage) for block in content.said(one, request)]
        self._compacted = False
        if blocks:  # Before the results, so that they go out in the same request.
            self._say(blocks)
        results = [content.result(one, request) for one in new if isinstance(one, ToolMessage)]
        self._results = {call.id: result for call, result in zip(self._reply.calls, results, strict=True)}
        held, self._held, self._released = self._held, [], True
        for message in held:
            self._serve(message)

    def replied(self, reply: Reply) -> None:
        self._reply, self._released = reply, False

    def our_name(self, name: str) -> str:
        return self._names.get(name, name)

    async def next(self) -> Json:
        message = await self._process.next(self._patience * (5 if self._compacting else 1))
        match message:
            case {"type": "control_request"}:
                self._serve(message)
            case {"type": "system", "subtype": "init"}:
                self._require_our_tools(message["tools"])
            case {"type": "system", "subtype": "status"}:
                self._compacting = message.get("status") == "compacting"
            case {"type": "system", "subtype": "compact_boundary"}:
                self._compacted = True
            case {"type": "user", "message": {"content": [*blocks]}}:
                ended = {dig(block, "tool_use_id") for block in blocks} - {None}
                self._gave_up |= bool(ended - self._answered)
            case {"type": "stream_event", "event": {"type": "message_start"}}:
                if self._results:
                    raise OutOfStep
                self._answered, self._released = set(), False
        return message

    def close(self) -> None:
        self._process.close()

    def _say(self, blocks: list[Json]) -> None:
        # `client_composed` keeps it from reading @paths and running /commands in the text.
        self._process.send({"type": "user", "message": {"role": "user", "content": blocks}, "client_composed": True})

    def _require_our_tools(self, tools: list[str]) -> None:
        if foreign := [name for name in tools if name not in self._names]:
            problem = f"offers the model tools that would not pass Talos's gate ({some(foreign)}), so it was stopped"
        elif self._names and not tools:
            problem = "did not take Talos's tools"
        else:
            return
        raise ModelError(f"The claude program {problem}. Check its managed settings, or use an API key.", "final")

    def _serve(self, message: Json) -> None:
        request = message["request"]
        response: Json = {"subtype": "success", "request_id": message["request_id"], "response": {}}
        if request["subtype"] == "mcp_message":
            if (outcome := self._mcp(request["message"])) is None:
                return self._held.append(message)
            response["response"] = {"mcp_response": {"jsonrpc": "2.0", "id": request["message"].get("id"), **outcome}}
        elif request["subtype"] != "hook_callback":
            response = {"subtype": "error", "request_id": message["request_id"], "error": "Talos does not offer this."}
        elif not self._released:
            return self._held.append(message)
        elif self._results or self._gave_up:
            raise OutOfStep
        return self._process.send({"type": "control_response", "response": response})

    def _mcp(self, message: Json) -> Json | None:
        """None for a call whose result is not there yet."""
        match message.get("method"):
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": SERVER, "version": __version__}}
                return {"result": about | {"protocolVersion": message["params"]["protocolVersion"]}}
            case "tools/list":
                tools = [
                    {"name": one.name, "description": one.description, "inputSchema": one.parameters, "_meta": _WHOLE}
                    for one in self._first.tools
                ]
                return {"result": {"tools": tools}}
            case "tools/call":
                if (call := message["params"]["_meta"]["claudecode/toolUseId"]) not in self._results:
                    return None
                self._answered.add(call)
                return {"result": self._results.pop(call)}
            case method if method == "ping" or "id" not in message:
                return {"result": {}}
        return {"error": {"code": -32601, "message": "Method not found"}}
