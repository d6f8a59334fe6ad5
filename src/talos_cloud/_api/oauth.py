"""The routes behind `talos login` and `talos logout`."""

from aiohttp import web
from msgspec import Struct

from talos._protocol.messages import Json
from talos_cloud._accounts import devices, keys, people
from talos_cloud._web.visit import Route, Visit, as_json

_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


class _Asking(Struct):
    name: str = ""
    grant_type: str = ""
    device_code: str = ""
    token: str = ""


async def _describe(visit: Visit) -> Json:
    address = visit.cloud.address
    return {
        "issuer": address,
        "device_authorization_endpoint": f"{address}/oauth/device",
        "token_endpoint": f"{address}/oauth/token",
        "revocation_endpoint": f"{address}/oauth/revoke",
        "grant_types_supported": [_GRANT],
        "response_types_supported": [],
        "token_endpoint_auth_methods_supported": ["none"],
    }


async def _begin(visit: Visit) -> Json:
    secret, code = await visit.database.write(devices.begin, people.as_name((await visit.form(_Asking)).name, "Talos"))
    page = f"{visit.cloud.address}/device"
    return {
        "device_code": secret,
        "user_code": code,
        "verification_uri": page,
        "verification_uri_complete": f"{page}?code={code}",
        "expires_in": devices.LIFETIME,
        "interval": devices.INTERVAL,
    }


async def _token(visit: Visit) -> web.Response:
    asking = await visit.form(_Asking)
    if asking.grant_type != _GRANT:
        return as_json({"error": "unsupported_grant_type"}, 400)
    key, error = await visit.database.write(devices.collect, asking.device_code)
    return as_json({"error": error}, 400) if error else as_json({"access_token": key, "token_type": "Bearer"})


async def _revoke(visit: Visit) -> Json:
    """Whoever has a key may end it (RFC 7009)."""
    if found := await visit.database.read(keys.caller, (await visit.form(_Asking)).token):
        await visit.database.write(keys.revoke, found.account, found.key)
    return {}


ROUTES = [
    Route("GET", "/.well-known/oauth-authorization-server", "anyone", _describe),
    Route("POST", "/oauth/device", "anyone", _begin),
    Route("POST", "/oauth/token", "anyone", _token),
    Route("POST", "/oauth/revoke", "anyone", _revoke),
]
