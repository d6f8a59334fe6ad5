"""Adds models to `models/`, and takes them out."""

import json
import os
import re
from collections.abc import Callable

from talos._base.errors import TalosError, UsageError
from talos._base.files import write_atomically
from talos._base.words import size, some, suggestion
from talos._gateways.local import hub
from talos._gateways.local.download import Watcher, WrongHash, download, require_space, sha256_of, turn
from talos._gateways.local.gguf import read_facts
from talos._gateways.local.hardware import hardware
from talos._gateways.local.library import Installed, installed, stem
from talos._gateways.local.suggestions import SUGGESTIONS
from talos._gateways.on_android import refuse_download
from talos._home.folder import Home

_UNFINISHED = re.compile(r"\.(.+)\.[0-9a-f]{16}\.part")


def pull(home: Home, wanted: str, watcher: Watcher, name: str | None = None) -> Installed:
    refuse_download()
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise UsageError("--name takes letters, digits, dots, dashes and underscores. Choose another name.")
    links = {model.name: model.link for model in SUGGESTIONS}
    if (short := wanted.lower().removeprefix("local/")) in links:
        wanted, name = links[short], name or short
    if not (link := hub.parse(wanted)):
        raise UsageError(
            f"{wanted} is neither a suggested model nor a Hugging Face link to a GGUF file."
            f"{suggestion(wanted, list(links))} See `talos models pull`."
        )
    pinned = hub.pin(link)
    name = name or re.sub(r"[^a-z0-9_.-]+", "-", (stem(pinned.files[0].name) or "").lower()).strip(".-")[:100]
    name = name or "model"
    with turn(home, f"{name}.gguf", watcher.say):
        _place(home.make("models"), name, pinned, watcher)
    if model := next((model for model in installed(home) if model.name == name), None):
        return model
    raise TalosError(f"{name} is in {home.file('models')} but cannot be read. Remove it and pull it again.")


def _place(folder: str, name: str, pinned: hub.Pinned, watcher: Watcher) -> None:
    total = len(pinned.files)
    endings = [f"-{number:05}-of-{total:05}" for number in range(1, total + 1)] if total > 1 else [""]
    files = {
        os.path.join(folder, f"{name}{ending}.gguf"): file for ending, file in zip(endings, pinned.files, strict=True)
    }
    # The hash in the name keeps a download from resuming onto the bytes of another version.
    drafts = {path: os.path.join(folder, f".{name}.{file.sha256[:16]}.part") for path, file in files.items()}
    for path in _files_of(folder, name):
        if path.endswith(".part"):
            if path not in drafts.values():
                os.unlink(path)
        elif path in files and os.path.getsize(path) == files[path].bytes and sha256_of(path) == files[path].sha256:
            del drafts[path]
        else:
            raise TalosError(
                f"A different model is already called {name}. Add `--name OTHER`, or run `talos models remove {name}`."
            )
    if not drafts:
        watcher.say(f"{name} is already here, and its SHA-256 is right.")
        return
    weights = sum(files[path].bytes for path in drafts)
    require_space(folder, weights - sum(os.path.getsize(draft) for draft in drafts.values() if os.path.exists(draft)))
    watcher.say(f"Pulling {name} ({size(weights)}) from {pinned.repository} at commit {pinned.commit[:12]}.")
    if weights > hardware().room:
        watcher.say(f"This computer has room for about {size(hardware().room)}, so the model may not start.")
    first = next(iter(files))
    try:
        for path, draft in drafts.items():
            download(files[path], draft, watcher)
            if path == first and not read_facts(draft):
                raise _NoModel(f"{files[path].name} is not a GGUF language model, so it was deleted. Choose another.")
    except (WrongHash, _NoModel):
        for draft in filter(os.path.exists, drafts.values()):
            os.unlink(draft)
        raise
    hashes = {file.name: file.sha256 for file in pinned.files}
    origin = {"repository": pinned.repository, "commit": pinned.commit, "sha256": hashes}
    write_atomically(os.path.join(folder, f"{name}.origin.json"), json.dumps(origin, indent=2).encode())
    for path, draft in drafts.items():
        os.replace(draft, path)


class _NoModel(TalosError):
    pass


def remove(home: Home, name: str, say: Callable[[str], object]) -> int:
    """Deletes a model, or what was downloaded of it. Gives the bytes freed."""
    folder, freed = home.file("models"), 0
    if not _files_of(folder, name):
        names = [model.name for model in installed(home)]
        way_out = f"Choose from {some(names)}." if names else "There are none to remove."
        raise UsageError(f"No model on this computer is called {name}. {way_out}")
    with turn(home, f"{name}.gguf", say):
        for path in _files_of(folder, name):
            freed += os.lstat(path).st_size
            os.unlink(path)
        if os.path.exists(origin := os.path.join(folder, f"{name}.origin.json")):
            os.unlink(origin)
    return freed


def _files_of(folder: str, name: str) -> list[str]:
    def owner(file: str) -> str | None:
        found = _UNFINISHED.fullmatch(file)
        return found[1] if found else stem(file)

    files = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [os.path.join(folder, file) for file in files if owner(file) == name]
