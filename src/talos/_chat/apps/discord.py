"""Discord, by its gateway."""

import asyncio
import base64
import contextlib
import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from talos._base.addresses import proxy_for
from talos._base.errors import UsageError
from talos._chat.apps.common import NO_TEXT, Patience, fetch_file, utf16_length
from talos._chat.apps.discord_text import FENCE, rendered
from talos._chat.seam import Attachment, Block, Button, Later, Medium, Place, Pressed, Receiver, Rejected, Said
from talos._home.settings import ChatApp

_MOST_TEXT = 2000
_NO_EMBEDS, _VOICE = 1 << 2, 1 << 13
_QUIET = {"allowed_mentions": {"parse": []}, "flags": _NO_EMBEDS}


def connect(config: ChatApp, token: str) -> "Discord":
    if config.api_url:  # The library keeps both addresses in its classes.
        Route.BASE = f"{config.api_url.rstrip('/')}/api/v10"
        DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(re.sub("^http", "ws", config.api_url))
    return Discord(token.removeprefix("Bot "))


class Discord:
    most_upload, most_download = 10 * 2**20, 50_000_000

    def __init__(self, token: str) -> None:
        self._token = token
        self._client: discord.Client | None = None  # Set while it is logged in.

    async def run(self, receiver: Receiver) -> None:
        patience = Patience(receiver)
        while True:
            try:
                async with _Listener(receiver, patience) as client:
                    with _translated():
                        await client.login(self._token)
                        self._client = client
                        await client.connect()
            except (Later, Rejected) as fault:
                await patience.after(fault)
            finally:
                self._client = None

    def fits(self, blocks: Sequence[Block]) -> bool:
        return utf16_length(rendered(blocks)) <= _MOST_TEXT

    def is_exact(self, block: Block) -> bool:
        return block.kind != "code" or FENCE not in block.text

    def pause(self, place: Place) -> float:
        return 0.2  # The library follows each route's own limit.

    async def send(self, place: Place, blocks: Sequence[Block], buttons: Sequence[Button], once: str) -> str:
        keys = [{"type": 2, "style": 2, "label": one.label, "custom_id": one.data} for one in buttons]
        rows = [{"type": 1, "components": keys[at : at + 5]} for at in range(0, len(keys), 5)]
        message = {"content": rendered(blocks), "components": rows, "nonce": once, "enforce_nonce": True}
        return str((await self._call("POST", place, "messages", json=message | _QUIET))["id"])

    async def edit(self, place: Place, message: str, blocks: Sequence[Block]) -> None:
        changes = {"content": rendered(blocks), "components": []} | _QUIET
        await self._call("PATCH", place, f"messages/{message}", json=changes)

    async def upload(self, place: Place, name: str, data: bytes, medium: Medium) -> None:
        name = re.sub(r"[^\w.-]", "_", name)
        about: dict[str, Any] = {"id": 0, "filename": name}
        if voice := medium == "voice":
            about |= {"duration_secs": _seconds(data), "waveform": base64.b64encode(bytes([96] * 32)).decode()}
        file, kind = discord.File(io.BytesIO(data), name), "audio/ogg" if voice else "application/octet-stream"
        form = [
            {"name": "payload_json", "value": json.dumps({"attachments": [about], "flags": _VOICE * voice})},
            {"name": "files[0]", "value": file.fp, "filename": name, "content_type": kind},
        ]
        await self._call("POST", place, "messages", files=[file], form=form)

    async def download(self, attachment: Attachment) -> bytes:
        return await fetch_file(attachment.source, self.most_download)

    async def typing(self, place: Place) -> None:
        await self._call("POST", place, "typing")

    async def _call(self, method: str, place: Place, path: str, **body: Any) -> Any:
        if self._client is None:
            raise Later("Discord is not connected.", 1)
        with _translated():
            route = Route(method, "/channels/{channel_id}/" + path, channel_id=place.chat)
            return await self._client.http.request(route, **body)


class _Listener(discord.Client):
    def __init__(self, receiver: Receiver, patience: Patience) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=True)
        super().__init__(intents=intents, proxy=proxy_for(Route.BASE), max_messages=None)
        self._receiver, self._patience, self._in_order = receiver, patience, asyncio.Lock()

    async def on_connect(self) -> None:
        """A resumed connection is told what it missed, and a new one is not."""
        async with self._in_order:
            for place in self._receiver.places():
                await self._patience.until_done(lambda place=place: self._catch_up(place))  # type: ignore[misc]
        self._patience.connected(str(self.user))

    async def on_message(self, message: discord.Message) -> None:
        async with self._in_order:
            self._take(message, self._place(message.channel), isinstance(message.channel, discord.DMChannel))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type is discord.InteractionType.component and interaction.data:
            place, data = Place("discord", str(interaction.channel_id)), str(interaction.data.get("custom_id"))
            self._receiver.take(Pressed(str(interaction.id), str(interaction.user.id), place, data))
            with contextlib.suppress(Later, Rejected), _translated():
                await interaction.response.defer()

    async def _catch_up(self, place: Place) -> None:
        if last := self._receiver.mark(place.chat):
            channel, private = self.get_partial_messageable(int(place.chat)), self._receiver.mark("private")
            with _translated():
                async for message in channel.history(limit=None, after=discord.Object(int(last)), oldest_first=True):
                    self._take(message, place, private == place.chat)

    def _place(self, channel: Any) -> Place:
        """A thread is a channel of its own."""
        known = (place for place in self._receiver.places() if place.chat == str(channel.id))
        return next(known, Place("discord", str(channel.id), str(channel.id) * isinstance(channel, discord.Thread)))

    def _roles(self) -> list[str]:
        """Typing the bot's name often picks its role. They are kept, since catching up begins before they are told."""
        known = {f"<@&{guild.self_role.id}>" for guild in self.guilds if guild.self_role}
        return self._receiver.mark("roles", " ".join(sorted({*known, *self._receiver.mark("roles").split()}))).split()

    def _take(self, message: discord.Message, place: Place, private: bool) -> None:
        if message.author.bot or message.webhook_id or message.is_system() or not self.user:
            return
        passed_on = message.message_snapshots
        files = [
            Attachment(one.filename, one.size, one.url, one.is_voice_message() and one in message.attachments)
            for one in (*message.attachments, *(one for snapshot in passed_on for one in snapshot.attachments))
        ]
        text, mentions = re.subn("|".join([f"<@!?{self.user.id}>", *self._roles()]), "", message.content)
        said = Said(
            str(message.id), str(message.author.id), place, text.strip(),
            private, bool(mentions) or any(one.id == self.user.id for one in message.mentions), tuple(files),
            "\n".join(one.content or NO_TEXT for one in passed_on),
        )  # fmt: skip
        self._receiver.take(said)
        if self._receiver.is_owner(said.sender) and (private or said.addressed or self._receiver.mark(place.chat)):
            self._receiver.mark(place.chat, str(max(message.id, int(self._receiver.mark(place.chat) or 0))))
            if private:
                self._receiver.mark("private", place.chat)


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure:
        raise UsageError("Discord refuses the bot's token. Reset it on the Bot page of the developer portal.") from None
    except discord.PrivilegedIntentsRequired:
        raise UsageError("Discord refuses the bot. Switch on Message Content Intent on its Bot page.") from None
    except discord.HTTPException as error:
        if error.status in (401, 429) or error.status >= 500:
            raise Later(f"Discord answered with status {error.status}.") from None
        raise Rejected(f"Discord answered: {error.text or error.status}.") from None
    except (discord.DiscordException, aiohttp.ClientError, OSError, AttributeError):
        # The last is the library's own, when its very first connection fails.
        raise Later("Discord cannot be reached.") from None


def _seconds(ogg: bytes) -> float:
    """The last page says how many samples, at 48 kHz, have passed."""
    last = ogg.rfind(b"OggS")
    return max(int.from_bytes(ogg[last + 6 : last + 14], "little") / 48_000, 0.1)
