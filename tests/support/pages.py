"""Sites on loopback for a real browser, and a scripted model that finds references as a real one would."""

import json
import re
import shutil

import pytest

from support.server import Server, use
from support.user import files_in

needs_browser = [pytest.mark.peer, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")]


class Site(Server):
    """A page is its markup, or a function that answers for itself."""

    def __init__(self, **pages):
        self.pages = {"/" + name.removeprefix("index"): page for name, page in pages.items()}
        self.asked, self.bodies = [], {}
        super().__init__()

    def serve(self, exchange):
        if exchange.command == "CONNECT":  # It is its own proxy, which lets it have a public name.
            self.asked.append(f"CONNECT {exchange.path} {exchange.headers.get('proxy-authorization')}")
            exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            exchange.close_connection = False
            return None
        path = exchange.path.partition("?")[0]
        self.asked += [exchange.path] * (path != "/favicon.ico")
        self.bodies[path] = exchange.raw
        if callable(page := self.pages.get(path)):
            return page(exchange)
        body = f"<!doctype html><meta charset=utf-8>{page or 'Not found'}".encode()
        return exchange.answer(200 if page else 404, body, {"content-type": "text/html"})


def redirect(url):
    return lambda exchange: exchange.answer(302, b"", {"location": url})


def browse(action, on=None, **arguments):
    """`on` is how the element's line begins, in the newest result that has it."""

    def reply(request):
        shown = "\n".join(one["content"] for one in request["messages"] if one["role"] == "tool")
        found = re.findall(re.escape(on) + r"[^\n\[]*\[(e\d+)\]", shown) if on else []
        assert found or not on, f"{on} is not in {json.dumps(shown)}"
        return use(
            "more", tool="browser", arguments={"action": action, **arguments, **({"ref": found[-1]} if on else {})}
        )

    return reply


def visit(url, **more):
    return browse("open", url=str(url), **more)


def after(work, reply):
    """Does something between two calls."""
    return lambda request: (work(), reply(request))[1]


def screenshots(user):
    """The pictures that Talos stored, apart from those in the browser's own profile."""
    return [path for path, data in files_in(user.data).items() if data[1:4] == b"PNG" and "browser" not in path.parts]
