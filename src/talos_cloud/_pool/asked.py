"""A Chat Completions request, as far as the pool takes one. A field that is not here never reaches a provider."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from talos._protocol.messages import Json

Tokens = Annotated[int, Meta(gt=0, le=10**9)]


class Address(Struct):
    url: str


class Part(Struct):
    type: Literal["text", "image_url", "refusal"]
    text: str = ""
    refusal: str = ""
    image_url: Address | None = None


class Called(Struct):
    name: str
    arguments: str = "{}"


class ToolCall(Struct):
    id: str
    function: Called


class Said(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None


class Function(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class Offered(Struct):
    type: Literal["function"]
    function: Function


class Schema(Struct, omit_defaults=True):
    name: str
    schema: Json
    strict: bool | None = None


class Format(Struct, omit_defaults=True):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: Schema | None = None


class StreamOptions(Struct):
    include_usage: bool | None = None


class Asked(Struct):
    model: str
    messages: Annotated[list[Said], Meta(min_length=1)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: Tokens | None = None
    max_completion_tokens: Tokens | None = None
    tools: list[Offered] | None = None
    tool_choice: Literal["auto", "none", "required"] | Offered | None = None
    parallel_tool_calls: bool | None = None
    response_format: Format | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: str | list[str] | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    n: int | None = None
    logprobs: Any = None
    audio: Any = None
    functions: Any = None
