"""Signing in and out in a browser, and confirming a device's code."""

import re
import secrets
from urllib.parse import quote, unquote

from aiohttp import web
from msgspec import Struct
from sqlalchemy import Connection

from talos_cloud._accounts import devices, keys, people
from talos_cloud._core.refusal import Refused
from talos_cloud._site.openid import Provider
from talos_cloud._site.pages import go_to, notice, page
from talos_cloud._web.cloud import Cloud, same
from talos_cloud._web.door import SESSION_COOKIE
from talos_cloud._web.limits import Rate
from talos_cloud._web.visit import Route, Visit

_STATE_COOKIE = "talos-state"
_NEXT_COOKIE = "talos-next"
_SECONDS = 900
_GUESSES_A_MINUTE = 20


class _Fields(Struct):
    next: str = "/"
    state: str = ""
    code: str = ""
    answer: str = ""


class SigningIn:
    def __init__(self, cloud: Cloud) -> None:
        self._provider = Provider(cloud, cloud.values.oidc) if cloud.values.oidc else None
        self._guesses = Rate(_GUESSES_A_MINUTE)
        self.routes = [
            Route("GET", "/sign-in", "guest", self._offer),
            Route("GET", "/sign-in/start", "guest", self._start),
            Route("GET", "/sign-in/back", "guest", self._back),
            Route("GET", "/link/{secret}", "guest", _show_link),
            Route("POST", "/link/{secret}", "guest", _use_link),
            Route("POST", "/sign-out", "person", _sign_out),
            Route("GET", "/device", "person", self._show_device),
            Route("POST", "/device", "person", self._answer_device),
        ]

    @property
    def provider(self) -> Provider:
        if self._provider is None:
            raise Refused(404, "This server signs people in by link only. Ask its operator for one.")
        return self._provider

    async def _offer(self, visit: Visit) -> web.Response:
        response = page(visit, "sign-in", has_provider=bool(self._provider))
        visit.set_cookie(response, _NEXT_COOKIE, quote(visit.query(_Fields).next[:500], safe=""), _SECONDS)
        return response

    async def _start(self, visit: Visit) -> web.Response:
        response = go_to(await self.provider.address_for(state := secrets.token_hex(16)))
        visit.set_cookie(response, _STATE_COOKIE, state, _SECONDS)
        return response

    async def _back(self, visit: Visit) -> web.Response:
        fields, state = visit.query(_Fields), visit.cookie(_STATE_COOKIE)
        if not (state and fields.code and same(fields.state, state)):
            raise Refused(400, "That sign-in was cancelled, took too long, or began in another browser. Start again.")
        person = await self.provider.person(state, fields.code)
        email = people.as_email(person.email)
        may_sign_up = self.provider.takes_sign_ups_from(email)
        account = await visit.database.write(people.for_subject, person.subject, email, may_sign_up)
        return _signed_in(visit, await visit.database.write(keys.issue, account, "browser"))

    async def _show_device(self, visit: Visit) -> web.Response:
        if not (code := visit.query(_Fields).code):
            return page(visit, "device", device=None)
        self._guesses.take(visit.caller.account)
        return page(visit, "device", device=await visit.database.write(devices.waiting, code))

    async def _answer_device(self, visit: Visit) -> web.Response:
        self._guesses.take(visit.caller.account)
        fields = await visit.form(_Fields)
        await visit.database.write(devices.answer, fields.code, visit.caller.account, allow := fields.answer == "allow")
        if allow:
            return notice(visit, "Talos is signed in", "You can go back to the terminal.")
        return notice(visit, "Refused", "That device has no access to your account.")


def _link(db: Connection, secret: str) -> keys.Caller:
    if (found := keys.caller(db, secret)) is None or found.kind != "link":
        raise Refused(404, "That link has been used, or is over a day old. Ask this server's operator for another.")
    return found


def _spend_link(db: Connection, secret: str) -> str:
    found = _link(db, secret)
    if not keys.revoke(db, found.account, found.key):
        raise Refused(404, "That link has just been used. Ask this server's operator for another.")
    return keys.issue(db, found.account, "browser")


async def _show_link(visit: Visit) -> web.Response:
    """It takes a click, since mail scanners open links."""
    return page(visit, "link", email=(await visit.database.read(_link, visit.part("secret"))).email)


async def _use_link(visit: Visit) -> web.Response:
    return _signed_in(visit, await visit.database.write(_spend_link, visit.part("secret")))


def _signed_in(visit: Visit, secret: str) -> web.Response:
    wanted = unquote(visit.cookie(_NEXT_COOKIE))
    response = go_to(wanted if re.fullmatch(r"/(\w[\w/-]*)?(\?[\w=&%+-]*)?", wanted, re.ASCII) else "/")
    visit.set_cookie(response, SESSION_COOKIE, secret, keys.LIFETIMES["browser"])
    for name in (_STATE_COOKIE, _NEXT_COOKIE):
        visit.set_cookie(response, name, "", 0)
    return response


async def _sign_out(visit: Visit) -> web.Response:
    await visit.database.write(keys.revoke, visit.caller.account, visit.caller.key)
    visit.set_cookie(response := go_to("/sign-in"), SESSION_COOKIE, "", 0)
    return response
