"""`talos doctor`. To add a check, write a function that yields findings and list it in CHECKS."""

import asyncio
import os
import re
import shlex
import stat
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from talos._base import android, jsonl
from talos._base.errors import TalosError, describe
from talos._base.paths import which
from talos._base.words import count
from talos._cli.arguments import Parser
from talos._cli.printing import emit, say
from talos._cli.questions import wrapped
from talos._gate.rules import EVERYWHERE, Rules
from talos._gateways.facts import unfit
from talos._gateways.gateways import Gateways
from talos._gateways.kinds import BUILT_IN, KINDS
from talos._gateways.local import program
from talos._gateways.local.library import installed
from talos._gateways.on_android import require_usable
from talos._gateways.survey import Offer, default_model, in_use, offer_of, offers
from talos._home.folder import Home
from talos._home.keys import keychain
from talos._home.settings import Settings
from talos._machine import shells
from talos._session.opening import check_settings


class Finding(NamedTuple):
    status: Literal["ok", "warn", "fail"]  # "fail" is only for what stops Talos from working.
    detail: str
    fix: str = ""


class Subject:
    """What the checks share. A part that is broken raises in each check that needs it."""

    @cached_property
    def home(self) -> Home:
        return Home()

    @cached_property
    def settings(self) -> Settings:
        return Settings.load(self.home)

    @cached_property
    def gateways(self) -> Gateways:
        return Gateways(self.home, self.settings)

    @cached_property
    def offers(self) -> dict[str, Offer]:
        return {offer.gateway: offer for offer in asyncio.run(offers(self.gateways))}


def _folder(subject: Subject) -> Iterator[Finding]:
    path = nearest = subject.home.path
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):
        yield Finding("fail", f"{path} cannot be written.", "Make it writable, or set TALOS_HOME to another folder.")
    elif nearest != path:
        yield Finding("ok", f"{path} (made on first use)")
    elif sys.platform == "win32":
        yield Finding("ok", path)
    elif (mode := stat.S_IMODE(os.stat(path).st_mode)) & 0o077:
        yield Finding("warn", f"{path} is open to other users (mode {mode:04o}).", f"chmod 700 {shlex.quote(path)}")
    else:
        yield Finding("ok", f"{path} (mode {mode:04o})")


def _settings(subject: Subject) -> Iterator[Finding]:
    check_settings(settings := subject.settings)
    yield Finding("ok", settings.path if os.path.exists(settings.path) else "None yet")
    for warning in settings.warnings:
        yield Finding("warn", warning, "Remove the line, or update Talos.")


def _rules(subject: Subject) -> Iterator[Finding]:
    rules = Rules(subject.home, EVERYWHERE)
    rules.listed()
    yield Finding("ok", rules.path if os.path.exists(rules.path) else "None yet")


def _keys(subject: Subject) -> Iterator[Finding]:
    home = subject.home
    try:
        gateways = subject.gateways
    except TalosError:  # The keys file can be judged without the settings.
        gateways = Gateways(home, Settings(home.settings, ""))
    in_file = gateways.keys.known()
    if keychain() is None:
        yield Finding("ok", f"Stored in {home.keys}, since there is no keychain ({count(len(in_file), 'key')} there)")
    else:
        yield Finding("ok", f"Stored in the system's keychain, and listed in {home.keys}")
    names = {KINDS[kind].key_variable for kind in BUILT_IN.values()}
    names |= {config.api_key_env or "" for config in gateways.settings.values.gateways.values()}
    if variables := sorted(name for name in names if os.environ.get(name, "").strip()):
        yield Finding("ok", f"From the environment: {', '.join(variables)}")


def _sandbox(subject: Subject) -> Iterator[Finding]:
    from talos._machine.sandbox.choice import choose

    if android.ON_ANDROID:
        yield Finding("warn", "Android has none, so commands in Termux run unconfined.", "Work with --on phone.")
        return
    setting = subject.settings.values.sandbox.kind
    kind = choose(setting, subject.home)
    fix = "talos config set sandbox.kind auto"
    if setting == "auto":
        linux = f"{_install('bubblewrap')} It needs user namespaces to be allowed."
        fix = linux if sys.platform == "linux" else "Run Talos outside any other sandbox, on Linux or macOS."
    if kind is None:
        why = {"off": "It is switched off", "auto": "None works here"}.get(setting, f"{setting} does not work here")
        yield Finding("warn", f"{why}, so the commands that you allow run unconfined.", fix)
    elif kind.strong:
        yield Finding("ok", kind.name)
    else:
        yield Finding("warn", f"{kind.name}, which cannot keep a path read-only inside a writable folder.", fix)


def _starter(subject: Subject) -> Iterator[Finding]:
    from talos._base import warm

    if not warm.wanted():
        yield Finding("ok", "The warm starter is off (TALOS_WARM, CI, or not Linux), so each call starts cold.")
    elif os.path.exists(subject.home.file("run", warm.socket_name(warm.identity()))):
        yield Finding(
            "ok", "The warm starter is waiting. It leaves after 15 idle minutes; TALOS_WARM=off does without."
        )
    else:
        yield Finding("ok", "The warm starter is on, and comes up after the next run.")


def _is_down(offer: Offer) -> bool:
    """A server that only lacks the route for listing its models may still serve them."""
    return bool(offer.problem) and not re.search(r" answered 40[45]:", offer.problem)


def _gateways(subject: Subject) -> Iterator[Finding]:
    for name, offer in subject.offers.items():
        if _is_down(offer):
            yield _from_error("warn", offer.problem)
        elif offer.problem:
            yield Finding("ok", f"{name} answers, but has no list of models")
        else:
            yield Finding("ok", f"{name} lists {count(len(offer.models), 'model')}")
    if not subject.offers:
        yield Finding("warn", "None was found.", "talos setup")


def _model(subject: Subject) -> Iterator[Finding]:
    gateways, chosen = subject.gateways, subject.settings.values.model
    if not chosen and (gateways.configured() or not (in_use(gateways) or subject.offers)):
        yield Finding("fail", "No model is set.", "talos setup")
        return
    name = chosen or asyncio.run(default_model(gateways))
    gateway, model = gateways.split(name)
    require_usable(gateway)
    gateways.key(gateway)
    offer = subject.offers.get(gateway.name) or asyncio.run(offer_of(gateways, gateway.name))
    again = "Choose another with `talos setup`."
    if model in offer.models and (reason := unfit(offer.models[model])):
        yield Finding("fail", f"{name} cannot drive a session: {reason}.", again)
    elif not gateway.base_url and model not in offer.models:
        yield Finding("fail", f"{name} is not on this computer.", again)
    elif not gateway.base_url and not program.find(subject.home):
        yield Finding("fail", f"{name} needs llama-server.", "talos models pull --fetch-server")
    elif _is_down(offer):
        fix = "Mend the gateway, or choose another with `talos setup`."
        yield Finding("warn" if gateway.config.fallback else "fail", f"{name}: its gateway cannot be used.", fix)
    else:
        yield Finding("ok", name if chosen else f"{name} (found, since none is set)")


def _programs(subject: Subject) -> Iterator[Finding]:
    on_linux = ("wl-paste", "wl-clipboard") if os.environ.get("WAYLAND_DISPLAY") else ("xclip", "xclip")
    needs = [
        ("git", "git", "undo cannot cover what commands change"),
        ("bash", "bash", "commands that are written for it fail"),
        ("rg", "ripgrep", "searching is slower"),
        (*(("pngpaste", "pngpaste") if sys.platform == "darwin" else on_linux), "pictures cannot be pasted"),
    ]
    if android.ON_ANDROID:
        needs[-1:] = [
            ("adb", "android-tools", "the phone cannot be reached"),
            ("termux-wake-lock", "termux-tools", "a session stops while the phone sleeps"),
            ("termux-notification", "termux-api", "no notification tells of a waiting card"),
        ]
    if sys.platform == "win32":
        needs = [needs[0], (shells.bash(os.environ) or "Git's bash", "git", "no command can run"), needs[2]]
    if found := [name for name, _, _ in needs if which(name)]:
        yield Finding("ok", ", ".join(found))
    for name, package, loss in needs:
        if name not in found:
            yield Finding("warn", f"{name} is missing, so {loss}.", _install(package))
    if installed(subject.home):
        if path := program.find(subject.home):
            yield Finding("ok", path)
        else:
            detail = "llama-server is missing, so the models on this computer cannot run."
            yield Finding("warn", detail, "talos models pull --fetch-server")


def _computer(subject: Subject) -> Iterator[Finding]:
    from talos._machine.desktop import obstacle

    if "computer" in subject.settings.values.tools.disabled:
        yield Finding("ok", "Not offered: it is in tools.disabled.")
    elif found := obstacle(os.environ):
        yield Finding("warn", f"Not offered. {found[0]}", found[1])
    else:
        from talos._machine.desktop.opening import open_desktop

        try:
            with open_desktop(os.environ) as desktop:
                width, height = desktop.size()
        except TalosError as error:
            yield _from_error("warn", f"Offered, but it cannot work. {error}")
        else:
            yield Finding("ok", f"Offered, on a screen of {width}x{height}. It asks once for each app.")


def _extensions(subject: Subject) -> Iterator[Finding]:
    from talos._extend.mcp.config import configured
    from talos._home.plugins import active

    (plugins, warnings), servers = active(subject.home), []
    try:
        servers = list(configured(subject.home))
    except TalosError as error:
        warnings.append(str(error))
    hooks = subject.settings.values.hooks
    counts = count(len(servers), "MCP server"), count(len(plugins), "plugin"), count(len(hooks), "hook")
    yield Finding("ok", ", ".join(counts) + ". `talos mcp list` tries the servers." * bool(servers))
    if servers and android.lacks("mcp"):
        warnings.append(f"MCP {android.unavailable('mcp')} Use the servers on a computer.")
    for warning in warnings:
        yield Finding("warn", *warning.rsplit(". ", 1))


def _android(subject: Subject) -> Iterator[Finding]:
    features = {
        "mcp": "MCP servers",
        "acp": "`talos acp`",
        "jsonschema": "answers under a schema and plugins' tools",
        "cryptography": "ChatGPT plans",
        "genai_prices": "most list prices",
    }
    if absent := [feature for module, feature in features.items() if android.lacks(module)]:
        yield Finding("ok", f"Left out, since their libraries need Rust: {', '.join(absent)}.")


def _wallet(subject: Subject) -> Iterator[Finding]:
    if os.path.lexists(subject.home.file("wallet", "wallet.json")):
        from talos._cli.wallet.checking import problems

        found = list(problems(subject.home, subject.settings))
        yield from (_from_error("warn", problem) for problem in found)
        if not found:
            yield Finding("ok", "It opens, and its policy, networks and ledger can be read.")


def _privacy(subject: Subject) -> Iterator[Finding]:
    yield Finding("ok", f"No telemetry. Logs and crash reports are only local files, in {subject.home.file('logs')}")


CHECKS: list[tuple[str, Callable[[Subject], Iterator[Finding]]]] = [
    ("folder", _folder),
    ("settings", _settings),
    ("rules", _rules),
    ("keys", _keys),
    ("sandbox", _sandbox),
    ("gateways", _gateways),
    ("model", _model),
    ("programs", _programs),
    ("computer", _computer),
    ("extensions", _extensions),
    ("android", _android),
    ("wallet", _wallet),
    ("starter", _starter),
    ("privacy", _privacy),
]


def main(words: list[str]) -> int:
    parser = Parser("talos doctor", "Check this set-up, and say how to mend it. It asks no model, so it costs nothing.")
    parser.add_argument("--json", action="store_true")
    as_json, records = parser.parse_args(words).json, []
    for check, finding in _examine():
        records.append({"check": check, **finding._asdict(), "fix": finding.fix or None})
        if not as_json:
            start = f"{finding.status:6}{check:11}"
            say(wrapped(finding.detail, start, " " * len(start)), sys.stdout)
            if finding.fix:
                say(wrapped(f"Fix: {finding.fix}", " " * len(start)), sys.stdout)
    works = all(record["status"] != "fail" for record in records)
    if as_json:
        emit(jsonl.line({"ok": works, "findings": records}))
    else:
        say("\nTalos is ready." if works else "\nTalos cannot work until each `fail` is mended.", sys.stdout)
    return 0 if works else 1


def _examine() -> Iterator[tuple[str, Finding]]:
    subject, causes = Subject(), dict[str, str]()
    for name, check in CHECKS:
        try:
            for finding in check(subject):
                yield name, finding
        except (TalosError, OSError) as error:
            cause = f"{describe(error)}. Mend that and try again." if isinstance(error, OSError) else str(error)
            if (first := causes.setdefault(cause, name)) == name:
                yield name, _from_error("fail", cause)
            else:
                yield name, Finding("warn", "Not checked.", f"Mend the {first} first.")


def _from_error(status: Literal["warn", "fail"], message: str) -> Finding:
    """An error's last sentence is its way out."""
    cause, _, fix = message.rpartition(". ")
    return (
        Finding(status, f"{cause}.", fix) if cause else Finding(status, message, "Correct that, or run `talos setup`.")
    )


def _install(package: str) -> str:
    if android.ON_ANDROID:
        return f"Run `pkg install {package}`."
    managers = {
        "brew": "brew install",
        "apt": "sudo apt install",
        "dnf": "sudo dnf install",
        "pacman": "sudo pacman -S",
    }
    command = next((command for name, command in managers.items() if which(name)), None)
    return f"Run `{command} {package}`." if command else f"Install {package}."
