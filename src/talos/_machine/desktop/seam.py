"""What X11 and macOS have in common. Every method blocks, and places are in the desktop's own units."""

import subprocess
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from PIL.Image import Image

from talos._base.children import APART
from talos._base.errors import TalosError, describe
from talos._base.words import shorten

Point = tuple[int, int]
Button = Literal["left", "middle", "right"]
Direction = Literal["up", "down", "left", "right"]
_PROGRAM_SECONDS = 20


class DesktopError(TalosError):
    pass


class Window(NamedTuple):
    id: int
    pid: int  # As the system tells it, and not as the window claims. 0 is unknown.
    title: str
    classes: tuple[str, ...]  # What the app calls itself.
    box: tuple[int, int, int, int]  # Left, top, right and bottom, with its frame.
    opaque: bool = False  # Nothing behind it shows through.


class Process(NamedTuple):
    parent: int
    terminal: str  # Its controlling terminal, if it has one.
    name: str
    words: tuple[str, ...]


class Chord(NamedTuple):
    modifiers: tuple[str, ...]  # Of ctrl, alt, shift and super, which is a Mac's Command.
    key: str  # One character, or X11's name for a key.


class Desktop(Protocol):
    def size(self) -> Point: ...

    def picture(self) -> Image:
        """It may have more pixels than `size` has units."""

    def windows(self) -> list[Window]:
        """Those on the screen, from the back to the front."""

    def at(self, point: Point) -> Window | None:
        """The one that a click there would reach, if that can be told."""

    def focused(self) -> Window | None:
        """The one that a key would reach, if that can be told."""

    def owners(self) -> set[int]:
        """The processes that may have a window, also a hidden one."""

    def processes(self) -> dict[int, Process]: ...

    def program(self, pid: int) -> str:
        """The file that it runs, or nothing if the system does not say."""

    def variables(self, pid: int) -> Mapping[str, str] | None:
        """The environment of a process that was started on this desktop. None if it was started elsewhere."""

    def focus(self, window: Window) -> None: ...

    def move(self, point: Point) -> None: ...

    def click(self, point: Point, button: Button, times: int) -> None: ...

    def drag(self, start: Point, end: Point, button: Button) -> None: ...

    def scroll(self, point: Point, direction: Direction, notches: int) -> None: ...

    def type(self, text: str) -> None:
        """A few characters that can be printed."""

    def press(self, chord: Chord) -> None: ...


def run(words: Sequence[str], environment: Mapping[str, str], given: str = "") -> str:
    """In a session of its own, so that Ctrl+C cannot end it while it holds a key down."""
    try:
        done = subprocess.run(
            words, input=given.encode(), env=environment, capture_output=True, cwd="/",
            timeout=_PROGRAM_SECONDS, **APART,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        raise DesktopError(f"{words[0]} did not end within {_PROGRAM_SECONDS} seconds.") from None
    except OSError as error:
        raise DesktopError(f"{words[0]} cannot be started ({describe(error)}).") from None
    if done.returncode:
        raise DesktopError(f"{words[0]} failed: {shorten(done.stderr.decode(errors='replace'), 200)}")
    return done.stdout.decode(errors="replace")
