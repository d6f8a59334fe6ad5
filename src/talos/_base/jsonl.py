"""JSON that survives lone surrogates, which file names and models produce and msgspec refuses."""

import json
import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")
_encode = msgspec.json.Encoder().encode


def line(value: object) -> bytes:
    """One line that reads back exactly, also for a reader that takes U+2028 or U+0085 for a line end."""
    try:
        data = _encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode() + b"\n"
    if not data.isascii():
        for separator in "\u2028\u2029\u0085":
            data = data.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return data + b"\n"


def wire(value: object) -> bytes:
    """JSON for another party, who would reject a lone surrogate."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return whole_characters(json.dumps(msgspec.to_builtins(value), ensure_ascii=False)).encode()


def whole_characters(text: str) -> str:
    """Joins surrogate pairs that arrived in halves, and replaces what stays alone."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _finite(text: str) -> float | None:
    """Python reads NaN and infinity, which no other party would take back."""
    return number if math.isfinite(number := float(text)) else None


class Reader(Generic[T]):
    def __init__(self, shape: Any) -> None:
        self._shape = shape
        decoder = msgspec.json.Decoder(shape)
        self._decode = decoder.decode
        self.read_lines: Callable[[memoryview], list[T]] = decoder.decode_lines  # Quick, and strict.

    def read(self, data: bytes | str) -> T:
        """Raises ValueError unless the data is JSON of the right shape."""
        value: T
        try:
            value = self._decode(data)
        except (ValueError, RecursionError):
            try:
                value = msgspec.convert(json.loads(data, parse_float=_finite, parse_constant=_finite), self._shape)
            except RecursionError:
                raise ValueError("nested too deeply") from None
        return value


def dig(value: Any, *path: str) -> Any:
    """What stands at this path in someone else's JSON, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
