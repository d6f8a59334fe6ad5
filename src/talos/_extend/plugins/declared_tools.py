"""The tools that a manifest lists. A Python function describes itself, and is read without being run."""

import ast
import json
import os
import re
import warnings
from typing import Any

import msgspec
from msgspec import Struct

from talos._base import android
from talos._base.errors import UsageError
from talos._base.words import shorten
from talos._extend.plugins.folder import Folder, listed
from talos._home.settings import Seconds
from talos._protocol.messages import Json

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}


class _Declared(Struct, rename="camel", forbid_unknown_fields=True):
    file: str
    name: str = ""
    description: str = ""
    parameters: Json | None = None
    read_only: bool = False
    timeout: Seconds = 60


def tools_of(folder: Folder, given: Any) -> tuple[Json, ...]:
    tools: dict[str, Json] = {}
    for one in listed(given):
        try:
            tool = _tool(folder, msgspec.convert({"file": one} if isinstance(one, str) else one, _Declared))
            if tools.setdefault(tool["name"], tool) is not tool:
                raise ValueError(f"another tool is called {tool['name']} too")
        except (ValueError, msgspec.ValidationError) as error:
            label = one.get("file", one.get("name", "")) if isinstance(one, dict) else one
            raise UsageError(f"The plugin's tool {shorten(str(label))} is wrong: {error}. Tell its author.") from None
    return tuple(tools.values())


def _tool(folder: Folder, declared: _Declared) -> Json:
    stem, ending = os.path.splitext(os.path.basename(file := folder.within(declared.file)))
    name, function, description = declared.name or stem, "", ""
    parameters: Json = {"type": "object", "properties": {}}
    if ending not in (".py", ".js", ".mjs", ".cjs"):
        raise ValueError("its file must end in .py, .js, .mjs or .cjs")
    if not folder.has_file(file):
        raise ValueError("there is no such file")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError("its name may hold only letters, digits, _ and -")
    if ending == ".py":
        found = _function(folder.text(file), name)
        function, description, parameters = found.name, ast.get_docstring(found) or "", _parameters(found.args)
    if declared.parameters is not None:
        parameters = _checked({"type": "object", "properties": {}} | declared.parameters)
    if not (description := declared.description or description):
        raise ValueError("it needs a description" + " or a docstring" * (ending == ".py"))
    return {
        "name": name, "file": file, "function": function, "description": description, "parameters": parameters,
        "read_only": declared.read_only, "timeout": declared.timeout,
    }  # fmt: skip


def _function(source: str, name: str) -> ast.FunctionDef | ast.AsyncFunctionDef:
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ValueError("it is nested too deeply") from None
    functions = {one.name: one for one in body if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef)}
    public = [one for one in functions if not one.startswith("_")]
    for wanted in (name.replace("-", "_"), *(public if len(public) == 1 else ())):
        if wanted in functions:
            return functions[wanted]
    raise ValueError(f"it needs one public function, or one called {name.replace('-', '_')}")


def _parameters(arguments: ast.arguments) -> Json:
    if arguments.posonlyargs:
        raise ValueError("its function must take its arguments by name")
    defaults = [*[None] * (len(arguments.args) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
    pairs = list(zip([*arguments.args, *arguments.kwonlyargs], defaults, strict=True))
    return {
        "type": "object",
        "properties": {one.arg: _schema(one.annotation) for one, _ in pairs},
        "required": [one.arg for one, default in pairs if default is None],
        "additionalProperties": arguments.kwarg is not None,
    }


def _schema(hint: ast.expr | None) -> Json:
    """Without a hint it is text. A hint that JSON has no word for allows anything."""
    match hint:
        case None:
            return {"type": "string"}
        case ast.BinOp(left=inner, right=ast.Constant(value=None)) | ast.Subscript(ast.Name("Optional"), inner):
            return _schema(inner)
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([inner, ast.Constant(str(words)), *_])):
            return _schema(inner) | {"description": words}
        case ast.Subscript(ast.Name("Literal"), inner):
            choices = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            words_only = [one.value for one in choices if isinstance(one, ast.Constant) and isinstance(one.value, str)]
            return {"type": "string", "enum": words_only} if len(words_only) == len(choices) else {}
        case ast.Subscript(ast.Name("list" | "List"), inner):
            return {"type": "array", "items": _schema(inner)}
        case ast.Name("list"):
            return {"type": "array", "items": {}}  # OpenAI refuses an array without `items`.
        case ast.Name(name) | ast.Subscript(ast.Name(name)) if name.lower() in _TYPES:
            return {"type": _TYPES[name.lower()]}
    return {}


def _checked(schema: Json) -> Json:
    android.require("A plugin with tools", "jsonschema")
    import jsonschema

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"its parameters are not a JSON Schema ({shorten(error.message)})") from None
    if schema["type"] != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "not", "enum"}:
        raise ValueError("its parameters must be a plain object, since providers refuse anything else")
    if re.search(r'"\$(dynamicR|r)ef": "(?!#)', json.dumps(schema)):
        raise ValueError("its parameters refer to another document")
    return schema
