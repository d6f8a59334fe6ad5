"""JSON-RPC to a chain's node."""

import http.client
import json
import urllib.error
import urllib.request
from typing import Any

from talos import __version__
from talos._base.addresses import is_loopback
from talos._base.tls import trust
from talos._base.words import harmless, shorten
from talos._wallet.seam import Chain, ChainError

_MOST_BYTES = 5_000_000


class NodeRefusal(ChainError):
    """The node answered with an error."""

    def __init__(self, chain: Chain, reason: str) -> None:
        super().__init__(f"The node of {chain.name} answered: {reason}")
        self.reason = reason


class _Stay(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        return None


def call(chain: Chain, seconds: float, method: str, *params: object) -> Any:
    """No message names the node's address, which often holds a key."""
    way_out = f"Try again, or set {chain.rpc_setting}."
    if not chain.rpc:
        raise ChainError(f"{chain.name} has no node. Set {chain.rpc_setting}.")
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    headers = {"Content-Type": "application/json", "User-Agent": f"talos/{__version__}"}
    proxies = urllib.request.ProxyHandler({} if is_loopback(chain.rpc) else None)
    opener = urllib.request.build_opener(_Stay, proxies, urllib.request.HTTPSHandler(context=trust()))
    try:
        with opener.open(urllib.request.Request(chain.rpc, body, headers), timeout=seconds) as response:
            answer = json.loads(response.read(_MOST_BYTES))
    except urllib.error.HTTPError as error:
        raise ChainError(f"The node of {chain.name} answered with status {error.code}. {way_out}") from None
    except (OSError, http.client.HTTPException):
        raise ChainError(f"Cannot reach the node of {chain.name}. {way_out}") from None
    except (ValueError, RecursionError):
        answer = None
    if isinstance(answer, dict) and (refusal := answer.get("error")):
        reason = refusal.get("message") if isinstance(refusal, dict) else refusal
        raise NodeRefusal(chain, harmless(shorten(str(reason), 200)))
    if not isinstance(answer, dict) or "result" not in answer:
        raise ChainError(f"The node of {chain.name} does not answer in JSON-RPC. {way_out}")
    return answer["result"]
