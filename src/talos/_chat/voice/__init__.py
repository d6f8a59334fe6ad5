"""Speech to text and back: on this computer, unless the settings name a gateway."""

import os
import re
import sys

from talos._base.errors import TalosError
from talos._base.extras import require_extra
from talos._base.words import shorten
from talos._chat.spans import spans_of
from talos._chat.splitting import blocks_of
from talos._gateways.gateways import Gateways
from talos._machine.programs import Programs
from talos._tools.guards import command_environment

MOST_SPOKEN = 3000
_SECONDS = 1800  # The first use downloads a model.
_START = "import sys; sys.path[:] = sys.argv[4:]; from talos._chat.voice.local import main; main(*sys.argv[1:4])"


async def transcribe(gateways: Gateways, audio: bytes) -> str:
    voice = gateways.settings.values.voice
    if voice.transcribe_with:
        from talos._chat.voice import remote

        return await remote.transcribe(gateways, voice.transcribe_with, audio)
    return (await _locally(gateways, "transcribe", voice.whisper, audio)).decode().strip()


async def speak(gateways: Gateways, markdown: str) -> bytes:
    """Opus in Ogg."""
    voice, text = gateways.settings.values.voice, _spoken(markdown)
    if voice.speak_with:
        from talos._chat.voice import remote

        return await remote.speak(gateways, voice.speak_with, text)
    return await _locally(gateways, "speak", voice.piper, text.encode(errors="replace"))


def _spoken(markdown: str) -> str:
    prose = ["".join(span.text for span in spans_of(one)) for one in blocks_of(markdown) if one.kind != "code"]
    text = re.sub(r"https?://\S+", "a link", "\n".join(prose))
    if len(text) > MOST_SPOKEN:
        return text[:MOST_SPOKEN].rpartition(" ")[0] + ". The rest is in the text."
    return text if re.search(r"\w", text) else "The answer is in the text."


async def _locally(gateways: Gateways, job: str, model: str, given: bytes) -> bytes:
    """In a process of its own, which gives the model's memory back when it ends."""
    require_extra("voice", "A voice note", "av", "faster_whisper", "huggingface_hub", "piper", "safetensors")
    programs = Programs(command_environment(gateways))
    folder, paths = gateways.home.make("models", "voice"), filter(os.path.isabs, sys.path)
    try:
        words = [sys.executable, "-I", "-c", _START, job, model, folder, *paths]
        finished = await programs.run(words, "/", given, _SECONDS)
    finally:
        programs.close()
    if finished.status is None:
        raise TalosError("The speech model took over half an hour. Name a smaller one under [voice].")
    if finished.status or finished.cut:
        last = finished.err.decode(errors="replace").strip().rpartition("\n")[2]
        raise TalosError(shorten(last, 400) or "The speech model stopped, perhaps for lack of memory.")
    return finished.out
