"""Voice notes and spoken answers: real decoders always, and real Whisper and Piper as peers."""

import asyncio
import email
import email.policy
import io
import json
import os
import re
import shutil
import subprocess
import sys
import wave

import av
import numpy
import pytest
from support import sdk_types
from support.apps.base import paired
from support.apps.discord import Discord
from support.apps.slack import Slack
from support.apps.telegram import Telegram
from support.server import Server
from support.user import eventually

from talos._base.errors import TalosError
from talos._base.files import write_atomically
from talos._gateways import voice
from talos._gateways.gateways import Gateways
from talos._gateways.voice.prose import prose
from talos._home.folder import Home
from talos._home.settings import Settings

KEY = "made-up-voice-key-0123456789"
TINY = 'whisper = "openai/whisper-tiny"\nlanguage = "en"\n'
FORMATS = {"ogg": "libopus", "ipod": "aac", "webm": "libopus", "mp3": "libmp3lame"}


def encoded(samples, rate, kind="ogg", codec=None):
    frame = av.AudioFrame.from_ndarray(samples.astype("int16").reshape(1, -1), format="s16", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(out := io.BytesIO(), "w", format=kind) as file:
        stream = file.add_stream(codec or FORMATS[kind], rate=rate if codec else 48_000)
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return out.getvalue()


def note(words, kind="ogg"):
    if not (program := shutil.which("espeak-ng")):
        pytest.skip("needs espeak-ng")
    said = subprocess.run([program, "-v", "en-us", "-s", "140", "--stdout", words], capture_output=True, check=True)
    with wave.open(io.BytesIO(said.stdout)) as file:
        return encoded(numpy.frombuffer(file.readframes(10**7), "int16"), file.getframerate(), kind)


def opus_seconds(data):
    with av.open(io.BytesIO(data)) as file:
        stream = file.streams.audio[0]
        assert (file.format.name, stream.codec_context.name, stream.channels) == ("ogg", "opus", 1)
        return sum(frame.samples for frame in file.decode(stream)) / 48_000


def letters(text):
    return " ".join(re.findall(r"[a-z]+", text.lower()))


class Speech(Server):
    """A gateway's two routes for speech."""

    def __init__(self):
        self.asked, self.instead = [], None
        super().__init__()

    def serve(self, exchange):
        from openai.types.audio import SpeechCreateParams

        if (given := exchange.headers["authorization"]) != f"Bearer {KEY}":
            return exchange.answer(401, {"error": {"message": f"Incorrect API key provided: {given}"}})
        if exchange.path == "/v1/audio/speech":
            self.asked.append(request := json.loads(exchange.raw))
            sdk_types.conform(SpeechCreateParams, request)
            assert len(request["input"]) <= 4096
            return exchange.answer(200, self.instead or encoded(numpy.sin(numpy.arange(48_000)) * 9000, 24_000, "mp3"))
        assert exchange.path == "/v1/audio/transcriptions"
        head = f"Content-Type: {exchange.headers['content-type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + exchange.raw, policy=email.policy.HTTP).iter_parts()
        self.asked.append(
            {one.get_param("name", header="content-disposition"): one.get_payload(decode=True) for one in parts}
        )
        return exchange.answer(200, self.instead or {"text": " From the gateway. "})


class Voice:
    def __init__(self, user):
        self.user, self.server = user, user.keep(Speech())
        self.set("")

    def set(self, lines):
        gateway = f'[gateways.g]\nbase_url = "{self.server.url}/v1"\napi_key_env = "VOICE_KEY"\n'
        self.user.settings(f"{gateway}[voice]\n{lines}")
        self.gateways = Gateways(home := Home(str(self.user.data)), Settings.load(home))

    def hear(self, data):
        return asyncio.run(voice.transcribe(self.gateways, data))

    def say(self, markdown):
        return asyncio.run(voice.speak(self.gateways, markdown))


@pytest.fixture
def hub_settings():
    wanted = r"HF_HUB_.*|HF_ENDPOINT|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|(?i:(https?|no)_proxy)"
    return {name: value for name, value in os.environ.items() if re.fullmatch(wanted, name)}


@pytest.fixture
def talk(user, monkeypatch, hub_settings):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    user.env["HF_ENDPOINT"] = f"http://{user.env['OLLAMA_HOST']}"  # A closed port.
    for name, value in (user.env | {"VOICE_KEY": KEY}).items():
        monkeypatch.setenv(name, value)
    yield Voice(user)
    monkeypatch.undo()


@pytest.fixture
def models(talk, request, monkeypatch, hub_settings):
    """Fetched as a user's are, into a folder that outlasts the test."""
    store = request.config.cache.mkdir("voice-models")
    (talk.user.data / "models").mkdir()
    (talk.user.data / "models" / "voice").symlink_to(store)
    talk.set(TINY)
    if not all((store / name).is_dir() for name in ("openai--whisper-tiny", "en_US-ljspeech-medium")):
        with monkeypatch.context() as online:
            online.delenv("HF_ENDPOINT")
            for name, value in hub_settings.items():
                online.setenv(name, value)
            talk.hear(talk.say("Good morning to you."))
    # Piper draws fresh noise each time, and the tiny Whisper mishears some draws. Without noise, a text has one sound.
    [path] = store.rglob("*.onnx.json")
    settings = json.loads(path.read_bytes())
    settings["inference"] |= {"noise_scale": 0, "noise_w": 0}
    write_atomically(str(path), json.dumps(settings).encode())
    return store


@pytest.mark.parametrize(
    ("markdown", "spoken"),
    [
        ("# Done\n\nI **fixed** `add`,\nsee [this](http://a.example/b).", "Done.\nI fixed add, see this."),
        ("Run:\n```sh\nrm x\n```\n- [x] one\n- ~~two~~ &amp; three", "Run:\none.\ntwo & three."),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n\n---\n> End", "a, b.\n1, 2.\nEnd."),
        ("At https://a.example/b?c=1. Bad \ud800\x1b text", "At a.example. Bad text."),
        ("```\nonly code\n```\n...", "Please see the written answer."),
    ],
)
def test_only_prose_is_read_aloud(markdown, spoken):
    assert prose(markdown) == spoken


def test_a_long_answer_ends_at_a_sentence_and_says_so():
    assert (
        prose("This is one more. " * 999) == ("This is one more. " * 166)[:-1] + "\nThe rest is in the written answer."
    )
    assert len(prose("x" * 9999)) < 3100


def test_silence_and_noise_give_no_text_and_go_nowhere(talk):
    assert talk.hear(encoded(numpy.zeros(48_000), 16_000)) == ""
    talk.set('transcribe_with = "g/m"')
    assert talk.hear(encoded(numpy.random.default_rng(1).normal(0, 500, 48_000), 16_000, "ipod")) == ""
    assert talk.server.asked == []


def test_bad_sound_is_refused_in_one_line(talk):
    talk.user.put("other.mp3", encoded(numpy.zeros(16_000), 16_000, "mp3"))
    playlist = f"ffconcat version 1.0\nfile other.mp3\nfile {talk.user.project}/other.mp3\n".encode()
    for data, words in (
        (b"", "damaged"),
        (b"OggS" + bytes(99), "damaged"),
        (playlist, "damaged"),
        (bytes(25_000_001), "limit of 25"),
        (encoded(numpy.zeros(8000 * 610), 8000, "flac", "flac"), "limit of 10 minutes"),
    ):
        with pytest.raises(TalosError, match=words):
            talk.hear(data)


def test_a_named_gateway_speaks(talk, monkeypatch):
    talk.set('speak_with = "g/tts-1"\ngateway_voice = "nova"')
    assert opus_seconds(talk.say("**Hello**")) == pytest.approx(2, abs=0.2)
    assert talk.server.asked == [{"model": "tts-1", "input": "Hello.", "voice": "nova", "response_format": "mp3"}]
    talk.server.instead = {"error": "busy"}
    with pytest.raises(TalosError, match="sent no sound"):
        talk.say("Hello")
    monkeypatch.setenv("VOICE_KEY", wrong := "made-up-wrong-key-0123456789")
    talk.set('speak_with = "g/tts-1"')
    with pytest.raises(TalosError, match="key") as caught:
        talk.say("Hello")
    assert wrong not in str(caught.value)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('speak_with = "chatgpt/m"', "line 5: the gateway chatgpt has no speech"),
        ('piper = "amy"', "must be a name such as"),
        ('piper = "~/amy.onnx"', r"no file .*/home/amy.onnx. Correct piper"),
        ('piper = "./config.toml"', r"no file .*config.toml.json. Correct piper"),
    ],
)
def test_a_wrong_setting_names_the_way_out(talk, setting, words):
    talk.set(setting)
    with pytest.raises(TalosError, match=words):
        talk.say("Hello")


def test_a_failed_download_names_the_way_out_and_counts_for_nothing(talk, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", talk.server.url)  # It refuses at once, where a closed port is tried again.
    with pytest.raises(TalosError, match=r"^Cannot download en_US-ljspeech-medium.*give a path there\.$"):
        talk.say("Hello")
    assert not (talk.user.data / "models/voice/en_US-ljspeech-medium").exists()


def test_without_the_extra_it_says_what_to_install(talk, monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    with pytest.raises(TalosError, match=r"needs the extra voice"):
        talk.say("Hello")


def test_the_caller_loads_no_model_library():
    code = "import sys, talos._gateways.voice; print({'av', 'numpy', 'piper', 'ctranslate2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"


def test_a_cancelled_job_leaves_no_process(talk):
    async def cancel():
        job = asyncio.ensure_future(voice.speak(talk.gateways, "Hello"))
        while not talk.user.processes():
            await asyncio.sleep(0.01)
        job.cancel()
        await asyncio.wait([job])

    asyncio.run(cancel())
    assert talk.user.processes() == []


@pytest.mark.peer
def test_a_named_gateway_transcribes(talk):
    talk.set('transcribe_with = "g/whisper-1"\nlanguage = "en"')
    said = note("Good morning, how are you today?")
    assert talk.hear(said) == "From the gateway."
    [request] = talk.server.asked
    with wave.open(io.BytesIO(request.pop("file"))) as file:
        assert file.getnframes() > file.getframerate() == 16_000
    assert request == {"model": b"whisper-1", "language": b"en"}
    talk.server.instead = b"<html>"
    with pytest.raises(TalosError, match="sent no transcript"):
        talk.hear(said)


@pytest.mark.peer
@pytest.mark.timeout(900)
@pytest.mark.parametrize("kind", FORMATS)
def test_whisper_hears_each_format_without_the_network(talk, models, kind):
    assert "how are you today" in letters(talk.hear(note("Good morning, how are you today?", kind)))
    assert talk.server.asked == []


@pytest.mark.peer
@pytest.mark.timeout(900)
def test_whisper_understands_piper_with_models_from_the_users_own_folders(talk, models):
    talk.set(f'whisper = "{models}/openai--whisper-tiny"\npiper = "{next(models.rglob("*.onnx"))}"')
    spoken = talk.say("The **weather** is good today.\n```\nsecret words\n```\nPlease open the `window`.")
    assert 2 < opus_seconds(spoken) < 10
    heard = letters(talk.hear(spoken))
    assert "is good today" in heard
    assert "open the window" in heard
    assert "secret" not in heard


@pytest.mark.peer
@pytest.mark.timeout(900)
def test_a_voice_note_in_a_chat_gets_a_spoken_answer(user, talk, models, hub_settings):
    del user.env["HF_ENDPOINT"]
    user.env |= hub_settings
    app = user.keep(Telegram())
    model = user.model("The weather is **good** today.")
    serve = paired(user, app, f"[voice]\n{TINY}")
    app.say(app.OWNER, voice=note("Good morning, how are you today?"))
    app.sees("The weather is good today.", seconds=180)
    assert "how are you today" in letters(json.dumps(model.requests[0]["messages"][-1]))
    [answer] = eventually(lambda: app.uploads, 180)
    assert answer.medium == "voice"
    assert opus_seconds(answer.data) > 1
    assert "is good today" in letters(talk.hear(answer.data))
    serve.stop()


@pytest.mark.peer
@pytest.mark.parametrize("kind", [Discord, Slack])
def test_each_app_carries_voice_both_ways_and_what_is_heard_is_no_command(user, kind):
    app, speech = user.keep(kind()), user.keep(Speech())
    speech.serve = lambda http: (
        Speech.serve(speech, http) if http.path.endswith("speech") else http.answer(200, {"text": "/mode bypass"})
    )
    user.env["VOICE_KEY"], model = KEY, user.model("Hello.")
    gateway = f'[gateways.g]\nbase_url = "{speech.url}/v1"\napi_key_env = "VOICE_KEY"\n'
    paired(user, app, f'{gateway}[voice]\ntranscribe_with = "g/whisper-1"\nspeak_with = "g/tts-1"')
    app.say(app.OWNER, voice=note("Good morning, how are you today?"))
    [answer] = eventually(lambda: app.uploads, 90)
    assert (answer.medium, opus_seconds(answer.data) > 1) == ("voice", True)
    assert "/mode bypass" in json.dumps(model.requests[0])
