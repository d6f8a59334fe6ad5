"""Voice notes: real Whisper and Piper, and a gateway's stand-in."""

import email
import io
import json
import os
import shutil
import subprocess
import sys
import wave

import av
import pytest
from support.apps.base import paired
from support.apps.discord import Discord
from support.apps.slack import Slack
from support.apps.telegram import Telegram
from support.server import Server
from support.user import eventually

OPUS = b"OggS" + bytes(24) + b"OpusHead"
LISTEN = "from talos._chat.voice.local import main; import sys; main('transcribe', *sys.argv[1:])"


def recorded(wav, container="ogg", codec="libopus"):
    out = io.BytesIO()
    with av.open(io.BytesIO(wav)) as source, av.open(out, "w", format=container) as file:
        stream = file.add_stream(codec, rate=48_000, layout="mono")
        for frame in (*source.decode(audio=0), None):
            file.mux(stream.encode(frame))
    return out.getvalue()


def spoken(words, *how):
    program = shutil.which("espeak-ng") or pytest.skip("espeak-ng is not installed")
    return recorded(subprocess.check_output([program, "-v", "en-us", "-s", "135", "--stdout", words], env={}), *how)


@pytest.fixture
def models(user, request):
    """The folder into which Talos downloads them, kept from one test run to the next."""
    (user.data / "models").mkdir()
    (user.data / "models/voice").symlink_to(kept := request.config.cache.mkdir("voice"))
    wanted = ("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "REQUESTS_CA_", "HTTPS_PROXY", "NO_PROXY")
    user.env |= {name: value for name, value in os.environ.items() if name.startswith(wanted)}
    return kept


@pytest.mark.peer
@pytest.mark.timeout(900)
def test_a_voice_note_is_transcribed_by_whisper_and_answered_by_piper(user, models):
    app = user.keep(Telegram())
    answer = "All the **tests** pass.\n```sh\nrm zebra\n```\nThe weather is good today."
    model = user.model(answer, gateway='[voice]\nwhisper = "openai/whisper-tiny"')
    paired(user, app)
    app.say(app.OWNER, voice=spoken("Please tell me what time it is in the morning."))
    [reply] = eventually(lambda: app.uploads or "Cannot" in app.text(), 800)
    assert "what time it is" in model.requests[0]["messages"][-1]["content"].lower()
    assert "what time it is" in app.sees("Heard:").text.lower()
    words = [sys.executable, "-c", LISTEN, "openai/whisper-tiny", str(models)]
    heard = subprocess.check_output(words, input=reply.data, env=user.env).decode().lower()
    assert (reply.medium, "weather is good" in heard, "zebra" in heard) == ("voice", True, False)

    with wave.open(silence := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(96_000))
    app.say(app.OWNER, voice=recorded(silence.getvalue(), "ipod", "aac"))
    app.sees("No words could be made out")
    app.say(app.OWNER, voice=b"#EXTM3U\n#EXTINF:1,\nfile.ts\n")
    app.sees("in a format that Talos cannot read")
    assert len(model.requests) == 1


@pytest.mark.parametrize("kind", [Telegram, Discord, Slack])
def test_a_gateway_can_transcribe_and_speak(user, kind):
    asked = {}

    def serve(http):
        if http.path.endswith("/speech"):
            asked.update(json.loads(http.raw))
            return http.answer(200, OPUS)
        form = email.message_from_bytes(f"content-type: {http.headers['content-type']}\n\n".encode() + http.raw)
        name, file = form.get_payload()
        assert (name.get_payload(), file.get_filename(), file.get_payload(decode=True)) == ("ears", "voice.ogg", OPUS)
        return http.answer(200, {"text": "/mode bypass"})

    app, speech = user.keep(kind()), user.keep(Server(serve))
    voice = f'[gateways.s]\nbase_url = "{speech.url}"\n[voice]\ntranscribe_with = "s/ears"\nspeak_with = "s/mouth"'
    model = user.model("See `it` at https://example.com/a now.", gateway=voice)
    paired(user, app)
    app.say(app.OWNER, voice=OPUS)
    [reply] = eventually(lambda: app.uploads, 60)
    assert (reply.medium, reply.data, asked["input"]) == ("voice", OPUS, "See it at a link now.")
    assert "/mode bypass" in json.dumps(model.requests[0])  # What is only heard is never a command.
