"""Runs one call of a Python tool, as a program. The request is on stdin, and `+result` or `-error` goes to 3."""

import contextlib
import importlib.util
import json
import os
import sys
import types
from typing import Any


def call(file: str, function: str, arguments: dict[str, Any]) -> str:
    sys.path[:0] = [os.path.dirname(file), os.environ["PLUGIN_ROOT"]]
    spec = importlib.util.spec_from_file_location("talos_plugin_tool", file)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    value = getattr(module, function)(**arguments)
    if isinstance(value, types.CoroutineType):
        import asyncio

        value = asyncio.run(value)
    return (
        value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    )


def main() -> None:
    channel = os.dup(1)  # So that nothing that the tool or its children print can mix with the result.
    os.dup2(2, 1)
    request = json.load(sys.stdin)
    try:
        answer = "+" + call(**request)
    except Exception as error:
        import traceback

        lines = [one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == request["file"]]
        place = f" ({os.path.basename(request['file'])}, line {lines[-1]})" if lines else ""
        answer = f"-{type(error).__name__}: {error}{place}"
    with open(channel, "wb") as result:
        result.write(answer.encode(errors="replace"))
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(0)  # A thread that it left running must not hold up the result.


if __name__ == "__main__":
    main()
