"""Reads what Talos needs from the header of a GGUF file."""

import mmap
import re
import struct
from typing import Any, NamedTuple

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_MOST_LAYERS = 4096
_USES_TOOLS = re.compile(r"\{[{%][^}]*\b(?:tools|tool_calls)\b")


class Facts(NamedTuple):
    trained_window: int
    bytes_per_token: int  # Of memory, for each token of the window.
    calls_tools: bool


def read_facts(path: str) -> Facts | None:
    """Nothing if the file is not a language model in GGUF format."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            header = _Reader(data).header()
        prefix = f"{header['general.architecture']}."
        shape = {key.removeprefix(prefix): value for key, value in header.items() if key.startswith(prefix)}
        template = header.get("tokenizer.chat_template.tool_use") or header.get("tokenizer.chat_template", "")
        facts = Facts(int(shape["context_length"]), _bytes_per_token(shape), bool(_USES_TOOLS.search(template)))
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, struct.error):
        return None
    return facts if facts.trained_window > 0 else None


def _bytes_per_token(shape: dict[str, Any]) -> int:
    """The key-value cache at 16 bits. Recurrent and sliding layers do not grow with the window."""
    layers = min(int(shape["block_count"]), _MOST_LAYERS)

    def each_layer(value: Any) -> list[int]:
        return value if isinstance(value, list) else [int(value)] * layers

    heads = each_layer(shape.get("attention.head_count", 0))
    cached = each_layer(shape.get("attention.head_count_kv", heads))
    if isinstance(sliding := shape.get("attention.sliding_window_pattern"), list):
        cached = [number for number, slides in zip(cached, sliding, strict=False) if not slides]
    usual = shape.get("embedding_length", 0) // max(1, *heads)
    width = shape.get("attention.key_length", usual) + shape.get("attention.value_length", usual)
    return max(1, int(2 * width * sum(cached) // (shape.get("full_attention_interval") or 1)))


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._at = data, 0

    def header(self) -> dict[str, Any]:
        magic, version, _, entries = self._take("4sIQQ")
        if magic != b"GGUF" or version < 2 or entries > 100_000:
            raise ValueError("not GGUF")
        return {self._value(_STRING): self._value(*self._take("I")) for _ in range(entries)}

    def _take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self._at)
        self._at += struct.calcsize(f"<{layout}")
        return values

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            (length,) = self._take("Q")
            return self._take(f"{length}s")[0].decode(errors="replace")
        if kind != _ARRAY:
            return self._take(_NUMBERS[kind])[0]
        kind, length = self._take("IQ")
        if length <= _MOST_LAYERS:
            return [self._value(kind) for _ in range(length)]
        if kind == _STRING:  # The vocabulary, which is most of the header, is only stepped over.
            unpack = struct.Struct("<Q").unpack_from
            for _ in range(length):
                self._at += 8 + unpack(self._data, self._at)[0]
        else:
            self._at += length * struct.calcsize(f"<{_NUMBERS[kind]}")
        return None
