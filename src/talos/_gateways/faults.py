"""Turns a provider's refusal into one line, and says whether to try again."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

from talos._base.words import shorten
from talos._protocol.model import ModelError

_PASSING = (408, 409, 425, 429)
_SPENT = re.compile(
    r"insufficient_quota|enforced_spend_limit_reached|insufficient[_ ](balance|credit)|credit balance", re.I
)


def from_response(gateway: str, status: int, headers: Mapping[str, str], body: bytes) -> ModelError:
    text = body[:20_000].decode(errors="replace")
    try:
        message = _message(json.loads(text))
    except (ValueError, RecursionError):
        message = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", text, flags=re.S)
    return _classify(gateway, status, message, text, _wait(headers))


def from_stream(gateway: str, error: Any) -> ModelError:
    """An error that came inside a 200."""
    fields = error if isinstance(error, dict) else {}
    status = next((int(str(fields[name])) for name in ("code", "status") if str(fields.get(name)).isdecimal()), 0)
    whole = json.dumps(error)
    if not 400 <= status < 600:
        status = 401 if "authentication" in whole else 400 if re.search("invalid_|context_length", whole) else 500
    return _classify(gateway, status, _message(error), whole, None)


def _classify(gateway: str, status: int, message: str, whole: str, wait: float | None) -> ModelError:
    said = f"The gateway {gateway} answered {status}: {shorten(message, 300).rstrip('.') or 'no reason given'}."
    if status == 402 or _SPENT.search(whole):
        return ModelError(f"{said} Its account has no credit left: add some, or use another.", "final")
    if status in (401, 403):
        return ModelError(f"{said} Check its API key.", "final")
    if status == 404 and "image" not in message:
        return ModelError(f"{said} Check the model's name and base_url, which often ends in /v1.", "final")
    if 300 <= status < 400:
        return ModelError(f"{said} Set base_url to the address that it redirects to.", "final")
    # llama-server reports a picture that it cannot take as a 500.
    if status in _PASSING or (status >= 500 and "image" not in message):
        return ModelError(f"{said} Try again later.", "passing", wait)
    return ModelError(said, "rejected")


def _message(value: Any) -> str:
    if isinstance(value, list) and value:
        return _message(value[0])
    if isinstance(value, dict):
        for name in ("error", "message", "detail"):
            if value.get(name):
                return _message(value[name])
    return value if isinstance(value, str) else json.dumps(value)


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) / scale
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None
