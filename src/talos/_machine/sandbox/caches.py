"""Gives tools private caches, since what a command left in the user's own would later run unconfined."""

import contextlib
import glob
import os
import shutil
import urllib.parse
from collections.abc import Mapping

_PRIVATE = """
    XDG_CACHE_HOME XDG_STATE_HOME XDG_RUNTIME_DIR GOCACHE GOMODCACHE GOLANGCI_LINT_CACHE CARGO_HOME UV_CACHE_DIR
    PIP_CACHE_DIR POETRY_CACHE_DIR PRE_COMMIT_HOME MPLCONFIGDIR npm_config_cache npm_config_store_dir npm_config_devdir
    YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER BUN_INSTALL_CACHE_DIR DENO_DIR CCACHE_DIR SCCACHE_DIR ZIG_GLOBAL_CACHE_DIR
    CLANG_MODULE_CACHE_PATH GRADLE_USER_HOME COMPOSER_CACHE_DIR NUGET_HTTP_CACHE_PATH DOTNET_CLI_HOME
""".split()
# They lead to the host's sockets, or would override a name above.
_DROPPED = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "GPG_AGENT_INFO", "NPM_CONFIG_CACHE")


def redirected(environment: Mapping[str, str], temp: str, home: str) -> dict[str, str]:
    result = {name: value for name, value in environment.items() if name not in _DROPPED}
    result |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temp)
    result |= {name: f"{temp}/.caches/{name.lower()}" for name in _PRIVATE}
    result.setdefault("UV_LINK_MODE", "copy")  # The cache is on another mount.

    cache = environment.get("XDG_CACHE_HOME") or f"{home}/.cache"
    downloaded = {
        "PLAYWRIGHT_BROWSERS_PATH": f"{cache}/ms-playwright",
        "COREPACK_HOME": f"{cache}/node/corepack",
        "HF_HUB_CACHE": (environment.get("HF_HOME") or f"{cache}/huggingface") + "/hub",
        "GRADLE_RO_DEP_CACHE": (environment.get("GRADLE_USER_HOME") or f"{home}/.gradle") + "/caches",
    }
    for name, folder in downloaded.items():
        if os.path.isdir(folder):
            result.setdefault(name, folder)
    # Go's download folder has the layout of a module proxy.
    go = (environment.get("GOPATH") or f"{home}/go").partition(":")[0]
    if os.path.isdir(modules := (environment.get("GOMODCACHE") or f"{go}/pkg/mod") + "/cache/download"):
        others = environment.get("GOPROXY") or _go_proxy(environment, home)
        result["GOPROXY"] = f"file://{urllib.parse.quote(modules)},{others}"
    return result


def prepare(environment: Mapping[str, str], temp: str, home: str, root: str) -> None:
    """Fills a new temp folder. Later it would be unsafe, since a command could have left links in it."""
    real, private = environment.get("CARGO_HOME") or f"{home}/.cargo", f"{temp}/.caches/cargo_home"
    os.makedirs(f"{temp}/.caches/xdg_runtime_dir", mode=0o700)
    os.mkdir(private)
    for name in ("config.toml", "config", "bin"):
        if os.path.exists(f"{real}/{name}"):
            os.symlink(f"{real}/{name}", f"{private}/{name}")
    # A link for each downloaded file is too slow to make for projects without Rust.
    if os.path.isdir(f"{real}/registry") and any(glob.glob(f"{up}Cargo.toml", root_dir=root) for up in ("", "*/")):
        for name in ("registry/index", "registry/cache", "git/db"):
            with contextlib.suppress(OSError):
                shutil.copytree(f"{real}/{name}", f"{private}/{name}", copy_function=os.symlink)


def _go_proxy(environment: Mapping[str, str], home: str) -> str:
    """What `go env -w` stored, which our variable would override. Without that, modules come from their source."""
    folders = (environment.get("XDG_CONFIG_HOME") or f"{home}/.config", f"{home}/Library/Application Support")
    program = shutil.which("go", path=environment.get("PATH"))
    root = os.path.dirname(os.path.dirname(os.path.realpath(program))) if program else "/usr/local/go"
    for path in (*(f"{folder}/go/env" for folder in folders), f"{root}/go.env"):
        with contextlib.suppress(OSError, ValueError), open(path) as file:
            for line in file:
                if line.startswith("GOPROXY="):
                    return line.partition("=")[2].strip()
    return "direct"
