"""`talos login` and `talos logout`, by the OAuth device flow."""

import asyncio
import contextlib
import re
import socket
import sys
import time
from urllib.parse import urlsplit

from talos._base.addresses import is_loopback
from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten
from talos._cli.arguments import Parser, require_a_person
from talos._cli.hosted.account import add_gateway_option, load_gateways
from talos._cli.printing import say
from talos._gateways.gateways import Gateways
from talos._gateways.hosted import Server, accepted, send_form
from talos._gateways.kinds import BUILT_IN
from talos._gateways.once import NoAnswer, amount, tables
from talos._home.saving import save_setting, save_settings
from talos._machine.tabs import offer_tab

_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_TOO_LATE = "The code was not confirmed in time. Run `talos login` again."


def login(words: list[str]) -> int:
    parser = _parser("login", "Sign in to a talos-cloud server, for its models, credit and cloud.")
    parser.add_argument("address", nargs="?", metavar="ADDRESS", help="the server's; needed the first time")
    parser.add_argument("--no-browser", action="store_true", help="only print the address to open")
    options = parser.parse_args(words)
    require_a_person()
    gateways = load_gateways()
    name = options.gateway or gateways.hosted() or "talos"
    old = _replaceable(gateways, name)
    if not (options.address or old):
        raise UsageError("Talos has no server of its own. Give yours: talos login https://talos.example.com")
    address = _address(options.address or old)
    key = asyncio.run(_confirmed_key(address, not options.no_browser))
    if old and (earlier := gateways.keys.find(name, None)):
        with contextlib.suppress(TalosError):
            asyncio.run(_revoke(old, earlier))
    gateways.keys.remove(name)  # First, so that no server is ever sent another's key.
    place = ("gateways", name)
    save_settings(gateways.home, {(*place, "kind"): "talos", (*place, "base_url"): f"{address}/v1"})
    gateways.keys.save(name, key)
    asyncio.run(_welcome(load_gateways(), name))
    return 0


def logout(words: list[str]) -> int:
    options = _parser("logout", "Revoke the key that `talos login` got, and delete it.").parse_args(words)
    require_a_person()
    gateways = load_gateways()
    name = options.gateway or gateways.hosted()
    if not name or not (address := _replaceable(gateways, name)) or not (key := gateways.keys.find(name, None)):
        say("You are not signed in to a talos-cloud server.", sys.stdout)
        return 0
    try:
        asyncio.run(_revoke(address, key))
    except TalosError as error:
        raise TalosError(f"The key is deleted here, but not revoked: do that at {address}/. {error}") from None
    finally:
        gateways.keys.remove(name)
    say(f"Signed out of {address}.", sys.stdout)
    return 0


def _parser(action: str, description: str) -> Parser:
    parser = Parser(f"talos {action}", description)
    add_gateway_option(parser)
    return parser


def _replaceable(gateways: Gateways, name: str) -> str:
    """The address that the gateway has now, if any."""
    if not re.fullmatch(r"[\w.-]+", name):
        raise UsageError("A gateway's name has letters, digits, dots and hyphens. Choose another.")
    if name not in gateways.configured() and name not in BUILT_IN:
        return ""
    gateway = gateways.named(name)
    if gateway.kind_name != "talos":
        raise UsageError(f"The gateway {name} is not a talos-cloud server. Choose another name with --gateway.")
    if gateway.config.api_key_env:
        raise UsageError(f"The gateway {name} takes its key from a variable. Remove its api_key_env first.")
    return gateway.base_url.removesuffix("/v1")


def _address(typed: str) -> str:
    typed = typed.strip()
    address = typed if "://" in typed else f"{'http' if is_loopback(f'//{typed}') else 'https'}://{typed}"
    with contextlib.suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            if parts.scheme == "http" and not is_loopback(address):
                say("That address is plain http, so others on the network can read your key and your prompts.")
            return f"{parts.scheme}://{parts.netloc}"
    raise UsageError(f"{shorten(typed)} is not an address such as https://talos.example.com. Check it.")


async def _confirmed_key(address: str, open_browser: bool) -> str:
    url = f"{address}/oauth/device"
    begun = accepted(url, await send_form(url, name=f"Talos on {socket.gethostname()}"))
    page = str(begun.get("verification_uri_complete"))
    if not page.startswith(("http://", "https://")):
        raise TalosError(f"{address} began no sign-in. Check that it is a talos-cloud server's address.")
    say(f"Open this address in any browser, and check that it shows {begun.get('user_code')}:\n\n{page}\n")
    if open_browser:
        offer_tab(page)
    pause, deadline = amount(begun.get("interval")) or 5, time.monotonic() + (amount(begun.get("expires_in")) or 900)
    url = f"{address}/oauth/token"
    while time.monotonic() < deadline:
        await asyncio.sleep(pause)
        try:
            answer = await send_form(url, grant_type=_GRANT, device_code=str(begun.get("device_code")))
        except NoAnswer:
            continue
        if isinstance(key := answer.json().get("access_token"), str):
            return key
        error = "slow_down" if answer.status == 429 or answer.status >= 500 else answer.json().get("error")
        if not isinstance(error, str):  # A refusal that is not OAuth's own says why.
            accepted(url, answer)
        if error not in ("authorization_pending", "slow_down"):
            raise TalosError("The sign-in was refused in the browser." if error == "access_denied" else _TOO_LATE)
        pause += 5 * (error == "slow_down")
    raise TalosError(_TOO_LATE)


async def _revoke(address: str, key: str) -> None:
    accepted(address, await send_form(f"{address}/oauth/revoke", token=key))


async def _welcome(gateways: Gateways, name: str) -> None:
    server = Server.of(gateways, name)
    credit = await server.call("/credit")
    say(f"Signed in as {credit.get('email')}, with ${credit.get('usd')} of credit.", sys.stdout)
    models = [f"{name}/{one.get('id')}" for one in tables(await server.call("/models"), "data")]
    if models and not gateways.settings.values.model and credit.get("models"):
        save_setting(gateways.home, ("model",), models[0])
        say(f"Your model is now {models[0]}.", sys.stdout)
    elif models and credit.get("models"):
        say(f"Use its models with --model {models[0]}; `talos models` lists them.", sys.stdout)
    elif models:
        say(f"Its models come with a plan: {credit.get('page')}", sys.stdout)
