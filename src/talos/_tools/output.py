"""A command's output: both ends in memory, and the whole of it on disk up to a cap."""

import contextlib
import os
import string
from typing import BinaryIO

from talos._base.files import open_descriptor, write_all
from talos._base.words import plain, size
from talos._home.masking import Mask

MAX_STORED_BYTES = 50_000_000
_KEPT_BYTES = 1 << 16
_FULL_PIECE = 4096
_WORD = (string.ascii_letters + string.digits + "_-./+=").encode()


class Output:
    def __init__(self, path: str, mask: Mask) -> None:
        self.path, self._mask = path, mask
        self._held = b""
        self.total = 0
        self.stored = 0
        self._head = b""
        self._tail = b""
        self._file: int | None = None
        self._storing = True

    def add(self, data: bytes) -> None:
        """The last word of a full piece waits for the next, so that a key cut in two is still masked."""
        data = self._held + data
        word = len(data) - len(data.rstrip(_WORD)) if len(data) >= _FULL_PIECE else 0
        cut = len(data) - (word if word < _FULL_PIECE // 2 else 0)
        self._held = data[cut:]
        self._add(self._mask.data(data[:cut]))

    def flush(self) -> None:
        held, self._held = self._held, b""
        self._add(self._mask.data(held))

    def _add(self, data: bytes) -> None:
        if self.total + len(data) > _KEPT_BYTES:
            self.store()
        self.total += len(data)
        self._head += data[: _KEPT_BYTES - len(self._head)]
        self._tail = (self._tail + data)[-_KEPT_BYTES:]
        if self._file is not None:
            self._write(self._file, data)

    def store(self) -> None:
        """Starts the file. Most commands print so little that they never need one."""
        if self._storing and self._file is None:
            try:
                os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
                self._file = open_descriptor(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            except OSError:
                self._storing = False
            else:
                self._write(self._file, self._head)

    def _write(self, file: int, data: bytes) -> None:
        kept = data[: MAX_STORED_BYTES - self.stored]
        try:
            write_all(file, kept)
            self.stored += len(kept)
        except OSError:  # A full disk ends the copy, and not the command.
            self.close()
        if self.stored == MAX_STORED_BYTES:
            self.close()

    def close(self) -> None:
        self._storing = False
        if self._file is not None:
            with contextlib.suppress(OSError):
                os.close(self._file)
            self._file = None

    def view(self, room: int, since: int = 0, hint: str = "") -> str:
        """What came after byte `since`. If it is too much: its start, a note, and its end, where the verdict is."""
        self.flush()
        new = self.total - since
        if new <= room:
            return text_of(self._tail[len(self._tail) - new :])
        self.store()
        head = b"" if since else _whole_lines(self._head[: room // 3])
        tail = self._tail[len(head) - room :]
        tail = tail[tail.find(b"\n", 0, 500) + 1 :]
        cut_from = since + len(head)
        note = f"{size(new - len(head) - len(tail))} cut"
        if hint and cut_from < self.stored:
            note += f". {hint.format(offset=cut_from)}"
        if self.stored < self.total:
            note += f". Only the first {size(self.stored)} of {size(self.total)} were kept"
        return f"{text_of(head)}\n[… {note} …]\n{text_of(tail)}".lstrip("\n")

    def last_lines(self) -> str:
        self.flush()
        return "\n".join([line for line in text_of(self._tail[-1000:]).split("\n") if line.strip()][-3:])[-300:]


def text_of(data: bytes) -> str:
    return plain(data.decode(errors="replace")).rstrip()


def _whole_lines(data: bytes) -> bytes:
    return data[: data.rfind(b"\n", -500) + 1 or None]


def page(file: BinaryIO, offset: int, room: int) -> str:
    total = file.seek(0, os.SEEK_END)
    file.seek(offset)
    data = file.read(room)
    if offset + len(data) >= total:
        return text_of(data) or f"[Nothing there: {total:,} bytes are kept.]"
    data = _whole_lines(data)
    return f"{text_of(data)}\n[Go on with offset={offset + len(data)}, of {total}.]"


def find(file: BinaryIO, text: str, room: int) -> str:
    wanted, found, offset = text.lower().encode(errors="replace"), list[str](), 0
    while line := file.readline(1 << 16):
        if (at := line.lower().find(wanted)) >= 0:
            found.append(f"offset {offset}: {text_of(line[max(0, at - 120) : at + 240])}")
            if (room := room - len(found[-1])) < 0:
                return "\n".join([*found, "[There may be more.]"])
        offset += len(line)
    return "\n".join(found) or "[Not found.]"
