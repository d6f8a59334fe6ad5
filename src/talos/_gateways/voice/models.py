"""Finds a local model, and fetches it from Hugging Face the first time. After that, nothing asks the network."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator

from talos._base.errors import TalosError
from talos._base.words import shorten

_WHISPER_FILES = ("config.json", "generation_config.json", "preprocessor_config.json", "tokenizer.json")
_VOICES = "rhasspy/piper-voices"


def whisper(store: str, name: str) -> str:
    """A folder that CTranslate2 loads."""
    from talos._gateways.voice.converting import convert

    if os.path.isabs(name):
        converted = os.path.isfile(os.path.join(name, "model.bin"))
        # Without its tokenizer, faster-whisper would fetch one unasked.
        for file in ("config.json", "tokenizer.json") if converted else (*_WHISPER_FILES, "model.safetensors"):
            _require(os.path.join(name, file), "whisper")
        if converted:
            return name
        weights = os.stat(os.path.join(name, "model.safetensors"))
        mark = hashlib.sha256(repr((name, weights.st_size, weights.st_mtime_ns)).encode()).hexdigest()[:16]
        return _once(store, f"whisper-{mark}", lambda folder: convert(name, folder))
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII):
        raise TalosError('whisper under [voice] must be a name such as "openai/whisper-small", or a folder\'s path.')

    def make(folder: str) -> None:
        source = os.path.join(folder, "download")
        _download(name, (*_WHISPER_FILES, "model.safetensors"), source)
        convert(source, folder)
        shutil.rmtree(source)

    return _once(store, name.replace("/", "--"), make)


def piper(store: str, name: str) -> str:
    """An .onnx file, with its .onnx.json beside it."""
    if os.path.isabs(name):
        _require(name, "piper")
        _require(f"{name}.json", "piper")
        return name
    if not (found := re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", name)):
        raise TalosError('piper under [voice] must be a name such as "en_US-ljspeech-medium", or a file\'s path.')
    region, language, speaker, quality = found.groups()
    file = f"{language}/{region}/{speaker}/{quality}/{name}.onnx"
    return os.path.join(_once(store, name, lambda folder: _download(_VOICES, (f"{file}.json", file), folder)), file)


def _require(path: str, setting: str) -> None:
    if not os.path.isfile(path):
        raise TalosError(f"There is no file {path}. Correct {setting} under [voice].")


def _once(store: str, name: str, make: Callable[[str], None]) -> str:
    """The folder gets its name only when it is whole. The caller holds the lock."""
    if not os.path.isdir(folder := os.path.join(store, name)):
        os.makedirs(unfinished := f"{folder}.part", exist_ok=True)
        make(unfinished)
        os.rename(unfinished, folder)
    return folder


def _download(repository: str, files: tuple[str, ...], folder: str) -> None:
    from huggingface_hub import hf_hub_download

    for file in files:
        with _explained(f"{os.path.basename(file)} of {repository}"):
            hf_hub_download(repository, file, local_dir=folder)


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client passes on those of whichever HTTP library it uses.
        cause = shorten(str(error.__cause__ or error).strip().partition("\n")[0], 120)
        raise TalosError(
            f"Cannot download {what} ({cause}). Check the network and the name under [voice], or give a path there."
        ) from None
