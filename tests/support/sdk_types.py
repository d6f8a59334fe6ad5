"""Holds a request against its vendor SDK's own types, with no unknown field allowed."""

import functools
from collections.abc import Iterator

import pydantic

from support.server import Invalid


@functools.cache
def _adapter(shape):
    return pydantic.TypeAdapter(shape)


def _drain(value):
    """pydantic checks an Iterable only as it is read."""
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | Iterator) else ():
        _drain(item)


def conform(shape, value):
    try:
        _drain(_adapter(shape).validate_python(value, extra="forbid"))
    except pydantic.ValidationError as error:
        raise Invalid(str(error)[:1500]) from None


def check_messages(request):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    conform(MessageCreateParamsStreaming, request)


def check_responses(request):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    conform(ResponseCreateParamsStreaming, request)


def check_chat(request, *own_fields):
    """`own_fields` are those that a vendor documents on top of OpenAI's."""
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    def without(value):
        if isinstance(value, dict):
            return {key: without(item) for key, item in value.items() if key not in own_fields}
        return [without(item) for item in value] if isinstance(value, list) else value

    conform(CompletionCreateParamsStreaming, without(request))


def check_openrouter(request):
    from openrouter.components import ChatRequest

    conform(ChatRequest, request)


def check_ollama(request):
    """The Python client lacks these fields, which the server has."""
    from ollama._types import ChatRequest

    request = {key: value for key, value in request.items() if key not in ("truncate", "shift")}
    ChatRequest.model_validate(request)
    unknown = request.keys() - ChatRequest.model_fields.keys()
    if unknown:
        raise Invalid(f"unknown fields: {unknown}")
