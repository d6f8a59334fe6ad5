import io
import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated, BinaryIO

from msgspec import Meta, Struct

from talos._base import text as texts
from talos._base.threads import in_thread
from talos._base.words import count, size
from talos._protocol import effects
from talos._protocol.events import FileSeen
from talos._protocol.tool import Proposal, Result, ToolError
from talos._store.objects import blob_id
from talos._tools import documents
from talos._tools.base import Tool
from talos._tools.changing import MAX_EDIT_BYTES

MAX_LINES = 2000
MAX_LINE_CHARACTERS = 2000
_UNSAVED = "[This has the unsaved changes in the user's editor. Commands and searches see the saved file.]"


class _Arguments(Struct):
    path: str
    offset: Annotated[int, Meta(ge=0, le=10**12, description="first line, from 1 (page for a PDF)")] = 1
    limit: Annotated[int, Meta(ge=0, le=10**12)] | None = None


class Read(Tool[_Arguments]):
    name = "read"
    description = "Read a text file (as numbered lines), a picture, a PDF or a folder's listing. It pages long ones."
    arguments = _Arguments
    only_reads = True

    async def prepare(self, arguments: _Arguments) -> Proposal:
        path = self.workspace.real(arguments.path)

        async def run() -> Result:
            if self.workspace.real(arguments.path) != path:
                raise ToolError(f"{arguments.path} changed in the meantime. Read it again.")
            first, unsaved = max(arguments.offset, 1), await self._unsaved(path)
            result, blob = await in_thread(lambda: self._read(path, first, arguments.limit or None, unsaved))
            if unsaved is not None:
                result = result._replace(text=f"{result.text}\n{_UNSAVED}")
            if blob:
                self.workspace.journal.record(FileSeen(path, blob))
            return result

        return self.propose(f"Read {self.workspace.shown(path)}", (effects.Read(path),), run)

    async def _unsaved(self, path: str) -> bytes | None:
        entry = (editor := self.files.editor) and self.files.entry(path)
        if not editor or not entry or entry.kind != "file" or entry.size > MAX_EDIT_BYTES:
            return None
        saved = await in_thread(lambda: self.files.content(path))
        return None if documents.is_pdf(saved) else await editor.unsaved(path, saved)

    def _read(self, path: str, first: int, limit: int | None, unsaved: bytes | None) -> tuple[Result, str | None]:
        """The result, and the blob id of what was read if file tools could change it."""
        entry, name = self.files.entry(path), self.workspace.shown(path)
        if entry is None:
            raise self.workspace.missing(path, ())
        if entry.kind == "folder":
            names = self.files.names(path)
            return Result(
                self._page(names, len(names), first, limit, numbered=False) if names else "(Empty folder.)"
            ), None
        if entry.kind != "file":
            raise ToolError(f"{name} is not an ordinary file: it is a pipe, a device or a loop of links.")
        with self.files.open(path) if unsaved is None else io.BytesIO(unsaved) as file:
            data = file.read(MAX_EDIT_BYTES + 1 if entry.size <= MAX_EDIT_BYTES else 1 << 16)
            whole = max(entry.size, len(data)) <= MAX_EDIT_BYTES
            file.seek(0)
            source = io.BytesIO(data) if whole else file
            if entry.size > documents.MAX_FILE_BYTES and (documents.is_picture(data) or documents.is_pdf(data)):
                most = size(documents.MAX_FILE_BYTES)
                raise ToolError(f"{name} is larger than {most}, the most for a picture or PDF. Shrink or split it.")
            if documents.is_picture(data):
                fitted = documents.fit_picture(source)
                picture = fitted.stored_in(self.workspace.blobs)
                result = Result(f"The picture {name} ({fitted.remark}) follows.", pictures=(picture,))
            elif documents.is_pdf(data):
                result = Result(
                    documents.pdf_text(source, first, limit, self.workspace.page), foreign=f"the document {name}"
                )
            elif (decoded := texts.decode(data)) is None:
                result = Result(f"{name} is a binary file of {size(entry.size)}, and not text, a picture or a PDF.")
            elif whole:
                lines = texts.split_lines(self.workspace.journal.mask(decoded[0]))  # Before a cut can split a key.
                result = Result(self._page(lines, len(lines), first, limit) if lines else "(Empty file.)")
            else:
                result = Result(self._page(_stream_lines(file, decoded[1]), None, first, limit))
        return result, blob_id(data) if whole else None

    def _page(
        self, lines: Iterable[str], total: int | None, first: int, limit: int | None, numbered: bool = True
    ) -> str:
        shown: list[str] = []
        room, more = self.workspace.page, False
        # Asking for one line is the way to see a long one.
        width = self.workspace.page if limit == 1 else MAX_LINE_CHARACTERS
        for number, line in enumerate(itertools.islice(lines, first - 1, None), first):
            if len(line) > width:
                line = f"{line[:width]}[… line cut{'; limit=1' if limit != 1 else '; a command'} shows more]"
            if more := bool(shown) and (len(line) > room or len(shown) == min(limit or MAX_LINES, MAX_LINES)):
                break
            shown.append(f"{number}\t{line}" if numbered else line)
            room -= len(shown[-1]) + 1
        if not shown:
            raise ToolError(f"offset {first} is past the end" + (f" ({count(total, 'line')})." if total else "."))
        if more:
            last = first + len(shown) - 1
            shown.append(f"[Lines {first}-{last}{f' of {total}' if total else ''}. Go on with offset={last + 1}.]")
        return texts.readable("\n".join(shown))


def _stream_lines(file: BinaryIO, encoding: texts.Encoding) -> Iterator[str]:
    """For a file too large to hold. No more than the start of a long line is kept."""
    file.seek(len(encoding.mark))
    with io.TextIOWrapper(file, encoding.name, "replace", newline="\n") as reader:
        while line := reader.readline(1 << 16):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = reader.readline(1 << 20)
            yield line.rstrip("\r\n")
