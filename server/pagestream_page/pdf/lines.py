"""Lays a page's text out in lines. A model gives a box for a block, and nothing finer."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from PIL import Image

from pagestream.v1.document_pb2 import Block, Box, Page
from pagestream_page.geometry import Rect
from pagestream_page.pdf.printed_lines import printed_lines
from pagestream_page.scripts import UNSPACED

_LEADING_EMS = 1.2
# The lines that the ink shows are trusted if they stretch or squeeze letters by less than this.
_MAX_STRETCH = 2.5
# A model may write any span, and a table's grid must stay small.
_MAX_COLUMN_SPAN = 64
# A cell's text wraps at about this width, and has some room around it.
_MAX_CELL_EMS = 20
_CELL_PADDING_EMS = 2.0
# Text without a box goes over the page if it is all like that, and otherwise in the bottom margin.
_BODY = Rect(0.08, 0.08, 0.92, 0.92)
_MARGIN = Rect(0.04, 0.965, 0.96, 0.995)
# There, each block takes the room of its text and half a line more.
_BLOCK_GAP_CHARACTERS = 40
# A line may end after a word, or after any letter of the scripts that have no spaces.
_WORD = re.compile(f"[^ {UNSPACED}]+ ?|. ?")

EM = 1000
# These widths of letters are near enough to those of any book face.
WIDTHS = _COMBINING, _NARROW, _LOWER, _UPPER, _BROAD, _SQUARE = 20, 290, 480, 680, 800, EM


class TextRun(NamedTuple):
    """Holds a word or a line, and the rectangle that it is to fill."""

    text: str
    rect: Rect


@cache
def width_of(letter: str) -> int:
    """Estimate a letter's width in thousandths of an em, as one of `WIDTHS`."""
    if letter in " !'(),-./:;I[]fijlrt|":
        return _NARROW
    if letter in "MWmw":
        return _BROAD
    if unicodedata.east_asian_width(letter) in "WF":
        return _SQUARE
    if unicodedata.category(letter) in ("Mn", "Cf"):
        return _COMBINING
    return _UPPER if letter.isupper() else _LOWER


def ems(text: str) -> float:
    """Estimate the width of a text, in ems."""
    return sum(map(width_of, text)) / EM


def _distribute(text: str, rects: Sequence[Rect]) -> Iterator[TextRun]:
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
            yield TextRun("".join(words[start:end]).rstrip(), rect)
        start = end


def _slices(rect: Rect, weights: Sequence[float]) -> list[Rect]:
    tops = [rect.top + rect.height * part / sum(weights) for part in (0, *accumulate(weights))]
    return [rect._replace(top=top, bottom=bottom) for top, bottom in pairwise(tops)]


def _line_count(text: str, rect: Rect) -> int:
    """Return how many lines fill the rectangle with letters of a natural shape."""
    return max(round(math.sqrt(ems(text) * rect.height / (_LEADING_EMS * rect.width))), 1)


def _narrowed(line: TextRun, stretch: float = 1, max_em: float = math.inf) -> TextRun:
    """Shorten a run until its letters are at most `stretch` times their natural width."""
    width = ems(line.text) * min(stretch * line.rect.height / _LEADING_EMS, max_em)
    right = min(line.rect.right, line.rect.left + width)
    return line._replace(rect=line.rect._replace(right=right))


def _paragraph(text: str, rect: Rect, page: Image.Image | None = None) -> Iterator[TextRun]:
    lines = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    text = " ".join(lines)
    if not text:
        return
    count = max(_line_count(text, rect), len(lines))
    rects = printed_lines(page, rect, rect.height / count) if page else []
    natural = ems(text) * rect.height / max(len(rects), 1) / _LEADING_EMS
    if not 1 / _MAX_STRETCH < sum(line.width for line in rects) / natural < _MAX_STRETCH:
        rects = _slices(rect, [1] * count)
    runs = map(TextRun, lines, rects) if len(lines) == len(rects) else _distribute(text, rects)
    # Readers take a very wide space for the gap between two columns.
    yield from (_narrowed(run, _MAX_STRETCH) for run in runs)


def _table(block: Block, rect: Rect) -> Iterator[TextRun]:
    """Place cells as if rows were equally high, and columns as wide as their longest cells."""
    cells: list[tuple[str, int, int, int, int]] = []
    # For each column, this holds the first row that no cell above covers.
    free_from: list[int] = []
    for top, row in enumerate(block.rows):
        left = 0
        for cell in row.cells:
            while left < len(free_from) and free_from[left] > top:
                left += 1
            right = left + min(max(cell.column_span, 1), _MAX_COLUMN_SPAN)
            bottom = min(top + max(cell.row_span, 1), len(block.rows))
            free_from[left:right] = [bottom] * (right - left)
            cells.append((cell.text, left, top, right, bottom))
            left = right
    needs = [_CELL_PADDING_EMS] * len(free_from)
    for text, left, _, right, _ in cells:
        if right == left + 1:
            needs[left] = max(needs[left], min(ems(text), _MAX_CELL_EMS) + _CELL_PADDING_EMS)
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


def _scaled(box: Box | Rect, size: tuple[float, float]) -> Rect:
    width, height = size
    return Rect(box.left * width, box.top * height, box.right * width, box.bottom * height)


def _has_box(block: Block) -> bool:
    return block.box.right > block.box.left and block.box.bottom > block.box.top


def block_runs(
    blocks: Sequence[Block], size: tuple[float, float], page: Image.Image | None, are_all: bool
) -> Iterator[TextRun]:
    """Yield the blocks' lines in reading order, in the pixels of a page of `size`.

    `page` is its scan, in grey. `are_all` says that the page has no other text.
    """
    blocks = [block for block in blocks if block.text.strip()]
    lengths = [len(block.text) + _BLOCK_GAP_CHARACTERS for block in blocks if not _has_box(block)]
    spare = _scaled(_BODY if are_all and len(lengths) == len(blocks) else _MARGIN, size)
    spares = iter(_slices(spare, lengths) if lengths else [])
    for block in blocks:
        if not _has_box(block):
            yield from map(_narrowed, _paragraph(block.text, next(spares)))
            continue
        rect = _scaled(block.box, size)
        yield from _table(block, rect) if block.rows else _paragraph(block.text, rect, page)


def word_runs(page: Page, size: tuple[float, float]) -> Iterator[TextRun]:
    """Yield each word in its lines box, for a page that has word boxes.

    A space follows each word, outside the box.
    """
    for line in page.lines:
        for word in line.words:
            yield TextRun(f"{word.text} ", _scaled(word.box, size))
