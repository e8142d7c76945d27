"""Places a page's blocks, lines and words in the pixels of the image that was sent.

hOCR and ALTO are kept beside that image, so they cannot use the upright page's coordinates.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from pagestream.results import on_mesh
from pagestream.v1 import document_pb2 as pb
from pagestream_page.geometry import Rect
from pagestream_page.placement import Placement
from pagestream_page.results import rect_of
from pagestream_page.scripts import runs_backward
from pagestream_server.document.export.source import Document
from pagestream_server.document.status import is_flagged

# No page is read at a larger size, so a photo is drawn at its own.
_MAX_EDGE = 5000
# The size that is given to a page with no image: A4 at 300 dpi.
_NOMINAL_SIZE = 2480, 3508
_HYPHENS = "-\N{SOFT HYPHEN}"


class Pixels(NamedTuple):
    """Locates a rectangle in whole pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, boxes: Iterable["Pixels"]) -> "Pixels":
        """Return the smallest rectangle that holds all the boxes."""
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass
class Word:
    """Holds a word as it is printed. A model gives it neither a box nor a confidence."""

    text: str
    box: Pixels | None = None
    confidence: float = 0
    # Of both halves of a word that a hyphen breaks: the whole word, and which half this is.
    whole: str = ""
    half: int = 0


class Line(NamedTuple):
    """Holds a printed line's words, in reading order."""

    words: list[Word]
    box: Pixels
    # The ends of its lower edge, from left to right in the upright page.
    lower_edge: tuple[tuple[float, float], tuple[float, float]]
    # Its height across the text, which is less than that of its box if the page is askew.
    height: float


class Block(NamedTuple):
    """Holds a block's lines. A figure may have none."""

    label: str
    box: Pixels
    lines: list[Line]
    runs_backward: bool


class Page(NamedTuple):
    """Holds a page as its file shows it."""

    position: int
    file_name: str
    width: int
    height: int
    # 0 if it is not known.
    dpi: int
    # The degrees by which the text lies turned counter-clockwise.
    text_angle: int
    is_blank: bool
    # Why the page is flagged, or nothing.
    doubt: str
    blocks: list[Block]


class _Placer:
    """Maps what is on the upright page, from 0 to 1, to the pixels of the original."""

    def __init__(self, page: pb.Page, size: tuple[int, int]) -> None:
        self._size = size
        self._mesh = [list(zip(row.x, row.y, strict=True)) for row in page.mesh]
        self._affine = tuple(page.to_original) or (1, 0, 0, 0, 1, 0)

    def _point(self, x: float, y: float) -> tuple[float, float]:
        a, b, c, d, e, f = self._affine
        x, y = on_mesh(self._mesh, x, y) if self._mesh else (a * x + b * y + c, d * x + e * y + f)
        return min(max(x, 0), 1) * self._size[0], min(max(y, 0), 1) * self._size[1]

    def _box(self, rect: Rect) -> Pixels:
        left, top, right, bottom = rect
        corners = (self._point(x, y) for x in (left, right) for y in (top, bottom))
        across, down = zip(*corners, strict=True)
        return Pixels(round(min(across)), round(min(down)), round(max(across)), round(max(down)))

    def _line(self, words: list[Word], rect: Rect) -> Line:
        start, end = self._point(rect.left, rect.bottom), self._point(rect.right, rect.bottom)
        height = math.dist(start, self._point(rect.left, rect.top))
        boxes = [word.box for word in words if word.box] or [self._box(rect)]
        return Line(words, Pixels.around(boxes), (start, end), height)

    def _read_line(self, line: pb.Line) -> Line:
        rects = [rect_of(word.box) for word in line.words]
        words = [
            Word(word.text, self._box(rect), word.confidence)
            for word, rect in zip(line.words, rects, strict=True)
        ]
        return self._line(words, Rect.around(rects))

    def _unplaced_lines(self, block: pb.Block) -> Iterator[Line]:
        """A model places only its blocks, so the lines of one's text share its box evenly."""
        texts = [text for text in block.text.splitlines() if text.strip()]
        area = rect_of(block.box) if block.HasField("box") else Rect(0, 0, 1, 1)
        for index, text in enumerate(texts):
            top, bottom = (area.top + area.height * n / len(texts) for n in (index, index + 1))
            words = [Word(word) for word in text.split()]
            yield self._line(words, area._replace(top=top, bottom=bottom))

    def _lines(self, block: pb.Block, printed: list[pb.Line]) -> list[Line]:
        if not printed:
            return list(self._unplaced_lines(block))
        lines = list(map(self._read_line, printed))
        for (above, upper), (below, lower) in pairwise(zip(printed, lines, strict=True)):
            last, first = above.words[-1], below.words[0]
            stem = last.text.rstrip(_HYPHENS)
            # The block's text lacks a hyphen that only breaks a word.
            if "" != stem != last.text and first.offset == last.offset + len(stem):
                for half, word in enumerate((upper.words[-1], lower.words[0]), 1):
                    word.whole, word.half = stem + first.text, half
        return lines

    def blocks(self, page: pb.Page) -> Iterator[Block]:
        printed = defaultdict(list)
        for line in page.lines:
            if line.words:
                printed[line.block].append(line)
        for index, block in enumerate(page.blocks):
            lines = self._lines(block, printed[index])
            own = [self._box(rect_of(block.box))] if block.HasField("box") else []
            if boxes := own + [line.box for line in lines]:
                yield Block(block.label, Pixels.around(boxes), lines, runs_backward(block.text))


async def _original_size(document: Document, page: pb.Page) -> tuple[tuple[int, int], int]:
    """Return the size and the resolution of a page before it was turned, straightened or cut."""
    if page.mesh:
        as_sent = pb.Page(number=page.number, input=page.input, width=page.width)
        if picture := await document.picture(as_sent, _MAX_EDGE):
            return (picture.width, picture.height), round(picture.dpi)
    if not page.width:
        return _NOMINAL_SIZE, 0
    growth = Placement.of(page).growth
    width, height = round(page.width / growth), round(page.height / growth)
    return ((height, width) if page.rotation % 180 else (width, height)), page.dpi


def _placed(page: pb.Page, size: tuple[int, int], dpi: int) -> Page:
    return Page(
        position=page.position,
        file_name=page.input.name,
        width=size[0],
        height=size[1],
        dpi=dpi,
        text_angle=page.rotation,
        is_blank=page.status == pb.PAGE_STATUS_BLANK,
        doubt=(page.detail or page.reason) if is_flagged(page) else "",
        blocks=list(_Placer(page, size).blocks(page)),
    )


async def positioned_pages(document: Document) -> AsyncIterator[Page]:
    """Yield the document's pages, with all that is on them in the original's pixels."""
    async for page in document.pages(words=True):
        yield await asyncio.to_thread(_placed, page, *await _original_size(document, page))
