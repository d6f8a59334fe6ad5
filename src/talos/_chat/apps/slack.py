"""Slack, by Socket Mode. Messages are rich text blocks, in which Slack reads no markup and no mention."""

import asyncio
import contextlib
import html
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.web.async_client import AsyncWebClient

from talos._base.addresses import proxy_for
from talos._base.errors import UsageError
from talos._base.waiting import within
from talos._base.words import shorten
from talos._chat.apps.common import NO_TEXT, Patience, fetch_file
from talos._chat.seam import Attachment, Block, Button, Later, Medium, Place, Pressed, Receiver, Rejected, Said
from talos._chat.spans import spans_of
from talos._home.settings import ChatApp

_MOST_TEXT = 3000
_THREADS_LOOKED_UP = 20
_PASSING = ("ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout")
_BAD_TOKEN = ("invalid_auth", "not_authed", "account_inactive", "token_revoked", "not_allowed_token_type")


def connect(config: ChatApp, token: str, app_token: str) -> "Slack":
    return Slack((config.api_url or "https://slack.com").rstrip("/").removesuffix("/api"), token, app_token)


class Slack:
    most_upload, most_download = 1_000_000_000, 50_000_000

    def __init__(self, url: str, token: str, app_token: str) -> None:
        self._url, self._token, self._app_token = url, token, app_token
        self._web = AsyncWebClient(token, f"{url}/api/", timeout=120, retry_handlers=[])
        self._web.proxy = proxy_for(url)  # The library's own choice ignores NO_PROXY.

    async def run(self, receiver: Receiver) -> None:
        patience = Patience(receiver)
        while True:
            try:
                with _translated(refused=UsageError):
                    me = await self._web.auth_test()
                    address = (await self._web.apps_connections_open(app_token=self._app_token))["url"]
                    await self._listen(address, _Reader(self._web, receiver, me["user_id"]), patience, me["user"])
                raise Later("Slack closed the connection.")
            except (Later, Rejected) as fault:
                await patience.after(fault)

    async def _listen(self, address: str, reader: "_Reader", patience: Patience, name: str) -> None:
        """For one connection. Talos makes the next itself, since each must look up what was missed."""
        socket = SocketModeClient(self._app_token, web_client=self._web, auto_reconnect_enabled=False)
        socket.proxy, socket.wss_uri, over = proxy_for(re.sub("^ws", "http", address)), address, asyncio.Event()

        async def end(force: bool = False) -> None:
            over.set()

        async def answer(_: object, request: SocketModeRequest) -> None:
            await reader.take(request)
            await socket.send_socket_mode_response({"envelope_id": request.envelope_id})

        socket.connect_to_new_endpoint = end  # type: ignore[method-assign]
        socket.socket_mode_request_listeners.append(answer)
        try:
            await within(socket.connect(), 30)  # type: ignore[no-untyped-call]
            await reader.catch_up(patience)
            patience.connected(f"@{name}")
            while not over.is_set() and await socket.is_connected():
                await asyncio.sleep(0.2)
        finally:
            await socket.close()  # type: ignore[no-untyped-call]

    def fits(self, blocks: Sequence[Block]) -> bool:
        return sum(len(block.text) + 2 for block in blocks) <= _MOST_TEXT

    def is_exact(self, block: Block) -> bool:
        return True

    def pause(self, place: Place) -> float:
        return 1

    async def send(self, place: Place, blocks: Sequence[Block], buttons: Sequence[Button], once: str) -> str:
        keys = [
            {"type": "button", "text": {"type": "plain_text", "text": one.label, "emoji": False}, "action_id": one.data}
            for one in buttons
        ]
        actions = [{"type": "actions", "elements": keys}] * bool(keys)

        async def attempt(body: list[dict[str, Any]]) -> str:
            sent = await self._web.chat_postMessage(
                channel=place.chat, thread_ts=place.thread or None, text=_preview(blocks), blocks=body + actions,
                parse="none", mrkdwn=False, unfurl_links=False, unfurl_media=False,
            )  # fmt: skip
            return str(sent["ts"])

        with _translated():
            try:
                return await attempt(_rich(blocks))
            except SlackApiError as error:
                if not _code(error).startswith("invalid_blocks"):
                    raise
            text = {"type": "plain_text", "text": "\n\n".join(block.text for block in blocks), "emoji": False}
            return await attempt([{"type": "section", "text": text}])

    async def edit(self, place: Place, message: str, blocks: Sequence[Block]) -> None:
        with _translated():
            await self._web.chat_update(
                channel=place.chat, ts=message, text=_preview(blocks), blocks=_rich(blocks), parse="none"
            )

    async def upload(self, place: Place, name: str, data: bytes, medium: Medium) -> None:
        with _translated():
            await self._web.files_upload_v2(
                channel=place.chat, thread_ts=place.thread or None, filename=name, file=data
            )

    async def download(self, attachment: Attachment) -> bytes:
        source, ours = urlsplit(attachment.source), urlsplit(self._url)
        if source.scheme != ours.scheme or not f".{source.netloc}".endswith(f".{ours.netloc}"):
            raise Rejected(f"{shorten(attachment.name)} is only a link to another service. Upload the file itself.")
        return await fetch_file(attachment.source, self.most_download, {"Authorization": f"Bearer {self._token}"})

    async def typing(self, place: Place) -> None:
        """Slack has no such sign for a bot."""


class _Reader:
    def __init__(self, web: AsyncWebClient, receiver: Receiver, me: str) -> None:
        self._web, self._receiver, self._me, self._caught_up = web, receiver, me, asyncio.Event()

    async def take(self, request: SocketModeRequest) -> None:
        given = request.payload
        if request.type == "events_api" and given["event"].get("type") == "message":
            await self._caught_up.wait()  # If that makes the acknowledgement late, Slack only sends it again.
            self._message(given["event"], given["event"]["channel"])
        elif request.type == "interactive" and given.get("type") == "block_actions":
            place, data = Place("slack", given["channel"]["id"]), given["actions"][0]["action_id"]
            self._receiver.take(Pressed(given["trigger_id"], given["user"]["id"], place, data))
        elif request.type == "slash_commands":
            chat, text = given["channel_id"], "/" + (_typed(given["text"]).strip().removeprefix("/") or "help")
            self._receiver.take(Said(given["trigger_id"], given["user_id"], Place("slack", chat), text, chat[0] == "D"))

    async def catch_up(self, patience: Patience) -> None:
        """Slack keeps no event for a bot that is away."""
        for chat in dict.fromkeys(one.chat for one in self._receiver.places()):
            await patience.until_done(partial(self._look_up, Place("slack", chat)))
        threads = [one for one in self._receiver.places() if one.thread]  # Now with those that were just found.
        for thread in sorted(threads, key=lambda one: self._receiver.mark(str(one)))[-_THREADS_LOOKED_UP:]:
            await patience.until_done(partial(self._look_up, thread))
        self._caught_up.set()

    async def _look_up(self, place: Place) -> None:
        if not (last := self._receiver.mark(str(place))):
            return
        with _translated():
            pages = await (
                self._web.conversations_replies(channel=place.chat, ts=place.thread, oldest=last)
                if place.thread
                else self._web.conversations_history(channel=place.chat, oldest=last)
            )
            missed = [one async for page in pages for one in page["messages"] if one["ts"] > last]
        for message in sorted(missed, key=lambda one: one["ts"]):
            self._message(message, place.chat)

    def _message(self, message: dict[str, Any], chat: str) -> None:
        if message.get("bot_id") or message.get("subtype") not in (None, "file_share", "thread_broadcast"):
            return
        stamp, text, private, mention = message["ts"], message.get("text", ""), chat[0] == "D", f"<@{self._me}>"
        reply = message.get("thread_ts", stamp) != stamp
        # In a channel, the answer opens a thread.
        place = Place("slack", chat, message["thread_ts"] if reply else "" if private else stamp)
        files = tuple(
            Attachment(
                one.get("name") or "file", one.get("size", 0), one.get("url_private", ""), _is_clip(one, message)
            )
            for one in message.get("files", ())
        )
        shared = (one.get("text") or NO_TEXT for one in message.get("attachments", ()) if one.get("is_share"))
        said = Said(
            f"{chat}/{stamp}", message.get("user", ""), place, _typed(text.replace(mention, "")).strip(), private,
            mention in text, files, _typed("\n".join(shared)),
        )  # fmt: skip
        self._receiver.take(said)
        if self._receiver.is_owner(said.sender) and (private or said.addressed or self._receiver.mark(str(place))):
            for read in {str(place), str(place if reply else Place("slack", chat))}:
                self._receiver.mark(read, max(stamp, self._receiver.mark(read)))


def _is_clip(file: dict[str, Any], message: dict[str, Any]) -> bool:
    """Recorded by the sender, and not passed on."""
    return file.get("subtype") == "slack_audio" and file.get("user") == message.get("user")


@contextlib.contextmanager
def _translated(refused: type[UsageError | Later] = Later) -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        status, code = getattr(error.response, "status_code", 500), _code(error)
        if code in _BAD_TOKEN:
            way_out = "The bot's token starts with xoxb-, and the app's with xapp-. Copy them again."
            raise refused(f"Slack refuses a token ({code}). {way_out}") from None
        if status == 429 or status >= 500 or code in ("", *_PASSING):
            wait = str(error.response.headers.get("Retry-After", ""))
            raise Later(f"Slack answered: {code or status}.", int(wait) if wait.isdecimal() else 0) from None
        raise Rejected(f"Slack answered: {code}.") from None
    except (SlackClientError, aiohttp.ClientError, OSError):
        raise Later("Slack cannot be reached.") from None


def _code(error: SlackApiError) -> str:
    data = getattr(error.response, "data", None)
    return str(data.get("error", "")) if isinstance(data, dict) else ""


def _typed(text: str) -> str:
    """Without the brackets that Slack puts round an address, and without its three escapes."""
    text = re.sub(r"<((?:https?|mailto):[^|>]*)(?:\|([^>]*))?>", _address, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _address(found: re.Match[str]) -> str:
    address, words = found.groups()
    return address if not words else words if address.endswith(words) else f"{words} ({address})"


def _preview(blocks: Sequence[Block]) -> str:
    """For the notification. Here Slack does read mentions, in angle brackets."""
    return html.escape(shorten(" ".join(blocks[0].text.split()), 150), quote=False)


def _rich(blocks: Sequence[Block]) -> list[dict[str, Any]]:
    parts = [
        {
            "type": "rich_text_preformatted" if block.kind == "code" else "rich_text_section",
            "elements": [
                {"type": "text", "text": span.text} | ({"style": {span.style: True}} if span.style else {})
                for span in spans_of(block)
            ],
        }
        for block in blocks
    ]
    return [{"type": "rich_text", "elements": parts}]
