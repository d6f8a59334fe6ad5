"""What the adapters share."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

import aiohttp

from talos._base.addresses import proxy_for
from talos._base.words import size
from talos._chat.seam import Later, Receiver, Rejected

NO_TEXT = "(It has no text.)"  # For a forwarded message.
_LONGEST_WAIT = 60.0


class Patience:
    """Waits ever longer after faults in a row, and tells of the trouble once."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver, self._faults, self._told = receiver, 0, False

    def connected(self, name: str) -> None:
        if not self._told:
            self._receiver.tell(f"Connected as {name}.")
        self._faults, self._told = 0, True

    async def after(self, fault: Later | Rejected) -> None:
        self._faults += 1
        if self._faults == 3:
            self._receiver.tell(f"{fault} Talos keeps trying.")
            self._told = False
        asked = fault.seconds if isinstance(fault, Later) else 0
        await asyncio.sleep(asked or min(2 ** min(self._faults, 10) / 4, _LONGEST_WAIT))

    async def until_done(self, work: Callable[[], Awaitable[None]]) -> None:
        """For looking up what was missed. A chat that the bot may no longer read is passed over."""
        while True:
            try:
                return await work()
            except Rejected:
                return None
            except Later as fault:
                await self.after(fault)


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


async def fetch_file(url: str, most: int, headers: Mapping[str, str] | None = None) -> bytes:
    """No message names the address, which may hold a token."""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=20, sock_read=60)) as session,
            session.get(url, headers=headers, proxy=proxy_for(url), allow_redirects=False) as response,
        ):
            if response.status != 200:
                passing = response.status == 429 or response.status >= 500
                raise (Later if passing else Rejected)(f"The file could not be fetched (status {response.status}).")
            data = bytearray()
            async for piece in response.content.iter_any():
                data += piece
                if len(data) > most:
                    raise Rejected(f"The file is over the limit of {size(most)}. Send a smaller one.")
            return bytes(data)
    except (aiohttp.ClientError, TimeoutError):
        raise Later("The file could not be fetched. Send it again.") from None
