"""The runner's calls to the server. While that is away, they wait for it."""

import asyncio
import contextlib
import http.client
import socket
from urllib.parse import urlsplit

import msgspec

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._base.threads import in_thread
from talos._base.waiting import within


class Server:
    def __init__(self, url: str, key: str) -> None:
        self.url, self.key = url, key
        self.was_away = False

    async def call(self, path: str, value: object = None) -> bytes:
        """POST if there is a value, else GET."""
        body, pause = None if value is None else jsonl.wire(value), 0.1
        while True:
            with contextlib.suppress(OSError, http.client.HTTPException):
                status, data = await in_thread(lambda: self._exchange(path, body))
                if status == 200:
                    return data
                if status < 500 and status != 429:
                    raise TalosError(msgspec.json.decode(data)["error"]["message"])
            self.was_away = True
            await asyncio.sleep(pause := min(pause * 2, 3))

    def _exchange(self, path: str, body: bytes | None) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=90)) as connection:
            headers = {"authorization": f"Bearer {self.key}"}
            connection.request("GET" if body is None else "POST", f"/runner{path}", body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    async def is_walled_off(self, canary_port: int) -> bool:
        """The server listens on a port that the network's rules close. Those rules may take a moment to arrive."""
        for _ in range(10):
            self.was_away = False
            if not await self._reaches(canary_port):
                await self.call("/spent")  # A server that is away proves nothing.
                if not self.was_away:
                    return True
            await asyncio.sleep(0.5)
        return False

    async def _reaches(self, port: int) -> bool:
        """Also true if it cannot be tried."""
        try:
            address = await in_thread(lambda: socket.gethostbyname(urlsplit(self.url).hostname or ""))
        except OSError:
            return True
        try:
            (await within(asyncio.open_connection(address, port), 0.5))[1].close()
        except (OSError, TimeoutError):
            return False
        return True
