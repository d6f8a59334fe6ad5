"""A stand-in for OpenAI's sign-in service, and the browser that a user would drive."""

import base64
import functools
import hashlib
import json
import re
import secrets
import subprocess
import sys
import threading
import time
from urllib.parse import parse_qsl, urlencode

import jwt
import urllib3
from cryptography.hazmat.primitives.asymmetric import rsa

from support.server import Invalid, Refusal, Server, require

RESOURCE = "https://api.openai.com/v1"
SCOPE = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"
_HOST_ID = r"urn:uuid:[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"


def start_models(user, *words):
    """Starts `talos models WORDS`."""
    return user.start("models", *words)


def start_python(user, code, *words):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code, *words], cwd=user.cwd, env=user.env, **pipes)


def auth_server(user):
    """The user's one stand-in, which Talos is pointed at."""
    server = next((one for one in user.servers if isinstance(one, AuthServer)), None) or user.keep(AuthServer())
    user.env["TALOS_CHATGPT_AUTH_URL"] = server.url
    return server


def sign_in(user, gateway="chatgpt"):
    server = auth_server(user)
    process = start_models(user, "login", gateway, "--no-browser")
    visit(approve(printed_address(process)))
    ran = user.finish(process)
    assert ran.status == 0, ran
    return server


def printed_address(process):
    lines = []
    for line in iter(process.stderr.raw.readline, b""):  # Unbuffered, so that the rest is left for `finish`.
        if line.startswith(b"http://127.0.0.1:"):
            assert b"Continue with ChatGPT" in b"".join(lines)
            return line.decode().strip()
        lines.append(line)
    raise AssertionError(b"".join(lines).decode())


def visit(address):
    assert address.startswith("http://127.0.0.1:")
    return urllib3.request("GET", address, retries=False, timeout=30)


def approve(address):
    """Where the service sends the browser once the user has agreed."""
    answer = visit(address)
    assert answer.status == 302, answer.data
    return answer.headers["location"]


def expire(user, gateway="chatgpt", seconds_left=-1):
    """Makes Talos take its access token for that old."""
    path = user.data / "accounts" / f"{gateway}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"expires_at": time.time() + seconds_left}))


@functools.cache
def private_key(name):
    return rsa.generate_private_key(65537, 2048)


class AuthServer(Server):
    def __init__(self):
        self.subject, self.email, self.scope = "user-1", "ada@example.com", SCOPE
        self.claims, self.key = {}, "published"  # For spoiling the ID token.
        self.faults = []  # Refusals for the next POSTs. None drops the connection.
        self.refresh_seconds = 0
        self.authorizations, self.refreshes, self.revoked, self.issued, self.invalid = [], [], [], [], []
        self._clients, self._codes, self._access, self._refresh, self._spent = set(), {}, {}, {}, {}
        self._lock = threading.Lock()
        super().__init__()

    def accepts(self, access_token):
        return access_token in self._access

    def end_access_tokens(self):
        """The API refuses them from now on, and a refresh still works."""
        self._access.clear()

    def end_sign_ins(self):
        """As when the user disconnects Talos in ChatGPT's settings."""
        self._access.clear()
        self._refresh.clear()

    def serve(self, exchange):
        path, _, query = exchange.path.partition("?")
        posted = exchange.command == "POST"
        route = {
            (False, "/api/accounts/authorize"): self._authorize,
            (False, "/.well-known/jwks.json"): self._keys,
            (True, "/api/accounts/oauth/token"): self._token,
            (True, "/api/accounts/oauth/revoke"): self._revoke,
        }.get((posted, path))
        try:
            require(route, "no such route")
            if posted:
                require(exchange.headers["content-type"] == "application/x-www-form-urlencoded", "not a form")
                require(exchange.headers["user-agent"].startswith("talos/"), "posing as another client")
            with self._lock:
                form = dict(parse_qsl(exchange.raw.decode() if posted else query, keep_blank_values=True))
                reply = self.faults.pop(0) if posted and self.faults else route(form)
        except (Invalid, KeyError) as complaint:
            self.invalid.append(repr(complaint))
            reply = Refusal(400, {"error": "invalid_request"})
        if reply is None:
            exchange.close_connection = True
        elif isinstance(reply, Refusal):
            exchange.answer(reply.status, reply.body, reply.headers)
        else:
            exchange.answer(200, reply)

    def _authorize(self, form):
        require(re.fullmatch(r"http://127\.0\.0\.1:\d+/auth/callback", form["redirect_uri"]), "redirect_uri")
        require(re.fullmatch(_HOST_ID, form["ext_agent_host_id"]), "host id")
        require(form["response_type"] == "code" and form["resource"] == RESOURCE, "response_type or resource")
        require(set(form["scope"].split()) == set(SCOPE.split()), "scope")
        require(form["code_challenge_method"] == "S256" and re.fullmatch(r"[\w-]{43}", form["code_challenge"]), "PKCE")
        for name in ("state", "nonce", "code_challenge"):
            require(form[name] not in ("", *(earlier[name] for earlier in self.authorizations)), f"stale {name}")
        back = {"code": secrets.token_urlsafe(), "state": form["state"]}
        if form["client_id"] == "dynamic_agent_client":
            require(form["agent_name_hint"] == "Talos", "agent name")
            back["client_id"] = f"oaiapp_{secrets.token_hex(8)}"
            self._clients.add(back["client_id"])
        else:
            require(form["client_id"] in self._clients and "agent_name_hint" not in form, "returning client")
        self.authorizations.append(form)
        self._codes[back["code"]] = form | back
        return Refusal(302, b"", {"location": f"{form['redirect_uri']}?{urlencode(back)}"})

    def _keys(self, form):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(private_key("published").public_key(), as_dict=True)
        return {"keys": [key | {"kid": "one", "alg": "RS256", "use": "sig"}]}

    def _token(self, form):
        require(form["client_id"] in self._clients and "client_secret" not in form, "client")
        require(form["resource"] == RESOURCE, "resource")
        return {"authorization_code": self._redeem, "refresh_token": self._rotate}[form["grant_type"]](form)

    def _redeem(self, form):
        asked = self._codes.pop(form["code"])
        require(all(form[name] == asked[name] for name in ("client_id", "redirect_uri")), "not as authorized")
        digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode()
        require(43 <= len(form["code_verifier"]) <= 128 and digest == asked["code_challenge"] + "=", "PKCE")
        now = int(time.time())
        claims = {"iss": self.url, "aud": [form["client_id"]], "sub": self.subject, "email": self.email}
        claims |= {"iat": now, "exp": now + 3600, "nonce": asked["nonce"], **self.claims}
        key, algorithm = (private_key(self.key), "RS256") if self.key else (None, "none")
        self.issued.append(id_token := jwt.encode(claims, key, algorithm, {"kid": "one"}))
        return self._issue((form["client_id"], form["code"])) | {"id_token": id_token}

    def _rotate(self, form):
        require("scope" not in form, "a scope on refresh")
        self.refreshes.append(token := form["refresh_token"])
        if token in self._spent:
            self._end(self._spent[token])
            return Refusal(401, {"error": {"code": "refresh_token_reused", "message": f"{token} was used before"}})
        if token not in self._refresh:
            return Refusal(400, {"error": "invalid_grant", "error_description": f"{token} is not known"})
        require(self._refresh[token][0] == form["client_id"], "another client's token")
        self._spent[token] = self._refresh.pop(token)
        time.sleep(self.refresh_seconds)
        return self._issue(self._spent[token])

    def _issue(self, family):
        """A family is a client id and the code that its tokens descend from."""
        access, refresh = f"at-{secrets.token_urlsafe()}", f"rt-{secrets.token_urlsafe()}"
        self._access[access] = self._refresh[refresh] = family
        self.issued += [access, refresh]
        rest = {"token_type": "Bearer", "expires_in": 3600, "scope": self.scope}
        return {"access_token": access, "refresh_token": refresh, **rest}

    def _revoke(self, form):
        require(form["token_type_hint"] == "refresh_token" and form["client_id"] in self._clients, "revoke")
        if family := self._refresh.get(form["token"]):
            require(family[0] == form["client_id"], "another client's token")
            self.revoked.append(form["token"])
            self._end(family)
        return b""

    def _end(self, family):
        self._access = {token: its for token, its in self._access.items() if its != family}
        self._refresh = {token: its for token, its in self._refresh.items() if its != family}
