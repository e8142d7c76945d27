"""Writes a page's regions out as blocks, and their words as lines."""

import math
import re
import statistics
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass

from pagestream.v1 import document_pb2 as pb
from pagestream_page import hyphens
from pagestream_page.doubts import least_sure
from pagestream_page.geometry import Rect, Region
from pagestream_page.layout import grid, words
from pagestream_page.layout.direction import Direction

_LABELS = {
    "title": "title",
    "section-header": "title",
    "list-item": "list",
    "page-header": "header",
    "page-footer": "footer",
    "footnote": "page_footnote",
    "caption": "image_caption",
    "picture": "image",
    "table": "table",
    "code": "code",
}
_PAGE_NUMBER = re.compile(
    r"(page )?[-\u2013 ]*(\d{1,5}|[ivxlc]{1,7})[-\u2013 ]*((of|/) ?\d+)?", re.IGNORECASE
)
_SECTION_NUMBER = re.compile(r"(\d{1,3}|[A-Z](?=\.\d))((?:\.\d{1,3})*)\.? ")
# A heading this many times the size of the page's text is a chapter's or the document's.
_TOP_HEADING = 1.7
# A recogniser gives most of its right words about 0.95.
_SURE = 0.85


@dataclass(frozen=True)
class _Usual:
    """What the text of a page is like as a whole."""

    vocabulary: Container[str]
    size: float
    monospaced: bool


def _level(region: Region, text: str, body_size: float) -> int:
    """From this page alone, so that it does not depend on which pages were asked for."""
    if numbered := _SECTION_NUMBER.match(text):
        return min(6, 2 + numbered[2].count("."))
    size = max(word.size for word in region.words)
    if region.kind == "title" or size >= _TOP_HEADING * body_size:
        return 1
    return 2 if size > 1.15 * body_size else 3


def _table(region: Region, vocabulary: Container[str]) -> pb.Block:
    block = pb.Block(label="table")
    for cells in grid.cells(region):
        row = block.rows.add()
        for cell in cells:
            text = words.paragraph(cell.words, vocabulary)
            row.cells.add(text=text, row_span=cell.row_span, column_span=cell.column_span)
    block.text = "\n".join("\t".join(cell.text for cell in row.cells) for row in block.rows)
    return block


def _is_beyond_a_recogniser(formula: Region) -> bool:
    """It reads one line of ordinary characters, so it would garble a fraction or a sum."""
    read = [word.confidence for word in formula.words if not word.is_exact]
    # The layout model takes some small tables for formulas.
    if not read or sum(len(w.text) > 3 and w.text.isalpha() for w in formula.words) > 2:
        return False
    return min(read) < _SURE or len(words.rows(formula.words)) > 1


def _block(region: Region, usual: _Usual) -> pb.Block:
    label = _LABELS.get(region.kind, "text")
    if label == "table":
        return _table(region, usual.vocabulary)
    if region.kind == "formula" and _is_beyond_a_recogniser(region):
        return pb.Block(label="formula")
    # A recogniser's monospaced lines may be a typewriter's, and `listings` has looked at them.
    is_typed = all(word.monospaced and word.is_exact for word in region.words)
    if label == "code" or (label == "text" and is_typed and not usual.monospaced):
        return pb.Block(label="code", text=words.listing(region.words))
    if label == "image" or region.kind == "formula":
        return pb.Block(label=label, text="\n".join(words.lines(region.words)))
    text = words.paragraph(region.words, usual.vocabulary)
    if label in ("header", "footer") and _PAGE_NUMBER.fullmatch(text):
        label = "page_number"
    level = _level(region, text, usual.size) if label == "title" else 0
    return pb.Block(label=label, text=text, level=level)


def _lines(region: Region, text: str, place: Callable[[Rect], pb.Box]) -> Iterator[list[pb.Word]]:
    """`text` is the block's, which has the words in this order."""
    cells = grid.cells(region) if region.kind == "table" else [[grid.Cell(region.words)]]
    end = 0
    for row in (row for some in cells for cell in some for row in words.rows(cell.words)):
        line = []
        for word in row:
            stem = word.text.rstrip("-\xad") or word.text
            offset = max(text.find(stem, end), end)
            end = offset + len(stem)
            sure = round(word.confidence, 4)
            line.append(
                pb.Word(text=word.text, offset=offset, confidence=sure, box=place(word.box))
            )
        yield line


def _mark(block: pb.Block, read: list[pb.Word]) -> None:
    block.confidence = round(statistics.geometric_mean(max(w.confidence, 0.01) for w in read), 6)
    block.doubtful.extend(least_sure(read, _SURE))


def write(
    regions: list[Region],
    paper: Rect,
    way: Direction,
    turn: int = 0,
    confidence: bool = False,
    nearby: Iterable[str] = (),
) -> pb.Page:
    """Build a page with only blocks and lines. Their boxes are turned clockwise by `turn`.

    The regions have been levelled that `way`. The `nearby` words show how others are spelt.
    """

    def place(box: Rect) -> pb.Box:
        box = way.as_printed(box, paper)
        sides = (paper.width, paper.height) * 2
        left, top, right, bottom = (min(max(a / b, 0), 1) for a, b in zip(box, sides, strict=True))
        for _ in range(turn // 90):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        left, top, right, bottom = (round(edge, 4) for edge in (left, top, right, bottom))
        return pb.Box(left=left, top=top, right=right, bottom=bottom)

    shown = [word for region in regions for word in region.words]
    usual = _Usual(
        vocabulary=hyphens.vocabulary(" ".join(word.text for word in shown)).union(nearby),
        size=statistics.median([word.size for word in shown] or [math.inf]),
        monospaced=sum(word.monospaced for word in shown) > 0.9 * len(shown),
    )
    page = pb.Page()
    for index, region in enumerate(regions):
        block = _block(region, usual)
        block.box.CopyFrom(place(region.box))
        lines = list(_lines(region, block.text, place)) if block.text else []
        if confidence and lines:
            _mark(block, [word for line in lines for word in line])
        page.blocks.append(block)
        page.lines.extend(pb.Line(block=index, words=line) for line in lines)
    return page
