"""Fills the templates in. Whatever they show is escaped."""

import functools
import os
from typing import Any
from urllib.parse import urlencode

import jinja2
from aiohttp import web

from talos._base.words import duration
from talos_cloud._core.clock import written
from talos_cloud._core.money import shown
from talos_cloud._core.refusal import Refused
from talos_cloud._web.visit import Route, Visit

_HERE = os.path.dirname(__file__)
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(os.path.join(_HERE, "templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "money": shown,
    "duration": duration,
    "when": written,
    "day": functools.partial(written, form="%Y-%m-%d"),
}


def page(visit: Visit, template: str, status: int = 200, **values: Any) -> web.Response:
    token = visit.form_token if visit.known else ""
    text = _templates.get_template(f"{template}.html").render(visitor=visit.known, token=token, **values)
    return web.Response(body=text.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8")


def notice(visit: Visit, title: str, text: str, status: int = 200) -> web.Response:
    return page(visit, "notice", status, title=title, text=text)


def go_to(address: str) -> web.Response:
    return web.Response(status=303, headers={"location": address})


def refusal_page(visit: Visit, refusal: Refused) -> web.Response:
    if refusal.status == 401:
        back = visit.request.raw_path if visit.request.method == "GET" else "/"
        return go_to("/sign-in" + f"?{urlencode({'next': back})}" * (back != "/"))
    return notice(visit, "That did not work", str(refusal), refusal.status)


async def _style(visit: Visit) -> web.FileResponse:
    return web.FileResponse(os.path.join(_HERE, "static", "site.css"), headers={"cache-control": "no-cache"})


ROUTES = [Route("GET", "/site.css", "probe", _style)]
