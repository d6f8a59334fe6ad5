"""The terminal: finished lines go into its scrollback once, and only a small area below them is redrawn."""

import asyncio
from collections.abc import Sequence
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Point
from prompt_toolkit.renderer import CPR_Support
from rich.console import RenderableType

from talos._terminal.ink import Press

_FRAME_SECONDS = 0.03
_SETTLE_SECONDS = 0.1
_BEGIN, _END = "\x1b[?2026h", "\x1b[?2026l"  # The terminal shows what lies between as one picture.


class Screen(Application[None]):
    """This reaches into prompt_toolkit's renderer, which has no public way to do either thing without flicker."""

    def __init__(self, **options: Any) -> None:
        super().__init__(erase_when_done=True, min_redraw_interval=_FRAME_SECONDS, **options)
        self.press = Press()
        self.ttimeoutlen = self.timeoutlen = 0.05  # Esc must act at once, though it also starts Alt+Enter.
        self.renderer.cpr_support = CPR_Support.NOT_SUPPORTED  # Knowing its row, it would claim the rest of the screen.
        self.output.write_raw("\r\n")  # tmux takes an erase from its very first cell for a page to keep.
        self._waiting: list[RenderableType] = []
        self._timer: asyncio.TimerHandle | None = None
        self._settling: asyncio.TimerHandle | None = None

    def width(self) -> int:
        return self.output.get_size().columns

    def write(self, lines: Sequence[RenderableType]) -> None:
        self._waiting += lines
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_FRAME_SECONDS, self.flush)

    def flush(self) -> None:
        self._timer = None
        if not self.is_running:
            self._write_waiting()
            self.output.flush()
        elif self._waiting:
            self._redraw()

    def notify(self, text: str) -> None:
        self.output.write_raw(f"\x1b]9;{text}\x07\a")
        self.output.flush()

    def _redraw(self, render_as_done: bool = False) -> None:
        if not self._is_running or self._running_in_terminal or (self._settling and not render_as_done):
            return
        drawn = self.renderer._last_size
        if drawn and drawn != self.output.get_size() and not render_as_done:
            self._on_resize()
            return
        flush, self.output.flush = self.output.flush, lambda: None  # type: ignore[method-assign]
        try:
            self.output.write_raw(_BEGIN)
            if self._waiting:
                self.renderer.erase(leave_alternate_screen=False)
                self._write_waiting()
            super()._redraw(render_as_done)
        finally:
            self.output.write_raw(_END)
            self.output.flush = flush  # type: ignore[method-assign]
            flush()

    def _write_waiting(self) -> None:
        lines, self._waiting = self._waiting, []
        if lines:
            self.output.write_raw(self.press(lines, self.width()).replace("\n", "\r\n"))

    def _on_resize(self) -> None:
        """Nothing is drawn until the size has held still."""
        if self._settling:
            self._settling.cancel()
        self._settling = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._settled)

    def _settled(self) -> None:
        self._settling = None
        if self._is_running and not self._running_in_terminal:
            self.renderer._cursor_pos = self._cursor_after_reflow()
            self.output.write_raw("\r")
            self.renderer.erase(leave_alternate_screen=False)
            self._redraw()

    def _cursor_after_reflow(self) -> Point:
        """A narrower terminal has wrapped the live area's rows, so the cursor is further from its top."""
        screen, cursor, width = self.renderer._last_screen, self.renderer._cursor_pos, max(self.width(), 1)
        rows = cursor.x // width
        for y in range(cursor.y if screen else 0):
            used = [x + cell.width for x, cell in screen.data_buffer[y].items() if cell.char.strip()] if screen else []
            rows += max(1, -(-max(used, default=0) // width))
        return Point(0, rows)
