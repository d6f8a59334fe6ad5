"""Telegram's Bot API, by long polling. Styles go as entities beside the text, so nothing needs escaping."""

import asyncio
import contextlib
import datetime
import itertools
import re
import time
import warnings
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from telegram import (
    Bot,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    MaybeInaccessibleMessage,
    Message,
    MessageEntity,
    Update,
)
from telegram import error as errors
from telegram.request import HTTPXRequest

from talos._base.errors import UsageError
from talos._chat.apps.common import NO_TEXT, Patience, fetch_file, utf16_length
from talos._chat.seam import Attachment, Block, Button, Later, Medium, Place, Pressed, Receiver, Rejected, Said
from talos._chat.spans import Span, spans_of
from talos._home.settings import ChatApp

_MOST_TEXT, _MOST_ENTITIES, _MOST_PHOTO = 4096, 100, 10_000_000
_POLL_SECONDS = 25
_TYPES = {"bold": "bold", "italic": "italic", "strike": "strikethrough", "code": "code"}
_LINKED = r"(https?://\S+|(?<!\w)@(?:\w+|\Z))"  # A name may go on in the next style.
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
_REFUSED = "Telegram refuses the bot's token. Copy it again from @BotFather."


def connect(config: ChatApp, token: str) -> "Telegram":
    if not re.fullmatch(r"\d+:[\w-]+", token):
        raise UsageError(_REFUSED)
    return Telegram((config.api_url or "https://api.telegram.org").rstrip("/").removesuffix("/bot"), token)


class Telegram:
    most_upload, most_download = 50_000_000, 20_000_000

    def __init__(self, url: str, token: str) -> None:
        patient = HTTPXRequest(read_timeout=30, write_timeout=30, connect_timeout=20, media_write_timeout=300)
        self._bot = Bot(token, f"{url}/bot", f"{url}/file/bot", request=patient)
        self._id, self._name = int(token.partition(":")[0]), ""

    async def run(self, receiver: Receiver) -> None:
        patience, offset, last_news = Patience(receiver), None, time.time()
        while True:
            try:
                with _translated(refused=UsageError):
                    if not self._name:
                        self._name = (await self._bot.get_me()).username or "bot"
                        patience.connected(f"@{self._name}")
                    # After a quiet week Telegram numbers its updates afresh.
                    updates = await self._updates(offset if time.time() - last_news < 86_400 else None)
            except (Later, Rejected) as fault:
                await patience.after(fault)
                continue
            patience.connected(f"@{self._name}")
            for _, together in itertools.groupby(updates, _album):
                await self._take(list(together), receiver)
            if updates:
                offset, last_news = updates[-1].update_id + 1, time.time()

    async def _updates(self, offset: int | None) -> Sequence[Update]:
        """Asking from an offset is what acknowledges the updates before it."""
        kinds = ["message", "callback_query"]
        updates = await self._bot.get_updates(offset, timeout=_POLL_SECONDS, allowed_updates=kinds)
        if updates and isinstance(_album(updates[-1]), str):  # Its other files follow in a moment.
            await asyncio.sleep(1)
            updates = await self._bot.get_updates(offset, timeout=0, allowed_updates=kinds)
        return updates

    async def _take(self, updates: list[Update], receiver: Receiver) -> None:
        if (query := updates[0].callback_query) and query.message:
            place = _place(query.message)
            receiver.take(Pressed(f"press/{query.id}", str(query.from_user.id), place, query.data or ""))
            with contextlib.suppress(errors.TelegramError):
                await self._bot.answer_callback_query(query.id)
        parts = [
            self._said(message, str(message.from_user.id))
            for update in updates
            if (message := update.message) and message.from_user and not message.from_user.is_bot
        ]
        if parts := [part for part in parts if (part.sender, part.place) == (parts[0].sender, parts[0].place)]:
            text, files = " ".join(part.text for part in parts).strip(), [one for part in parts for one in part.files]
            receiver.take(replace(parts[0], text=text, files=tuple(dict.fromkeys(files))))

    def _said(self, message: Message, sender: str) -> Said:
        """A group's admin, or a bot without privacy mode, is also given what is not meant for it."""
        text = message.text or message.caption or ""
        named = re.search(rf"(?i)@{self._name}\b|^/\w+(?!\S)", text)
        replied = message.reply_to_message
        to_the_bot = replied and not replied.forum_topic_created and getattr(replied.from_user, "id", 0) == self._id
        text = re.sub(rf"(?i)^(/\w*)?@{self._name}\b", r"\1", text).strip()
        passed_on = bool(message.forward_origin or message.via_bot)
        files = tuple(_attachments(message, passed_on))
        number = f"{self._id}/{message.chat.id}/{message.message_id}"  # Another bot's numbers begin afresh.
        return Said(
            number, sender, _place(message), "" if passed_on else text,
            message.chat.type == "private", bool(text or files) and bool(named or to_the_bot),
            files, (text or NO_TEXT) if passed_on else "",
        )  # fmt: skip

    def fits(self, blocks: Sequence[Block]) -> bool:
        text, entities = _rendered(blocks)
        return utf16_length(text) <= _MOST_TEXT and len(entities) <= _MOST_ENTITIES

    def is_exact(self, block: Block) -> bool:
        return True

    def pause(self, place: Place) -> float:
        return 3 if place.chat.startswith("-") else 1  # A group takes 20 a minute.

    async def send(self, place: Place, blocks: Sequence[Block], buttons: Sequence[Button], once: str) -> str:
        text, entities = _rendered(blocks)
        keys = [InlineKeyboardButton(one.label, callback_data=one.data) for one in buttons]
        markup = InlineKeyboardMarkup([keys] if len(keys) < 3 else [[key] for key in keys]) if keys else None

        async def attempt(styles: Sequence[MessageEntity]) -> str:
            sent = await self._bot.send_message(
                place.chat, text, entities=styles, reply_markup=markup, message_thread_id=_topic(place),
                link_preview_options=_NO_PREVIEW,
            )  # fmt: skip
            return str(sent.message_id)

        with _translated():
            with contextlib.suppress(*[errors.BadRequest] * bool(entities)):
                return await attempt(entities)
            return await attempt(())

    async def edit(self, place: Place, message: str, blocks: Sequence[Block]) -> None:
        text, entities = _rendered(blocks)
        with _translated():
            try:
                await self._bot.edit_message_text(
                    text, place.chat, int(message), entities=entities, link_preview_options=_NO_PREVIEW
                )
            except errors.BadRequest as error:
                if "not modified" not in error.message:
                    raise

    async def upload(self, place: Place, name: str, data: bytes, medium: Medium) -> None:
        chat, topic = place.chat, _topic(place)
        with _translated():
            with contextlib.suppress(errors.BadRequest):  # An odd shape, or a user who takes no voice notes.
                if medium == "picture" and len(data) <= _MOST_PHOTO:
                    await self._bot.send_photo(chat, data, filename=name, message_thread_id=topic)
                    return
                if medium == "voice":
                    await self._bot.send_voice(chat, data, filename=name, message_thread_id=topic)
                    return
            await self._bot.send_document(chat, data, filename=name, message_thread_id=topic)

    async def download(self, attachment: Attachment) -> bytes:
        with _translated():
            file = await self._bot.get_file(attachment.source)
        return await fetch_file(file.file_path or "", self.most_download)

    async def typing(self, place: Place) -> None:
        with _translated():
            await self._bot.send_chat_action(place.chat, "typing", message_thread_id=_topic(place))


@contextlib.contextmanager
def _translated(refused: type[UsageError | Later] = Later) -> Iterator[None]:
    try:
        yield
    except errors.RetryAfter as error:
        with warnings.catch_warnings(action="ignore"):  # The library is changing this from a number to a timedelta.
            wait = error.retry_after
        seconds = wait.total_seconds() if isinstance(wait, datetime.timedelta) else wait
        raise Later("Telegram limits the rate.", seconds) from None
    except errors.InvalidToken:
        raise refused(_REFUSED) from None
    except errors.Conflict:
        raise Later("Another program or a webhook takes this bot's messages. Stop that one.") from None
    except (errors.BadRequest, errors.Forbidden, errors.ChatMigrated) as error:
        raise Rejected(f"Telegram answered: {error.message}.") from None
    except errors.TelegramError as error:
        if "Entity Too Large" in error.message:  # The library counts a 413 as a fault of the network.
            raise Rejected("It is too large for Telegram.") from None
        raise Later("Telegram cannot be reached.") from None


def _place(message: MaybeInaccessibleMessage) -> Place:
    topic = getattr(message, "is_topic_message", False) and getattr(message, "message_thread_id", None)
    return Place("telegram", str(message.chat.id), str(topic or ""))


def _album(update: Update) -> str | int:
    """Files that are sent together come as a message each."""
    return (update.message and update.message.media_group_id) or update.update_id


def _topic(place: Place) -> int | None:
    return int(place.thread) if place.thread else None


def _attachments(message: Message, passed_on: bool) -> Iterator[Attachment]:
    """Someone else's voice note is a file, and not the owner's word."""
    found = (
        (message.voice, "voice.ogg"), (message.photo[-1] if message.photo else None, "photo.jpg"),
        (message.document, "file"), (message.audio, "audio"), (message.video or message.video_note, "video.mp4"),
    )  # fmt: skip
    for file, name in found:
        if file:
            spoken = file is message.voice and not passed_on
            yield Attachment(getattr(file, "file_name", None) or name, file.file_size or 0, file.file_id, spoken)


def _rendered(blocks: Sequence[Block]) -> tuple[str, list[MessageEntity]]:
    text, length, entities = "", 0, list[MessageEntity]()
    for block in blocks:
        spans = [Span(block.text)] if block.kind == "code" else _without_mentions(spans_of(block))
        text, length = text + "\n\n" * bool(text), length + 2 * bool(text)
        for span in spans:
            if kind := "pre" if block.kind == "code" else _TYPES.get(span.style):
                entities.append(MessageEntity(kind, length, utf16_length(span.text), language=block.language or None))
            text, length = text + span.text, length + utf16_length(span.text)
    return text, entities


def _without_mentions(spans: Sequence[Span]) -> list[Span]:
    """Telegram finds no @name in code."""
    parts = ((span, re.split(_LINKED, span.text) if span.style != "code" else [span.text]) for span in spans)
    return [
        Span(part, "code" if at % 2 and part[0] == "@" else span.style)
        for span, split in parts
        for at, part in enumerate(split)
        if part
    ]
