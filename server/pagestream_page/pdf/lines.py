"""Lays a page's text out in lines. A model gives a box for a block, and nothing finer."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from PIL import Image

from pagestream.v1.document_pb2 import Block, Page
from pagestream_page.geometry import Rect
from pagestream_page.pdf.ink import printed_lines
from pagestream_page.scripts import UNSPACED

# The distance between lines, in ems.
_LEADING = 1.2
# Print is trusted when it implies letters within this factor of their natural width.
_MAX_STRETCH = 2.5
_MAX_SPAN = 64
# Where text without a box goes: over the page if it is all like that, else in the bottom margin.
_BODY, _MARGIN = Rect(0.08, 0.08, 0.92, 0.92), Rect(0.04, 0.965, 0.96, 0.995)
# A line may end after a word, or after any letter of the scripts that have no spaces.
_WORD = re.compile(f"[^ {UNSPACED}]+ ?|. ?")

# In thousandths of an em, near enough to any book face.
WIDTHS = _MARK, _NARROW, _LOWER, _UPPER, _BROAD, _SQUARE = 20, 290, 480, 680, 800, 1000


class Line(NamedTuple):
    """Holds a run of text, and the rectangle in pixels that it is to fill."""

    text: str
    rect: Rect


def width_of(letter: str) -> int:
    """Estimate a letter's width in thousandths of an em, as one of `WIDTHS`."""
    if letter in " !'(),-./:;I[]fijlrt|":
        return _NARROW
    if letter in "MWmw":
        return _BROAD
    if unicodedata.east_asian_width(letter) in "WF":
        return _SQUARE
    if unicodedata.category(letter) in ("Mn", "Cf"):
        return _MARK
    return _UPPER if letter.isupper() else _LOWER


def ems(text: str) -> float:
    """Estimate the width of a text, in ems."""
    return sum(map(width_of, text)) / 1000


def _pour(text: str, rects: Sequence[Rect]) -> Iterator[Line]:
    """Share the words out so that each line's share of the text is its share of the width."""
    words = _WORD.findall(text)
    ends = [0, *accumulate(map(ems, words))]
    room = list(accumulate(rect.width for rect in rects))
    start = 0
    for rect, filled in zip(rects, room, strict=True):
        target = ends[-1] * filled / room[-1]
        end = min(bisect_left(ends, target), len(words))
        if end and ends[end] - target > target - ends[end - 1]:
            end -= 1
        if end > start:
            yield Line("".join(words[start:end]).rstrip(), rect)
        start = end


def _slices(rect: Rect, weights: Sequence[float]) -> list[Rect]:
    tops = [rect.top + rect.height * part / sum(weights) for part in (0, *accumulate(weights))]
    return [rect._replace(top=top, bottom=bottom) for top, bottom in pairwise(tops)]


def _line_count(text: str, rect: Rect) -> int:
    """How many lines fill the rectangle with letters of a natural shape."""
    return max(round(math.sqrt(ems(text) * rect.height / (_LEADING * rect.width))), 1)


def _narrowed(line: Line, stretch: float = 1, max_em: float = math.inf) -> Line:
    """With its letters at most `stretch` times as wide as is natural for its height."""
    width = ems(line.text) * min(stretch * line.rect.height / _LEADING, max_em)
    right = min(line.rect.right, line.rect.left + width)
    return line._replace(rect=line.rect._replace(right=right))


def _paragraph(text: str, rect: Rect, page: Image.Image | None = None) -> Iterator[Line]:
    own = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    if not (text := " ".join(own)):
        return
    count = max(_line_count(text, rect), len(own))
    rects = printed_lines(page, rect, rect.height / count) if page else []
    natural = ems(text) * rect.height / max(len(rects), 1) / _LEADING
    if not 1 / _MAX_STRETCH < sum(line.width for line in rects) / natural < _MAX_STRETCH:
        rects = _slices(rect, [1] * count)
    for line in map(Line, own, rects) if len(own) == len(rects) else _pour(text, rects):
        # Readers take a very wide space for the gap between two columns.
        yield _narrowed(line, _MAX_STRETCH)


def _table(block: Block, rect: Rect) -> Iterator[Line]:
    """Rows are taken to be equally high, and each column as wide as its longest cell needs."""
    cells: list[tuple[str, int, int, int, int]] = []
    # For each column, the first row that no cell above covers.
    free_from: list[int] = []
    for top, row in enumerate(block.rows):
        left = 0
        for cell in row.cells:
            while left < len(free_from) and free_from[left] > top:
                left += 1
            right = left + min(max(cell.column_span, 1), _MAX_SPAN)
            bottom = min(top + max(cell.row_span, 1), len(block.rows))
            free_from[left:right] = [bottom] * (right - left)
            cells.append((cell.text, left, top, right, bottom))
            left = right
    needs = [2.0] * len(free_from)
    for text, left, _, right, _ in cells:
        if right == left + 1:
            needs[left] = max(needs[left], min(ems(text), 20) + 2)
    edges = [0, *accumulate(needs)]
    across, down = rect.width / (edges[-1] or 1), rect.height / len(block.rows)
    for text, left, top, right, bottom in cells:
        place = Rect(
            rect.left + (edges[left] + 0.5) * across,
            rect.top + top * down,
            rect.left + (edges[right] - 0.5) * across,
            rect.top + bottom * down,
        )
        yield from (_narrowed(line, max_em=across) for line in _paragraph(text, place))


def _has_box(block: Block) -> bool:
    return block.box.right > block.box.left and block.box.bottom > block.box.top


def lay_out(
    blocks: Sequence[Block], size: tuple[float, float], page: Image.Image | None
) -> Iterator[Line]:
    """Yield the blocks' lines in reading order, in the pixels of a page of `size`.

    `page` is its scan, in grey.
    """

    def scaled(left: float, top: float, right: float, bottom: float) -> Rect:
        return Rect(left * size[0], top * size[1], right * size[0], bottom * size[1])

    blocks = [block for block in blocks if block.text.strip()]
    lengths = [len(block.text) + 40 for block in blocks if not _has_box(block)]
    spare = scaled(*(_BODY if len(lengths) == len(blocks) else _MARGIN))
    spares = iter(_slices(spare, lengths) if lengths else [])
    for block in blocks:
        if not _has_box(block):
            yield from map(_narrowed, _paragraph(block.text, next(spares)))
            continue
        rect = scaled(block.box.left, block.box.top, block.box.right, block.box.bottom)
        yield from _table(block, rect) if block.rows else _paragraph(block.text, rect, page)


def as_printed(page: Page, size: tuple[float, float]) -> Iterator[Line]:
    """Yield each word in its own box, for a page that has word boxes.

    A space follows each word, outside the box.
    """
    for line in page.lines:
        for word in line.words:
            box, (width, height) = word.box, size
            rect = Rect(box.left * width, box.top * height, box.right * width, box.bottom * height)
            yield Line(f"{word.text} ", rect)
