"""Speech through a gateway that the user has named under [voice]."""

from urllib3 import encode_multipart_formdata

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._gateways import faults
from talos._gateways.gateways import Gateway, Gateways
from talos._gateways.once import Answer, exchange
from talos._home.keys import is_real
from talos._home.settings import Voice
from talos._protocol.model import ModelError

_SECONDS = 300
_MOST_BYTES = 25_000_000


async def transcribe(gateways: Gateways, chosen: Voice, wav: bytes) -> str:
    gateway, model = _gateway(gateways, "transcribe_with", chosen.transcribe_with)
    fields = {"model": model} | ({"language": chosen.language} if chosen.language else {})
    form = encode_multipart_formdata([*fields.items(), ("file", ("note.wav", wav, "audio/wav"))])
    text = (await _post(gateways, gateway, "/audio/transcriptions", *form)).json().get("text")
    if not isinstance(text, str):
        raise TalosError(f"The gateway {gateway.name} sent no transcript. Check transcribe_with under [voice].")
    return jsonl.whole_characters(text).strip()


async def speak(gateways: Gateways, chosen: Voice, text: str) -> bytes:
    """MP3, which every such service makes."""
    gateway, model = _gateway(gateways, "speak_with", chosen.speak_with)
    body = jsonl.wire({"model": model, "input": text, "voice": chosen.gateway_voice, "response_format": "mp3"})
    answer = await _post(gateways, gateway, "/audio/speech", body, "application/json")
    if answer.data[:100].lstrip()[:1] in (b"", b"{", b"<"):
        raise TalosError(f"The gateway {gateway.name} sent no sound. Check speak_with under [voice].")
    return answer.data


def _gateway(gateways: Gateways, setting: str, name: str | None) -> tuple[Gateway, str]:
    gateway, model = gateways.split(name or "")
    if not gateway.has_media:
        problem = f"the gateway {gateway.name} has no speech. Name an OpenAI-compatible one, or remove {setting}."
        raise gateways.settings.error(("voice", setting), problem)
    return gateway, model


async def _post(gateways: Gateways, gateway: Gateway, path: str, body: bytes, content_type: str) -> Answer:
    headers = gateway.headers(key := gateways.key(gateway)) | {"content-type": content_type}
    try:
        answer = await exchange(gateway.url(path), headers, body, _SECONDS, _MOST_BYTES)
        if answer.status >= 300:
            raise faults.from_response(gateway.name, *answer)
    except ModelError as error:  # It may end up in a chat, and some gateways quote the key.
        raise TalosError(str(error).replace(key, "[key]") if key and is_real(key) else str(error)) from None
    return answer
