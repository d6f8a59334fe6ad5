"""A request's options, in the words of each wire format."""

from talos._gateways.kinds import Wire
from talos._protocol.messages import Json
from talos_cloud._pool.asked import Asked, Offered


def for_wire(wire: Wire, asked: Asked, max_tokens: int) -> Json:
    return _given(
        {"chat": _chat, "responses": _responses, "messages": _messages, "ollama": _ollama}[wire](asked, max_tokens)
    )


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _sampling(asked: Asked) -> Json:
    names = ("temperature", "top_p", "seed", "presence_penalty", "frequency_penalty")
    return _given({name: getattr(asked, name) for name in names} | {"stop": _stops(asked)})


def _stops(asked: Asked) -> list[str] | None:
    return [asked.stop] if isinstance(asked.stop, str) else asked.stop or None


def _schema(asked: Asked) -> Json | None:
    named = asked.response_format and asked.response_format.json_schema
    return named.schema if named else None


def _tool_use(asked: Asked, forced: Json) -> Json:
    choice = forced if isinstance(asked.tool_choice, Offered) else asked.tool_choice
    return {"tool_choice": choice, "parallel_tool_calls": asked.parallel_tool_calls} if asked.tools else {}


def _forced(asked: Asked) -> str:
    return asked.tool_choice.function.name if isinstance(asked.tool_choice, Offered) else ""


def _strict_tools(asked: Asked, schema_field: str = "parameters") -> list[Json]:
    """All of them if any is strict, which the agent's own form of a tool cannot say."""
    tools = [offered.function for offered in asked.tools or ()]
    if not any(one.strict for one in tools):
        return []
    nothing = {"type": "object", "properties": {}, "additionalProperties": False}
    return [
        {"name": one.name, "description": one.description or "", "strict": bool(one.strict)}
        | {schema_field: one.parameters or nothing}
        for one in tools
    ]


def _chat(asked: Asked, max_tokens: int) -> Json:
    tools = _tool_use(asked, {"type": "function", "function": {"name": _forced(asked)}})
    tools["tools"] = [{"type": "function", "function": one} for one in _strict_tools(asked)] or None
    return _sampling(asked) | tools | {"max_tokens": max_tokens, "response_format": asked.response_format}


def _responses(asked: Asked, max_tokens: int) -> Json:
    fields: Json = {"max_output_tokens": max(16, max_tokens), "temperature": asked.temperature, "top_p": asked.top_p}
    if form := asked.response_format:
        named = form.json_schema
        schema = _given({"name": named.name, "schema": named.schema, "strict": named.strict}) if named else {}
        fields["text"] = {"format": {"type": form.type, **schema}}
    fields["tools"] = [{"type": "function", **one} for one in _strict_tools(asked)] or None
    return fields | _tool_use(asked, {"type": "function", "name": _forced(asked)})


def _messages(asked: Asked, max_tokens: int) -> Json:
    """The API no longer takes any sampling option."""
    fields: Json = {"max_tokens": max_tokens, "stop_sequences": _stops(asked)}
    fields["tools"] = _strict_tools(asked, "input_schema") or None
    if schema := _schema(asked):
        fields["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    if asked.tools and (asked.tool_choice or asked.parallel_tool_calls is False):
        kind = "tool" if _forced(asked) else "any" if asked.tool_choice == "required" else asked.tool_choice or "auto"
        one_call = (asked.parallel_tool_calls is False and kind != "none") or None
        choice = {"type": kind, "name": _forced(asked) or None, "disable_parallel_tool_use": one_call}
        fields["tool_choice"] = _given(choice)
    return fields


def _ollama(asked: Asked, max_tokens: int) -> Json:
    any_json = "json" if asked.response_format and asked.response_format.type == "json_object" else None
    fields = {"options": _sampling(asked) | {"num_predict": max_tokens}, "format": _schema(asked) or any_json}
    return fields | ({"tools": []} if asked.tool_choice == "none" else {})
