"""An idle session ends with its last viewer, and so do its jobs. A reload, or a look at another, must not end them."""

import asyncio
import contextlib
from collections import Counter

from talos._base import jsonl
from talos._home.folder import Home
from talos._protocol.link import MAX_LINE_BYTES, Glance
from talos._session import sockets

BROWSER_SECONDS = 60  # An open browser outlasts a reload, and then gives its memory back.
_GLANCE = jsonl.Reader[Glance](Glance)


class Keepers:
    """Stands in as the viewer of each session that no page shows any more, while it has a run or a job."""

    def __init__(self, home: Home) -> None:
        self._home, self._pages = home, Counter[str]()
        self._keepers: dict[str, asyncio.Task[None]] = {}

    def joined(self, session: str) -> None:
        self._pages[session] += 1
        self.release(session)

    async def leaving(self, session: str, keep: bool) -> None:
        """Returns once the page's own connection can go."""
        self._pages[session] -= 1
        if keep and not self._pages[session]:
            settled = asyncio.Event()
            self._keepers[session] = keeper = asyncio.create_task(self._keep(session, settled))
            keeper.add_done_callback(lambda _: settled.set())
            await settled.wait()

    def release(self, session: str) -> None:
        if keeper := self._keepers.pop(session, None):
            keeper.cancel()

    async def _keep(self, session: str, settled: asyncio.Event) -> None:
        if (connection := sockets.connect(self._home, session)) is None:
            return
        reader, writer = await asyncio.open_connection(sock=connection, limit=MAX_LINE_BYTES)
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            async with asyncio.timeout(None) as limit:
                async for line in reader:
                    if line.startswith(b'{"type":"glance"'):
                        working = (glance := _GLANCE.read(line)).busy or glance.jobs
                        if not (working or glance.browsing):
                            return
                        limit.reschedule(None if working else asyncio.get_running_loop().time() + BROWSER_SECONDS)
                        settled.set()
