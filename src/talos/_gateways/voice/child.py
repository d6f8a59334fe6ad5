"""The process that does one job: input on stdin, the result on stdout."""

import json
import os
import sys
import threading
import time

from talos._base.errors import TalosError, describe
from talos._base.files import write_all
from talos._base.locks import locked
from talos._gateways.voice import models, sound
from talos._gateways.voice.jobs import REFUSED, Job
from talos._home.folder import Home

_WHISPER_RATE = 16_000
_OPUS_RATE = 48_000


def _do(home: Home, job: Job, given: bytes) -> bytes:
    if job.kind == "opus":
        return sound.as_opus(sound.decode(given, _OPUS_RATE), _OPUS_RATE)
    if job.kind == "speak":
        return _speak(home, job, given.decode())
    samples = sound.decode(given, _WHISPER_RATE)
    if not _has_speech(samples):  # Whisper makes words up for silence.
        return b""
    return sound.as_wav(samples, _WHISPER_RATE) if job.kind == "wav" else _transcribe(home, job, samples).encode()


def _has_speech(samples: sound.Samples) -> bool:
    from faster_whisper.vad import get_speech_timestamps

    return bool(samples.size and get_speech_timestamps(sound.as_floats(samples)))


def _transcribe(home: Home, job: Job, samples: sound.Samples) -> str:
    from faster_whisper import WhisperModel

    # The lock guards the download, and keeps many notes at once from filling the memory.
    with locked(os.path.join(store := home.make("models", "voice"), "whisper")):
        model = WhisperModel(models.whisper(store, job.model), device="cpu", compute_type="int8")
        if job.language and job.language not in model.supported_languages:
            raise TalosError('The model does not know the language under [voice]. Give a code such as "en", or none.')
        parts, _ = model.transcribe(
            sound.as_floats(samples), language=job.language or None, vad_filter=True, condition_on_previous_text=False
        )
        return "".join(part.text for part in parts).strip()


def _speak(home: Home, job: Job, text: str) -> bytes:
    from piper import PiperVoice

    with locked(os.path.join(store := home.make("models", "voice"), "piper")):
        voice = PiperVoice.load(models.piper(store, job.model), download_dir=store)
        rate = voice.config.sample_rate
        sentences = [one.audio_int16_array for line in text.split("\n") for one in voice.synthesize(line)]
    return sound.as_opus(sound.with_pauses(sentences, rate), rate)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def main(parent: str, home: str, job: str) -> int:
    if sys.platform != "win32":  # There its parent may be only a launcher, and stays its parent after death.
        threading.Thread(target=_end_with, args=(int(parent),), daemon=True).start()
    out = os.dup(1)
    os.dup2(2, 1)  # What a library prints must not end up in the result.
    try:
        write_all(out, _do(Home(home), Job(*json.loads(job)), sys.stdin.buffer.read()))
        return 0
    except TalosError as error:
        message = str(error)
    except OSError as error:
        message = f"Voice cannot use its files ({describe(error)}). Mend that, then try again."
    write_all(out, message.encode(errors="replace"))
    return REFUSED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
