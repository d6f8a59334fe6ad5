"""Discord's HTTP API and gateway."""

import json
import re
import time

from aiohttp import web

from support.apps.base import Shown, Uploaded
from support.apps.service import Service, medium_of
from support.user import eventually

BOT, GUILD, CHANNEL, THREAD, ROLE = "900", "500", "501", "502", "503"
_WHEN = "2026-01-01T00:00:00+00:00"
_MESSAGE_CONTENT = 1 << 15


def person(number):
    return {"id": number, "username": f"u{number}", "discriminator": "0", "avatar": None, "bot": number == BOT}


def answer(body, status=200, **headers):
    """With no charset, as Discord sends it. The library depends on that."""
    return web.Response(body=json.dumps(body).encode(), status=status, content_type="application/json", headers=headers)


class Discord(Service):
    name, OWNER, STRANGER = "discord", "11", "22"
    tokens = ("made.up.token-for-the-tests",)

    def __init__(self):
        self.history, self.messages, self._nonces, self._pressed = [], {}, {}, {}
        self._last, self._sequence, self.allows_content = None, 0, True
        super().__init__()

    def settings(self, env):
        env["DISCORD_BOT"] = self.tokens[0]
        return f'token_env = "DISCORD_BOT"\napi_url = "{self.url}"'

    def _channel(self, where, user):
        return {"private": f"7{user}", "group": CHANNEL, "thread": THREAD}[where]

    def _message(self, channel, author, content="", **more):
        return {
            "id": str(next(self.ids)), "channel_id": channel, "author": person(author), "content": content, "type": 0,
            "timestamp": _WHEN, "edited_timestamp": None, "tts": False, "pinned": False, "mention_everyone": False,
            "mentions": [], "mention_roles": [], "attachments": [], "embeds": [], **more,
        }  # fmt: skip

    async def _dispatch(self, kind, data):
        self._last, self._sequence = (kind, data), self._sequence + 1
        if self.socket is not None and not self.socket.closed:  # A bot that is away is told nothing later.
            await self.socket.send_json({"op": 0, "t": kind, "s": self._sequence, "d": data})

    def say(self, sender, text="", where="private", files=(), voice=None, forwarded="", quoting="", mention=True):
        def file(name, data, **more):
            url = f"{self.url}/cdn/{self.keep_file(data)}"
            return {
                "id": str(next(self.ids)),
                "filename": name,
                "size": len(data),
                "url": url,
                "proxy_url": url,
                **more,
            }

        channel, named = self._channel(where, sender), mention and where != "private"
        message = self._message(channel, sender, f"<@{BOT}> {text}" if named else text, mentions=[person(BOT)] * named)
        if mention == "role":  # The bot's own, which has its name.
            message |= {"content": f"<@&{ROLE}> {text}", "mentions": [], "mention_roles": [ROLE]}
        message["attachments"] = [file(*one) for one in files]
        if voice:
            message |= {
                "flags": 1 << 13,
                "attachments": [file("voice-message.ogg", voice, duration_secs=2, waveform="")],
            }
        if forwarded or quoting:
            other = self._message(channel, self.STRANGER, forwarded or quoting)
            message["message_reference"] = {
                "type": int(bool(forwarded)),
                "channel_id": channel,
                "message_id": other["id"],
            }
            message |= {"message_snapshots": [{"message": other}]} if forwarded else {"referenced_message": other}
        self.history.append(message)
        self.wait(self._dispatch("MESSAGE_CREATE", message | ({} if where == "private" else {"guild_id": GUILD})))

    def press(self, sender, button):
        eventually(lambda: self.socket is not None and not self.socket.closed, 60)
        self._pressed[number := str(next(self.ids))] = None
        press = {
            "id": number, "application_id": BOT, "type": 3, "token": "t", "version": 1, "user": person(sender),
            "data": {"custom_id": button[0], "component_type": 2}, "channel": {"id": button[1], "type": 1},
            "attachment_size_limit": 10 * 2**20,
        }  # fmt: skip
        self.wait(self._dispatch("INTERACTION_CREATE", press))
        eventually(lambda: self._pressed[number], 10)  # Three seconds, and some for a crowded machine.

    def repeat(self):
        self.wait(self._dispatch(*next(("MESSAGE_CREATE", one) for one in self.history[::-1])))

    def drop(self):
        self.wait(self.socket.close(code=4000))

    def shown(self, where="private", to=None):
        wanted = self._channel(where, to or self.OWNER)
        return [shown for channel, shown in list(self.messages.values()) if channel == wanted]

    async def handle(self, request):
        if request.path == "/":
            return await self._gateway(request)
        if request.path.startswith("/cdn/"):
            assert "Authorization" not in request.headers
            return web.Response(body=self.files[request.path[5:]])
        kind, number, *rest = request.path.removeprefix("/api/v10/").split("/")
        if kind == "interactions":
            assert (await request.json())["type"] == 6
            self._pressed[number] = time.monotonic()
            return answer({"interaction": {"id": number, "type": 3}})
        if request.headers.get("Authorization") != f"Bot {self.tokens[0]}":
            return answer({"message": "401: Unauthorized", "code": 0}, 401)
        if kind != "channels":
            about = {"name": "a", "description": "", "icon": None, "verify_key": "", "owner": person(self.OWNER)}
            return answer(person(BOT) | about | {"bot_public": False, "bot_require_code_grant": False})
        if rest == ["typing"]:
            return web.Response(status=204)
        if request.method == "GET":
            later = [one for one in self.history if one["channel_id"] == number]
            return answer([one for one in later if int(one["id"]) > int(request.query["after"])][:100][::-1])
        if (trouble := self.trouble()) == "limit":
            return answer({"message": "You are being rate limited.", "retry_after": 1, "global": False}, 429, Via="1.1")
        return answer({"message": "Unavailable"}, 503) if trouble else await self._send(request, number, rest)

    async def _send(self, request, channel, rest):
        message = self._message(channel, BOT)
        if request.content_type.startswith("multipart"):
            if self.refuses_files:
                return answer({"message": "Missing Permissions", "code": 50013}, 403)
            form = await request.post()
            given, data = json.loads(form["payload_json"]), form["files[0]"].file.read()
            assert len(data) <= 10 * 2**20
            if voice := given["flags"] & 1 << 13:
                assert form["files[0]"].content_type.startswith("audio/")
                assert given["attachments"][0].keys() >= {"duration_secs", "waveform"}
            medium = "voice" if voice else medium_of(data).replace("voice", "file")
            self.uploads.append(Uploaded(form["files[0]"].filename, data, medium))
            return answer(message)
        given = await request.json()
        assert 0 < len(given["content"].strip()) <= 2000
        assert given["flags"] & 4, "links would be unfurled"
        if given.get("allowed_mentions") != {"parse": []}:
            self.pings += re.findall(r"@everyone|@here|<@[!&]?\d+>", given["content"])
        shown = _read(given["content"])
        assert len(given["components"]) <= 5
        for row in given["components"]:
            assert len(row["components"]) <= 5
            assert all(len(key["custom_id"]) <= 100 and 0 < len(key["label"]) <= 80 for key in row["components"])
            shown.buttons |= {key["label"]: (key["custom_id"], channel) for key in row["components"]}
        if request.method == "PATCH":
            message["id"], shown.edits = rest[1], self.messages[rest[1]][1].edits + 1
        else:
            assert len(given["nonce"]) <= 25
            message["id"] = self._nonces.setdefault(given["nonce"], message["id"])
        self.messages[message["id"]] = (channel, shown)
        return answer(message)

    async def _gateway(self, request):
        await (socket := web.WebSocketResponse(timeout=0.2)).prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            given = frame.json()
            if given["op"] in (1, 6):  # A heartbeat, or a wish to resume, which Discord need not grant.
                await socket.send_json({"op": 11} if given["op"] == 1 else {"op": 9, "d": False})
            elif given["d"]["token"] != self.tokens[0]:
                await socket.close(code=4004)
            elif given["d"]["intents"] & _MESSAGE_CONTENT and not self.allows_content:
                await socket.close(code=4014)
            else:
                self.socket = socket
                await self._welcome()
        return socket

    async def _welcome(self):
        about = {"user": person(BOT), "session_id": "s", "resume_gateway_url": self.url.replace("http", "ws")}
        await self._dispatch("READY", about | {"guilds": [{"id": GUILD, "unavailable": True}]})
        channel = {"id": CHANNEL, "type": 0, "name": "general", "position": 0, "permission_overwrites": []}
        thread = {
            "id": THREAD, "type": 11, "name": "t", "parent_id": CHANNEL, "owner_id": self.OWNER, "message_count": 0,
            "member_count": 0,
            "thread_metadata": {"archived": False, "auto_archive_duration": 60, "archive_timestamp": _WHEN},
        }  # fmt: skip
        role = {"id": ROLE, "name": f"u{BOT}", "managed": True, "tags": {"bot_id": BOT}, "colors": {}}
        guild = {"id": GUILD, "name": "g", "unavailable": False, "channels": [channel], "threads": [thread]}
        await self._dispatch("GUILD_CREATE", guild | {"roles": [role]})


def _read(content):
    """As Discord draws it."""
    shown = Shown("")

    def drawn(found):
        if found["block"] is not None:
            shown.code.append(found["block"].removesuffix("\n"))
            return shown.code[-1]
        inner = found["marked"] and re.sub(_MARKUP, drawn, found["marked"])
        return found["escaped"] or found["inline"] or found["address"] or inner or "(a mention or a heading)"

    shown.text = re.sub(_MARKUP, drawn, content)
    return shown


_MARKUP = re.compile(
    r"\\(?P<escaped>[^\w\s]|_)|```(?:\w*\n)?(?P<block>.*?)```|`(?P<inline>[^`]+)`|<(?P<address>https?://[^>]+)>"
    r"|(?P<mark>\*\*|\*|__|~~|\|\|)(?P<marked>(?:\\.|[^\\])+?)(?P=mark)|<[@#][!&]?\d+>|(?m:^(?:#{1,3}|>) )",
    re.DOTALL,
)
