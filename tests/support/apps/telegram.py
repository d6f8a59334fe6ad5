"""Telegram's Bot API. The bot is its group's admin, and so is given all that is said there."""

import asyncio
import json
import re
import time

from aiohttp import web

from support.apps.base import Shown, Uploaded
from support.apps.service import Service

GROUP, TOPIC = -100500, 7
BOT = {"id": 123456, "is_bot": True, "first_name": "Bot", "username": "test_bot"}
_UPLOADS = {"sendPhoto": ("photo", "picture"), "sendVoice": ("voice", "voice"), "sendDocument": ("document", "file")}


class Refusal(Exception):
    pass


def person(number):
    return {"id": int(number), "is_bot": False, "first_name": "P"}


class Telegram(Service):
    name, OWNER, STRANGER = "telegram", "11", "22"
    tokens = ("123456:made-up-token-for-the-tests",)

    def __init__(self):
        self.updates, self.messages, self._last, self._sent_at, self._drop = [], {}, None, {}, False
        super().__init__()

    def settings(self, env):
        env["TELEGRAM_BOT"] = self.tokens[0]
        return f'token_env = "TELEGRAM_BOT"\napi_url = "{self.url}"'

    def _message(self, chat, topic=None):
        about = {"id": int(chat), "type": "private" if int(chat) > 0 else "supergroup"}
        thread = {"is_topic_message": True, "message_thread_id": int(topic)} if topic else {}
        return {"message_id": next(self.ids), "date": int(time.time()), "chat": about, **thread}

    def _deliver(self, **update):
        self._last = update
        self.updates.append({"update_id": next(self.ids), **update})

    def say(self, sender, text="", where="private", files=(), voice=None, forwarded="", quoting="", mention=True):
        def message(**more):
            base = self._message(sender if where == "private" else GROUP, TOPIC * (where == "thread"))
            self._deliver(message=base | {"from": person(sender)} | more)

        def file(data):
            return {"file_id": (name := self.keep_file(data)), "file_unique_id": name, "file_size": len(data)}

        text = f"@test_bot {text}" if mention is True and where != "private" else text
        group = {"media_group_id": str(next(self.ids))} if len(files) > 1 else {}
        for at, (name, data) in enumerate(files):  # Each file is a message of its own.
            message(document=file(data) | {"file_name": name}, **group, **({} if at else {"caption": text}))
        if voice:
            message(voice=file(voice) | {"duration": 2})
        elif forwarded:
            message(text=forwarded, forward_origin={"type": "user", "date": 1, "sender_user": person(self.STRANGER)})
        elif quoting:
            message(text=text, reply_to_message=self._message(GROUP) | {"from": person(self.STRANGER), "text": quoting})
        elif not files and mention == "reply":
            message(text=text, reply_to_message=self._message(GROUP) | {"from": BOT, "text": "Earlier."})
        elif not files:
            message(text=text)

    def press(self, sender, button):
        self._deliver(
            callback_query={"id": str(next(self.ids)), "from": person(sender), "chat_instance": "1", **button}
        )

    def repeat(self):
        self._deliver(**self._last)

    def drop(self):
        self._drop = True

    def shown(self, where="private", to=None):
        wanted = (int(to or self.OWNER) if where == "private" else GROUP, TOPIC if where == "thread" else None)
        return [
            shown
            for message, shown in list(self.messages.values())
            if (message["chat"]["id"], message.get("message_thread_id")) == wanted
        ]

    async def handle(self, request):
        _, token, method = request.path.replace("/file/", "/", 1).split("/", 2)
        try:
            if token != f"bot{self.tokens[0]}":
                raise Refusal(401, "Unauthorized")
            if request.path.startswith("/file/"):
                return web.Response(body=self.files[method])
            return web.json_response({"ok": True, "result": await self._answer(request, method, await request.post())})
        except Refusal as refusal:
            status, why = refusal.args
            wait = {"parameters": {"retry_after": 1}} if status == 429 else {}
            return web.json_response({"ok": False, "error_code": status, "description": why, **wait}, status=status)

    async def _answer(self, request, method, given):
        if method == "getUpdates":
            self.updates[:] = [one for one in self.updates if one["update_id"] >= int(given.get("offset", 0))]
            deadline = time.monotonic() + int(given["timeout"])
            while not (self.updates or self._drop) and time.monotonic() < deadline and request.transport:
                await asyncio.sleep(0.02)
            if self._drop and request.transport:
                self._drop = False
                request.transport.abort()
            return self.updates[:100]
        if method == "getFile":
            if len(self.files[name := given["file_id"]]) > 20 * 2**20:
                raise Refusal(400, "Bad Request: file is too big")
            return {"file_id": name, "file_unique_id": name, "file_path": name}
        if method in ("getMe", "answerCallbackQuery", "sendChatAction"):
            return BOT if method == "getMe" else True
        if trouble := self.trouble():
            raise Refusal(*((429, "Too Many Requests: retry after 1") if trouble == "limit" else (502, "Bad Gateway")))
        return self._send(method, given)

    def _send(self, method, given):
        chat, now = given["chat_id"], time.monotonic()
        recent = [at for at in self._sent_at.get(chat, []) if now - at < 9]
        assert len(recent) < (12 if int(chat) > 0 else 6), "too many messages for one chat"
        self._sent_at[chat] = [*recent, now]
        message = self._message(chat, given.get("message_thread_id"))
        if method in _UPLOADS:
            if self.refuses_files:
                raise Refusal(413, "Request Entity Too Large")
            field, medium = _UPLOADS[method]
            self.uploads.append(Uploaded(given[field].filename, data := given[field].file.read(), medium))
            assert len(data) <= 50 * 2**20
            assert medium != "voice" or data.startswith(b"OggS")
            return message
        shown = self._read(given)
        if method == "editMessageText":
            message, before = self.messages[int(given["message_id"])]
            if (before.text, before.buttons) == (shown.text, {}):
                raise Refusal(400, "Bad Request: message is not modified")
            shown.edits = before.edits + 1
        for row in json.loads(given.get("reply_markup", "{}")).get("inline_keyboard", ()):
            assert all(0 < len(key["callback_data"].encode()) <= 64 for key in row)
            shown.buttons |= {key["text"]: {"data": key["callback_data"], "message": message} for key in row}
        self.messages[message["message_id"]] = (message, shown)
        return message

    def _read(self, given):
        units, entities = given["text"].encode("utf-16-le"), json.loads(given.get("entities", "[]"))
        assert given["text"].strip()
        assert len(units) <= 2 * 4096
        assert len(entities) <= 100
        assert "parse_mode" not in given
        assert json.loads(given["link_preview_options"])["is_disabled"]
        if entities and self.refuses_markup:
            raise Refusal(400, "Bad Request: can't parse entities")
        prose, code = bytearray(units), []
        for entity in entities:
            start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
            assert 0 <= start < end <= len(units)
            code += [units[start:end].decode("utf-16-le")] * (entity["type"] == "pre")
            if entity["type"] in ("pre", "code"):
                prose[start:end] = bytes(end - start)
        self.pings += re.findall(r"(?<!\w)@\w+", re.sub(r"https?://\S+", "", prose.decode("utf-16-le")))
        return Shown(given["text"], code)
