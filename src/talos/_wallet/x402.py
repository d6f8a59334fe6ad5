"""x402 on the wire, versions 1 and 2: a seller's terms, our payment and its receipt."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from talos._base.words import harmless, shorten
from talos._wallet.limits import NotPaid

MOST_OFFERS = 50
MOST_SECONDS = 900  # However long a seller asks for, a signature that it keeps must run out soon.
_MOST_BYTES = 1_000_000


class Offer(NamedTuple):
    scheme: str
    network: str
    asset: str
    pay_to: str
    units: int | None  # None if it is not a whole number above 0.
    seconds: int
    extra: dict[str, Any]
    whole: dict[str, Any]  # As the seller wrote it.


class Terms(NamedTuple):
    version: int
    offers: tuple[Offer, ...]
    resource: Any

    def header(self, offer: Offer, payload: dict[str, Any]) -> dict[str, str]:
        about: dict[str, Any]
        if self.version == 1:
            name, about = "X-PAYMENT", {"scheme": offer.scheme, "network": offer.network}
        else:
            name, about = "PAYMENT-SIGNATURE", {"accepted": offer.whole}
            about |= {"resource": self.resource} if self.resource else {}
        payment = {"x402Version": self.version, **about, "payload": payload}
        return {name: base64.b64encode(json.dumps(payment, separators=(",", ":")).encode()).decode()}


class Receipt(NamedTuple):
    success: bool = False
    transaction: str = ""
    problem: str = ""  # The seller's words.


def terms_of(headers: Mapping[str, str], body: bytes) -> Terms | None:
    """None if this 402 is not about x402."""
    given = _given_terms(headers, body)
    if "x402Version" not in given:
        if "payment-required" in headers:
            raise NotPaid("the site wants payment, and its x402 terms cannot be read")
        return None
    version, accepts = given["x402Version"], given.get("accepts")
    if type(version) is not int or version not in (1, 2):
        raise NotPaid(f"the site wants payment by x402 version {quoted(version)}, and Talos knows 1 and 2")
    listed = accepts[:MOST_OFFERS] if isinstance(accepts, list) else []
    return Terms(version, tuple(_offer(one, version) for one in listed if isinstance(one, dict)), given.get("resource"))


def receipt_of(headers: Mapping[str, str], body: bytes) -> Receipt:
    """`body` matters only for a refusal."""
    given = _decoded(headers.get("payment-response") or headers.get("x-payment-response") or "")
    problem = _text(given, "errorReason") or _text(_given_terms(headers, body), "error")
    settled = given.get("success") is True and given.get("errorReason") != "settlement_pending"
    return Receipt(settled, _text(given, "transaction"), quoted(problem, 200))


def quoted(value: object, width: int = 50) -> str:
    return harmless(shorten(str(value), width))


def _offer(given: dict[str, Any], version: int) -> Offer:
    amount, seconds = given.get("maxAmountRequired" if version == 1 else "amount"), given.get("maxTimeoutSeconds")
    units = int(str(amount)) if re.fullmatch("[0-9]{1,77}", str(amount)) else 0
    extra = _table(given["extra"]) if isinstance(given.get("extra"), str) else given.get("extra")
    return Offer(
        _text(given, "scheme"), _text(given, "network"), _text(given, "asset"), _text(given, "payTo"), units or None,
        min(seconds, MOST_SECONDS) if type(seconds) is int and seconds > 0 else 60,
        extra if isinstance(extra, dict) else {}, given,
    )  # fmt: skip


def _given_terms(headers: Mapping[str, str], body: bytes) -> dict[str, Any]:
    return _decoded(headers.get("payment-required", "")) or _table(body[:_MOST_BYTES])


def _decoded(header: str) -> dict[str, Any]:
    try:
        return _table(base64.urlsafe_b64decode(header.strip() + "=="))
    except ValueError:
        return {}


def _table(data: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _text(table: Mapping[str, Any], key: str) -> str:
    return value if isinstance(value := table.get(key), str) else ""
