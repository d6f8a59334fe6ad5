"""GitHub, and hosts with its API such as Gitea. The user's token goes only to those that the operator names."""

import base64
import re
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

import msgspec

from talos import __version__
from talos._base import jsonl
from talos._base.jsonl import dig
from talos._base.words import shorten
from talos._gateways.once import Answer, exchange, tables
from talos._protocol.model import ModelError
from talos_cloud._core.config import Hosting
from talos_cloud._core.refusal import Refused

_LONGEST_BODY = 60_000


class Repository(NamedTuple):
    host: str
    path: str  # OWNER/NAME
    api: str

    @property
    def git_url(self) -> str:
        return f"https://{self.host}/{self.path}.git"


def at_forge(hosting: Hosting, address: str) -> Repository | None:
    parts = urlsplit(address)
    found = re.fullmatch(r"/(\w[\w.-]*/(?!\.+(?:\.git)?/?$)[\w.-]+?)(\.git)?/?", parts.path, re.ASCII)
    api = hosting.forges.get(host := parts.netloc.lower())
    return Repository(host, found[1], api.rstrip("/")) if api and found else None


def branch_of(workload: str) -> str:
    return f"talos/{workload}"


def git_login(token: str) -> str:
    return f"Basic {base64.b64encode(f'x-access-token:{token}'.encode()).decode()}"


def require_only(branch: str, push: bytes) -> None:
    """Reads the commands at the start of a git push. Each must set this branch."""
    at = 0
    while (head := push[at : at + 4]) != b"0000":
        length = int(head, 16) if re.fullmatch(b"[0-9a-f]{4}", head) else 0
        line = push[at + 4 : at + length].partition(b"\0")[0].removesuffix(b"\n")
        sets_it = rb"[0-9a-f]{40,64} (?!0+ )[0-9a-f]{40,64} refs/heads/" + re.escape(branch.encode())
        if not re.fullmatch(rb"shallow [0-9a-f]{40,64}|" + sets_it, line):
            raise Refused(403, f"A task may push only to {branch}.")
        at += length


async def open_pull_request(repository: Repository, token: str, branch: str, base: str, title: str, report: str) -> str:
    """Gives its address. One that exists already is found, so this can be done twice."""
    url, report = f"{repository.api}/repos/{repository.path}/pulls", report[:_LONGEST_BODY]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", report))])  # So that it mentions nobody.
    body = f"Made by a Talos task. Its report:\n\n{fence}text\n{report}\n{fence}\n"
    answer = await _call(url, token, {"title": title, "head": branch, "base": base, "body": body})
    if answer.status == 201:
        return str(answer.json().get("html_url"))
    if answer.status in (409, 422):
        query = urlencode({"head": f"{repository.path.partition('/')[0]}:{branch}", "state": "open"})
        listed = await _call(f"{url}?{query}", token)
        for one in tables(msgspec.json.decode(listed.data) if listed.data[:1] == b"[" else []):
            if dig(one, "head", "ref") == branch:
                return str(one.get("html_url"))
    told = [answer.json().get("message"), *(one.get("message") for one in tables(answer.json(), "errors"))]
    why = shorten(": ".join(map(str, filter(None, told))).replace(token, "[token]"), 300).rstrip(".")
    raise Refused(502, f"{repository.host} answered {answer.status}: {why or 'no reason given'}.")


async def _call(url: str, token: str, value: Any = None) -> Answer:
    headers = {"authorization": f"Bearer {token}", "user-agent": f"talos/{__version__}"}
    headers |= {"accept": "application/vnd.github+json, application/json", "content-type": "application/json"}
    try:
        return await exchange(url, headers, None if value is None else jsonl.wire(value), 30, 20_000_000)
    except ModelError:
        raise Refused(502, f"{urlsplit(url).netloc} cannot be reached.") from None
