"""Rough token counts. No tokenizer is right for every model, so providers' own counts correct these."""

from collections.abc import Iterable

from talos._base import jsonl
from talos._protocol.messages import Message, Reply

BYTES_PER_TOKEN = 4
_WRAPPING_TOKENS = 20
_PICTURE_TOKENS = 1600


def text_tokens(value: object) -> int:
    return len(jsonl.wire(value)) // BYTES_PER_TOKEN


def message_tokens(message: Message) -> int:
    if isinstance(message, Reply):
        reasoning = text_tokens(message.reasoning) if message.native else 0
        return text_tokens((message.text, message.calls)) + reasoning + _WRAPPING_TOKENS * (1 + len(message.calls))
    return text_tokens(message.content) + _WRAPPING_TOKENS + _PICTURE_TOKENS * len(message.pictures)


def total_tokens(messages: Iterable[Message]) -> int:
    return sum(map(message_tokens, messages))


def cut_middle(text: str, characters: int, remark: str = "") -> str:
    if len(text) <= characters:
        return text
    half = characters // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut{remark} …]\n{text[len(text) - half :]}"


def cut_to_tokens(text: str, tokens: int, remark: str = "") -> str:
    return cut_middle(text, len(text) * max(tokens, 0) // max(text_tokens(text), 1), remark)
