"""What a person types at the terminal, or a program pipes in."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

if sys.platform == "win32":
    from talos._base.windows.console import discard_typed, has_input, mode_of, unechoed

    def in_foreground() -> bool:
        return mode_of(0) is not None

    def on_line(take: Callable[[bytes], None]) -> Callable[[], object]:
        import asyncio

        from talos._base.threads import in_thread

        async def listen() -> None:
            line = b"..."
            while line:
                while not has_input(0):  # A read cannot be given up, so none begins before a key is pressed.
                    await asyncio.sleep(0.05)
                take(line := await in_thread(sys.stdin.buffer.readline))

        return asyncio.create_task(listen()).cancel

else:
    import select

    def in_foreground() -> bool:
        """Whether stdin is a terminal that can be read. A job in the background would be stopped for trying."""
        try:
            return os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return False

    def discard_typed() -> None:
        import termios

        with contextlib.suppress(termios.error):
            termios.tcflush(0, termios.TCIFLUSH)

    @contextlib.contextmanager
    def unechoed(by_key: bool) -> Iterator[None]:
        """What was typed before is dropped. So is the rest of a paste, which the next question would take and show."""
        import termios

        before, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
        quiet[3] &= ~(termios.ECHO | termios.ECHONL)
        if by_key:
            quiet[3] &= ~termios.ICANON
            quiet[6][termios.VMIN], quiet[6][termios.VTIME] = 1, 0
        try:
            termios.tcsetattr(0, termios.TCSAFLUSH, quiet)
            yield
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, before)

    def has_input(seconds: float) -> bool:
        return bool(select.select([0], [], [], seconds)[0])

    def on_line(take: Callable[[bytes], None]) -> Callable[[], object]:
        """Gives `take` each line, and nothing at the end of input. The result stops that."""
        import asyncio

        def read() -> None:
            try:
                line = os.read(0, 1 << 16)
            except OSError:
                line = b""
            take(line)

        (loop := asyncio.get_running_loop()).add_reader(0, read)
        return lambda: loop.remove_reader(0)


__all__ = ["discard_typed", "has_input", "in_foreground", "on_line", "unechoed"]
