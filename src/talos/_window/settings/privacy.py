"""What is stored on this computer, and what leaves it with these settings."""

import contextlib
import os
from collections.abc import Iterator

from aiohttp import web
from msgspec import Struct

from talos._base.errors import TalosError
from talos._base.words import size
from talos._extend.mcp import config
from talos._gateways.gateways import Gateways
from talos._home.plugins import active
from talos._home.saving import save_setting
from talos._wallet.vault import Vault
from talos._window.calls import HOME
from talos._window.settings.common import Said, blocking, gateways_of, origin_of, taking
from talos._window.settings.gateways import names_in_use
from talos._window.settings.mcp import target_of

routes = web.RouteTableDef()
_STORED = {
    "Sessions: all that was said and done, with pictures and long output": ("sessions", "blobs"),
    "Words that you wrote in the window and have not sent": ("drafts",),
    "Workflows that wait for your yes, and media or purchases that could not be saved": ("workflows", "unsaved"),
    "Earlier versions of your files, for undo": ("checkpoints",),
    "Memory": ("USER.md", "MEMORY.md", "memory"),
    "Sign-ins, and keys where there is no keychain": ("keys.json", "accounts", config.SIGN_INS),
    "The port and secret of the installed window": ("window.json",),
    "Profiles of the agent's browser": ("browser",),
    "The wallet: its encrypted phrase, policy and ledger": ("wallet",),
    "Schedules, the owners of your bots, and messages on their way": ("schedules.json", "chat"),
    "Skills, plugins and local models": ("skills", "plugins", "models", "local"),
    "Logs, crash reports and caches": ("logs", "cache"),
}


class PrivacyRow(Struct):
    what: str
    where: str
    size: str = ""


class PrivacyPage(Struct):
    folder: str
    stored: list[PrivacyRow]
    sent: list[PrivacyRow]
    commit_trailer: bool


class PrivacyChange(Struct):
    commit_trailer: bool


@routes.get("/api/settings/privacy")
@blocking
def shown(request: web.Request) -> PrivacyPage:
    home = (gateways := gateways_of(request)).home
    stored = [
        PrivacyRow(what, ", ".join(names), size(sum(_bytes_in(home.file(name)) for name in names)))
        for what, names in _STORED.items()
    ]
    return PrivacyPage(home.path, stored, list(_sent(gateways)), gateways.settings.values.privacy.commit_trailer)


@routes.put("/api/settings/privacy")
@taking(PrivacyChange)
def changed(request: web.Request, new: PrivacyChange) -> Said:
    save_setting(request.app[HOME], ("privacy", "commit_trailer"), new.commit_trailer)
    return Said("Saved. It holds for new sessions.")


def _bytes_in(path: str) -> int:
    total = 0
    for one in (path, *(os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)):
        with contextlib.suppress(OSError):
            total += 0 if os.path.isdir(one) else os.lstat(one).st_size
    return total


def _sent(gateways: Gateways) -> Iterator[PrivacyRow]:
    values = gateways.settings.values
    for name in names_in_use(gateways):
        with contextlib.suppress(TalosError):
            where = origin_of(gateways.named(name).base_url) or "Stays on this computer"
            yield PrivacyRow(f"With {name}: the conversation, memory, and the files and output that it reads", where)
    search = values.web_search
    uses = {
        "web_search": ("The words of a web search", origin_of(search.base_url or "") or search.service),
        "fetch": ("Requests for the pages that it fetches", "Those sites"),
        "browser": ("What it does in its browser", "Those sites"),
        "shell": ("Whatever a command sends, if it has the network", "Wherever the command connects"),
    }
    for kind in ("image", "speech", "video"):
        medium = getattr(values.media, kind)
        uses[kind] = (f"Prompts for the {kind} tool, if it is offered", medium.model if medium else "Your gateway")
    yield from (PrivacyRow(*use) for tool, use in uses.items() if tool not in values.tools.disabled)
    if server := gateways.hosted():
        yield PrivacyRow("The files, prompts and commands that you send to the cloud", f"The server {server}")
    for app in values.chat:
        yield PrivacyRow("Answers, progress, cards and files for chats and schedules", app.title())
    with contextlib.suppress(TalosError):
        for name, entry in config.configured(gateways.home).items():
            yield PrivacyRow(f"Calls to the MCP server {name}", target_of(entry))
    for plugin in active(gateways.home)[0]:
        if plugin.servers or plugin.hooks or plugin.tools:
            yield PrivacyRow(f"Whatever the plugin {plugin.name} sends", "Wherever its programs connect")
    if Vault(gateways.home).exists:
        yield PrivacyRow("The wallet's address and its payments", "Sellers and the chains' nodes. A chain is public")
    if values.hooks:
        yield PrivacyRow("Whatever your hooks send", "Wherever they connect")
