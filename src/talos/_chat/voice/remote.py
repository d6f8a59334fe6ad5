"""Speech through an OpenAI-compatible gateway."""

import os

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._base.words import harmless, shorten
from talos._gateways.gateways import Gateways
from talos._gateways.once import Answer, dig, exchange

_SECONDS = 180
_MOST_BYTES = 20_000_000
# A service knows the format by the file's ending. Each mark lies within the first bytes.
_ENDINGS = {b"OggS": "ogg", b"ftyp": "m4a", b"\x1aE\xdf\xa3": "webm", b"WAVE": "wav"}


async def transcribe(gateways: Gateways, name: str, audio: bytes) -> str:
    boundary, ending = os.urandom(16).hex(), next((end for mark, end in _ENDINGS.items() if mark in audio[:12]), "mp3")
    parts = {'name="model"': gateways.split(name)[1].encode(), f'name="file"; filename="voice.{ending}"': audio}
    body = b"".join(
        f"--{boundary}\r\nContent-Disposition: form-data; {about}\r\n\r\n".encode() + data + b"\r\n"
        for about, data in parts.items()
    )
    kind = f"multipart/form-data; boundary={boundary}"
    answer = await _post(gateways, name, "/audio/transcriptions", body + f"--{boundary}--\r\n".encode(), kind)
    if not isinstance(text := answer.json().get("text"), str):
        raise TalosError(f"{name} sent no transcript. Check transcribe_with under [voice].")
    return text.strip()


async def speak(gateways: Gateways, name: str, text: str) -> bytes:
    voice = gateways.settings.values.voice.gateway_voice
    asked = {"model": gateways.split(name)[1], "input": text, "voice": voice, "response_format": "opus"}
    answer = await _post(gateways, name, "/audio/speech", jsonl.wire(asked), "application/json")
    if not answer.data.startswith(b"OggS"):
        raise TalosError(f"{name} sent no Opus audio. Check speak_with under [voice].")
    return answer.data


async def _post(gateways: Gateways, name: str, path: str, body: bytes, kind: str) -> Answer:
    gateway = gateways.split(name)[0]
    if gateway.kind.wire not in ("chat", "responses") or gateway.kind.billing == "plan" or not gateway.base_url:
        raise TalosError(f"The gateway {gateway.name} has no speech. Name an OpenAI-compatible one under [voice].")
    key = gateways.key(gateway)
    headers = gateway.headers(key) | {"content-type": kind}
    answer = await exchange(gateway.url(path), headers, body, _SECONDS, _MOST_BYTES)
    if answer.status != 200:
        said = str(dig(answer.json(), "error", "message") or "").replace(key or "\0", "")
        raise TalosError(f"{name} answered with status {answer.status}. {harmless(shorten(said, 200))}".strip())
    return answer
