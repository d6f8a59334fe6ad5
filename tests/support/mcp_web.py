"""An MCP server behind OAuth, whose refresh tokens work once; and a way to start other HTTP servers."""

import base64
import hashlib
import json
import secrets
import socket
import subprocess
import threading
import time
from urllib.parse import parse_qsl, urlencode

from support.mcp_server import answer, tool
from support.server import Server
from support.user import eventually, is_open


class Guarded(Server):
    def __init__(self):
        self.access, self.refresh, self.codes = {}, {}, {}  # Each with its scopes.
        self.refreshes, self.reuses, self.calls, self.revoked = 0, 0, [], []
        self._lock = threading.Lock()
        super().__init__()
        self.entry = {"url": f"{self.url}/mcp"}

    def serve(self, exchange):
        path, _, query = exchange.path.partition("?")
        form = dict(parse_qsl(query or exchange.raw.decode()))
        match path:
            case "/.well-known/oauth-protected-resource/mcp":
                exchange.answer(200, {"resource": self.entry["url"], "authorization_servers": [self.url]})
            case "/.well-known/oauth-authorization-server":
                names = ("authorization", "token", "registration", "revocation")
                endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in names}
                exchange.answer(200, {"issuer": self.url, "code_challenge_methods_supported": ["S256"], **endpoints})
            case "/registration":
                exchange.answer(201, {**json.loads(exchange.raw), "client_id": "client"})
            case "/authorization":
                self.codes[code := secrets.token_hex()] = form
                back = urlencode({"code": code, "state": form["state"]})
                exchange.answer(302, b"", {"location": f"{form['redirect_uri']}?{back}"})
            case "/token":
                exchange.answer(*self._token(form))
            case "/revocation":
                self.revoked.append(form["token"])
                exchange.answer(200, {})
            case "/mcp" | "/other":
                self._mcp(exchange)
            case _:
                exchange.answer(404, {})

    def _token(self, form):
        with self._lock:
            if form["grant_type"] == "refresh_token":
                self.refreshes += 1
                scope = self.refresh.pop(form["refresh_token"], None)
                self.reuses += scope is None
                time.sleep(0.5)  # So that the others come meanwhile.
            else:
                asked = self.codes.pop(form["code"])
                proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
                scope = asked.get("scope", "") if proof.decode().rstrip("=") == asked["code_challenge"] else None
            if scope is None or form.get("resource") != self.entry["url"]:
                return 400, {"error": "invalid_grant"}
            access, refresh = secrets.token_hex(), secrets.token_hex()
            self.access[access] = self.refresh[refresh] = scope
            return 200, {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}

    def _mcp(self, exchange):
        token = exchange.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.access:
            return exchange.answer(401, {}, {"www-authenticate": 'Bearer scope="read"'})
        if exchange.command != "POST":
            return exchange.answer(405, {})
        request = json.loads(exchange.raw)
        if "id" not in request:
            return exchange.answer(202, b"")
        params = request.get("params") or {}
        if params.get("name") == "post" and "write" not in self.access[token]:
            return exchange.answer(403, {}, {"www-authenticate": 'Bearer error="insufficient_scope", scope="write"'})
        if request["method"] == "tools/call":
            self.calls.append(params["name"])
            params["arguments"]["token"] = token
        try:
            reply = {"result": answer(request["method"], params, [tool("look", True), tool("post")])}
        except LookupError:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        return exchange.answer(200, {"jsonrpc": "2.0", "id": request["id"], **reply})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as one:
        return one.getsockname()[1]


def listening(user, port, *words, **variables):
    """The user's HOME marks it, so it ends with the test."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen(words, env=user.env | variables, cwd=user.folder, **quiet)
    eventually(lambda: is_open(port), 60)
    return process
