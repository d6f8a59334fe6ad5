"""Fetches llama.cpp's official build of llama-server."""

import contextlib
import os
import posixpath
import re
import shutil
import subprocess
import sys
import tarfile

import msgspec

from talos._base.errors import TalosError, not_on_windows
from talos._base.files import set_mode
from talos._base.words import shorten, size
from talos._gateways.local import program
from talos._gateways.local.download import Remote, Watcher, download, require_space, turn
from talos._gateways.local.hardware import hardware
from talos._gateways.local.web import Source, decoded, opened, refusal
from talos._gateways.on_android import refuse_download
from talos._home.folder import Home

_RELEASES = "https://api.github.com/repos/ggml-org/llama.cpp/releases"
_INSTEAD = "Install llama.cpp yourself, with llama-server on PATH."


class _Asset(msgspec.Struct):
    name: str
    size: int
    browser_download_url: str
    digest: str | None = None


class _Release(msgspec.Struct):
    assets: list[_Asset]


def fetch(home: Home, watcher: Watcher) -> None:
    refuse_download()
    with turn(home, "llama-server", watcher.say):
        if program.find(home):  # Another process was quicker.
            return
        remote, target = _archive(), home.file(*program.FOLDER)
        archive, draft = f"{target}.{remote.sha256[:16]}.part", f"{target}.new"
        require_space(home.file("local"), remote.bytes * 5)  # With room to unpack it.
        watcher.say(f"Fetching {remote.name} ({size(remote.bytes)}) from {remote.source.host}.")
        download(remote, archive, watcher)
        try:
            shutil.rmtree(draft, ignore_errors=True)
            os.mkdir(draft)
            _unpack(archive, draft)
            _try_out(os.path.join(draft, "llama-server"))
            shutil.rmtree(target, ignore_errors=True)
            os.rename(draft, target)
        except (tarfile.TarError, EOFError) as error:
            raise TalosError(f"Cannot unpack {remote.name} ({shorten(str(error))}). {_INSTEAD}") from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            os.unlink(archive)


def _build() -> str:
    """This machine, as the names of the archives put it."""
    if sys.platform == "win32":
        raise not_on_windows("Fetching llama-server", "Use Ollama, or start llama-server yourself.")
    machine = os.uname().machine
    processor = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
    if sys.platform == "darwin":
        return f"macos-{processor}"
    import ctypes.util

    # Vulkan drives the GPUs of every maker, and needs no toolkit that matches the driver.
    vulkan = "-vulkan" if hardware().gpu_memory and ctypes.util.find_library("vulkan") else ""
    return f"{'ubuntu' if sys.platform == 'linux' else sys.platform}{vulkan}-{processor}"


def _archive() -> Remote:
    ending, assets = f"-bin-{_build()}.tar.gz", _assets("latest")
    if pointer := assets.get("nightly-tag.txt"):  # A stable release only names the build that has its programs.
        with opened(source := Source(pointer.browser_download_url)) as response:
            if response.status != 200:
                raise refusal(source, response.status)
            tag = response.read(100).decode(errors="replace").strip()
        if re.fullmatch(r"[\w.-]+", tag, re.ASCII):
            assets |= _assets(f"tags/{tag}")
    asset = next((asset for name, asset in assets.items() if name.startswith("llama-") and name.endswith(ending)), None)
    if not asset:
        raise TalosError(f"The latest release of llama.cpp has no build for {_build()}. {_INSTEAD}")
    if not (digest := re.fullmatch(r"sha256:([0-9a-f]{64})", asset.digest or "")):
        raise TalosError(f"No SHA-256 is published for {asset.name}, so it cannot be checked. {_INSTEAD}")
    return Remote(asset.name, Source(asset.browser_download_url), asset.size, digest[1])


def _assets(release: str) -> dict[str, _Asset]:
    source = Source(f"{(os.environ.get('TALOS_LLAMA_RELEASES') or _RELEASES).rstrip('/')}/{release}")
    with opened(source, {"Accept": "application/vnd.github+json"}) as response:
        return {asset.name: asset for asset in decoded(source, response, _Release).assets}


def _unpack(archive: str, folder: str) -> None:
    """Takes the program and what lies beside it. No path from the archive is used, so none can lead outside."""
    with tarfile.open(archive) as tar:
        members = [member for member in tar if not member.isdir()]
        server = next((member for member in members if posixpath.basename(member.name) == "llama-server"), None)
        if not server:
            raise tarfile.TarError("it holds no llama-server")
        for member in members:
            inside, name = posixpath.split(member.name)
            if inside != posixpath.dirname(server.name):
                continue
            if member.issym() and re.fullmatch(r"\w[^/]*", member.linkname):
                os.symlink(member.linkname, os.path.join(folder, name))
            elif member.isfile() and (content := tar.extractfile(member)):
                with open(os.path.join(folder, name), "xb") as file:
                    shutil.copyfileobj(content, file)
                    set_mode(file.fileno(), 0o755 if member.mode & 0o100 else 0o644)
            else:
                raise tarfile.TarError(f"{name} is neither a file nor a link to one beside it")


def _try_out(path: str) -> None:
    """The Linux builds are made on Ubuntu, and need libraries that not every system has."""
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):  # It runs, then: a first start compiles shaders.
            subprocess.run(
                [path, "--version"], input=b"", capture_output=True, timeout=30, check=True, env=program.environment()
            )
        return
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").replace(f"{path}: ", "") or f"status {error.returncode}"
    except OSError as error:
        cause = error.strerror or str(error)
    raise TalosError(f"The official llama-server does not run here ({shorten(cause, 200)}). {_INSTEAD}")
