"""Sound files to and from samples of one channel."""

import io
import wave
from collections.abc import Sequence
from typing import Any

import av
import numpy
from numpy.typing import NDArray

from talos._base.errors import TalosError

Samples = NDArray[numpy.int16]
MOST_MINUTES = 10
# FFmpeg also knows playlists, which would have it open other files and addresses.
_ONLY_SOUND = {"format_whitelist": "ogg,mov,matroska,mp3,wav,flac,aac", "protocol_whitelist": "none"}
# Before version 19, a tag that is not UTF-8 is an error unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_UNREADABLE = "The sound is damaged, or is not Ogg, M4A, WebM, MP3, WAV, FLAC or AAC. Try again, or write instead."


def decode(data: bytes, rate: int) -> Samples:
    """The length is counted while decoding, since a header can be wrong."""
    resampler, pieces, total = av.AudioResampler("s16", "mono", rate), [numpy.zeros(0, numpy.int16)], 0.0
    try:
        with av.open(io.BytesIO(data), "r", container_options=_ONLY_SOUND, **_ANY_TAGS) as file:
            if not file.streams.audio:
                raise TalosError(_UNREADABLE)
            for frame in file.decode(audio=0):
                if (total := total + frame.samples / frame.sample_rate) > MOST_MINUTES * 60 + 1:
                    raise TalosError(f"The sound is over the limit of {MOST_MINUTES} minutes. Send it in parts.")
                pieces += [one.to_ndarray()[0] for one in resampler.resample(frame)]
            pieces += [one.to_ndarray()[0] for one in resampler.resample(None)]
    except (av.FFmpegError, ValueError, OSError):
        raise TalosError(_UNREADABLE) from None
    return numpy.concatenate(pieces)


def as_floats(samples: Samples) -> NDArray[numpy.float32]:
    return samples.astype(numpy.float32) / numpy.float32(32768)


def with_pauses(sentences: Sequence[Samples], rate: int) -> Samples:
    pause = numpy.zeros(rate // 5, numpy.int16)
    return numpy.concatenate([pause, *(piece for sentence in sentences for piece in (sentence, pause))])


def as_wav(samples: Samples, rate: int) -> bytes:
    with wave.open(out := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, len(samples), "NONE", ""))
        file.writeframes(samples.tobytes())
    return out.getvalue()


def as_opus(samples: Samples, rate: int) -> bytes:
    if not samples.size:
        raise TalosError("The speech came out empty. Check the models under [voice].")
    frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="s16", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(out := io.BytesIO(), "w", format="ogg") as file:
        stream = file.add_stream("libopus", rate=48_000, layout="mono")
        stream.bit_rate = 32_000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return out.getvalue()
