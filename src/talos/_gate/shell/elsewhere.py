"""Where a command's paths lead. If it is for the phone, this computer's files say nothing about that."""

import os
import sys
from collections.abc import Callable
from contextvars import ContextVar

# The phone's `realpath`.
ON_PHONE = ContextVar[Callable[[str], str] | None]("on_phone", default=None)

if sys.platform == "win32":
    from talos._base.windows import names

    def joined(folder: str | None, path: str) -> str:
        return names.without_stream(os.path.join(folder or "/", names.from_bash(path)))

    def is_foreign(path: str, folder: str | None) -> bool:
        """Whether even looking at it is unsafe."""
        return names.is_alias(names.without_stream(path), folder or "")

    program_of, without_urls = names.program, names.without_urls

else:

    def joined(folder: str | None, path: str) -> str:
        return os.path.join(folder or "/", path)

    def is_foreign(path: str, folder: str | None) -> bool:
        return False

    def program_of(word: str) -> str:
        return word.rpartition("/")[2]

    def without_urls(text: str) -> str:
        return text


def is_absolute(path: str) -> bool:
    return path.startswith("/") or os.path.isabs(path)


def realpath(path: str, folder: str | None) -> str:
    path = joined(folder, path)
    return path if is_foreign(path, folder) else (ON_PHONE.get() or os.path.realpath)(path)
