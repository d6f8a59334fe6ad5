"""One JSON object a line, on stderr. What people send or are sent never goes in."""

import contextlib
import logging
import sys
import traceback
from datetime import UTC, datetime

from talos._base import jsonl


def log(event: str, level: str = "info", **facts: object) -> None:
    line = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "level": level, "event": event}
    with contextlib.suppress(OSError):  # A full or closed log must not stop a charge.
        sys.stderr.buffer.write(jsonl.line(line | facts))
        sys.stderr.buffer.flush()


def log_failure(event: str, error: BaseException, **facts: object) -> None:
    """Without the error's message, which may quote a prompt."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{one.filename.rpartition('/')[2]}:{one.lineno}" for one in frames if "talos" in one.filename]
    log(event, "error", error=type(error).__name__, at=places[-6:], **facts)


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[0]
        log("library", record.levelname.lower(), name=record.name, error=error and error.__name__)


def take_over_logging() -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)
