"""An aiohttp server in a thread, for the stand-ins."""

import asyncio
import itertools
import threading
import time

from aiohttp import web

from support.apps.base import StandIn


class Service(StandIn):
    def __init__(self):
        super().__init__()
        self.ids, self.files, self.socket = itertools.count(1000), {}, None
        self.limited = self.failing = 0
        self.refuses_markup = self.refuses_files = False
        self._not_before, self._loop = 0.0, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.wait(self._listen())

    async def _listen(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request):
        request._client_max_size = 60_000_000
        try:
            return await self.handle(request)
        except ConnectionError:  # Its sender was killed.
            return web.Response(status=400)
        except Exception as error:
            self.failures.append(f"{request.path}: {error!r}")
            return web.Response(status=400)

    def wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    def limit(self, calls):
        self.limited = calls

    def fail(self, calls):
        self.failing = calls

    def trouble(self):
        """What this send meets: "limit" (which asks for a wait of one second), "fault" or nothing."""
        assert time.monotonic() >= self._not_before, "it did not wait as long as it was told"
        if self.limited:
            self.limited, self._not_before = self.limited - 1, time.monotonic() + 1
            return "limit"
        self.failing, failed = max(self.failing - 1, 0), self.failing
        return "fault" * bool(failed)

    def keep_file(self, data):
        self.files[name := f"f{next(self.ids)}"] = data
        return name

    def close(self):
        self.wait(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def medium_of(data):
    return "picture" if data.startswith(b"\x89PNG") else "voice" if data.startswith(b"OggS") else "file"
