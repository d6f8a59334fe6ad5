"""Turns a provider's refusal into one line, and says what kind of fault it is."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

from talos._base import patterns
from talos._base.words import shorten
from talos._protocol.model import Fault, ModelError

_PASSING = (408, 409, 425, 429)
_SPENT = patterns.pattern(
    "insufficient_quota|enforced_spend_limit_reached|usage_limit_exceeded|billing_hard_limit"
    "|key limit exceeded|(daily|monthly) (token )?limit reached"
    "|insufficient[_ ](balance|credit)|credit balance|specified API usage limits",
    re.I,
)
_OVERFLOW = patterns.pattern(
    "context[_ ](length|window|size|limit)|prompt is too long|input is too long|exceeds the maximum number of tokens"
    "|too many (input )?tokens|request_too_large|reduce the length|maximum prompt length|model token limit",
    re.I,
)
_WINDOW = patterns.pattern(
    r'(?:maximum context length is|tokens >|"n_ctx":|context size \(|tokens allowed \() ?(\d{4,})'
)
_STALE = patterns.pattern(
    "bound to a different conversation|invalid.{0,30}signature|signature.{0,30}(invalid|not valid)"
    "|encrypted[_ ]content",
    re.I,
)
_KEY = patterns.pattern("API[_ ]key[_ ](not valid|invalid)|pass a valid API key", re.I)  # Gemini says so with a 400.
# The status that an error inside a stream would have had.
_STATUS_OF = (
    ("authentication|invalid_api_key|invalid_user", 401),
    ("permission|not_eligible|route_not_supported", 403),
    ("rate_limit", 429),
    ("invalid_|context_length|unsupported_|request_too_large", 400),
)


def from_response(gateway: str, status: int, headers: Mapping[str, str], body: bytes) -> ModelError:
    text = body[:20_000].decode(errors="replace")
    try:
        message = _message(json.loads(text))
    except (ValueError, RecursionError):
        message = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", text, flags=re.S)
    error = _classify(gateway, status, message, text)
    told = headers.get("x-should-retry")
    if told == "true" and error.kind in ("rejected", "final"):
        error.kind = "passing"
    elif told == "false" and error.kind == "passing":
        error.kind = "final"
    error.wait = _wait(headers)
    return error


def from_stream(gateway: str, error: Any) -> ModelError:
    """An error that came inside a 200."""
    fields = error if isinstance(error, dict) else {}
    status = next((int(str(fields[name])) for name in ("code", "status") if str(fields.get(name)).isdecimal()), 0)
    whole = json.dumps(error)
    if not 400 <= status < 600:
        status = next((code for pattern, code in _STATUS_OF if re.search(pattern, whole)), 500)
    return _classify(gateway, status, _message(error), whole)


def cut_short(gateway: str) -> ModelError:
    return ModelError(f"The gateway {gateway} ended its reply early. Try again later.", "passing")


def garbled(gateway: str, event: bytes) -> ModelError:
    problem = f"The gateway {gateway} sent something that is not a model's reply. Check its kind and base_url."
    return ModelError(problem, "final" if event.lstrip().startswith(b"<") else "passing")


def _classify(gateway: str, status: int, message: str, whole: str) -> ModelError:
    kind, advice = _kind(status, message, whole)
    said = f"The gateway {gateway} answered {status}: {shorten(message, 300).rstrip('.') or 'no reason given'}."
    window = _WINDOW.search(whole)
    error = ModelError(f"{said} {advice}".rstrip(), kind, window=int(window[1]) if window else None)
    error.detail, error.status = whole or said, status
    return error


def _kind(status: int, message: str, whole: str) -> tuple[Fault, str]:
    if status == 402 and '"credit_held"' in whole:  # At the pool, by other requests, which will give most of it back.
        return "passing", "Try again later."
    if status == 402 or _SPENT.search(whole):
        return "spent", "Its account has no credit left: add some, or use another."
    if status == 401 or _KEY.search(whole):
        return "key", "Check its API key."
    if status == 403:
        return "final", "Check that its key or plan may use this model."
    if status == 413 or (status != 429 and _OVERFLOW.search(whole)):
        return "overflow", ""
    if status == 404 and "image" not in message:
        return "final", "Check the model's name, and the gateway's kind and base_url."
    if 300 <= status < 400:
        return "final", "Set base_url to the address that it redirects to."
    # llama-server reports a picture that it cannot take as a 500.
    if status in _PASSING or (status >= 500 and not re.search("image input|(load|decode|process) image", message)):
        return "passing", "Try again later."
    return "stale" if _STALE.search(whole) else "rejected", ""


def _message(value: Any) -> str:
    if isinstance(value, list) and value:
        return _message(value[0])
    if isinstance(value, dict):
        for name in ("error", "message", "detail", "code"):
            if value.get(name):
                return _message(value[name])
    return value if isinstance(value, str) else json.dumps(value)


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        if (value := headers.get(name, "").strip()) and re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) / scale
    if not value:
        return None
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
