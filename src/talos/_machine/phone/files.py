"""The phone's files."""

import contextlib
import errno
import io
import os
import re
import stat
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from talos._base.errors import Disconnected
from talos._base.files import temporary_in
from talos._base.words import size
from talos._machine.files import Entry, Files, kind_of
from talos._machine.phone.bridge import Bridge, quoted

MAX_BYTES = 100_000_000
_FIELDS = b"%f|%s|%h|%Z|%z|%Y|%y|%n"
_FILES_AT_ONCE = 50
# Status 1 is for what cannot be read. If either program is killed, part of a listing must not pass for all of it.
_LENIENT_STAT = b""" -exec sh -c 'stat -c "$@"; [ $? -le 1 ] || kill -9 $PPID' sh %s {} +; [ $? -le 1 ]"""


def _temporary(folder: str) -> bytes:
    return quoted(temporary_in(folder))


def _receive(file: bytes, data: bytes) -> bytes:
    """A drop ends the input early, and half a file must not pass for a whole one."""
    return b'cat >%s && [ "$(stat -c %%s %s)" = %d ]' % (file, file, len(data))


class PhoneFiles(Files):
    local = False

    def __init__(self, bridge: Bridge, home: str) -> None:
        self._bridge, self.home = bridge, home

    def real(self, path: str, cwd: str, follow_last: bool = True) -> str:
        full = os.path.join(cwd, self.home + path[1:] if re.match("~(/|$)", path) else path)
        folder, name = os.path.split(full.rstrip("/"))
        if not (follow_last or name in ("", ".", "..")):
            return os.path.join(self.real(folder, "/"), name)
        try:
            return os.fsdecode(self._bridge.run(b"readlink -nm -- " + quoted(full), path))
        except Disconnected:
            raise
        except OSError:  # A loop of links, or a closed folder. Whatever is done with the path fails too.
            if name in ("", ".", ".."):
                raise
            return os.path.join(self.real(folder, "/"), name)

    def entry(self, path: str) -> Entry | None:
        try:
            return self._entries(b"stat -c %s -- " + quoted(path).replace(b"%", b"%%"), path)[path]
        except (FileNotFoundError, NotADirectoryError):
            return None

    def exists(self, path: str) -> bool:
        return self._holds(b"-e %s -o -L %s" % (quoted(path), quoted(path)))

    def is_folder(self, path: str) -> bool:
        return self._holds(b"-d " + quoted(path))

    def below(self, folder: str, *tests: bytes, lenient: bool = False) -> dict[str, Entry]:
        """The folder and all below it that `find` lets through, each folder before its contents."""
        start = b" ".join((b"find", quoted(folder), *tests)).replace(b"%", b"%%")
        return self._entries(start + (_LENIENT_STAT if lenient else b" -exec stat -c %s {} +"), folder)

    def open(self, path: str) -> BinaryIO:
        file = quoted(path)
        ordinary = b"stat %s >/dev/null && { [ -f %s -a ! -L %s ] || ! echo Not an ordinary file >&2; }" % ((file,) * 3)
        data = self._bridge.run(b"%s && head -c %d %s" % (ordinary, MAX_BYTES + 1, file), path)
        if len(data) > MAX_BYTES:
            raise OSError(errno.EFBIG, f"On the phone, the file tools read {size(MAX_BYTES)} at most", path)
        return io.BytesIO(data)

    def content(self, path: str) -> bytes:
        target = self._bridge.run(b"[ ! -L %s ] || readlink -n %s" % (quoted(path), quoted(path)), path)
        return target or self.open(path).read()

    def contents(self, paths: Sequence[str], most: int) -> Iterator[tuple[str, bytes | None]]:
        """The start of each file, or a link's target, in few exchanges. None for what cannot be read."""
        for at in range(0, len(paths), _FILES_AT_ONCE):
            batch = paths[at : at + _FILES_AT_ONCE]
            found = self._together(batch, most)
            found |= self._one_by_one([path for path in batch if path not in found], most)
            yield from ((path, found.get(path)) for path in batch)

    def names(self, folder: str) -> list[str]:
        entries = self.below(folder, b"-mindepth 1 -maxdepth 1")
        return sorted(os.path.basename(path) + "/" * (entry.kind == "folder") for path, entry in entries.items())

    def walk(self, path: str) -> Iterator[tuple[str, Entry]]:
        return iter(self.below(path).items() if self.entry(path) else ())

    def writable(self, path: str) -> bool:
        return self._holds(b"-w " + quoted(path))

    def write(self, path: str, data: bytes, mode: int | None = None) -> None:
        folder, old = os.path.dirname(path), self.entry(path)
        old = old if old and old.kind == "file" else None
        new, target = _temporary(folder), quoted(path)
        if mode is not None and stat.S_ISLNK(mode):
            steps = [b"ln -s -- %s %s" % (quoted(os.fsdecode(data)), new), b"mv -fT %s %s" % (new, target)]
        else:
            bits = stat.S_IMODE(mode or (old.mode if old else 0o644))
            steps = [_receive(new, data)]
            if old and old.links > 1:
                steps += [b"cat %s >%s" % (new, target), b"chmod %o %s" % (bits, target)]
            else:  # Shared storage has no modes.
                steps += [b"{ chmod %o %s 2>/dev/null; fsync %s 2>/dev/null; :; }" % (bits, new, new)]
                steps += [b"mv -fT %s %s" % (new, target)]
        self.make_folder(folder)
        self._feed(steps, new, data, path)

    def create(self, path: str, data: bytes) -> None:
        new, target = _temporary(os.path.dirname(path)), quoted(path)
        # `set -C` takes the name exclusively, but it would open a pipe that is there, and it hides the cause.
        claim = b"{ [ ! -e %s -a ! -L %s ] && (set -C; : >%s) || ! echo File exists >&2; }" % ((target,) * 3)
        self._feed([b"umask 022", _receive(new, data), claim, b"mv -fT %s %s" % (new, target)], new, data, path)

    def make_folder(self, path: str) -> None:
        self._bridge.run(b"umask 022; mkdir -p " + quoted(path), path)

    def remove(self, path: str) -> None:
        self._bridge.run(b"unlink " + quoted(path), path)

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            self._bridge.run(b"rmdir " + quoted(folder))

    def _feed(self, steps: Sequence[bytes], temporary: bytes, data: bytes, path: str) -> None:
        script = b"trap '' HUP; umask 077; %s; status=$?; rm -f %s; exit $status" % (b" && ".join(steps), temporary)
        self._bridge.feed(script, data, path)

    def _together(self, paths: Sequence[str], most: int) -> dict[str, bytes]:
        """The ordinary files, with one program for all, since starting one is what takes the time."""
        test = b'[ -f "$f" -a -r "$f" -a ! -L "$f" ]; echo $?'
        answers = self._bridge.run(b"for f in %s; do %s; done" % (b" ".join(map(quoted, paths)), test)).split()
        plain = [path for path, answer in zip(paths, answers, strict=False) if answer == b"0"]
        try:
            data = self._bridge.run(b"head -c %d /dev/null %s" % (most, b" ".join(map(quoted, plain))))
        except OSError:  # Whatever it was comes up again, file by file.
            return {}
        headings = [b"\n==> %s <==\n" % os.fsencode(path) for path in plain]
        starts = [data.find(heading) for heading in headings]
        if -1 in starts or starts != [data.rfind(heading) for heading in headings]:  # A file holds such a heading.
            return {}
        spans = zip(plain, headings, starts, [*starts[1:], len(data)], strict=False)
        return {path: data[start + len(heading) : end] for path, heading, start, end in spans}

    def _one_by_one(self, paths: Sequence[str], most: int) -> dict[str, bytes]:
        mark = os.urandom(16).hex().encode()
        one = b'if [ -L "$f" ]; then readlink -n "$f"; else [ -f "$f" ] && head -c %d "$f"; fi' % most
        script = b"for f in %s; do %s; echo %s$?; done" % (b" ".join(map(quoted, paths)), one, mark)
        parts = re.split(mark + rb"(\d+)\n", self._bridge.run(script) if paths else b"")
        return {
            path: data for path, data, status in zip(paths, parts[::2], parts[1::2], strict=False) if status == b"0"
        }

    def _holds(self, test: bytes) -> bool:
        return bool(self._bridge.run(b"if [ %s ]; then echo yes; fi" % test))

    def _entries(self, template: bytes, path: str) -> dict[str, Entry]:
        """A name may hold anything, so each record starts with a mark that none can."""
        mark, entries = os.urandom(16).hex().encode(), {}
        for record in self._bridge.run(template % (b"'%s%s'" % (mark, _FIELDS)), path).split(mark)[1:]:
            mode, length, links, *times, name = record[:-1].split(b"|", 7)
            touched, modified = self._time(*times[:2]), self._time(*times[2:])
            bits = int(mode, 16)
            entries[os.fsdecode(name)] = Entry(kind_of(bits), int(length), bits, int(links), touched, modified)
        return entries

    def _time(self, seconds: bytes, written: bytes) -> float:
        fraction = re.search(rb"\.\d+", written)
        return int(seconds) + float(fraction[0] if fraction else 0) - self._bridge.clock_ahead
