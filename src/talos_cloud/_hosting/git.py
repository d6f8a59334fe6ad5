"""Git over HTTP between a runner and its task's repository. The user's token is added here, outside the container."""

import aiohttp
from aiohttp import web

from talos._base.addresses import proxy_for
from talos_cloud._core.orders import MOST_PATCH_BYTES
from talos_cloud._core.refusal import Refused
from talos_cloud._hosting.host import Host
from talos_cloud._web.visit import Route, Visit
from talos_cloud._workloads import forges

_FETCH, _PUSH = "git-upload-pack", "git-receive-pack"
_PASSED_ON = ("accept", "content-type", "git-protocol", "user-agent")
_PATIENCE = aiohttp.ClientTimeout(sock_connect=20, sock_read=300)


class Git:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.routes = [
            Route("GET", "/runner/git/info/refs", "runner", self._relay),
            Route("POST", "/runner/git/{service}", "runner", self._relay),
        ]

    async def _relay(self, visit: Visit) -> web.StreamResponse:
        request = visit.request
        service = request.match_info.get("service") or request.query.get("service")
        repository, token = await visit.database.read(self._host.access, visit.workload)
        if repository is None or service not in (_FETCH, _PUSH):
            raise Refused(404, "This task has no such repository.")
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        headers |= {"authorization": forges.git_login(token)} if token else {}
        path, body = f"info/refs?service={service}", None
        if request.method == "POST":
            path, body = service, await visit.body(2 * MOST_PATCH_BYTES)
            if service == _PUSH:
                forges.require_only(forges.branch_of(visit.workload), body)
            elif "content-encoding" in request.headers:
                headers["content-encoding"] = request.headers["content-encoding"]
        url = f"{repository.git_url}/{path}"
        try:
            async with (
                aiohttp.ClientSession(timeout=_PATIENCE) as session,
                session.request(
                    request.method, url, data=body, headers=headers, proxy=proxy_for(url), allow_redirects=False
                ) as answer,
            ):
                if answer.status != 200:
                    return _told_by_git(_refusal(repository.host, answer.status, bool(token)))
                response = web.StreamResponse(headers={"content-type": answer.headers.get("content-type", "")})
                await response.prepare(request)
                async for piece in answer.content.iter_any():
                    await response.write(piece)
                return response
        except (aiohttp.ClientError, TimeoutError):
            return _told_by_git(f"{repository.host} cannot be reached. Try again later.")


def _refusal(host: str, status: int, has_token: bool) -> str:
    if 300 <= status < 400:
        return "The repository has moved. Give its new address."
    if status >= 500:
        return f"{host} answered {status}. Try again later."
    way_out = "Check that your token may read and write it" if has_token else "If it is private, store a token"
    return f"{host} refused the repository ({status}). {way_out}: talos cloud token {host}"


def _told_by_git(text: str) -> web.Response:
    """Git shows a plain body, and asks for a password after a 401."""
    return web.Response(status=403, text=text)
