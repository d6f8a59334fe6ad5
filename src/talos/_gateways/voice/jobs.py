"""Has a child process do one job with sound, so that models and decoders never enter the caller's."""

import asyncio
import contextlib
import json
import os
import sys
from subprocess import PIPE
from typing import TYPE_CHECKING, Literal, NamedTuple

from talos._base.children import APART
from talos._base.errors import TalosError
from talos._base.waiting import within
from talos._base.words import shorten

if TYPE_CHECKING:
    from talos._gateways.gateways import Gateways

REFUSED = 3  # The child's exit status when its output is a message for the user.
_MINUTES = 60  # The first job downloads its model.
_QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "ORT_DISABLE_TELEMETRY": "1"}


class Job(NamedTuple):
    kind: Literal["transcribe", "speak", "wav", "opus"]
    model: str = ""
    language: str | None = None


async def run(gateways: "Gateways", job: Job, given: bytes) -> bytes:
    keys = gateways.key_variables() - {"HF_TOKEN"}
    environment = {name: value for name, value in os.environ.items() if name not in keys} | _QUIET
    words = ("-P", "-m", "talos._gateways.voice.child", str(os.getpid()), gateways.home.path, json.dumps(job))
    try:
        child = await asyncio.create_subprocess_exec(
            sys.executable, *words, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, **APART
        )
    except OSError as error:
        raise TalosError(f"Cannot start the process for voice ({error.strerror}). Try again.") from None
    try:
        out, err = await within(child.communicate(given), _MINUTES * 60)
    except TimeoutError:
        raise TalosError(f"Voice took over {_MINUTES} minutes. Choose a smaller model under [voice].") from None
    finally:
        if child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    if child.returncode == REFUSED:
        raise TalosError(out.decode(errors="replace"))
    if child.returncode:
        cause = shorten(err.decode(errors="replace").strip().rpartition("\n")[2], 200) or f"status {child.returncode}"
        raise TalosError(f"Voice failed ({cause}). Check the models under [voice], and that memory is free.")
    return out
