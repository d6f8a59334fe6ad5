"""The bridge to the phone: how it stands, pairing and connecting."""

from aiohttp import web
from msgspec import Struct

from talos._home.settings import Settings
from talos._session import phone
from talos._session.phone import PhoneStatus
from talos._window.calls import HOME
from talos._window.settings.common import blocking, taking

routes = web.RouteTableDef()


class PhonePage(Struct):
    status: PhoneStatus


class PhonePairing(Struct):
    code: str
    address: str = ""  # Searched for if it is empty.


class PhoneAddress(Struct):
    address: str = ""


@routes.get("/api/phone")
@blocking
def shown(request: web.Request) -> PhonePage:
    return PhonePage(phone.status(home := request.app[HOME], Settings.load(home)))


@routes.post("/api/phone/pair")
@taking(PhonePairing)
def paired(request: web.Request, given: PhonePairing) -> PhonePage:
    return PhonePage(phone.pair(home := request.app[HOME], Settings.load(home), given.code, given.address))


@routes.post("/api/phone/connect")
@taking(PhoneAddress)
def connected(request: web.Request, given: PhoneAddress) -> PhonePage:
    return PhonePage(phone.connect(home := request.app[HOME], Settings.load(home), given.address))
