"""Slack's Web API and Socket Mode."""

import html
import json
import re
import time

from aiohttp import web

from support.apps.base import Shown, Uploaded
from support.apps.service import Service, medium_of
from support.user import eventually

BOT, CHANNEL, THREAD = "UBOT", "C1", "1700000000.000001"


class Slack(Service):
    name, OWNER, STRANGER = "slack", "UOWNER", "UOTHER"
    tokens = ("xoxb-made-up-bot-token-for-tests", "xapp-made-up-app-token-for-tests")

    def __init__(self):
        self.history, self.messages, self.acknowledged, self._offered, self._sent_at = [], {}, set(), {}, {}
        super().__init__()

    def settings(self, env):
        env["SLACK_BOT"], env["SLACK_APP"] = self.tokens
        return f'token_env = "SLACK_BOT"\napp_token_env = "SLACK_APP"\napi_url = "{self.url}"'

    def _stamp(self):
        return f"1700000001.{next(self.ids):06}"

    def envelope(self, kind, payload):
        """Slack keeps nothing for a bot that is away."""

        async def send():
            if self.socket is not None and not self.socket.closed:
                await self.socket.send_json({"type": kind, "envelope_id": number, "payload": payload})

        number = str(next(self.ids))
        self.wait(send())
        return number

    def say(self, sender, text="", where="private", files=(), voice=None, forwarded="", quoting="", mention=True):
        def file(name, data, **more):
            return {"name": name, "size": len(data), "url_private": f"{self.url}/files/{self.keep_file(data)}", **more}

        text = f"<@{BOT}> " * (mention and where != "private") + html.escape(text, quote=False)
        message = {"type": "message", "user": sender, "ts": self._stamp(), "text": text}
        message |= {"channel": f"D{sender}" if where == "private" else CHANNEL}
        message |= {"thread_ts": THREAD} if where == "thread" else {}
        if files or voice:
            clip = [file("clip.m4a", voice, subtype="slack_audio", user=sender)] if voice else []
            message |= {"subtype": "file_share", "files": [file(*one) for one in files] + clip}
        if forwarded or quoting:
            message["attachments"] = [
                {"is_msg_unfurl": True, "is_share": bool(forwarded), "text": forwarded or quoting}
            ]
        self.history.append(message)
        self.repeat()

    def repeat(self):
        self.envelope("events_api", {"event": self.history[-1]})

    def press(self, sender, button):
        eventually(lambda: self.socket is not None and not self.socket.closed, 60)
        press = {"type": "block_actions", "trigger_id": self._stamp(), "user": {"id": sender}, **button}
        number = self.envelope("interactive", press)
        eventually(lambda: number in self.acknowledged, 10)  # Three seconds, and some for a crowded machine.

    def drop(self):
        self.wait(self.socket.close())

    def shown(self, where="private", to=None):
        chat = f"D{to or self.OWNER}" if where == "private" else CHANNEL
        found = list(self.messages.values())
        return [shown for at, thread, shown in found if at == chat and (thread == THREAD) == (where == "thread")]

    async def handle(self, request):
        kind, name = request.path[1:].split("/")
        if kind == "socket":
            return await self._socket(request, name)
        if kind == "upload":
            self._offered[name] += (await request.read(),)
            return web.Response(text="OK")
        wanted = self.tokens[name == "apps.connections.open"]
        if request.headers.get("Authorization") != f"Bearer {wanted}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        if kind == "files":
            return web.Response(body=self.files[name])
        body = await request.json() if request.content_type == "application/json" else await request.post()
        if name.startswith("chat.") and (trouble := self.trouble()):
            limited = web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})
            return limited if trouble == "limit" else web.Response(status=503, text="<html>Down</html>")
        result = self._answer(name, {**request.query, **body})
        return web.json_response({"ok": "error" not in result, **result})

    def _answer(self, method, given):
        if method == "auth.test":
            return {"user_id": BOT, "user": "talos"}
        if method == "apps.connections.open":
            return {"url": f"{self.url.replace('http', 'ws')}/socket/{self.keep_file(b'')}"}
        if method.startswith("conversations."):
            there = [one for one in self.history if one["channel"] == given["channel"] and one["ts"] > given["oldest"]]
            return {"messages": [one for one in there if one.get("thread_ts") == given.get("ts")][::-1]}
        if method == "files.getUploadURLExternal":
            self._offered[number := f"F{next(self.ids)}"] = (given["filename"], int(given["length"]))
            return {"file_id": number, "upload_url": f"{self.url}/upload/{number}"}
        if method == "files.completeUploadExternal":
            name, length, data = self._offered[json.loads(given["files"])[0]["id"]]
            assert 0 < length == len(data)
            assert given["channel_id"]
            self.uploads.append(Uploaded(name, data, medium_of(data)))
            return {"files": [{}]}
        return self._post(method, given)

    def _post(self, method, given):
        chat, now = given["channel"], time.monotonic()
        self._sent_at[chat] = [*(at for at in self._sent_at.get(chat, []) if now - at < 9), now]
        assert len(self._sent_at[chat]) <= 12, "too many messages for one channel"
        assert len(given["text"]) <= 4000
        assert len(given["blocks"]) <= 50
        self.pings += re.findall(r"<[!@][^>]*>", given["text"])
        shown, parts = Shown(""), []
        for block in given["blocks"]:
            if block["type"] == "section":
                assert (block["text"]["type"], len(block["text"]["text"]) <= 3000) == ("plain_text", True)
                parts.append(block["text"]["text"])
            elif block["type"] == "actions":
                for key in block["elements"]:
                    assert (len(key["action_id"]) <= 255, len(key["text"]["text"]) <= 75) == (True, True)
                    shown.buttons[key["text"]["text"]] = {"channel": {"id": chat}, "actions": [key]}
            elif self.refuses_markup:
                return {"error": "invalid_blocks"}
            for part in block["elements"] if block["type"] == "rich_text" else ():
                assert all(one["type"] == "text" and one["text"] for one in part["elements"])
                parts.append("".join(one["text"] for one in part["elements"]))
                shown.code += parts[-1:] * (part["type"] == "rich_text_preformatted")
        shown.text, stamp, thread = "\n".join(parts), given.get("ts") or self._stamp(), given.get("thread_ts")
        if method == "chat.update":
            thread, shown.edits = self.messages[stamp][1], self.messages[stamp][2].edits + 1
        else:
            assert (given["unfurl_links"], given["unfurl_media"]) == (False, False)
        self.messages[stamp] = (chat, thread, shown)
        return {"ts": stamp}

    async def _socket(self, request, ticket):
        if self.files.pop(ticket, None) is None:  # Each address is good once.
            return web.Response(status=403)
        await (socket := web.WebSocketResponse(timeout=0.2)).prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        async for frame in socket:
            self.acknowledged.add(frame.json()["envelope_id"])
        return socket
