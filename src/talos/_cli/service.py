"""`talos serve` as a user service, under systemd or launchd."""

import contextlib
import glob
import hashlib
import html
import os
import plistlib
import shutil
import subprocess
import sys
import time
from typing import NamedTuple

from talos._base import installed
from talos._base.errors import TalosError, UsageError, describe, not_on_windows
from talos._base.files import write_atomically
from talos._base.words import shorten
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._store.schedules import is_served

_MARK = "Made by talos serve install"
_COMMAND = (*installed.command(), "serve")
_PASSED_ON = ("PATH", "SHELL", "LANG", "TZ", "SSL_CERT_FILE")  # None of them holds a secret.
_START_SECONDS = 20
_STAY_SECONDS = 3


class Service(NamedTuple):
    path: str
    text: bytes
    start: list[list[str]]
    stop: list[str]
    restart: list[str]
    advice: str


def install(home: Home) -> str:
    gateways, service = Gateways(home, Settings.load(home)), _service(home)
    _require_ours(service)
    home.make("logs")
    try:
        os.makedirs(os.path.dirname(service.path), exist_ok=True)
        write_atomically(service.path, service.text, 0o644)
    except OSError as error:
        raise TalosError(f"Cannot write {describe(error)}. Mend that.") from None
    _run(service.stop)  # An older one may be running.
    other = is_served(home)
    for words in service.start:
        if problem := _run(words):
            raise TalosError(f"{service.path} is written, but `{' '.join(words)}` failed: {problem}")
    if other:
        outcome = "Another `talos serve` is running. The service takes over once you stop that one."
    elif _turns(home, True, _START_SECONDS) and not _turns(home, False, _STAY_SECONDS):
        outcome = "It is running. `talos serve status` shows any pairing code."
    else:
        raise TalosError(f"{service.path} is installed, but it does not stay up. Run `talos serve` to see why.")
    lines = [f"Installed {service.path}. {outcome}", service.advice]
    if names := sorted(name for name in (*gateways.key_variables(), "HTTPS_PROXY") if os.environ.get(name)):
        way_out = "Store keys with `talos setup`, and tokens with `talos serve token APP`."
        lines.append(f"A service does not get these variables of your shell: {', '.join(names)}. {way_out}")
    return "\n".join(lines)


def uninstall(home: Home) -> str:
    if not os.path.lexists((service := _service(home)).path):
        return "The service is not installed."
    _require_ours(service)
    return remove(service)


def remove(service: Service) -> str:
    problem = _run(service.stop)
    os.unlink(service.path)
    return f"Removed {service.path}." + f" It may still be running: {problem}" * bool(problem)


def restart(service: Service) -> str:
    if problem := _run(service.restart):
        return f"The service was not restarted, since `{' '.join(service.restart)}` failed: {problem}"
    return f"The service {os.path.basename(service.path)} now uses this version."


def of_this_install(home: Home) -> list[Service]:
    """There is one for each data folder that has asked for it."""
    try:
        folder = os.path.dirname(_service(home).path)
    except UsageError:
        return []
    mac, found = sys.platform == "darwin", []
    program = f">{html.escape(_COMMAND[0], quote=False)}<" if mac else f"ExecStart={_quoted(_COMMAND[0])}"
    for file_name in sorted(glob.glob("local.talos*.plist" if mac else "talos*.service", root_dir=folder)):
        with contextlib.suppress(OSError), open(os.path.join(folder, file_name), "rb") as file:
            if _MARK in (text := os.fsdecode(file.read())) and program in text:
                name = file_name.split(".")[-2]
                found.append(launchd(name, {}, home) if mac else systemd(name, {}))
    return found


def _turns(home: Home, served: bool, seconds: float) -> bool:
    """Whether `is_served` says this within that time. A service manager reports only that it made the process."""
    deadline = time.monotonic() + seconds
    while is_served(home) != served:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _service(home: Home) -> Service:
    if sys.platform == "win32":
        raise not_on_windows("Installing a service", "Have Task Scheduler run `talos serve` when you sign in.")
    usual = home.path == os.path.realpath(os.path.expanduser("~/.talos"))
    name = "talos" if usual else f"talos-{hashlib.sha256(os.fsencode(home.path)).hexdigest()[:8]}"
    variables = {"TALOS_HOME": home.path} | {key: os.environ[key] for key in _PASSED_ON if key in os.environ}
    if shutil.which(program := "launchctl" if sys.platform == "darwin" else "systemctl") is None:
        raise UsageError(f"This computer has no {program}. Have whatever starts its services run `talos serve`.")
    return launchd(name, variables, home) if program == "launchctl" else systemd(name, variables)


def systemd(name: str, variables: dict[str, str]) -> Service:
    config = os.environ.get("XDG_CONFIG_HOME", "")
    folder = os.path.join(config if os.path.isabs(config) else os.path.expanduser("~/.config"), "systemd", "user")
    lines = [
        f"# {_MARK}", "[Unit]", "Description=Talos: chat apps and schedules", "[Service]",
        "ExecStart=" + " ".join(map(_quoted, _COMMAND)),
        *(f"Environment={_quoted(f'{key}={value}')}" for key, value in variables.items()),
        "Restart=on-failure", "RestartSec=5", "RestartPreventExitStatus=2",
        "# Sessions outlast a restart of this service.", "KillMode=process",
        "[Install]", "WantedBy=default.target", "",
    ]  # fmt: skip
    unit, systemctl = f"{name}.service", ["systemctl", "--user"]
    return Service(
        os.path.join(folder, unit), os.fsencode("\n".join(lines)),
        [[*systemctl, "daemon-reload"], [*systemctl, "enable", "--now", unit]], [*systemctl, "disable", "--now", unit],
        [*systemctl, "try-restart", unit],
        f"Its log: journalctl --user -u {name}. To keep it running after you log out: loginctl enable-linger",
    )  # fmt: skip


def launchd(name: str, variables: dict[str, str], home: Home) -> Service:
    if sys.platform == "win32":
        raise not_on_windows("launchd")
    label, log, domain = f"local.{name}", home.file("logs", "serve.log"), f"gui/{os.getuid()}"
    job = {
        "Comment": _MARK, "Label": label, "ProgramArguments": _COMMAND, "EnvironmentVariables": variables,
        "RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}, "ThrottleInterval": 30, "AbandonProcessGroup": True,
        "StandardOutPath": log, "StandardErrorPath": log,
    }  # fmt: skip
    path = os.path.expanduser(f"~/Library/LaunchAgents/{label}.plist")
    start, stop = ["launchctl", "bootstrap", domain, path], ["launchctl", "bootout", f"{domain}/{label}"]
    restart = ["launchctl", "kickstart", "-k", f"{domain}/{label}"]
    return Service(path, plistlib.dumps(job), [start], stop, restart, f"Its log: {log}")


def _quoted(text: str) -> str:
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("%"): "%%", ord("\n"): "\\n", ord("\r"): "\\r"}
    return f'"{text.translate(escapes)}"'


def _require_ours(service: Service) -> None:
    with contextlib.suppress(FileNotFoundError), open(service.path, "rb") as file:
        if _MARK.encode() not in file.read():
            raise UsageError(f"{service.path} is not Talos's own, so it stays as it is. Move it away first.")


def _run(words: list[str]) -> str:
    """What went wrong, if anything."""
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    except subprocess.TimeoutExpired:
        return "it did not end."
    return shorten(done.stderr.decode(errors="replace").strip() or "it gave no reason.", 300) * bool(done.returncode)
