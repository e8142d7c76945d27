"""Writes the searchable PDF: each page's scan, over invisible text that lies where the print is."""

import asyncio
import io
import math
from array import array
from collections.abc import AsyncIterator, Iterator
from itertools import chain

from PIL import Image, ImageOps

from pagestream.v1.document_pb2 import Page
from pagestream_server.document.export.pdf.cipher import PdfCipher
from pagestream_server.document.export.pdf.hidden_font import DESCENT, HiddenFont
from pagestream_server.document.export.pdf.lines import Line, as_printed, ems, lay_out
from pagestream_server.document.export.pdf.structure import PdfWriter
from pagestream_server.document.export.source import Document, Lock
from pagestream_server.document.picture import Picture
from pagestream_server.document.placement import Placement

# A3 at 300 dpi. A scan that was read at a larger size keeps that.
_MAX_EDGE = 5000
# In points: the paper of a page with no scan, and the longest side that PDF readers accept.
_A4 = (595, 842)
_MAX_SIDE = 14_400
# The share of a line's height that its letters take. Readers merge lines that touch.
_FILL = 0.85
_COLOURS = {
    "1": "/ColorSpace/DeviceGray/BitsPerComponent 1",
    "L": "/ColorSpace/DeviceGray/BitsPerComponent 8",
    "RGB": "/ColorSpace/DeviceRGB/BitsPerComponent 8",
}


def _notice(text: str, height: float) -> str:
    letters = text.encode("ascii", "replace").hex()
    return f"BT /Notice 10 Tf 24 {height - 30:.2f} Td <{letters}> Tj ET"


def _lines(page: Page, size: tuple[int, int], scan: Image.Image | None) -> Iterator[Line]:
    boxed = {line.block for line in page.lines}
    if not (rest := [b for at, b in enumerate(page.blocks) if at not in boxed and b.text]):
        return as_printed(page, size)
    grey = scan and scan.convert("L")
    if grey and page.skew:
        grey = ImageOps.expand(
            grey, ((size[0] - grey.width) // 2, (size[1] - grey.height) // 2), 255
        )
        grey = grey.rotate(-page.skew, fillcolor=255)
    return chain(as_printed(page, size), lay_out(rest, size, grey))


def _straightened(skew: float, width: float, height: float, growth: float) -> str:
    """The matrix that lays a scan straight on its page, so that no pixel of it is changed."""
    cos, sin = (f(math.radians(skew)) / growth for f in (math.cos, math.sin))
    a, b, c, d = width * cos, -width * sin, height * sin, height * cos
    return " ".join(f"{n:.2f}" for n in (a, b, c, d, (width - a - c) / 2, (height - b - d) / 2))


class _Writer:
    def __init__(self, lock: Lock | None) -> None:
        self.lock = lock
        self.file = PdfWriter(PdfCipher(lock) if lock else None)
        self._tree, self._helvetica = self.file.reserve(), self.file.reserve()
        self._font = HiddenFont(self.file)
        self._pages = array("I")

    def _text(self, line: Line, scale: float, height: float) -> str:
        rect = line.rect
        size = max(rect.height * scale * _FILL, 0.1)
        across = max(rect.width * scale / ems(line.text.rstrip() or " "), 0.01)
        foot = height - (rect.top + rect.bottom) / 2 * scale - size / 2
        baseline = foot - size * DESCENT / 1000
        return (
            f"/Hidden {size:.2f} Tf {100 * across / size:.2f} Tz "
            f"1 0 0 1 {rect.left * scale:.2f} {baseline:.2f} Tm {self._font.encode(line.text)} Tj"
        )

    def _sheet(self, size: tuple[float, float], content: list[str], resources: str = "") -> bytes:
        contents, page = self.file.reserve(), self.file.reserve()
        self._pages.append(page)
        return self.file.stream(contents, "\n".join(content).encode()) + self.file.dictionary(
            page,
            f"/Type/Page/Parent {self._tree} 0 R/MediaBox[0 0 {size[0]:.2f} {size[1]:.2f}]"
            f"/Contents {contents} 0 R/Resources<<{resources}"
            f"/Font<</Hidden {self._font.number} 0 R/Notice {self._helvetica} 0 R>>>>",
        )

    def _hidden(self, lines: Iterator[Line], scale: float, height: float) -> list[str]:
        return ["q BT 3 Tr", *(self._text(line, scale, height) for line in lines), "ET Q"]

    def _scan(self, number: int, image: Image.Image, data: bytes) -> bytes:
        entries = f"/Type/XObject/Subtype/Image/Width {image.width}/Height {image.height}"
        if image.mode not in _COLOURS:
            image = image.convert("RGB")
        entries += _COLOURS[image.mode]
        if image.format == "JPEG":
            return self.file.stream(number, data, entries, encoding="DCTDecode")
        return self.file.stream(number, image.tobytes(), entries)

    def page(self, page: Page, picture: Picture | None) -> bytes:
        if picture is None:
            return self._page_without_scan(page)
        scan = self.file.reserve()
        with Image.open(io.BytesIO(picture.data)) as image:
            growth = Placement.of(page).growth
            size = round(image.width * growth), round(image.height * growth)
            scale = min(72 / picture.dpi, _MAX_SIDE / max(size))
            width, height = size[0] * scale, size[1] * scale
            content = self._hidden(_lines(page, size, image), scale, height)
            content.append(f"q {_straightened(page.skew, width, height, growth)} cm /Scan Do Q")
            return self._scan(scan, image, picture.data) + self._sheet(
                (width, height), content, f"/XObject<</Scan {scan} 0 R>>"
            )

    def _page_without_scan(self, page: Page) -> bytes:
        size = (page.width, page.height) if page.width and page.height else _A4
        scale = _A4[0] / size[0] if size[1] < 20 * size[0] else _MAX_SIDE / size[1]
        width, height = size[0] * scale, size[1] * scale
        content = self._hidden(_lines(page, size, None), scale, height)
        if page.reason and not page.blocks:
            notice = f"Page {page.position} is missing: {page.reason}."
        else:
            notice = f"The scan of page {page.position} is not available."
        return self._sheet((width, height), [*content, _notice(notice, height)])

    def _kids(self) -> Iterator[bytes]:
        yield b"<</Type/Pages/Count %d/Kids[" % len(self._pages)
        for first in range(0, len(self._pages), 1024):
            yield b"".join(b"%d 0 R\n" % page for page in self._pages[first : first + 1024])
        yield b"]>>"

    def ending(self) -> Iterator[bytes]:
        if not self._pages:
            # Readers refuse a file with no page.
            yield self._sheet(_A4, [_notice("No page has been read.", _A4[1])])
        yield self._font.objects()
        yield self.file.dictionary(self._helvetica, "/Type/Font/Subtype/Type1/BaseFont/Helvetica")
        yield from self.file.parts(self._tree, self._kids())
        catalog = self.file.reserve()
        yield self.file.dictionary(catalog, f"/Type/Catalog/Pages {self._tree} 0 R")
        yield from self.file.trailer(catalog)


async def write(document: Document) -> AsyncIterator[bytes]:
    """Yield the PDF a page at a time. It is encrypted if the document has a `lock`."""
    # An export that follows a session may begin before its files have come.
    pages = document.pages(words=True)
    page = await anext(pages, None)
    writer = _Writer(await document.lock())
    yield writer.file.header()
    while page is not None:
        await document.check_lock(page, writer.lock)
        picture = await document.picture(
            page, max(page.width, page.height, _MAX_EDGE), straight=False
        )
        yield await asyncio.to_thread(writer.page, page, picture)
        page = await anext(pages, None)
    ending = writer.ending()
    while part := await asyncio.to_thread(next, ending, b""):
        yield part
