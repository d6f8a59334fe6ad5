"""The process that runs Whisper or Piper once, from stdin to stdout. Its last line on stderr is for the user."""

import io
import os
import re
import sys
from typing import Any

import av
import numpy

from talos._base.files import locked

MOST_MINUTES = 15
_WHISPER_RATE = 16_000


def main(job: str, model: str, folder: str) -> None:
    given = sys.stdin.buffer.read()
    sys.stdout.buffer.write(_transcribe(given, model, folder) if job == "transcribe" else _speak(given, model, folder))


def _transcribe(audio: bytes, model: str, folder: str) -> bytes:
    from faster_whisper import WhisperModel

    samples = _samples(audio)
    whisper = WhisperModel(_whisper_folder(model, folder), device="cpu", compute_type="int8")
    # Without the filter, Whisper makes words up for silence.
    segments, _ = whisper.transcribe(samples, vad_filter=True, condition_on_previous_text=False)
    return "".join(segment.text for segment in segments).encode()


def _samples(audio: bytes) -> Any:
    resampler, pieces, total = av.AudioResampler("flt", "mono", _WHISPER_RATE), [numpy.zeros(1, "float32")], 0
    try:
        # Other formats, such as playlists, can name files and addresses to be opened.
        with av.open(io.BytesIO(audio), "r", options={"format_whitelist": "ogg,mov,matroska,mp3,wav,aac"}) as file:
            for frame in (out for read in file.decode(audio=0) for out in resampler.resample(read)):
                pieces.append(frame.to_ndarray()[0])
                if (total := total + frame.samples) > MOST_MINUTES * 60 * _WHISPER_RATE:
                    sys.exit(f"A voice note may last {MOST_MINUTES} minutes at most. Send it in parts.")
    except (av.FFmpegError, IndexError):
        sys.exit("That voice note is damaged, or in a format that Talos cannot read. Record it again.")
    return numpy.concatenate(pieces)


def _whisper_folder(model: str, folder: str) -> str:
    from talos._chat.voice.whisper import FILES, convert

    source = os.path.expanduser(model)
    if os.path.exists(os.path.join(source, "model.bin")):
        return source
    ready = os.path.join(folder, re.sub(r"[^\w.-]", "--", model))
    with locked(ready):
        if not os.path.isdir(ready):
            with _downloads(folder) as scratch:
                if not os.path.isdir(source):
                    source = _download(model, FILES, scratch, "whisper")
                convert(source, converted := os.path.join(scratch, "converted"))
                os.rename(converted, ready)
    return ready


def _speak(text: bytes, voice: str, folder: str) -> bytes:
    from piper import PiperVoice

    out = io.BytesIO()
    with av.open(out, "w", format="ogg") as file:
        stream = file.add_stream("libopus", rate=48_000, layout="mono", bit_rate=32_000)
        for sentence in PiperVoice.load(_piper_file(voice, folder)).synthesize(text.decode()):
            frame = av.AudioFrame.from_ndarray(sentence.audio_int16_array[None], format="s16", layout="mono")
            frame.sample_rate = sentence.sample_rate
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return out.getvalue()


def _piper_file(voice: str, folder: str) -> str:
    if os.path.isfile(own := os.path.expanduser(voice)):
        return own
    if not (parts := re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", voice)):
        sys.exit("piper under [voice] is neither an .onnx file nor a name such as en_US-ljspeech-medium.")
    ready, there = os.path.join(folder, f"{voice}.onnx"), "/".join((*parts.group(2, 1, 3, 4), f"{voice}.onnx"))
    with locked(ready):
        if not os.path.exists(ready):
            with _downloads(folder) as scratch:
                source = _download("rhasspy/piper-voices", (there, f"{there}.json"), scratch, "piper")
                for ending in (".json", ""):
                    os.rename(os.path.join(source, there + ending), ready + ending)
    return ready


def _downloads(folder: str) -> Any:
    import tempfile

    return tempfile.TemporaryDirectory(dir=folder, prefix=".download-")


def _download(repository: str, names: tuple[str, ...], into: str, setting: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        for name in names:
            hf_hub_download(repository, name, local_dir=into, token=False)
    except Exception as error:  # The library raises many kinds.
        way_out = f"Check the network, and {setting} under [voice]."
        sys.exit(f"Cannot download {repository} from Hugging Face ({type(error).__name__}). {way_out}")
    return into
