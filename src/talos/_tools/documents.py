"""Pictures and PDFs, made fit for a model. Their libraries load only when one is read."""

import contextlib
import io
import logging
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from talos._base.words import count, plain, shorten
from talos._protocol.messages import Picture
from talos._protocol.tool import ToolError

if TYPE_CHECKING:
    from pypdf import PageObject

    from talos._store.blobs import Blobs

MAX_FILE_BYTES = 250_000_000  # Their libraries read a WebP, or a damaged PDF, whole.
MAX_SIDE = 1568
MAX_PIXELS = 80_000_000
_MAX_SENT_BYTES = 3_000_000
_PICTURE_MARKS = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")


class Fitted(NamedTuple):
    data: bytes
    media_type: str
    remark: str

    def stored_in(self, blobs: "Blobs") -> Picture:
        return Picture(blobs.put(self.data), self.media_type)


def is_picture(head: bytes) -> bool:
    webp = head.startswith(b"RIFF") and head[8:12] == b"WEBP"
    return head.startswith(_PICTURE_MARKS) or webp or (head.startswith(b"BM") and head[6:10] == bytes(4))


def is_pdf(head: bytes) -> bool:
    return head.lstrip().startswith(b"%PDF-")


def fit_picture(file: BinaryIO) -> Fitted:
    """Decodes all of it and encodes it anew, so that a provider never gets a picture that it would reject."""
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore"):
            picture: Image.Image = Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"))
            photo, (width, height) = picture.format == "JPEG", picture.size
            if width * height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            picture = ImageOps.exif_transpose(picture).convert("RGBA" if picture.has_transparency_data else "RGB")
        picture.thumbnail((MAX_SIDE, MAX_SIDE))
        out = io.BytesIO()
        if not photo:
            picture.save(out, "PNG")
        if photo := photo or out.tell() > _MAX_SENT_BYTES:
            picture.convert("RGB").save(out := io.BytesIO(), "JPEG", quality=85)
    except Exception as error:  # Decoders raise all kinds.
        cause = "its data is damaged" if "identify" in str(error) else _cause(error)
        raise ToolError(f"This picture cannot be shown: {cause}.") from None
    scaled = f", shown at {picture.width}x{picture.height}" if max(width, height) > MAX_SIDE else ""
    return Fitted(out.getvalue(), "image/jpeg" if photo else "image/png", f"{width}x{height}{scaled}")


def pdf_text(file: BinaryIO, first: int, limit: int | None, room: int) -> str:
    with _pdf_pages(file) as source:
        total, pages, used = len(source), list[str](), 0
        for number in range(first, min(total, first - 1 + (limit or total)) + 1):
            text = _page_text(source[number - 1])
            if pages and used + len(text) > room:
                break
            pages.append(f"[Page {number}]\n{text[:room]}" + "\n[The rest of this page is cut.]" * (len(text) > room))
            used += len(text)
    if not pages:
        raise ToolError(f"This PDF has only {count(total, 'page')}.")
    last = first + len(pages) - 1
    return "\n".join(pages) + (f"\n[Pages {first}-{last} of {total}. Go on with offset={last + 1}.]" * (last < total))


def whole_pdf_text(file: BinaryIO, room: int, seconds: float) -> str:
    """Begins no further page once the room or the time is used up."""
    deadline, pages = time.monotonic() + seconds, list[str]()
    with _pdf_pages(file) as source:
        for number, page in enumerate(source, 1):
            pages.append(f"[Page {number}]\n{_page_text(page)}")
            room -= len(pages[-1])
            if number < len(source) and (room < 0 or time.monotonic() > deadline):
                pages.insert(0, f"[Only the first {number:,} of {count(len(source), 'page')} were read.]")
                break
    return "\n".join(pages) or "(This PDF has no pages.)"


@contextlib.contextmanager
def _pdf_pages(file: BinaryIO) -> Iterator[Sequence["PageObject"]]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = pypdf.PdfReader(file)
        if reader.is_encrypted and not reader.decrypt(""):
            raise ValueError("it needs a password")
        yield reader.pages
    except Exception as error:  # A damaged file can raise anything.
        raise ToolError(f"This PDF cannot be read: {_cause(error)}.") from None


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    return shorten(str(error)).rstrip(".") or type(error).__name__


def _page_text(page: "PageObject") -> str:
    return plain(page.extract_text()).strip() or "(No text. The page may be a scan.)"
