"""Speech to text and back: on this machine, unless [voice] names a gateway."""

import os

from talos._base.errors import TalosError
from talos._base.extras import require_extra
from talos._base.words import size
from talos._gateways.gateways import Gateways
from talos._gateways.voice import remote
from talos._gateways.voice.jobs import Job, run
from talos._gateways.voice.prose import prose

MOST_BYTES = 25_000_000


async def transcribe(gateways: Gateways, data: bytes) -> str:
    """Empty if nobody speaks."""
    chosen = gateways.settings.values.voice
    if len(data) > MOST_BYTES:
        raise TalosError(f"The voice note is over the limit of {size(MOST_BYTES)}. Send it in parts.")
    require_extra("voice", "Speech", "faster_whisper", "safetensors")
    if chosen.transcribe_with:
        wav = await run(gateways, Job("wav"), data)
        return await remote.transcribe(gateways, chosen, wav) if wav else ""
    return (await run(gateways, Job("transcribe", _model(gateways, chosen.whisper), chosen.language), data)).decode()


async def speak(gateways: Gateways, markdown: str) -> bytes:
    """Opus in Ogg."""
    chosen, text = gateways.settings.values.voice, prose(markdown)
    require_extra("voice", "Speech", "av")
    if chosen.speak_with:
        return await run(gateways, Job("opus"), await remote.speak(gateways, chosen, text))
    require_extra("voice", "Speech", "piper")
    return await run(gateways, Job("speak", _model(gateways, chosen.piper)), text.encode())


def _model(gateways: Gateways, name: str) -> str:
    """A path is made absolute, and a name is left alone."""
    return os.path.join(gateways.home.path, os.path.expanduser(name)) if name.startswith(("~", ".")) else name
