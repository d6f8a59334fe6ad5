"""The signals that ask Talos to end."""

import asyncio
import signal
import sys
from collections.abc import Callable

from talos._base.threads import tell

if sys.platform == "win32":
    ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def on_signals(callback: Callable[[], object], *numbers: int) -> None:
    loop = asyncio.get_running_loop()
    for number in numbers:
        if sys.platform == "win32":
            signal.signal(number, lambda *_: tell(loop, callback))
        else:
            loop.add_signal_handler(number, callback)
