"""An answer that must fit a JSON Schema. jsonschema loads only when one is given."""

import json
import re
from typing import Any

from talos._base import android
from talos._base.errors import UsageError
from talos._base.words import shorten
from talos._protocol.messages import Json


class Misfit(Exception):
    pass


class AnswerSchema:
    def __init__(self, schema: Json, name: str = "--json-schema") -> None:
        android.require("Checking an answer against a schema", "jsonschema", f"Leave out {name}.")
        import jsonschema
        import referencing

        try:
            kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
            kind.check_schema(schema)
        except (jsonschema.SchemaError, TypeError, AttributeError, RecursionError) as error:
            problem = shorten(getattr(error, "message", "its $schema or nesting is wrong"), 200)
            raise UsageError(f"{name} is not a valid JSON Schema: {problem}. Correct it.") from None
        self._schema, self.name = schema, name
        # With a registry of its own, a `$ref` is never fetched from the network.
        self._validator = kind(schema, registry=referencing.Registry())

    def request(self) -> str:
        schema = json.dumps(self._schema, separators=(",", ":"), ensure_ascii=False)
        return f"Your final answer to this request must be JSON alone, valid under this schema: {schema}"

    def fit(self, answer: str) -> str:
        """The answer's JSON, on one line."""
        import jsonschema
        import referencing.exceptions

        value = _parse(answer)
        try:
            errors = sorted(self._validator.iter_errors(value), key=jsonschema.exceptions.relevance, reverse=True)
        except (referencing.exceptions.Unresolvable, RecursionError):
            raise UsageError(f"{self.name} has a $ref that leads outside it or in a circle. Write it out.") from None
        if errors:
            raise Misfit("; ".join(f"at {error.json_path}: {shorten(error.message, 200)}" for error in errors[:5]))
        return json.dumps(value, ensure_ascii=False)


def _parse(answer: str) -> Any:
    """Models like to put JSON in a code fence, with a sentence around it."""
    for text in (answer, *reversed(re.findall(r"```(?:json)?\s*\n(.*?)\n\s*```", answer, re.S))):
        try:
            value = json.loads(text)
            json.dumps(value, allow_nan=False)
        except (ValueError, RecursionError):
            continue
        return value
    raise Misfit("it is not JSON")
