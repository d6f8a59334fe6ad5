"""What the tests of the Claude plan share. No `claude` is ever taken from PATH."""

import json
import os
import sys
from pathlib import Path

import pytest

from support.server import require
from support.vendors import Anthropic

TOKEN = "sk-ant-oat01-made-up-for-this-test"
_PROGRAM = os.environ.get("TALOS_TEST_CLAUDE")  # Read before any test clears the environment.


class Messages(Anthropic):
    """The API as the program uses it, beta features and all. It is the proxy too, so nothing can go elsewhere."""

    def __init__(self, *script):
        self.inputs = []  # Token counts for the next replies.
        super().__init__(*script)

    def validate(self, request, headers):
        waiting = set()
        for message in request["messages"]:
            if message["role"] != "system":
                blocks = message["content"] if isinstance(message["content"], list) else []
                require({one["tool_use_id"] for one in blocks if "tool_use_id" in one} == waiting, "unpaired results")
                require(all(one.get("text", "x").strip() for one in blocks), "text must not be blank")
                waiting = {one["id"] for one in blocks if one["type"] == "tool_use"}
        require(not waiting, "a call has no result")

    def usage(self, request):
        return super().usage(request) | ({"input_tokens": self.inputs.pop(0)} if self.inputs else {})

    def encode(self, reply, request):
        raw = super().encode(reply, request)
        start = json.loads(raw.pieces[0].partition(b"data: ")[2])
        start["message"] |= {"id": f"msg_{len(self.requests)}", "type": "message", "role": "assistant", "content": []}
        start["message"]["model"] = request["model"]
        raw.pieces[0] = f"event: message_start\ndata: {json.dumps(start)}\n\n".encode()
        return raw

    def serve_other(self, exchange):
        if exchange.command == "CONNECT":
            self.invalid.append(f"the program tried to reach {exchange.path}")
        super().serve_other(exchange)

    def results(self, index=-1):
        blocks = [one for message in self.requests[index]["messages"] for one in message["content"]]
        return [json.dumps(one["content"]) for one in blocks if isinstance(one, dict) and "tool_use_id" in one]

    def sessions(self):
        """How many runs of the program have asked."""
        return len({json.loads(request["metadata"]["user_id"])["session_id"] for request in self.requests})


def configure(user, program, more):
    user.settings(f'model = "plan/sonnet"\n[gateways.plan]\nkind = "claude-code"\nprogram = "{program}"\n{more}')


def real_claude(user, *script, more=""):
    """The copy that .ci/install fetches, with a made-up sign-in."""
    if not _PROGRAM:
        pytest.skip("TALOS_TEST_CLAUDE does not name a copy of claude that was installed for the tests")
    server = user.keep(Messages(*script))
    user.env |= {"CLAUDE_CODE_OAUTH_TOKEN": TOKEN, "HTTPS_PROXY": server.url, "NO_PROXY": "127.0.0.1"}
    configure(user, _PROGRAM, f'base_url = "{server.url}"\n{more}')
    return server


def fake_claude(user, behaviour="answer", more=""):
    program = user.programs / "claude"
    script = Path(__file__).with_name("fake_claude.py")
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I "{script}" {behaviour} "$@"\n')
    program.chmod(0o755)
    configure(user, program, more)


def heard(user):
    """How the stand-in was last started, and the messages that it got."""
    return [json.loads(line) for line in (user.home / "heard").read_text().splitlines()]
